"""The sound of a voice: pitch, loudness, timbre and rhythm."""

from collections.abc import Sequence
from functools import cache, partial
from math import inf
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from .._checks import check_choice
from .._data._excerpt import Recording
from ..io._audio import AudioFile
from ._audio_clips import Speech, measure_speech
from ._cache import FileIdentity, cached, file_identity, library_versions
from ._clips import Clip, Track, merge, subtract
from ._recorded import RecordedCues, raise_problems
from ._smile import CUES

# Transcripts are often timed to a little beyond the recording.
_SLACK = 0.25
_WIDEBAND = 16_000


class EGeMAPS(RecordedCues):
    """The 88 eGeMAPSv02 voice cues (Eyben et al., 2016), measured by openSMILE.

    Takes the ``X`` of :func:`~interperception.load_judgments`, its ``excerpt`` column, or a
    column of audio paths. openSMILE's licence allows research use only, and covers the cues too.

    Parameters
    ----------
    speaker : {"target", "perceiver", "partner", "both"}, default="target"
        Whose voice to measure.
    per : {None, "utterance"}, default=None
        None joins the speaker's turns and measures them as one signal, or measures the whole
        recording if there are no utterance times. ``"utterance"`` gives sequences.
    standardize : {None, "speaker"}, default=None
        ``"speaker"`` turns each utterance's cues into z-scores over all that its speaker says in
        the study, and a row into their mean. This removes differences between people.
    speaker_means : bool, default=False
        With ``standardize``, also return the means that it removes.
    channel : int or "mix", optional
        The channel of files for which the recordings table names none.
    sampling_rate : int or None, default=16000
        The rate of analysis, on which most cues depend. None keeps each file's own.
    min_duration : float, default=0.2
        Less speech than this, in seconds, gives NaN.
    overlap : {"keep", "drop"}, default="keep"
        What to do with moments in which someone else speaks on the same channel.
    out_of_range : {"raise", "trim"}, default="raise"
        What to do with times that lie more than 0.25 s outside the recording.
    memory : path or joblib.Memory, optional
        Where to keep the cues on disk, besides the cache in this process.
    n_jobs : int, default=-1
        How many threads measure; -1 is one per core.

    Examples
    --------
    A tone of 220 Hz lies three octaves, or 36 semitones, above 27.5 Hz.

    >>> import numpy as np, soundfile, tempfile
    >>> tone = 0.3 * np.sin(2 * np.pi * 220 * np.arange(16000) / 16000)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     soundfile.write(f"{folder}/tone.wav", np.pad(tone, 4000), 16000)
    ...     cues = EGeMAPS().set_output(transform="pandas").fit_transform([f"{folder}/tone.wav"])
    >>> round(cues.loc[0, "target__frequency__F0semitoneFrom27.5Hz_sma3nz_percentile50.0"])
    36
    """

    _column = "audio"
    _why_missing = (
        "speech that is missing, untimed, silent or shorter than min_duration, and the cues of "
        "voiced or unvoiced sound where there is none"
    )

    def __init__(
        self,
        speaker: str = "target",
        *,
        per: str | None = None,
        standardize: str | None = None,
        speaker_means: bool = False,
        channel: int | str | None = None,
        sampling_rate: int | None = 16_000,
        min_duration: float = 0.2,
        overlap: str = "keep",
        out_of_range: str = "raise",
        memory: Any = None,
        n_jobs: int | None = -1,
    ) -> None:
        self.speaker = speaker
        self.per = per
        self.standardize = standardize
        self.speaker_means = speaker_means
        self.channel = channel
        self.sampling_rate = sampling_rate
        self.min_duration = min_duration
        self.overlap = overlap
        self.out_of_range = out_of_range
        self.memory = memory
        self.n_jobs = n_jobs

    def _check_settings(self) -> None:
        super()._check_settings()
        check_choice("overlap", self.overlap, ("keep", "drop"))
        check_choice("out_of_range", self.out_of_range, ("raise", "trim"))
        # openSMILE's longest frame is 60 ms.
        check_scalar(self.min_duration, "min_duration", Real, min_val=0.06)
        if self.sampling_rate is not None:
            check_scalar(self.sampling_rate, "sampling_rate", Integral, min_val=8000)

    def _cues(self) -> Sequence[tuple[str, str]]:
        return [(cue.group, cue.name) for cue in CUES]

    def _sequence_group(self) -> str:
        return "voice"

    def _track(self, recording: Recording) -> Track | None:
        channel = self.channel if recording.channel is None else recording.channel
        return Track(recording.audio, channel, recording.offset) if recording.audio else None

    def _measure(self, clips: list[Clip]) -> list[np.ndarray]:
        batch = self._locate(clips)
        usable = [speech for speech in batch if speech.seconds >= self.min_duration]
        results = cached(usable, partial(measure_speech, n_jobs=self.n_jobs), self.memory)
        self._warn_quality(clips, batch, sum(result.clipped for result in results))
        cues = {speech: result.cues for speech, result in zip(usable, results, strict=True)}
        return [cues.get(speech, np.full(len(CUES), np.nan)) for speech in batch]

    def _locate(self, clips: list[Clip]) -> list[Speech]:
        """Check all clips against the files' headers, before any is measured."""
        opened = cache(lambda path: (AudioFile.open(path), file_identity(path)))
        batch, problems = [], dict[str, str]()
        for clip in clips:
            try:
                batch.append(self._speech(clip, *opened(clip.track.path)))
            except (ValueError, OSError) as error:
                problems.setdefault(str(error), clip.place)
        raise_problems(f"{place}: {problem}" for problem, place in problems.items())
        return batch

    def _speech(self, clip: Clip, file: AudioFile, identity: FileIdentity) -> Speech:
        file.check_channel(clip.track.part)
        if self.out_of_range == "raise":
            _check_times(clip, file)
        spans = subtract(clip.spans, clip.crosstalk) if self.overlap == "drop" else clip.spans
        inside = merge((max(start, 0), min(end, file.duration)) for start, end in spans)
        ranges = tuple((round(start * file.rate), round(end * file.rate)) for start, end in inside)
        rate, versions = self.sampling_rate or file.rate, library_versions("opensmile", "soxr")
        return Speech(file, identity, clip.track.part or 0, ranges, rate, versions)

    def _warn_quality(self, clips: list[Clip], batch: list[Speech], clipped: int) -> None:
        files = {speech.file for speech in batch}
        notes = []
        if narrow := sum(file.rate < _WIDEBAND for file in files):
            notes.append(f"{narrow} of {len(files)} files are sampled below 16 kHz")
        if len({speech.rate for speech in batch}) > 1:
            notes.append("the files are analysed at different rates (set sampling_rate=16000)")
        if len({file.lossy and file.encoding for file in files}) > 1:
            notes.append("the files are compressed in different ways")
        if clipped:
            notes.append(f"{clipped} of {len(batch)} clips are clipped at full scale")
        mixed = sum(subtract(c.spans, c.crosstalk) != list(c.spans) for c in clips if c.crosstalk)
        if mixed and self.overlap == "keep":
            notes.append(
                f"in {mixed} of {len(clips)} clips another speaker overlaps on the same channel "
                "(overlap='drop' cuts those moments out)"
            )
        if notes:
            self._warn(f"Cues may reflect the recording more than the voice: {'; '.join(notes)}.")


def _check_times(clip: Clip, file: AudioFile) -> None:
    for start, end in clip.spans:
        if start < -_SLACK or (start if end == inf else end) > file.duration + _SLACK:
            raise ValueError(
                f"{start:g} to {end:g} s lies outside {file.path}, which lasts "
                f"{file.duration:g} s. Check that times are seconds and that the offset "
                f"({clip.track.offset:g}) is right, or set out_of_range='trim'."
            )
