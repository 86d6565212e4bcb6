"""Forests and boosters, against shap and against Shapley's definition."""

import sys
import tracemalloc
from functools import reduce
from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
import pytest
import shap
from hypothesis import given
from hypothesis import strategies as st
from lightgbm import LGBMClassifier, LGBMRegressor
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit, softmax
from sklearn import ensemble
from sklearn.base import clone
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRegressor, XGBRFRegressor

from interperception.inspection import explain
from interperception.models import BoostingRegressor, ForestRegressor

LIGHT = {"n_estimators": 8, "min_child_samples": 3, "verbose": -1, "n_jobs": 1}
XG = {"n_estimators": 8, "max_depth": 3, "n_jobs": 1}


def table(missing=0.0, n=90, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 6)) * (rng.random((n, 6)) < 0.6)
    X[:, 2] = 0
    y = 5 + 2 * X[:, 0] - X[:, 1] * X[:, 3] + rng.normal(size=n) / 3
    X[rng.random(X.shape) < missing] = np.nan
    return X, y


def totals(explanation):
    return explanation.values.sum(axis=1) + explanation.rows["base_value"].to_numpy()


def by_definition(tree, x):
    def expected(node, present):
        left, right, j = tree.children_left[node], tree.children_right[node], tree.feature[node]
        if left < 0:
            return tree.value[node, 0, 0]
        if j in present:
            nan_left = np.isnan(x[j]) and tree.missing_go_to_left[node]
            return expected(left if x[j] <= tree.threshold[node] or nan_left else right, present)
        weight = tree.weighted_n_node_samples
        return sum(weight[c] * expected(c, present) for c in (left, right)) / weight[node]

    d = len(x)
    return [
        sum(
            (expected(0, {i, *others}) - expected(0, others)) / (d * comb(d - 1, size))
            for size in range(d)
            for others in combinations(set(range(d)) - {i}, size)
        )
        for i in range(d)
    ]


@given(st.integers(0, 10_000), st.integers(1, 4), st.sampled_from([0.0, 0.25]))
def test_a_tree_gets_the_shapley_values_of_the_definition(seed, n_cues, missing):
    rng = np.random.default_rng(seed)
    X = rng.integers(-3, 4, size=(28, n_cues)).astype(float)
    X[rng.random(X.shape) < missing] = np.nan
    model = DecisionTreeRegressor(random_state=0)
    model.fit(X[3:], rng.normal(size=25), sample_weight=rng.random(25))
    X[0] += 0.5  # On the thresholds.
    expected = [by_definition(model.tree_, x) for x in X[:3]]
    assert_allclose(explain(model, X[:3]).values.toarray(), expected, atol=1e-12)


@pytest.mark.parametrize(
    "model",
    [
        ensemble.RandomForestRegressor(5, random_state=0),
        ensemble.ExtraTreesRegressor(5, random_state=0),
        ensemble.HistGradientBoostingRegressor(max_iter=8, min_samples_leaf=3),
        LGBMRegressor(**LIGHT),
        XGBRegressor(**XG),
        XGBRFRegressor(**XG),
    ],
    ids=lambda model: type(model).__name__,
)
def test_equals_shap_with_missing_values(model):
    X, y = table(missing=0.15)
    found = explain(model.fit(X, y), X)
    assert_allclose(found.values.toarray(), shap.TreeExplainer(model).shap_values(X), atol=1e-6)
    assert_allclose(totals(found), model.predict(X), atol=1e-5)


@pytest.fixture(scope="module")
def words():
    rng = np.random.default_rng(0)
    X = sparse.csr_matrix(rng.poisson(0.025, size=(200, 300)).astype(float))
    y = rng.standard_t(2, size=200)
    return X, ensemble.RandomForestRegressor(3, random_state=0).fit(X, y)


