"""Scores on people whom the model has never seen."""

from .._folds import PersonKFold
from ._compare import compare_models
from ._comparison import Comparison
from ._nested import nested_cv
from ._null import PermutationResult
from ._permutation import permutation_test
from ._result import CVResult

__all__ = [
    "CVResult",
    "Comparison",
    "PermutationResult",
    "PersonKFold",
    "compare_models",
    "nested_cv",
    "permutation_test",
]
