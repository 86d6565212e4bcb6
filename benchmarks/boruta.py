"""``Boruta`` beside BorutaPy on simulated cues: time, and recovery of the planted ones.

Both get the same number of trees, depth, share of cues per split, tests and rounds, on one thread.
BorutaPy grows scikit-learn's forest. It is in the ``Boruta`` package.
"""

import argparse
from functools import partial

import numpy as np
import pandas as pd
from boruta import BorutaPy
from sklearn.datasets import make_friedman1
from sklearn.ensemble import RandomForestRegressor

from interperception.feature_selection import Boruta
from interperception.models import ForestRegressor

from ._measure import Comparison, Measurement, measure, print_ratios

# The sizes of Li et al. (2024), and of a small study with eGeMAPS. The first five cues matter.
SHAPES, N_PLANTED = ((810, 23), (138, 88)), 5


def run(shape: tuple[int, int], seed: int, n_trees: int, n_rounds: int) -> list[dict]:
    """Return the time and the findings of both on one data set."""
    X, y = make_friedman1(*shape, noise=1, random_state=seed)
    settings = {"max_depth": 5, "max_features": 1 / 3}
    ours = Boruta(ForestRegressor(n_trees, **settings), max_iter=n_rounds, random_state=seed)
    forest = RandomForestRegressor(**settings)
    # BorutaPy plays one round fewer than its max_iter.
    theirs = BorutaPy(forest, n_estimators=n_trees, max_iter=n_rounds + 1, random_state=seed)
    timed = [measure(partial(selector.fit, X, y)) for selector in (ours, theirs)]
    rounds = ours.n_iter_, len(theirs.importance_history_) - 1
    return [
        {
            "cues": "{} x {}".format(*shape),
            "selector": type(found.result).__name__,
            "seconds": found.seconds,
            "peak_mb": found.peak_mb,
            "rounds": n,
            "planted found": found.result.support_[:N_PLANTED].sum(),
            "noise kept": found.result.support_[N_PLANTED:].sum(),
        }
        for found, n in zip(timed, rounds, strict=True)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3, help="data sets of each size")
    parser.add_argument("--trees", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--quick", action="store_true", help="only check that it runs")
    options = parser.parse_args()
    seeds, *size = (1, 5, 10) if options.quick else (options.seeds, options.trees, options.rounds)
    ForestRegressor(1).fit(np.eye(3), np.arange(3))  # Compiles or loads the kernel.
    runs = [row for shape in SHAPES for seed in range(seeds) for row in run(shape, seed, *size)]
    means = pd.DataFrame(runs).groupby(["cues", "selector"], sort=False).mean()
    print_ratios(
        Comparison(
            "simulated {}, {} trees, up to {} rounds".format(cues, *size),
            "BorutaPy",
            *(Measurement(*row) for row in both[["seconds", "peak_mb"]].to_numpy()),
        )
        for cues, both in means.groupby("cues", sort=False)
    )
    means["ms per round"] = 1000 * means.pop("seconds") / means["rounds"]
    print(f"\nMeans over {seeds} data sets with {N_PLANTED} planted cues")
    print(means.drop(columns="peak_mb").round(2).to_string())


if __name__ == "__main__":
    main()
