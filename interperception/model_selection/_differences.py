"""Tests of paired scores from folds that share their training rows."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

# Scores that differ by less than this share of their size differ by rounding.
_ROUNDING = 1e-12


def corrected_t(
    first: np.ndarray, second: np.ndarray, test_to_train: np.ndarray, confidence: float = 0.95
) -> dict[str, float]:
    """Compare two scores per fold by the two-sided test of Nadeau and Bengio (2003).

    ``test_to_train`` is each fold's ratio of test to training rows. A fold without both scores is
    left out.
    """
    scored = np.isfinite(first - second)
    first, second, n = first[scored], second[scored], int(scored.sum())
    if n < 2:
        raise ValueError(
            f"The score is defined in {n} of {len(scored)} distinct folds, and a test needs 2. Use "
            "more folds or larger ones, metric='rmse', or permutation_test, which pools the folds."
        )
    gaps = first - second
    gaps[np.abs(gaps) <= _ROUNDING * np.abs(first).max()] = 0
    mean, sd = gaps.mean(), gaps.std(ddof=1)
    with np.errstate(divide="ignore"):
        d_z = mean / sd if mean else 0.0
    # The plain paired t lacks the second term, which no number of folds makes smaller.
    spread = np.sqrt(1 / n + test_to_train[scored].mean())
    margin = stats.t.ppf((1 + confidence) / 2, n - 1) * sd * spread
    return {
        "score": first.mean(),
        "other_score": second.mean(),
        "difference": mean,
        "low": mean - margin,
        "high": mean + margin,
        "d_z": d_z,
        "t": d_z / spread,
        "df": n - 1,
        "p": 2 * stats.t.sf(abs(d_z / spread), n - 1),
    }


def holm(p: Sequence[float]) -> np.ndarray:
    """Adjust p-values so that the chance of any false positive among them is at most the level."""
    order = np.argsort(p)
    adjusted = np.maximum.accumulate(np.asarray(p)[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)[np.argsort(order)]
