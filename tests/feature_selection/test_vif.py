import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.utils.estimator_checks import parametrize_with_checks

from interperception.feature_selection import VIFSelector


@pytest.fixture
def cars(shared):
    return pd.read_csv(shared / "reference/vif/mtcars.csv").drop(columns=["model", "mpg"])


def literal_vif(cues):
    def vif(j):
        others = np.column_stack([np.ones(len(cues)), np.delete(cues, j, axis=1)])
        return (
            cues[:, j].var() / (cues[:, j] - others @ np.linalg.lstsq(others, cues[:, j])[0]).var()
        )

    return np.array([vif(j) for j in range(cues.shape[1])])


@parametrize_with_checks([VIFSelector(), VIFSelector(stepwise=False)])
def test_conventions(estimator, check):
    check(estimator)


def test_vifs_are_those_of_car(shared, cars):
    for names, rows in pd.read_csv(shared / "reference/vif/vif.csv").groupby("predictors"):
        found = VIFSelector(np.inf).fit(cars[names.split()]).cues_
        assert_allclose(found.loc[rows["term"], "vif"], rows["vif"], rtol=1e-10)


def test_steps_are_those_of_car(shared, cars):
    steps = pd.read_csv(shared / "reference/vif/vif_stepwise_threshold5.csv")
    last = steps.groupby("term").last()
    found = VIFSelector(5).fit(cars).cues_.loc[last.index]
    assert_allclose(found["vif"], last["vif"], rtol=1e-10)
    assert_array_equal(found["kept"], ~last["dropped"])
    assert found["step"].dropna().tolist() == last.query("dropped")["step"].tolist()


def test_the_default_threshold_stepwise_and_at_once(cars):
    assert set(cars) - set(VIFSelector().fit(cars).get_feature_names_out()) == {"disp", "cyl"}
    at_once = VIFSelector(stepwise=False).fit(cars).get_feature_names_out()
    assert set(cars) - set(at_once) == {"disp", "cyl", "wt"}


@given(st.integers(0, 10**6), st.sampled_from([1, 1e-2, 1e-4]))
def test_equals_a_loop_of_regressions(seed, noise):
    rng = np.random.default_rng(seed)
    cues = rng.normal(size=(30, 4)) @ rng.normal(size=(4, 9)) + rng.normal(0, noise, (30, 9))
    kept = list(range(9))
    while (vif := literal_vif(cues[:, kept])).max() > 10:
        kept.pop(vif.argmax())
    found = VIFSelector().fit(cues * 10.0 ** rng.integers(-6, 6, 9))
    assert found.get_support(indices=True).tolist() == kept
    assert_allclose(found.cues_["vif"][kept], vif, rtol=1e-6)


def test_constants_copies_and_sums_go_and_the_earlier_cues_stay():
    a, b = np.random.default_rng(0).normal(size=(2, 40))
    cues = np.column_stack([np.full(40, 0.1), a, b, a, a + 2 * b + 5, np.full(40, np.nan)])
    found = VIFSelector().fit(cues)
    assert found.get_support(indices=True).tolist() == [1, 2]
    assert np.isinf(found.cues_.query("not kept")["vif"]).all()


@pytest.mark.parametrize("stepwise", [True, False])
def test_one_cue_always_stays(stepwise):
    a, b = np.random.default_rng(0).normal(size=(2, 40))
    for cues in (np.ones((40, 2)), np.column_stack([a, a + b / 100])):
        assert VIFSelector(stepwise=stepwise).fit(cues).support_.tolist() == [True, False]


def test_sparse_input_and_gaps():
    cues = np.random.default_rng(0).poisson(0.5, (60, 4)).astype(float)
    cues[:5, 0] = np.nan
    cues[:, 3] = 2 * cues[:, 0]
    assert_array_equal(VIFSelector().fit_transform(cues), cues[:, :3])
    assert_array_equal(VIFSelector().fit_transform(sparse.csr_array(cues)).toarray(), cues[:, :3])


def test_more_cues_than_rows_warns_and_still_meets_the_threshold():
    cues = np.random.default_rng(0).normal(size=(20, 50))
    with pytest.warns(UserWarning, match="order of the columns"):
        assert literal_vif(VIFSelector().fit_transform(cues)).max() <= 10


@pytest.mark.parametrize("threshold", [0.9, np.nan])
def test_an_impossible_threshold_is_refused(threshold):
    with pytest.raises(ValueError, match="no VIF is below 1"):
        VIFSelector(threshold).fit(np.eye(3))