def leaf_by_leaf(tree, x, node=0, path=None):
    """Shapley's sum for each leaf, grouped by coalition size. No term is subtracted."""
    path, values = path or {}, np.zeros(len(x))
    left, right, j = tree.children_left[node], tree.children_right[node], tree.feature[node]
    if left >= 0:
        (share, follows), weight = path.get(j, (1, True)), tree.weighted_n_node_samples
        taken = left if x[j] <= tree.threshold[node] else right
        for child in (left, right):
            step = share * weight[child] / weight[node], follows and child == taken
            values += leaf_by_leaf(tree, x, child, path | {j: step})
        return values
    weights = [1 / (len(path) * comb(len(path) - 1, size)) for size in range(len(path))]
    for i, (share, follows) in path.items():
        by_size = reduce(np.convolve, [step for j, step in path.items() if j != i], np.ones(1))
        values[i] = tree.value[node, 0, 0] * (follows - share) * (by_size @ weights)
    return values


def test_deep_trees_equal_shap(words):
    X, forest = words
    forest = clone(forest).set_params(max_depth=24).fit(X, forest.predict(X))
    assert min(tree.get_depth() for tree in forest) == 24
    expected = shap.TreeExplainer(forest).shap_values(X[:70].toarray())
    assert_allclose(explain(forest, X[:70]).values.toarray(), expected, atol=1e-9)


def test_trees_so_deep_that_shap_loses_digits_stay_exact(words):
    X, forest = words
    deepest = max(forest, key=lambda tree: tree.get_depth())
    assert deepest.get_depth() > 50
    expected = [leaf_by_leaf(deepest.tree_, x) for x in X[:2].toarray()]
    assert_allclose(explain(deepest, X[:2]).values.toarray(), expected, atol=1e-12)
    assert_allclose(totals(explain(forest, X)), forest.predict(X), atol=1e-11)


def test_threads_batches_and_formats_change_nothing(words):
    X, forest = words
    expected = explain(forest, X).values.toarray()
    assert_array_equal(explain(forest, X.tocoo(), n_jobs=2).values.toarray(), expected)
    assert_array_equal(explain(forest, X[[77]].toarray()).values.toarray(), expected[[77]])


def test_unused_cues_cost_no_memory_per_row(words):
    X, _ = words
    wide = sparse.hstack([X, sparse.csr_matrix((200, 40_000))], format="csr")
    forest = ensemble.RandomForestRegressor(2, random_state=0).fit(wide, np.arange(200))
    # Held, so that Python's table of interned names cannot grow during a measurement.
    names = [sys.intern(name) for name in explain(forest, wide[:1]).names]
    peaks = []
    for rows in (wide[:1], wide):
        tracemalloc.start()
        found = explain(forest, rows)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 200 * 40_000  # Under a byte per cell.
    assert found.values[:, 300:].nnz == 0
    assert list(found.names) == names
    assert len(names) == 40_300


def test_leaves_that_hold_medians_add_up():
    X, y = table()
    model = DecisionTreeRegressor(criterion="absolute_error", max_depth=3).fit(X, y)
    assert_allclose(totals(explain(model, X)), model.predict(X))


@pytest.mark.parametrize(
    "model", [ensemble.RandomForestRegressor(2), LGBMRegressor(**LIGHT), XGBRegressor(**XG)]
)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_a_model_without_splits_uses_no_cue(model, form):
    X = form(table()[0])
    found = explain(model.fit(X, np.full(90, 3.0)), X)
    assert found.values.nnz == 0
    assert_allclose(found.rows["base_value"], 3)
    assert "0 of 6 cues used" in repr(found)


@pytest.mark.filterwarnings("error:.*plain sum")
@pytest.mark.parametrize(
    "model",
    [
        XGBRegressor(**XG),
        XGBRegressor(missing=0, **XG),
        XGBRegressor(booster="dart", **XG),
        LGBMRegressor(**LIGHT),
        LGBMRegressor(boosting_type="rf", subsample=0.7, subsample_freq=1, **LIGHT),
        ensemble.GradientBoostingRegressor(n_estimators=8),
    ],
)
def test_boosters_are_explained_on_the_sparse_matrix_that_they_predict_from(model):
    X, y = table()
    X = sparse.csr_array(X)
    found = explain(model.fit(X, y), X)
    assert_allclose(totals(found), model.predict(X), atol=1e-5)
    assert found.cues.index[0] == "x0"
    assert found.cues.loc["x2", "frequency"] == 0


