"""A simulated round-robin study, written to disk as a real one would be."""

import io
import os
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Bunch, check_random_state, check_scalar

from ._effects import simulate_people, simulate_ratings
from ._faces import openface_file
from ._folder import SimulationFolder
from ._speech import PRAISE, SAMPLE_RATE, Voice, sentences, speak

_TABLES = ("ratings", "utterances", "recordings", "events", "people")
_PITCH = "F0semitoneFrom27.5Hz_sma3nz"
_PLANTED = [
    ("agreeableness", "perceiver", "perceiver", "traits", "traits__agreeableness", "agreeableness"),
    ("extraversion", "target", "target", "traits", "traits__extraversion", "extraversion"),
    ("intonation", "target", "target", "voice", f"frequency__{_PITCH}_pctlrange0-2", "F0semitone"),
    ("smiling", "relationship", "target", "face", "face__AU12_mean", "AU12"),
    ("praise", "relationship", "target", "words", f"tfidf__{PRAISE}", f"{PRAISE}$"),
    ("ease", "rating", "perceiver", "voice", "energy__loudness_sma3_amean", "loudness"),
    ("ease", "rating", "perceiver", "face", "face__AU06_mean", "AU06"),
]


def make_round_robin(
    directory: str | os.PathLike[str],
    n_groups: int = 8,
    group_size: int = 4,
    *,
    n_utterances: int = 10,
    utterance_seconds: float = 1.25,
    noise: float = 0.25,
    random_state: Any = None,
) -> Bunch:
    """Write a simulated study in which each pair in a group talks, and both rate their rapport.

    Five causes raise a rating: the perceiver's agreeableness (the perceiver
    effect), the target's extraversion and pitch range (the target effect), and how much the
    target smiles at this perceiver and says "great" (the relationship effect). A perceiver who
    feels more rapport also speaks louder and raises their cheeks.

    Parameters
    ----------
    directory : path
        Where to write the five tables, a stereo WAV file per conversation and an OpenFace 2 file
        per speaker in it. Only unchanged files of an earlier call are ever replaced.
    n_groups : int, default=8
        The number of groups.
    group_size : int, default=4
        People per group, at least 3.
    n_utterances : int, default=10
        Utterances per speaker and conversation.
    utterance_seconds : float, default=1.25
        The mean length of an utterance, which varies by 20% either way.
    noise : float, default=0.25
        The standard deviation of the ratings' error. That of their planted part is about 1.
    random_state : int, RandomState or None, default=None
        The same integer gives the same files.

    Returns
    -------
    study : Bunch
        ``ratings``, ``utterances``, ``recordings``, ``events``, ``people``
            The tables' paths. The rating is ``rapport`` (1 to 7); people have ``tipi1`` to
            ``tipi10``, ``sex`` and ``age``.
        ``truth``
            A row per rating: ``group_mean``, ``perceiver_effect``, ``target_effect``,
            ``relationship_effect`` and ``noise``, which add up to ``rapport``, and each cause.
            These are the planted effects; ``decompose`` estimates them, with error.
        ``planted``
            A row per planted cue: its ``cause`` (a column of ``truth``), the ``effect`` that it
            shows, the ``speaker``, the ``modality``, the name of the ``cue``, and a regular
            expression, ``pattern``, for all cues that measure the same behaviour.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from interperception import load_judgments
    >>> with TemporaryDirectory() as directory:
    ...     study = make_round_robin(directory, n_groups=2, n_utterances=2, random_state=0)
    ...     X, y = load_judgments(study.ratings, "rapport", utterances=study.utterances)
    >>> len(X), X["conversation"].nunique()
    (24, 12)
    """
    check_scalar(n_groups, "n_groups", Integral, min_val=1)
    check_scalar(group_size, "group_size", Integral, min_val=3)
    check_scalar(n_utterances, "n_utterances", Integral, min_val=1)
    check_scalar(utterance_seconds, "utterance_seconds", Real, min_val=0.3)
    check_scalar(noise, "noise", Real, min_val=0)
    rng = np.random.default_rng(check_random_state(random_state).randint(2**31 - 1))
    people = simulate_people(n_groups, group_size, rng)
    truth = simulate_ratings(people, noise, rng)
    speakers = _speakers(truth, people, rng)
    names = [*(f"{table}.csv" for table in _TABLES), *speakers["audio"].unique(), *speakers["face"]]
    folder = SimulationFolder(Path(directory).expanduser().absolute(), names)
    utterances, events = [], []
    for _, pair in speakers.groupby("conversation"):
        turns = _turns(pair, n_utterances, utterance_seconds, rng)
        _record(folder, pair, turns, rng)
        utterances.append(turns)
        events.append(_events(pair, turns, rng))
    tables = (
        truth[["perceiver", "target", "conversation", "group", "rapport"]],
        pd.concat(utterances),
        speakers[["conversation", "speaker", "audio", "channel", "face"]],
        pd.concat(events),
        people[[*(f"tipi{item}" for item in range(1, 11)), "sex", "age"]].reset_index(),
    )
    paths = {
        name: folder.write(f"{name}.csv", table.to_csv(index=False).encode())
        for name, table in zip(_TABLES, tables, strict=True)
    }
    return Bunch(**paths, truth=truth, planted=_planted())


