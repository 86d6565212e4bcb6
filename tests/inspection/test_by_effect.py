"""SHAP values by effect, against planted truth, ``decompose`` and ``CVResult.srm``."""

from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline, make_union

from interperception import load_judgments
from interperception.datasets import make_round_robin
from interperception.features import ActionUnits, BigFive, EGeMAPS, WordFrequencies
from interperception.inspection import explain
from interperception.model_selection import PersonKFold, nested_cv
from interperception.models import ForestRegressor, LassoRegressor
from interperception.srm import decompose

EFFECTS = ["perceiver", "target", "relationship"]
CUES = ["generous", "liked", "click"]


def simulate(n_groups, seed=0, meetings=1):
    """One cue per effect, each of variance 1."""
    rng = np.random.default_rng(seed)
    pairs = [pair for g in range(n_groups) for pair in permutations(range(4 * g, 4 * g + 4), 2)]
    X = pd.DataFrame(pairs, columns=EFFECTS[:2])
    person = rng.normal(size=(2, 4 * n_groups))
    X = X.assign(generous=person[0, X["perceiver"]], liked=person[1, X["target"]])
    X = pd.concat([X.assign(click=rng.normal(size=len(X)))] * meetings, ignore_index=True)
    return X, X[CUES].sum(axis=1)


def explained(X, y, cues=CUES):
    return explain(LinearRegression().fit(X[cues], y), X).by_effect()


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    study = make_round_robin(tmp_path_factory.mktemp("effects"), n_utterances=6, random_state=0)
    tables = {name: study[name] for name in ("utterances", "recordings", "people")}
    return study, *load_judgments(study.ratings, "rapport", **tables)


# Among hundreds of cues the forest hardly uses the perceiver's trait, so nothing ranks it first.
@pytest.mark.parametrize(
    ("model", "ranked"), [(LassoRegressor(0.05), EFFECTS), (ForestRegressor(100), EFFECTS[1:])]
)
def test_each_planted_cue_goes_to_the_effect_it_was_planted_in(simulated, model, ranked):
    study, X, y = simulated
    cues = make_union(EGeMAPS(), ActionUnits(), WordFrequencies(), BigFive("tipi"))
    result = nested_cv(make_pipeline(cues, model), X, y, cv=8, random_state=0, progress=False)
    found = explain(result).by_effect()
    planted = study.planted[study.planted["effect"].isin(EFFECTS)]
    assert len(planted) == 5
    for cue in planted.itertuples():
        own = found.cues.filter(regex=cue.pattern, axis=0)
        assert own["effect"].iloc[0] == cue.effect, cue.cause
    for effect in ranked:
        patterns = planted.loc[planted["effect"] == effect, "pattern"]
        assert found.top(effect, 1).index.str.contains("|".join(patterns)).all()


def test_the_correction_keeps_a_relationship_cue_out_of_the_person_effects():
    found = explained(*simulate(400))
    assert_allclose(found.cues.loc[CUES, EFFECTS], np.eye(3), atol=0.12)
    assert found.parts("click")["target_effect"].var() > 0.2
    assert_allclose(found.groups.sum(), found.variances)
    assert found.top("target")["share"].iloc[0] == pytest.approx(1, abs=0.05)
    assert [bar.get_width() for bar in found.plot().containers[1]] == list(found.cues["target"])


def test_parts_equal_decompose_and_add_up_in_every_repeat():
    X, y = simulate(6)
    y = y + np.random.default_rng(1).normal(size=len(y))
    cv = PersonKFold(3, n_repeats=2, random_state=0)
    found = explain(nested_cv(LinearRegression(), X, y, cv=cv, progress=False)).by_effect()
    for _, rows in found.parts("click").groupby("repeat"):
        expected = decompose(rows, "shap")
        assert_allclose(rows[list(expected)], expected, atol=1e-12)
    every = sum(found.parts(cue).filter(regex="_mean|_effect").sum(axis=1) for cue in CUES)
    whole = found.parts()
    assert_allclose(every, whole["prediction"] - whole["base_value"], atol=1e-12)


def test_covariances_add_up_to_those_of_the_result():
    X, y = simulate(8)
    result = nested_cv(LinearRegression(), X, y, cv=4, progress=False)
    variances = explain(result).by_effect().variances
    assert_allclose(variances, result.srm().loc[EFFECTS, "covariance"])


def test_what_varies_between_meetings_is_no_relationship():
    X, y = simulate(100, meetings=2)
    X["mood"] = np.random.default_rng(1).normal(size=len(X))
    found = explained(X, y + X["mood"], [*CUES, "mood"])
    assert found.cues.loc[[*CUES, "mood"], "effect"].tolist() == [*EFFECTS, "occasion"]
    assert abs(found.cues.loc["mood", "relationship"]) < 0.1


def test_a_panel_of_raters_with_cues_of_the_target_alone():
    X = pd.DataFrame(product("abc", range(20)), columns=EFFECTS[:2])
    X["liked"] = np.sin(X["target"])
    found = explained(X, X["liked"], ["liked"])
    assert_allclose(found.variances, [0, np.sin(np.arange(20)).var(ddof=1), 0])
    assert "perceiver: the model predicts none" in repr(found)


def test_a_self_rating_has_no_parts():
    X, y = simulate(3)
    X.loc[0, "target"] = X.loc[0, "perceiver"]
    assert explained(X, y).parts()["group_mean"].isna().tolist() == [True] + [False] * 35


def test_misuse_names_the_remedy():
    X, y = simulate(3)
    with pytest.raises(ValueError, match="who rated whom"):
        explained(X.drop(columns="perceiver"), y)
    with pytest.raises(ValueError, match="one class at a time"):
        explain(LogisticRegression().fit(X[CUES], np.arange(36) % 3), X).by_effect()
    with pytest.raises(ValueError, match=r"no cues \['smiles'\]"):
        explained(X, y).parts("smiles")
    X = X.assign(perceiver=np.arange(36), target=np.arange(36) + 36)
    with pytest.warns(match="single rating"), pytest.raises(ValueError, match="cannot tell"):
        explained(X, y)
