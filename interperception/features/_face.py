"""The movements of a face, from OpenFace's action-unit intensities."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_scalar

from .._data._excerpt import Conversation, Recording
from ..io import read_face
from ._cache import FileIdentity, cached, file_identity, library_versions
from ._clips import Clip, Span, Timeline, Track
from ._face_statistics import STATISTICS, Frames, describe
from ._recorded import RecordedCues, raise_problems

UNITS = tuple(f"AU{n:02}" for n in (1, 2, 4, 5, 6, 7, 9, 10, 12, 14, 15, 17, 20, 23, 25, 26, 45))
_CUES = tuple(("face", f"{unit}_{statistic}") for unit in UNITS for statistic in STATISTICS)


class Face(NamedTuple):
    """All that the usable frames depend on."""

    file: FileIdentity
    face_id: Any
    min_confidence: float
    versions: tuple[str, ...]


_Key = tuple[Face, tuple[Span, ...]]


class ActionUnits(RecordedCues):
    r"""Fourteen statistics of each of OpenFace's 17 action-unit intensities.

    Takes the ``X`` of :func:`~interperception.load_judgments`, its ``excerpt`` column, or a
    column of paths to OpenFace's CSV files. The statistics are the mean, median, standard
    deviation, skewness, kurtosis, maximum, minimum, mean first and second difference, range,
    slope, intercept and quartiles.

    Parameters
    ----------
    speaker : {"target", "perceiver", "partner", "both"}, default="target"
        Whose face to measure.
    per : {None, "utterance"}, default=None
        None describes all frames in which the speaker talks, or the whole file if there are no
        utterance times. ``"utterance"`` gives sequences.
    standardize : {None, "speaker"}, default=None
        ``"speaker"`` turns each utterance's cues into z-scores over all that its speaker says in
        the study, and a row into their mean. This removes differences between people.
    speaker_means : bool, default=False
        With ``standardize``, also return the means that it removes.
    face_id : int, optional
        The face in files for which the recordings table names none.
    min_confidence : float, default=0.8
        Frames tracked with less confidence are left out, as are those where tracking failed.
    memory : path or joblib.Memory, optional
        Where to keep the cues on disk, besides the cache in this process.

    Examples
    --------
    Every unit rises by 1 in each frame, at two frames a second.

    >>> import pandas as pd, tempfile
    >>> units = [1, 2, 4, 5, 6, 7, 9, 10, 12, 14, 15, 17, 20, 23, 25, 26, 45]
    >>> frames = {"frame": [1, 2, 3], "timestamp": [0, 0.5, 1], "confidence": 1, "success": 1}
    >>> frames |= {f"AU{unit:02}_r": [0, 1, 2] for unit in units}
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     pd.DataFrame(frames).to_csv(path := f"{folder}/face.csv")
    ...     cues = ActionUnits().set_output(transform="pandas").fit_transform([path])
    >>> cues.shape, float(cues.loc[0, "target__face__AU12_slope"])
    ((1, 238), 2.0)
    """

    _column = "face"
    _why_missing = (
        "a face that is lost or has too few frames, speech that is missing or untimed, and the "
        "skewness and kurtosis of a unit that does not move"
    )

    def __init__(
        self,
        speaker: str = "target",
        *,
        per: str | None = None,
        standardize: str | None = None,
        speaker_means: bool = False,
        face_id: int | None = None,
        min_confidence: float = 0.8,
        memory: Any = None,
    ) -> None:
        self.speaker = speaker
        self.per = per
        self.standardize = standardize
        self.speaker_means = speaker_means
        self.face_id = face_id
        self.min_confidence = min_confidence
        self.memory = memory

    def _check_settings(self) -> None:
        super()._check_settings()
        check_scalar(self.min_confidence, "min_confidence", Real, min_val=0, max_val=1)

    def _cues(self) -> Sequence[tuple[str, str]]:
        return _CUES

    def _track(self, recording: Recording) -> Track | None:
        return face_track(recording, self.face_id)

    def _timeline(self, conversation: Conversation) -> Timeline:
        timeline = super()._timeline(conversation)
        raise_problems(
            f"{timeline.place(name)} has the same face as {others} in "
            f"{timeline.tracks[name].path}. Give each speaker a face_id or a file of their own."
            for name, others in timeline.sharing.items()
            if others
        )
        return timeline

    def _measure(self, clips: list[Clip]) -> list[np.ndarray]:
        places = {clip.track.path: clip.place for clip in reversed(clips)}
        raise_problems(
            f"{place}: There is no OpenFace file at {path}. Check the path."
            for path, place in reversed(places.items())
            if not path.is_file()
        )
        face = cache(self._face)
        keys = [(face(clip.track.path, clip.track.part), clip.spans) for clip in clips]
        # With the clips of a face side by side, its file is read once and then let go.
        rank = {own: i for i, own in enumerate(dict.fromkeys(own for own, _ in keys))}
        ordered = sorted(keys, key=lambda key: rank[key[0]])
        values = dict(zip(ordered, cached(ordered, _describe, self.memory), strict=True))
        return [values[key] for key in keys]

    def _face(self, path: Path, face_id: Any) -> Face:
        return Face(file_identity(path), face_id, self.min_confidence, library_versions())


def face_track(recording: Recording, face_id: int | None) -> Track | None:
    """Return a speaker's face, which is ``face_id`` unless the recording names its own."""
    face_id = face_id if recording.face_id is None else recording.face_id
    return Track(recording.face, face_id, recording.offset) if recording.face else None


def _describe(keys: list[_Key]) -> Iterator[np.ndarray]:
    problems = []
    for face, own in groupby(keys, lambda key: key[0]):
        try:
            frames = read_frames(face)
        except ValueError as error:
            problems.append(str(error))
        if not problems:
            # Copies, so that the cache frees a row when it forgets it.
            yield from (row.copy() for row in describe(frames, [spans for _, spans in own]))
    raise_problems(problems)


def read_frames(face: Face) -> Frames:
    """Return the frames in which one face was tracked."""
    path, columns = face.file.path, [f"{unit}_r" for unit in UNITS]
    table = read_face(
        path, face_id=face.face_id, columns=columns, min_confidence=face.min_confidence
    )
    faces = np.unique(table["face_id"][table["success"]]).tolist()
    if len(faces) > 1:
        raise ValueError(
            f"{path} holds the faces {faces}. Say which is the speaker's, with the face_id "
            "column of the recordings or the face_id parameter."
        )
    if faces:
        table = table[table["face_id"] == faces[0]]
    number, time = table["frame"].to_numpy(), table["timestamp"].to_numpy()
    steps, ticks = np.diff(number), np.diff(time)
    if faces and len(steps) and (steps.min() <= 0 or ticks.min() < 0 or not ticks.any()):
        raise ValueError(
            f"The frames and timestamps of {path} do not rise from row to row, so it may hold "
            "several faces, videos or still images. Run OpenFace on one video."
        )
    values = table[columns].to_numpy().T
    usable = np.isfinite(values).all(axis=0)
    # A file may have been thinned to every n-th frame.
    step = int(steps.min()) if len(steps) else 1
    return Frames(number[usable], time[usable], values.compress(usable, axis=1), step)