@pytest.mark.filterwarnings("error:.*plain sum")
def test_xgboost_stops_at_its_best_round():
    X, y = table()
    model = XGBRegressor(n_estimators=60, learning_rate=0.9, early_stopping_rounds=5, n_jobs=1)
    model.fit(X[:60], y[:60], eval_set=[(X[60:], y[60:])], verbose=False)
    assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
    assert_allclose(totals(explain(model, X)), model.predict(X), atol=1e-5)


@pytest.mark.filterwarnings("error:.*plain sum")
@pytest.mark.parametrize(
    "model", [LGBMRegressor(**LIGHT), XGBRegressor(enable_categorical=True, **XG)]
)
def test_categorical_and_reordered_columns(model):
    X, y = table()
    X = pd.DataFrame({"a b": X[:, 0], "c": X[:, 1], "site": pd.Categorical(["u", "v", "w"] * 30)})
    model.fit(X, y + 9 * (X["site"] == "v"))
    found = explain(model, X[["site", "c", "a b"]])
    assert list(found.cues.index) == ["site", "a b", "c"]
    assert_allclose(totals(found), model.predict(X), atol=1e-5)


def test_lightgbm_is_not_given_other_columns():
    X, y = table()
    X = pd.DataFrame(X, columns=list("abcdef"))
    with pytest.raises(ValueError, match=r"differ in columns \['a', 'z'\]"):
        explain(LGBMRegressor(**LIGHT).fit(X, y), X.rename(columns={"a": "z"}))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_forest_classifier_equals_shap(n_classes):
    X, y = table(missing=0.1)
    y = pd.qcut(y, n_classes, labels=list("abc")[:n_classes]).astype(str)
    model = ensemble.RandomForestClassifier(4, random_state=0).fit(X, y)
    expected = shap.TreeExplainer(model)(X)
    for k, label in enumerate(model.classes_):
        found = explain(model, X, label=label)
        assert_allclose(found.values.toarray(), expected.values[:, :, k], atol=1e-12)
        assert_allclose(totals(found), model.predict_proba(X)[:, k], atol=1e-12)
    default = explain(model, X).to_shap()
    wanted = expected if n_classes > 2 else expected[:, :, 1]
    assert_allclose(default.values, wanted.values, atol=1e-12)
    assert_allclose(default.base_values, wanted.base_values)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    ("model", "form"),
    [
        (LGBMClassifier(**LIGHT), np.asarray),
        (LGBMClassifier(**LIGHT), sparse.csr_matrix),
        (XGBClassifier(**XG), sparse.csr_matrix),
        (XGBClassifier(booster="gblinear", n_estimators=8, n_jobs=1), np.asarray),
        (ensemble.HistGradientBoostingClassifier(max_iter=5), np.asarray),
    ],
)
def test_boosted_classifiers_add_up_to_the_log_odds(model, form, n_classes):
    X, y = table()
    X = form(X)
    found = explain(model.fit(X, pd.qcut(y, n_classes, labels=False)), X)
    scores, expected = totals(found).reshape(-1, 90).T, model.predict_proba(X)
    assert found.scale == "decision score"
    assert found.cues.index[0] == "x0"
    if n_classes == 2:
        assert_allclose(expit(scores[:, 0]), expected[:, 1], atol=1e-5)
    else:
        assert_allclose(softmax(scores, axis=1), expected, atol=1e-5)
        assert found.cues["direction"].isna().all()


@pytest.mark.filterwarnings("error:.*plain sum")
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("engine", ["forest", "lightgbm", "xgboost"])
def test_our_own_models(engine, form):
    X, y = table(missing=0.1)
    model = ForestRegressor() if engine == "forest" else BoostingRegressor(engine=engine)
    model.set_params(n_estimators=10, random_state=0).fit(form(X), y)
    found = explain(model, form(X))
    assert_allclose(totals(found), model.predict(X), atol=1e-5)
    assert_allclose(found.values.toarray(), explain(model, X).values.toarray(), atol=1e-6)
    assert found.cues.index[0] == "x0"
    if engine == "forest":
        assert_allclose(found.values.toarray(), shap.TreeExplainer(model).shap_values(X), atol=1e-9)
