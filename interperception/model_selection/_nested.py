"""Nested cross-validation on people whom the model has never seen."""

import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from joblib import cpu_count, effective_n_jobs, parallel_config
from sklearn.base import is_classifier
from sklearn.utils import check_scalar

from ..features._carry import carry_cues
from ._checkpoint import Checkpoint
from ._fitting import Job, OuterFit
from ._inputs import check_data, without_ids
from ._leakage import warn_of_leaks
from ._recipe import Parser, Step, use_one_core
from ._result import CVResult
from ._schedule import Key, Schedule, is_pooled
from ._search import read_search
from ._seeds import fresh_seed, given_seed
from ._splits import Fold, check_splitter, make_folds
from ._tables import folds_table, params_table, predictions_table, scores_table


def nested_cv(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    param_grid: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None,
    cv: Any = 5,
    inner_cv: Any = None,
    groups: Any = None,
    scoring: Any = None,
    n_seeds: int = 1,
    n_jobs: int | None = None,
    random_state: int | np.random.RandomState | None = None,
    checkpoint: str | PathLike[str] | None = None,
    progress: bool = True,
) -> CVResult:
    """Tune a model inside each fold, and score it on the people held out of that fold.

    The result is that of a loop over ``GridSearchCV``, but cues are extracted once, and a step is
    fitted once for all candidates and seeds that agree on it. A failed fit raises.

    Parameters
    ----------
    estimator : estimator
        A regressor or classifier, usually a Pipeline. A ``GridSearchCV`` or
        ``RandomizedSearchCV`` supplies its own candidates, ``cv`` and ``scoring``.
    X : DataFrame, array or list
        The judgments of ``load_judgments``, or any input that the estimator takes. The id columns
        of a feature table are used for splitting and kept from the model.
    y : array-like of shape (n,)
        The ratings or class labels. A Series must have the index of ``X``.
    param_grid : dict or list of dicts, optional
        The candidates, as for ``GridSearchCV``. One candidate needs no inner loop.
    cv : int, splitter or list of (train, test), default=5
        An integer means ``PersonKFold``, or ``GroupKFold`` if ``groups`` is given.
    inner_cv : int or splitter, optional
        An integer, by default 5, follows the grouping of ``cv``.
    groups : array-like of shape (n,), optional
        Labels for the splitters at every level.
    scoring : str, scorer, list or dict, optional
        Adds columns to ``scores``. A single scorer is also what the inner loop maximises;
        otherwise that is the negative squared error, or a classifier's accuracy.
    n_seeds : int, default=1
        How often to repeat the search and the refit of each fold. Under seed 0, every
        ``random_state`` that is set in the estimator stays; under later seeds, all change.
    n_jobs : int, optional
        The number of joblib workers. It does not change the result.
    random_state : int, optional
        Seeds each ``random_state`` that is None, in the estimator and in shuffling splitters.
    checkpoint : path, optional
        A folder for each finished outer fit. The same call resumes from it.
    progress : bool, default=True
        Whether to show a progress bar.

    Returns
    -------
    CVResult

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn.linear_model import Ridge
    >>> X = pd.DataFrame({"target": list("aabbccddeeff"), "smiles": range(12)})
    >>> grid = {"alpha": [1000.0, 0.001]}
    >>> result = nested_cv(Ridge(), X, X["smiles"] / 2, param_grid=grid, cv=3, progress=False)
    >>> result.best_params["alpha"].tolist()
    [0.001, 0.001, 0.001]
    >>> result.scores["ccc"].round(3).tolist()
    [1.0, 1.0, 1.0]
    """
    check_scalar(n_seeds, "n_seeds", Integral, min_val=1)
    search, cv = read_search(estimator, param_grid, inner_cv, scoring), check_splitter("cv", cv)
    data = check_data(X, y, groups, is_classifier(search.estimator))
    store, seed = None, given_seed(random_state)
    if checkpoint is not None:
        settings = search.settings() | {"cv": cv, "n_seeds": int(n_seeds)}
        store = Checkpoint(Path(checkpoint).expanduser().absolute(), data, settings, seed)
        seed = store.seed
    seed = fresh_seed() if seed is None else seed

    candidates = search.candidates(seed)
    models = [search.configured(candidate) for candidate in candidates]
    data = data._replace(X=without_ids(data.X, models))
    if store is not None and store.resumes:
        folds, fits = store.folds(), store.fits()
    else:
        inner = search.inner_cv if len(candidates) > 1 else None
        folds, fits = make_folds(data, cv, inner, seed), {}
        if store is not None:
            store.begin(folds)
    warn_of_leaks(data, folds, cv, models)

    data = data._replace(X=_extract(models, data.X, n_jobs))
    recipes = _recipes(models, candidates, seed, n_seeds, n_jobs)
    job = Job(data, candidates, recipes, search.scoring)
    keys = [(outer, number) for outer in range(len(folds)) for number in range(n_seeds)]
    wanted = {key: None if len(candidates) > 1 else 0 for key in keys if key not in fits}
    fits |= Schedule(job, folds, wanted, n_jobs).run(progress, store.store if store else None)
    return _result(job, folds, {key: fits[key] for key in keys}, seed, n_jobs, progress)


