import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline, make_union
from sklearn.utils.estimator_checks import parametrize_with_checks

from interperception import load_judgments
from interperception.features import Pool, UtteranceCues


@parametrize_with_checks([Pool()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@given(st.integers(0, 999), st.lists(st.integers(0, 6), min_size=1, max_size=4))
def test_statistics_equal_pandas(seed, lengths):
    rng = np.random.default_rng(seed)
    sequences = [np.where(rng.random((n, 3)) < 0.4, np.nan, rng.random((n, 3))) for n in lengths]
    pooled = Pool(["mean", "std", "min", "max", "median", "first", "last"]).fit_transform(sequences)
    for values, row in zip(sequences, pooled.reshape(-1, 3, 7), strict=True):
        for column, found in zip(values.T, row, strict=True):
            x = pd.Series(column).dropna()
            ends = x.iloc[[0, -1]] if len(x) else [np.nan] * 2
            expected = [x.mean(), x.std(ddof=0), x.min(), x.max(), x.median(), *ends]
            assert_allclose(found, expected, atol=1e-12)


def test_a_3d_array_is_a_column_of_sequences():
    values = np.arange(24.0).reshape(2, 3, 4)
    pool = Pool("mean").fit(values)
    assert_allclose(pool.transform(values), values.mean(axis=1))
    assert pool.get_feature_names_out()[0] == "x0_cue0_mean"


@pytest.fixture
def X():
    ratings = pd.DataFrame({"conversation": "c", "target": ["a", "b"], "y": 1.0})
    spoken = pd.DataFrame({"speaker": list("abab"), "f0": [1, 2, 3, 8], "f1": [5, 6, 7, 8]})
    return load_judgments(ratings, "y", utterances=spoken.assign(conversation="c"))[0]


@pytest.mark.parametrize("output", ["default", "pandas"])
def test_static_columns_pass_and_names_come_from_the_cells(X, output):
    cues = make_union(UtteranceCues(columns="f0", per="utterance"), UtteranceCues(columns="f1"))
    model = make_pipeline(cues, Pool(["min", "max"])).set_output(transform=output)
    assert_array_equal(model.fit_transform(X), [[1, 3, 6], [2, 8, 7]])
    assert list(model.get_feature_names_out()) == [
        "utterancecues-1__target__cues__f0_min",
        "utterancecues-1__target__cues__f0_max",
        "utterancecues-2__target__cues__f1",
    ]


def test_later_sequences_must_hold_the_same_cues(X):
    first, second = (UtteranceCues(columns=c, per="utterance").fit_transform(X) for c in "01")
    with pytest.raises(ValueError, match="not a sequence of the 1 cues"):
        Pool().fit(first).transform(second)
    with pytest.raises(ValueError, match="is not known"):
        Pool("mode").fit(first)


def test_ids_never_become_cues():
    table = pd.DataFrame({"target": ["01", "02"], "age": pd.array([30, None], dtype="Int64")})
    pooled = Pool().set_output(transform="pandas").fit_transform(table)
    pd.testing.assert_frame_equal(pooled, pd.DataFrame({"age": [30, np.nan]}))
