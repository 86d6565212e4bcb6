"""TurnTaking and Synchrony."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from interperception import load_judgments
from interperception.features import TurnTaking

pytestmark = pytest.mark.filterwarnings("ignore:(TurnTaking|Synchrony)")


def judgments(said=None, pairs=(("a", "b"),), recordings=None, **window):
    ratings = pd.DataFrame(pairs, columns=["perceiver", "target"]).assign(conversation="c", y=1)
    tables = {"utterances": said, "recordings": recordings}
    if isinstance(said, list):
        names = ["speaker", "start", "end", "text"][: len(said[0])]
        tables["utterances"] = pd.DataFrame(said, columns=names)
    tables = {name: t.assign(conversation="c") for name, t in tables.items() if t is not None}
    return load_judgments(ratings.assign(**window), "y", **tables)[0]


def cues(transformer, X):
    table = transformer.set_output(transform="pandas").fit_transform(X)
    return table.rename(columns=lambda name: name.split("__")[-1])


DIALOGUE = [
    ("a", 0, 4, "one two three four"),
    ("b", 1, 1.5, "mm"),  # A backchannel inside a's speech.
    ("b", 4.1, 4.4, "yeah"),  # And one in a's pause.
    ("a", 4.5, 8, "five six seven"),
    ("b", 8.4, 10, "I think"),
    ("b", 10.1, 12, "that we"),  # Too close to be a pause.
    ("b", 13, 16, "should go [laughs]"),
    ("a", 15, 20, "no wait why?"),  # An interruption.
    ("b", 20.2, 20.8, "because"),  # Brief, but an answer.
    ("a", 21, 23, "fine"),
]


def test_turn_cues_worked_by_hand():
    b, a = cues(TurnTaking(), judgments(DIALOGUE, [("a", "b"), ("b", "a")])).to_dict("records")
    assert b == pytest.approx(
        {
            "talk_share": 8 / 22.5,
            "word_share": 9 / 20,
            "turn_length": (7.6 + 0.6) / 2,
            "turn_words": 3.5,
            "response_latency": 0.3,
            "response_latency_std": np.std([0.4, 0.2], ddof=1),
            "response_interval": 3.9,
            "overlap_share": 1.5 / 8,
            "interruption_share": 0,
            "backchannel_rate": 2 * 60 / 14.5,
            "pause_rate": 60 / 8.2,
            "pause_length": 1,
            "speech_rate": 9 / 8,
        }
    )
    assert [a["interruption_share"], a["pause_length"], a["backchannel_rate"]] == [0.5, 0.5, 0]


def test_turn_sequences():
    frame = TurnTaking(per="utterance").fit_transform(judgments(DIALOGUE))[0, 0].to_frame()
    nan = np.nan
    assert_allclose(frame["target__turns__response_latency"], [nan, nan, 0.4, nan, nan, 0.2])
    assert_allclose(frame["target__turns__pause_length"], [nan, nan, nan, nan, 1, nan])
    assert_allclose(frame["target__turns__overlap_share"], [1, 0, 0, 0, 1 / 3, 0])
    assert_array_equal(frame["target__turns__backchannel"], [1, 1, 0, 0, 0, 0])


@pytest.mark.parametrize("seed", range(3))
def test_planted_latencies_are_recovered_for_each_pair(seed):
    rng = np.random.default_rng(seed)
    pairs = [(p, t) for p in "abc" for t in "abc" if p != t]
    planted = dict(zip(pairs, rng.permutation([-0.8, -0.2, 0.1, 0.4, 0.9, 1.5]), strict=True))
    said = [("a", 0.0, 4.0)]
    for _ in range(600):
        last, _, end = said[-1]
        name = rng.choice([other for other in "abc" if other != last])
        start = end + planted[last, name] + rng.normal(0, 0.05)
        said.append((name, start, start + rng.uniform(3, 6)))
    found = cues(TurnTaking(), judgments(said, pairs))
    assert_allclose(found["response_latency"], list(planted.values()), atol=0.025)
    assert_array_equal(found["interruption_share"], [v < -0.5 for v in planted.values()])
    shuffled = [said[i] for i in rng.permutation(len(said))]
    assert_array_equal(cues(TurnTaking(), judgments(shuffled, pairs)), found)


def test_a_window_cuts_durations_and_invents_no_events():
    found = cues(TurnTaking(), judgments(DIALOGUE, start=11.5, end=18)).iloc[0]
    assert found["talk_share"] == pytest.approx(3.5 / 6.5)
    assert found[["turn_length", "pause_length", "backchannel_rate"]].tolist() == [4.5, 1, 0]
    assert np.isnan(found["response_latency"])


def test_roles_and_observers():
    X = judgments(DIALOGUE, [("a", "b"), ("observer", "b")])
    target = TurnTaking().fit_transform(X)
    assert_array_equal(target[0], target[1])
    perceiver, partner = TurnTaking("perceiver").transform(X), TurnTaking("partner").transform(X)
    assert_array_equal(perceiver[0], partner[1])
    assert np.isnan(perceiver[1]).all()


def test_what_cannot_be_measured_is_missing():
    said = pd.DataFrame(DIALOGUE, columns=["speaker", "start", "end", "text"])
    with pytest.warns(UserWarning, match="1 of 1 rows lack some cues"):
        chat = cues(TurnTaking(), judgments(said[["speaker", "text"]])).iloc[0].dropna()
    assert chat.to_dict() == {"word_share": 0.45, "turn_words": 3}
    alone = cues(TurnTaking(), judgments(said[said.speaker == "b"], [("observer", "b")])).iloc[0]
    assert alone[["talk_share", "word_share", "overlap_share", "backchannel_rate"]].isna().all()
    no_text = cues(TurnTaking(), judgments(said.drop(columns="text"))).iloc[0]
    assert list(no_text.index[no_text.isna()]) == ["word_share", "turn_words", "speech_rate"]


def primock(shared):
    said = []
    for name in ("doctor", "patient"):
        path = shared / f"formats/transcripts/primock57/day1_consultation01_{name}.TextGrid"
        found = re.findall(r'xmin = (\S+)\s+xmax = (\S+)\s+text = "(.+)"', path.read_text("utf-8"))
        said += [(name, float(start), float(end), text) for start, end, text in found]
    return judgments(said, [("patient", "doctor"), ("doctor", "patient")])


def test_turns_of_a_real_consultation(shared):
    found = cues(TurnTaking(), primock(shared))
    assert found.notna().all(axis=None)
    assert_allclose(found[["talk_share", "word_share"]].sum(), 1)
    assert found["speech_rate"].between(1.5, 5).all()
    assert found["response_latency"].between(-1, 1.5).all()
