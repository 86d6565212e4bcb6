"""What every method of attribution takes and returns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import is_classifier

PREDICTION, PROBABILITY, SCORE = "prediction", "probability", "decision score"

# How many cells of a sparse matrix may be made dense at once.
DENSE_CELLS = 4_000_000


class Task(NamedTuple):
    """A fitted final estimator and the cues that reach it.

    ``background`` returns the training rows' cues. It is a function because only some methods
    need them, and transforming them can cost more than the explanation.
    """

    model: Any
    X: Any
    background: Callable[[], Any]
    seed: int
    n_jobs: int | None


@dataclass
class Attribution:
    """Values (outputs x rows x ``columns``) that lead from ``base`` to ``output`` (outputs x rows).

    ``columns`` are the cues that the model uses. A regressor has one output, and so has a
    classifier of two classes: that of the second. Other classifiers have one per class.
    """

    columns: np.ndarray
    values: np.ndarray
    base: np.ndarray
    output: np.ndarray
    scale: str

    def adds_up(self) -> bool:
        """Tell whether the values reach the output, allowing for single precision."""
        gap = self.base + self.values.sum(axis=2) - self.output
        size = np.abs(self.base) + np.abs(self.values).sum(axis=2)
        return bool(np.all(np.abs(gap) <= 2e-5 * size.max()))


def natural_scale(model: Any) -> str:
    """Return the scale on which a model's users read its output."""
    if not is_classifier(model):
        return PREDICTION
    return PROBABILITY if hasattr(model, "predict_proba") else SCORE


def output_of(model: Any, X: Any, scale: str) -> np.ndarray:
    """Return the model's own output on a scale, as outputs x rows."""
    method = {PREDICTION: "predict", PROBABILITY: "predict_proba", SCORE: "decision_function"}
    if not hasattr(model, method[scale]):
        raise TypeError(
            f"{type(model).__name__} has no {method[scale]} method, so there is no number to "
            "explain. Use a regressor, or a classifier that gives probabilities or scores."
        )
    output = by_output(getattr(model, method[scale])(X))
    if scale == PREDICTION and len(output) > 1:
        raise ValueError(
            f"{type(model).__name__} predicts {len(output)} ratings at once. "
            "Fit and explain one model per rating."
        )
    return output[1:] if len(output) == 2 else output


def by_output(predictions: Any) -> np.ndarray:
    """Turn rows, or rows x outputs, into outputs x rows."""
    return np.asarray(predictions, dtype=float).reshape(len(predictions), -1).T


def engine_input(model: Any, X: Any) -> Any:
    """Return the matrix as the model's engine sees it; our own models convert theirs first."""
    return by_row(model._prepare(X)) if hasattr(model, "_prepare") else X


def as_numbers(X: Any) -> Any:
    """Return a float array or CSR array in which whatever is no number is NaN."""
    if sparse.issparse(X):
        return sparse.csr_array(X, dtype=float)
    if isinstance(X, np.ndarray) and X.dtype.kind in "biuf":
        return np.asarray(X, dtype=float)
    table = pd.DataFrame(X)
    if not all(map(pd.api.types.is_numeric_dtype, table.dtypes)):
        table = table.astype(object).apply(pd.to_numeric, errors="coerce")
    return table.to_numpy(dtype=float, na_value=np.nan)


def by_row(X: Any) -> Any:
    """Return a sparse matrix in the format whose rows can be picked, and anything else as it is."""
    return X.tocsr() if sparse.issparse(X) else X


def dense(X: Any) -> Any:
    """Return a sparse matrix as an array, and anything else as it is."""
    return X.toarray() if sparse.issparse(X) else X


def chunks(n: int, width: int) -> list[slice]:
    """Cut ``n`` rows of some width into pieces that can be held dense."""
    step = max(1, DENSE_CELLS // max(1, width))
    return [slice(start, start + step) for start in range(0, n, step)]
