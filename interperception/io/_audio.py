"""One channel of an audio file, as samples."""

from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import soundfile
import soxr

_LOSSY = ("MPEG_LAYER_I", "MPEG_LAYER_II", "MPEG_LAYER_III", "VORBIS", "OPUS")
# Floating-point files may pass full scale (1), but not by the factor of an integer scale.
_LOUDEST = 16
_LONGEST_VORBIS_PAGE = 2**20


def read_audio(
    path: str | PathLike[str],
    *,
    channel: int | str | None = None,
    start: float = 0.0,
    end: float | None = None,
    sampling_rate: int | None = None,
) -> tuple[np.ndarray, int]:
    """Read one channel of a WAV, FLAC, OGG or MP3 file.

    Parameters
    ----------
    path : path
        The file.
    channel : int or "mix", optional
        The channel, counted from 0, or ``"mix"`` for the mean of all. A file with several
        channels needs it, because each may hold another speaker.
    start, end : float, optional
        The part to read, in seconds. It must lie within the file.
    sampling_rate : int, optional
        Resample to this rate. By default the file's own is kept.

    Returns
    -------
    samples : ndarray of shape (n_samples,)
        Single-precision samples, with full scale at 1.
    sampling_rate : int
        Samples per second.

    Examples
    --------
    >>> import soundfile, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     soundfile.write(f"{folder}/pair.wav", [[0.25, -0.5]] * 8000, 8000)
    ...     samples, rate = read_audio(f"{folder}/pair.wav", channel=1, start=0.5)
    >>> len(samples), float(samples[0]), rate
    (4000, -0.5, 8000)
    """
    file = AudioFile.open(path)
    file.check_channel(channel)
    first, last = round(start * file.rate), file.frames if end is None else round(end * file.rate)
    if not 0 <= first <= last <= file.frames:
        raise ValueError(
            f"Cannot read from {start:g} s to {last / file.rate:g} s of {path}, which lasts "
            f"{file.duration:g} s. Give a start and then an end within the file, in seconds."
        )
    rate = sampling_rate or file.rate
    return resample(file.read(channel, first, last), file.rate, rate), rate


def resample(samples: np.ndarray, rate: int, new_rate: int) -> np.ndarray:
    """Return the samples at another rate."""
    return samples if rate == new_rate else soxr.resample(samples, rate, new_rate)


class AudioFile(NamedTuple):
    """What the header of an audio file says."""

    path: Path
    rate: int
    channels: int
    frames: int
    encoding: str

    @classmethod
    def open(cls, path: str | PathLike[str]) -> Self:
        """Read the header."""
        path = Path(path)
        if not path.is_file():
            raise FileNotFoundError(f"There is no audio file at {path}. Check the path.")
        try:
            info = soundfile.info(path)
        except soundfile.LibsndfileError as error:
            raise ValueError(
                f"{path} cannot be read as WAV, FLAC, OGG or MP3. Convert M4A, MP4 and other "
                f'formats first: ffmpeg -i "{path.name}" "{path.stem}.flac"'
            ) from error
        return cls(path, info.samplerate, info.channels, info.frames, info.subtype)

    @property
    def duration(self) -> float:
        """The length in seconds."""
        return self.frames / self.rate

    @property
    def lossy(self) -> bool:
        """Whether compression has changed the sound."""
        return self.encoding in _LOSSY

    def check_channel(self, channel: int | str | None) -> None:
        """Raise unless ``channel`` picks one signal from this file."""
        if channel == "mix" or (channel is None and self.channels == 1):
            return
        if channel is None:
            raise ValueError(
                f"{self.path} has {self.channels} channels, and each may hold another speaker. "
                "Give the channel, counted from 0, or channel='mix' to average them."
            )
        if not isinstance(channel, Integral) or channel not in range(self.channels):
            raise ValueError(
                f"{self.path} has no channel {channel!r}. Channels count from 0, and its last "
                f"is {self.channels - 1}."
            )

    def read(self, channel: int | str | None, first: int, last: int) -> np.ndarray:
        """Return the samples from ``first`` up to ``last``."""
        begin = self._safe_start(first)
        try:
            block, _ = soundfile.read(
                self.path, start=begin, stop=last, dtype="float32", always_2d=True
            )
        except soundfile.LibsndfileError as error:
            raise ValueError(f"{self.path} is damaged ({error}). Export it again.") from error
        block = block[first - begin :]
        samples = block.mean(axis=1) if channel == "mix" else block[:, int(channel or 0)]
        if not np.abs(samples).max(initial=0) <= _LOUDEST:
            raise ValueError(
                f"{self.path} holds samples that are not finite or far beyond full scale. "
                "Save it again with values between -1 and 1."
            )
        return np.ascontiguousarray(samples)

    def _safe_start(self, first: int) -> int:
        # A lossy decoder needs a run-up, and libsndfile lands on the wrong sample when it seeks
        # into the last page of a Vorbis file.
        if self.encoding == "VORBIS":
            first = min(first, self.frames - _LONGEST_VORBIS_PAGE)
        return max(0, first - self.rate) if self.lossy else first
