"""Turn the outer fits of a run into the tables of its result."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ._fitting import OuterFit
from ._inputs import Data
from ._leakage import People
from ._measures import class_scores, rating_scores
from ._splits import Fold

KEYS = ["repeat", "fold", "seed"]
# Scores from scorers that would mean the same as the standard column of that name.
_REPEATED = {"r2", "accuracy", "balanced_accuracy", "f1_macro"}


def scores_table(data: Data, folds: Sequence[Fold], fits: Sequence[OuterFit]) -> pd.DataFrame:
    """Return a row per fit. ``fits`` runs through the seeds of each fold in turn."""
    n_seeds, y = len(fits) // len(folds), data.encode(data.y)
    measure = rating_scores if data.classes is None else class_scores
    by_fold = [
        measure(y[fold.test], np.column_stack([fit.y_pred for fit in fits[i : i + n_seeds]]))
        for fold, i in zip(folds, range(0, len(fits), n_seeds), strict=True)
    ]
    table = _keys(folds, n_seeds)
    table |= {name: np.concatenate([scores[name] for scores in by_fold]) for name in by_fold[0]}
    for name in dict.fromkeys(name for fit in fits for name in fit.scores):
        values = np.array([fit.scores.get(name, np.nan) for fit in fits])
        if name not in table:
            table[name] = values
        elif name not in _REPEATED:
            table[f"scorer_{name}"] = values
    return pd.DataFrame(table)


def predictions_table(data: Data, folds: Sequence[Fold], fits: Sequence[OuterFit]) -> pd.DataFrame:
    """Return a row per held-out prediction."""
    n_seeds, sizes = len(fits) // len(folds), [len(fit.y_pred) for fit in fits]
    rows = np.concatenate([np.tile(fold.test, n_seeds) for fold in folds])
    table = data.ids.iloc[rows].reset_index(drop=True)
    table.insert(0, "row", rows)
    return table.assign(
        **{name: np.repeat(values, sizes) for name, values in _keys(folds, n_seeds).items()},
        y_true=data.decode(data.encode(data.y)[rows]),
        y_pred=data.decode(np.concatenate([fit.y_pred for fit in fits])),
    )


def folds_table(data: Data, folds: Sequence[Fold]) -> pd.DataFrame:
    """Return a row per outer fold, with what a model without skill would predict in it."""
    y, people = data.encode(data.y), People(data)
    no_skill = [
        y[fold.train].mean() if data.classes is None else np.bincount(y[fold.train]).argmax()
        for fold in folds
    ]
    shared = [len(people.shared(f.train, f.test)) if people.known else np.nan for f in folds]
    return pd.DataFrame(
        {
            "repeat": [fold.repeat for fold in folds],
            "fold": [fold.number for fold in folds],
            "n_train": [len(fold.train) for fold in folds],
            "n_test": [len(fold.test) for fold in folds],
            "train_share": [len(fold.train) / len(y) for fold in folds],
            "people_on_both_sides": shared,
            "no_skill": data.decode(np.array(no_skill)),
        }
    )


def params_table(names: Sequence[str], chosen: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """Return a row per fit, with NaN where its candidate does not set a parameter."""
    columns = {name: param_column([row.get(name, np.nan) for row in chosen]) for name in names}
    return pd.DataFrame(columns, index=range(len(chosen)))


def param_column(values: Sequence[Any]) -> pd.Series:
    """Return a column that converts nothing: to a forest, 1 and 1.0 are different settings."""
    plain = [value.item() if isinstance(value, np.generic) else value for value in values]
    column = pd.Series(np.fromiter(plain, dtype=object, count=len(plain)), dtype=object)
    kinds = {type(value) for value in plain}
    return column.infer_objects() if kinds in ({bool}, {int}, {float}) else column


def _keys(folds: Sequence[Fold], n_seeds: int) -> dict[str, np.ndarray]:
    keys = [(fold.repeat, fold.number, seed) for fold in folds for seed in range(n_seeds)]
    return dict(zip(KEYS, np.array(keys).T, strict=True))
