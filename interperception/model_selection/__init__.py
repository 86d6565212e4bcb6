"""Scores on people whom the model has never seen."""

from .._folds import PersonKFold
from ._nested import nested_cv
from ._result import CVResult

__all__ = ["CVResult", "PersonKFold", "nested_cv"]
