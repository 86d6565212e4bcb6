"""The Lasso for many more cues than rows: working sets around scikit-learn's solver.

At most as many cues as there are rows have a weight, so each round solves the problem on those and
the most promising others, and then checks the duality gap over all cues. Coordinate descent finds
the signs quickly but the last digits slowly; given the signs, those come from one linear system.
"""

import warnings
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lasso_path

from ._standardized import StandardizedCues

_EPOCHS = 30  # Of coordinate descent, between two linear systems.
_STRIDE = 0.5  # Further down than this, a solution is a poor start for the next.


class Solution(NamedTuple):
    """Weights of the standardised columns, their duality gap, and the rounds it took."""

    weights: np.ndarray
    gap: float
    n_rounds: int


def solve_path(
    cues: StandardizedCues, y: np.ndarray, alphas: Sequence[float], tol: float, max_iter: int
) -> Iterator[Solution]:
    """Minimise ``|y - cues @ w|^2 / 2 + alpha * |w|_1`` for each of the descending ``alphas``."""
    weights = np.zeros(len(cues))
    products = cues.correlate(y)
    reached = np.abs(products).max(initial=0)
    for alpha in alphas:
        while (reached := reached * _STRIDE) > alpha:
            weights = _solve(cues, y, products, reached, weights, tol, max_iter=1).weights
        solution = _solve(cues, y, products, alpha, weights, tol, max_iter)
        weights, reached = solution.weights, alpha
        yield solution


def _solve(
    cues: StandardizedCues,
    y: np.ndarray,
    products: np.ndarray,
    alpha: float,
    start: np.ndarray,
    tol: float,
    max_iter: int,
) -> Solution:
    if np.abs(products).max(initial=0) <= alpha:
        return Solution(np.zeros_like(start), 0.0, 1)
    weights = start.copy()
    for n_rounds in range(max_iter + 1):
        residual = y - cues.combine(weights)
        pull = np.abs(cues.correlate(residual))
        gap = _duality_gap(y, residual, weights, pull, alpha)
        # The gap is quadratic in the weights' error, so a start that passes can still be improved.
        if (n_rounds and gap <= tol * (y @ y)) or n_rounds == max_iter:
            break
        working = _working_set(weights, pull, alpha)
        weights[working] = _solve_subset(
            cues.gram(working), products[working], y, alpha, weights[working], tol
        )
    return Solution(weights, gap, n_rounds)


def _duality_gap(
    y: np.ndarray, residual: np.ndarray, weights: np.ndarray, pull: np.ndarray, alpha: float
) -> float:
    """Return a bound on how far the objective is above its minimum."""
    dual = residual * (alpha / pull.max(initial=alpha))
    return residual @ residual / 2 + alpha * np.abs(weights).sum() - dual @ (y - dual / 2)


def _working_set(weights: np.ndarray, pull: np.ndarray, alpha: float) -> np.ndarray:
    """Return the columns in use and those that the residual pulls on most."""
    in_use = weights != 0
    n_in_use = int(in_use.sum())
    size = min(n_in_use + max(100, n_in_use // 2), len(weights))
    return np.sort(np.argpartition(np.where(in_use, -np.inf, -pull), size - 1)[:size])


def _solve_subset(
    gram: np.ndarray,
    products: np.ndarray,
    y: np.ndarray,
    alpha: float,
    weights: np.ndarray,
    tol: float,
) -> np.ndarray:
    for _ in range(10):
        weights = _descend(gram, products, y, alpha, weights, tol)
        weights = _settle(gram, products, alpha, weights)
        if np.abs(products - gram @ weights).max() <= alpha * (1 + tol):
            break
    return weights


def _descend(
    gram: np.ndarray,
    products: np.ndarray,
    y: np.ndarray,
    alpha: float,
    weights: np.ndarray,
    tol: float,
) -> np.ndarray:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        _, path, _ = lasso_path(
            np.broadcast_to(0.0, (len(y), len(weights))),  # Given the Gram matrix, X is a shape.
            y,
            alphas=[alpha / len(y)],
            precompute=gram,
            Xy=products,
            coef_init=weights,
            check_input=False,
            max_iter=_EPOCHS,
            tol=tol,
        )
    return path[:, 0]


def _settle(
    gram: np.ndarray, products: np.ndarray, alpha: float, weights: np.ndarray
) -> np.ndarray:
    """Move to the minimum among weights with these signs, dropping those that reach zero."""
    used = np.flatnonzero(weights)
    if not len(used):
        return weights
    local, now = gram[np.ix_(used, used)], weights[used]
    slope = products[used] - alpha * np.sign(now) - local @ now
    # With more columns than rows the system is singular. The ridge turns that into a long step
    # which leaves the fit as it is, lowers the penalty, and ends where a weight reaches zero.
    local.flat[:: len(used) + 1] += 1e-10
    factor, _ = dpotrf(local.T, overwrite_a=True, clean=False)
    step = dpotrs(factor, slope)[0]
    held = np.empty((0, len(used)))
    while (crossing := np.flatnonzero(now * (now + step) < 0)).size:
        shares = -now[crossing] / step[crossing]
        first = crossing[shares.argmin()]
        now, step = now + shares.min() * step, (1 - shares.min()) * step
        # Holding a weight at zero is a rank-one change to the inverse: no new factor is needed.
        column = dpotrs(factor, np.eye(1, len(used), first)[0])[0] - held[:, first] @ held
        now[first] = 0
        step = np.where(now != 0, step - column * (step[first] / column[first]), 0)
        held = np.vstack([held, column / np.sqrt(column[first])])
    settled = np.zeros_like(weights)
    settled[used] = now + step
    return settled
