"""Linear models, and those that go through shap's permutation explainer."""

import numpy as np
import pandas as pd
import pytest
import shap
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import make_column_transformer
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import VotingRegressor
from sklearn.linear_model import Lasso, LogisticRegression, PoissonRegressor, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC, SVR
from xgboost import XGBRegressor

from interperception.inspection import explain
from interperception.models import LassoRegressor

pytestmark = pytest.mark.filterwarnings("error:.*plain sum")


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = rng.poisson(1.0, size=(300, 4)).astype(float)
    return X, 5 + X @ [2, -1, 0.5, 0] + rng.normal(size=300) / 10


def totals(explanation):
    return explanation.values.sum(axis=1) + explanation.rows["base_value"].to_numpy()


class Formula(RegressorMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.fitted_ = True
        return self

    def predict(self, X):
        return X[:, 0] * X[:, 1] + np.sin(X[:, 2])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_a_linear_model_is_measured_from_the_mean_of_all_training_rows(data, form):
    X, y = data
    model = Lasso(0.1).fit(form(X), y)
    found = explain(model, form(X[:5]), background=form(X))
    exact = shap.LinearExplainer(model, shap.maskers.Independent(X, max_samples=300))(X[:5])
    assert_allclose(found.values.toarray(), exact.values, atol=1e-12)
    assert_allclose(found.rows["base_value"], y.mean())
    assert found.cues["frequency"].to_dict() == {"x0": 1, "x1": 1, "x2": 1, "x3": 0}


@pytest.mark.parametrize(
    "model", [PLSRegression(3), SVR(kernel="linear"), XGBRegressor(booster="gblinear", n_jobs=1)]
)
def test_other_linear_models_recover_the_planted_weights(data, model):
    X, y = data
    found = explain(model.fit(X, y), X)
    assert_allclose(found.values.toarray(), (X - X.mean(axis=0)) * [2, -1, 0.5, 0], atol=0.08)
    assert_allclose(found.rows["base_value"], model.predict(X).mean(), rtol=1e-6)
    assert_allclose(totals(found), model.predict(X), atol=1e-5)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("kind", ["gblinear", "ours"])
def test_linear_models_that_take_missing_values(data, form, kind):
    X, y = data
    X[::7, 0] = np.nan
    if kind == "ours":
        model = LassoRegressor(alpha=0.01)
    else:
        model = XGBRegressor(booster="gblinear", n_jobs=1)
    found = explain(model.fit(form(X), y), form(X))
    assert_allclose(totals(found), model.predict(form(X)), atol=1e-5)
    assert_allclose(found.values.mean(axis=0), 0, atol=1e-9)
    assert_allclose(found.cues.loc[["x0", "x1"], "direction"], [1, -1])


def test_our_lasso_needs_no_background(data):
    X, y = data
    model = LassoRegressor(alpha=0.01).fit(X, y)
    found = explain(model, X[:1])
    assert_allclose(found.values.toarray(), model.coef_ * (X[:1] - X.mean(axis=0)))
    assert_allclose(found.rows["base_value"], y.mean())


def test_one_row_needs_a_background(data):
    X, y = data
    with pytest.raises(ValueError, match="background=X_train"):
        explain(Ridge().fit(X, y), X[:1])


def test_the_first_of_two_classes_mirrors_the_second(data):
    X, y = data
    model = LogisticRegression().fit(X, np.where(y > 6, "warm", "cold"))
    assert_allclose(totals(explain(model, X)), model.decision_function(X))
    assert_allclose(totals(explain(model, X, label="cold")), -model.decision_function(X))
    assert "decision score of class warm" in repr(explain(model, X))
    with pytest.raises(ValueError, match="'cold', 'warm'"):
        explain(model, X, label="hot")


def test_any_model_gets_the_shapley_values_of_its_formula(data):
    X = data[0][:40]
    found = explain(Formula().fit(X), X[:3], background=X)
    (a, b, c, _), (A, B, C, _) = X[:3].T, X.T
    shared, own = a * b - (A * B).mean(), a * B.mean() - b * A.mean()
    expected = [(shared + own) / 2, (shared - own) / 2, np.sin(c) - np.sin(C).mean(), 0 * a]
    assert_allclose(found.values.toarray().T, expected, atol=1e-12)
    assert found.cues.loc["x3", "frequency"] == 0


def test_estimates_are_seeded_and_leave_the_global_generator_alone(data):
    X, y = data
    X = sparse.csr_matrix(X[:30])
    model = SVR().fit(X, y[:30])
    before = np.random.get_state()  # noqa: NPY002
    first, again, other = (
        explain(model, X[:2], background=X, random_state=seed).values.toarray()
        for seed in (1, 1, 2)
    )
    np.testing.assert_equal(np.random.get_state(), before)  # noqa: NPY002
    assert_array_equal(first, again)
    assert 0 < np.abs(first - other).max() < 0.1


def test_a_link_function_is_not_mistaken_for_a_linear_model(data):
    X, y = data
    model = PoissonRegressor().fit(X, y)
    with pytest.warns(UserWarning, match="plain sum"):
        found = explain(model, X[:2], background=X)
    assert_allclose(totals(found), model.predict(X[:2]))


@pytest.mark.parametrize(
    ("model", "method"),
    [(KNeighborsClassifier(), "predict_proba"), (SVC(), "decision_function")],
)
def test_any_classifier(data, model, method):
    X, y = data[0][:20], pd.qcut(data[1][:20], 4, labels=False)
    found = explain(model.fit(X, y), X[:2], background=X).to_shap()
    expected = getattr(model, method)(X[:2])
    assert_allclose(found.values.sum(axis=1) + found.base_values, expected, atol=1e-12)


def test_an_opaque_model_on_a_mixed_table(data):
    X = pd.DataFrame({"site": ["u", "v"] * 10, "age": np.arange(20)})
    encode = make_column_transformer((OneHotEncoder(), ["site"]), remainder="passthrough")
    model = VotingRegressor([("ridge", make_pipeline(encode, Ridge(1e-9)))])
    model.fit(X, 4.0 * (X["site"] == "v") + X["age"])
    found = explain(model, X[:2], background=X)
    assert_allclose(found.values.toarray(), [[-2, -9.5], [2, -8.5]], atol=1e-6)


def test_values_that_cannot_add_up_are_refused(data):
    class Centred(Formula):
        def predict(self, X):
            return X[:, 0] - X[:, 0].max()

    with pytest.raises(RuntimeError, match="do not add up"):
        explain(Centred().fit(data[0]), np.zeros((1, 4)), background=data[0])


def test_several_ratings_at_once_are_refused(data):
    X, y = data
    with pytest.raises(ValueError, match="one model per rating"):
        explain(Ridge().fit(X, np.column_stack([y, y])), X)
