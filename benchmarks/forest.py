"""``ForestRegressor`` beside scikit-learn's forest: time to fit, and held-out scores."""

import argparse
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.datasets import make_friedman1
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import GroupShuffleSplit

from interperception.models import ForestRegressor

from ._corpora import CORPORA, documents, wide_cues
from ._measure import Comparison, measure, print_ratios


def compare(work: str, X, y, max_features, n_trees: int, n_stock_trees: int) -> Comparison:
    """Time a whole fit of ours, sorting included, against a shorter stock fit scaled up."""
    ours = ForestRegressor(n_trees, max_features=max_features, random_state=0)
    stock = RandomForestRegressor(n_stock_trees, max_features=max_features, random_state=0)
    return Comparison(
        f"{work}, max_features={max_features}, {n_trees} trees",
        f"scikit-learn, from {n_stock_trees} trees",
        measure(partial(ours.fit, X, y), repeats=2),
        measure(partial(stock.fit, X, y)).scaled(n_trees / n_stock_trees),
    )


def timings(corpora: list[str], quick: bool) -> Iterator[Comparison]:
    n_trees = 2 if quick else 100
    for name in corpora:
        X, y = wide_cues(name), documents(name).y
        for max_features, n_stock_trees in ((1.0, 10), (0.33, 25), ("sqrt", 100)):
            work = "{} {} x {}".format(name, *X.shape)
            yield compare(work, X, y, max_features, n_trees, min(n_trees, n_stock_trees))
    for shape, n_stock_trees in [((810, 20), 100)] + [((20_000, 100), 4)] * (not quick):
        X, y = make_friedman1(*shape, noise=1, random_state=0)
        work = "simulated dense {} x {}".format(*shape)
        yield compare(work, X, y, 1.0, n_trees, min(n_trees, n_stock_trees))


def scores(name: str, n_trees: int, n_seeds: int) -> dict:
    """Return both forests' held-out error, as a mean and a standard error over seeds."""
    X, (_, y, groups) = wide_cues(name), documents(name)
    train, test = next(GroupShuffleSplit(1, test_size=0.4, random_state=0).split(X, y, groups))
    row = {"corpus": name}
    for label, kind in (("ours", ForestRegressor), ("scikit-learn", RandomForestRegressor)):
        forest, errors = kind(n_trees, max_features=0.1), []
        for seed in range(n_seeds):
            fitted = clone(forest).set_params(random_state=seed).fit(X[train], y[train])
            errors.append(root_mean_squared_error(y[test], fitted.predict(X[test])))
        row[label] = f"{np.mean(errors):.4f} +- {np.std(errors, ddof=1) / np.sqrt(n_seeds):.4f}"
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpora", nargs="+", choices=CORPORA, default=list(CORPORA))
    parser.add_argument("--quick", action="store_true", help="only check that it runs")
    options = parser.parse_args()
    ForestRegressor(1).fit(np.eye(3), np.arange(3))  # Compiles or loads the kernel.
    print_ratios(timings(options.corpora, options.quick))
    n_trees, n_seeds = (2, 2) if options.quick else (50, 10)
    print(f"\nHeld-out RMSE, {n_trees} trees, max_features=0.1, {n_seeds} seeds")
    table = pd.DataFrame(scores(name, n_trees, n_seeds) for name in options.corpora)
    print(table.to_string(index=False))


if __name__ == "__main__":
    main()