def _planted() -> pd.DataFrame:
    columns = ["cause", "effect", "speaker", "modality", "cue", "pattern"]
    planted = pd.DataFrame(_PLANTED, columns=columns)
    return planted.assign(
        cue=planted["speaker"] + "__" + planted["cue"],
        pattern=planted["speaker"] + r"__\w+__" + planted["pattern"],
    )


def _speakers(truth: pd.DataFrame, people: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Return the files and behaviour of each speaker in each conversation."""
    keys = ["conversation", "speaker"]
    shown = truth.rename(columns={"target": "speaker"})[[*keys, "intonation", "smiling", "praise"]]
    felt = truth.rename(columns={"perceiver": "speaker"})[[*keys, "ease"]]
    female = people["sex"] == "female"
    build = pd.DataFrame(
        {
            "pitch": (130 + 70 * female) * rng.lognormal(0, 0.06, len(people)),
            "formant_scale": (1 + 0.14 * female) * rng.lognormal(0, 0.02, len(people)),
        }
    )
    speakers = shown.merge(felt).join(build, on="speaker").sort_values(keys)
    return speakers.assign(
        audio="audio/" + speakers["conversation"] + ".wav",
        channel=speakers.groupby("conversation").cumcount(),
        face="face/" + speakers["conversation"] + "_" + speakers["speaker"] + ".csv",
    )


def _turns(pair: pd.DataFrame, n: int, seconds: float, rng: np.random.Generator) -> pd.DataFrame:
    """Return the utterances of two speakers who take turns."""
    lengths = seconds * rng.uniform(0.8, 1.2, 2 * n)
    end = np.cumsum(lengths + rng.uniform(0.1, 0.3, 2 * n))
    pair = pair.iloc[rng.permutation(2)]
    texts = [sentences(n, round(n * _share(praise)), rng) for praise in pair["praise"]]
    return pd.DataFrame(
        {
            "conversation": np.tile(pair["conversation"], n),
            "speaker": np.tile(pair["speaker"], n),
            "start": (end - lengths).round(2),
            "end": end.round(2),
            "text": np.ravel(texts, order="F"),
        }
    )


def _record(
    folder: SimulationFolder, pair: pd.DataFrame, turns: pd.DataFrame, rng: np.random.Generator
) -> None:
    """Write a conversation's audio and both faces."""
    import soundfile

    seconds = turns["end"].max() + 0.2
    audio = 2e-4 * rng.standard_normal((round(seconds * SAMPLE_RATE), 2), dtype=np.float32)
    spans = np.rint(turns[["start", "end"]].to_numpy() * SAMPLE_RATE).astype(int)
    for person in pair.itertuples():
        swing, level = 4 * _share(person.intonation) + 0.2, -40 + 16 * _share(person.ease)
        voice = Voice.draw(person.pitch, swing, level, person.formant_scale, rng)
        for start, end in spans[turns["speaker"] == person.speaker]:
            audio[start:end, person.channel] += speak(voice, end - start, rng)
        levels = {12: 0.3 + 3 * _share(person.smiling), 6: 0.3 + 2 * _share(person.ease)}
        folder.write(person.face, openface_file(seconds, levels, rng))
    file = io.BytesIO()
    soundfile.write(file, audio, SAMPLE_RATE, "PCM_16", format="WAV")
    folder.write(pair["audio"].iloc[0], file.getvalue())


def _events(pair: pd.DataFrame, turns: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Return smiles during a speaker's own turns, and nods, which mean nothing, in the other's."""
    first, second = pair["speaker"]
    smiling = turns["speaker"].map(pair.set_index("speaker")["smiling"])
    smiles = turns[rng.random(len(turns)) < _share(smiling)].assign(label="smile")
    nods = turns.sample(frac=0.3, random_state=rng).assign(label="nod")
    nods["speaker"] = nods["speaker"].map({first: second, second: first})
    nods["start"] = ((nods["start"] + nods["end"]) / 2).round(2)
    events = pd.concat([smiles, nods]).sort_values("start")
    return events[["conversation", "speaker", "label", "start", "end"]]


def _share(level: Any) -> Any:
    """Map standard deviations to 0 to 1."""
    return np.clip(0.5 + 0.21 * level, 0, 1)
