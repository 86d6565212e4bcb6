"""Fewer cues, chosen inside each fold."""

from ._boruta import Boruta
from ._vif import VIFSelector

__all__ = ["Boruta", "VIFSelector"]
