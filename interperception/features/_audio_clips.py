"""From clips of audio to cues, in parallel and in bounded memory."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from math import ceil, gcd
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed

from ..io._audio import AudioFile, resample
from . import _smile
from ._cache import FileIdentity

# Results reach the cache after this many pieces, so an interrupted run loses little.
_PIECES_PER_ROUND = 256
# A file normalised to its peak touches full scale once or twice without being distorted.
_CLIPPED_SAMPLES = 3


class Speech(NamedTuple):
    """Ranges of samples that are joined and measured. This is all the result depends on."""

    file: AudioFile
    identity: FileIdentity
    channel: int | str | None
    ranges: tuple[tuple[int, int], ...]
    rate: int
    versions: tuple[str, ...]
    options: tuple[Any, ...] = ()

    @property
    def seconds(self) -> float:
        """The length of the joined ranges."""
        return _length(self.ranges) / self.file.rate


class Measured(NamedTuple):
    """The cues, and whether the signal was overdriven."""

    cues: np.ndarray
    clipped: bool


class Analysis(NamedTuple):
    """``measure(samples, rate, is_piece, *options)``, and how to join its results for pieces."""

    measure: Callable[..., np.ndarray]
    combine: Callable[[Sequence[np.ndarray]], np.ndarray]
    prefer: str


def measure_speech(
    batch: Sequence[Speech], analysis: Analysis, n_jobs: int | None
) -> Iterator[Measured]:
    """Yield the cues of each item, in order."""
    pieces = [_split(speech) for speech in batch]
    results = _in_rounds(
        [(piece, len(own) > 1) for own in pieces for piece in own], analysis, n_jobs
    )
    for own in pieces:
        values, clipped = zip(*islice(results, len(own)), strict=True)
        yield Measured(analysis.combine(values), sum(clipped) >= _CLIPPED_SAMPLES)


def _in_rounds(
    pieces: list[tuple[Speech, bool]], analysis: Analysis, n_jobs: int | None
) -> Iterator[tuple[np.ndarray, int]]:
    for first in range(0, len(pieces), _PIECES_PER_ROUND):
        # The generator reads in this process, a few pieces ahead of the workers, which under
        # Dask may be on machines without the files.
        yield from Parallel(n_jobs, prefer=analysis.prefer, batch_size=1)(
            delayed(_measure)(analysis.measure, *_read(piece), piece.rate, is_piece, *piece.options)
            for piece, is_piece in pieces[first : first + _PIECES_PER_ROUND]
        )


def _read(speech: Speech) -> tuple[np.ndarray, int]:
    """Return the joined samples at the rate of analysis, and how many were at full scale."""
    parts, clipped = [], 0
    for first, last in speech.ranges:
        samples = speech.file.read(speech.channel, first, last)
        clipped += int(np.count_nonzero(np.abs(samples) >= _smile.FULL_SCALE))
        parts.append(resample(samples, speech.file.rate, speech.rate))
    return np.concatenate(parts), clipped


def _measure(
    measure: Callable[..., np.ndarray], samples: np.ndarray, clipped: int, *settings: Any
) -> tuple[np.ndarray, int]:
    return measure(samples, *settings), clipped


def _split(speech: Speech) -> list[Speech]:
    """Cut long speech into pieces of equal length."""
    n_pieces = ceil(speech.seconds / _smile.LONGEST_PIECE)
    # Cuts on the 10 ms grid leave openSMILE's frames where a single pass would have them.
    grid = speech.file.rate // gcd(speech.file.rate, 100)
    size = grid * ceil(_length(speech.ranges) / (n_pieces * grid))
    pieces: list[list[tuple[int, int]]] = [[] for _ in range(n_pieces)]
    done = 0
    for first, last in speech.ranges:
        while first < last:
            taken = min(last - first, size - done % size)
            pieces[done // size].append((first, first + taken))
            first, done = first + taken, done + taken
    return [speech._replace(ranges=tuple(ranges)) for ranges in pieces]


def _length(ranges: Sequence[tuple[int, int]]) -> int:
    return sum(last - first for first, last in ranges)
