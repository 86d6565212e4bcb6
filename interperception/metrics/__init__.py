"""Agreement between numbers."""

from ._correlation import ccc_score, pearson_score

__all__ = ["ccc_score", "pearson_score"]
