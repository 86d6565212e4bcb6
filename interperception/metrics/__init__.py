"""Agreement between numbers."""

from ._adjusted import adjusted_r2_score
from ._alpha import cronbach_alpha
from ._consensus import consensus
from ._correlation import ccc_score, pearson_score
from ._icc import icc

__all__ = ["adjusted_r2_score", "ccc_score", "consensus", "cronbach_alpha", "icc", "pearson_score"]
