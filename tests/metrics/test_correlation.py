import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import pearsonr
from sklearn.linear_model import Lasso
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV

from interperception.metrics import ccc_score, pearson_score

pytestmark = pytest.mark.filterwarnings("error")
both = pytest.mark.parametrize("score", [pearson_score, ccc_score])


def test_equals_epir(shared):
    folder = shared / "reference" / "agreement"
    data = pd.read_csv(folder / "ccc_input.csv")
    expected = json.loads((folder / "ccc_epiR.json").read_text())
    assert ccc_score(data.x, data.y) == pytest.approx(expected["ccc"], abs=1e-13)
    assert pearson_score(data.x, data.y) == pytest.approx(expected["pearson"], abs=1e-13)


@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (1e9, 1), (0, 1e-20), (-4, 1e-6)])
def test_equals_the_definitions_at_any_scale(offset, scale):
    a, b = offset + scale * np.random.default_rng(0).normal(size=(2, 50))
    lin = 2 * np.cov(a, b, bias=True)[0, 1] / (a.var() + b.var() + (a.mean() - b.mean()) ** 2)
    assert pearson_score(a, b) == pytest.approx(pearsonr(a, b).statistic)
    assert ccc_score(a, b) == pytest.approx(lin)


@both
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rounding_noise_is_constant(score, dtype):
    y = np.arange(1000) % 2
    flat = np.full(1000, 4.1, dtype)
    noisy = np.where(y, np.nextafter(flat, dtype(5)), flat)
    assert score(y, noisy) == score(noisy, y) == score(y, flat) == score(flat, flat) == 0
    assert score(y, np.zeros(1000)) == 0


@both
def test_weights_count_as_repeated_rows(score):
    rng = np.random.default_rng(1)
    (a, b), counts = rng.normal(size=(2, 20)), rng.integers(0, 4, 20)
    expected = score(a.repeat(counts), b.repeat(counts))
    assert score(a, b[:, None], sample_weight=counts) == pytest.approx(expected)


@both
def test_a_constant_candidate_loses_a_search(score):
    X = np.random.default_rng(2).normal(size=(30, 2))
    search = GridSearchCV(Lasso(), {"alpha": [100, 0.01]}, scoring=make_scorer(score), cv=3)
    search.fit(X, X[:, 0])
    assert search.cv_results_["mean_test_score"] == pytest.approx([0, 1], abs=1e-3)


@pytest.mark.parametrize(
    ("y_true", "y_pred", "message"),
    [
        ([1, 2, 3], [1, np.nan, 3], "y_pred has 1 NaN .* position 1"),
        ([1, 2, 3], [1, 2], "3 values and y_pred 2"),
        ([1], [1], "at least 2"),
        (["low", "high"], [1, 2], "y_true must hold numbers"),
        ([1, 2], [[1, 2], [3, 4]], "one number per rating"),
    ],
)
def test_bad_input_is_named(y_true, y_pred, message):
    with pytest.raises(ValueError, match=message):
        pearson_score(y_true, y_pred)
