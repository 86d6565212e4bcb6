"""The Social Relations Model: perceiver, target and relationship effects."""

from ._decompose import decompose
from ._model import SocialRelationsModel
from ._scorer import SRMScorer

__all__ = ["SRMScorer", "SocialRelationsModel", "decompose"]