def _extract(models: list[Any], X: Any, n_jobs: int | None) -> Any:
    """Extract the cues in threads of this process, so that no recording leaves the machine."""
    threads = min(effective_n_jobs(n_jobs), cpu_count())
    with parallel_config(backend="threading"):
        return carry_cues(models, X, None if n_jobs is None and threads == 1 else threads)


def _recipes(
    models: list[Any], candidates: list[dict[str, Any]], seed: int, n_seeds: int, n_jobs: int | None
) -> list[Step]:
    parser = Parser({name for candidate in candidates for name in candidate}, seed, n_seeds)
    recipes = list(map(parser.parse, models, candidates))
    if not is_pooled(recipes):
        for model in models:
            use_one_core(model, even_if_set=effective_n_jobs(n_jobs) > 1)
    if n_seeds > 1 and not any(recipe.seeds[1] for recipe in recipes):
        warnings.warn(
            f"n_seeds={n_seeds} varies nothing, because no step has a random_state parameter. "
            "Leave it at 1.",
            UserWarning,
            stacklevel=3,
        )
    return recipes


def _result(
    job: Job,
    folds: list[Fold],
    fits: dict[Key, OuterFit],
    seed: int,
    n_jobs: int | None,
    progress: bool,
) -> CVResult:
    data, ordered = job.data, list(fits.values())
    names = sorted({name for candidate in job.candidates for name in candidate})
    estimators: Any = [fit.estimator for fit in ordered]
    if any(estimator is None for estimator in estimators):
        estimators = partial(_refit, job, folds, fits, n_jobs, progress)
    return CVResult(
        scores_table(data, folds, ordered),
        predictions_table(data, folds, ordered),
        params_table(names, [job.candidates[fit.candidate] for fit in ordered]),
        folds_table(data, folds),
        "regression" if data.classes is None else "classification",
        seed,
        data.X,
        [(folds[outer].train, folds[outer].test) for outer, _ in fits],
        estimators,
    )


def _refit(
    job: Job, folds: list[Fold], fits: dict[Key, OuterFit], n_jobs: int | None, progress: bool
) -> list[Any]:
    """Return all estimators, fitting the chosen candidate of those that a checkpoint supplied."""
    wanted = {key: fit.candidate for key, fit in fits.items() if fit.estimator is None}
    again = Schedule(job, folds, wanted, n_jobs).run(progress)
    gap = max(np.abs(fit.y_pred - fits[key].y_pred).max() for key, fit in again.items())
    if gap > 1e-4 * job.data.encode(job.data.y).std():
        warnings.warn(
            f"Fitted again, the models predict up to {gap:.3g} differently from those in the "
            "checkpoint: a library or the hardware has changed, or a step has randomness that no "
            "random_state controls. Explanations will describe the new models.",
            UserWarning,
            stacklevel=3,
        )
    return [fit.estimator for fit in (fits | again).values()]
