"""Deal whole groups of rows into folds of about equal size."""

import heapq
from collections.abc import Iterator

import numpy as np
import pandas as pd

Split = tuple[np.ndarray, np.ndarray]

# What a shuffled deal may add to the gap between the largest and smallest fold, in folds.
_SLACK = 0.1
# Dealing the largest groups first is even but always the same. So their order is blurred, and
# less so at each attempt until a deal is both new and even.
_BLURS = np.geomspace(2, 0.2, 30)


def grouped_folds(
    groups: np.ndarray, n_splits: int, rng: np.random.Generator, shuffle_first: bool
) -> Iterator[list[Split]]:
    """Yield the splits of one repeat after another; ``groups`` numbers each row's group from 0."""
    for fold_of_group in _deals(np.bincount(groups), n_splits, rng, shuffle_first):
        fold = fold_of_group[groups]
        tests = (fold == i for i in range(fold_of_group.max() + 1))
        yield [(np.flatnonzero(~test), np.flatnonzero(test)) for test in tests]


def _deals(
    sizes: np.ndarray, n_splits: int, rng: np.random.Generator, shuffle_first: bool
) -> Iterator[np.ndarray]:
    while len(sizes) <= n_splits:
        yield np.arange(len(sizes))
    even, least_gap = _deal(sizes, sizes, n_splits)
    allowed_gap = least_gap + _SLACK * sizes.sum() / n_splits
    seen = set()
    if not shuffle_first:
        seen.add(_partition(even))
        yield even
    while True:
        attempts = []
        for blur in _BLURS:
            fold, gap = _deal(sizes, np.log(sizes) + rng.normal(0, blur, len(sizes)), n_splits)
            repeated, uneven = _partition(fold) in seen, gap > allowed_gap
            attempts.append(((repeated, gap), fold))
            if not repeated and not uneven:
                break
        _, fold = min(attempts, key=lambda attempt: attempt[0])
        seen.add(_partition(fold))
        yield fold


def _deal(sizes: np.ndarray, priority: np.ndarray, n_splits: int) -> tuple[np.ndarray, int]:
    """Give each group in turn to the emptiest fold; return the folds and their range of sizes."""
    order = np.argsort(-priority, kind="stable")
    # An entry is rows * n_splits + fold: integers compare faster than tuples.
    heap = list(range(n_splits))
    taken = [heapq.heapreplace(heap, heap[0] + step) for step in (sizes[order] * n_splits).tolist()]
    fold = np.empty_like(order)
    fold[order] = np.array(taken) % n_splits
    return fold, max(heap) // n_splits - heap[0] // n_splits


def _partition(fold: np.ndarray) -> bytes:
    """Return a key that does not depend on how the folds are numbered."""
    return pd.factorize(fold)[0].tobytes()
