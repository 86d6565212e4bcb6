"""The three ways in which ``JudgmentRegressor`` counts text."""

import sys
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from ..features._cache import cached
from ..features._counts import Bag, _bags
from ..features._text_base import texts_of
from ..features._tokens import _UNSPACED, normalize
from ..features._words import WordFrequencies

# Spaces would be invisible in a cue's name, and two underscores would split it.
_VISIBLE = str.maketrans(" _", "␣＿")


class Words(WordFrequencies):
    """TF-IDF of one role, named after a cue group of its own."""

    _group = "tfidf"

    def _document_limits(self, counts: Any) -> list[float]:
        # Among a few short texts no term may occur twice.
        limits = super()._document_limits(counts)
        return limits if len(counts.commonest(1, *limits)) else [1, limits[1]]

    def _cue_names(self) -> list[Sequence[str]]:
        return [f"{self.speaker}__{self._group}__" + terms for terms in self._terms]


class ClosingWords(Words):
    """The words of the last third of a role's utterances: judgments lean on how things ended."""

    _group = "closing"

    def _extraction_key(self) -> Hashable:
        return "closing", super()._extraction_key()

    def _extract(self, cells: Sequence[Any]) -> list[Any]:
        spoken = (texts_of(cell, self.speaker)[0][0].split("\n") for cell in cells)
        return super()._extract(["\n".join(lines[2 * len(lines) // 3 :]) for lines in spoken])


class Characters(Words):
    """Runs of characters, which catch word stems, punctuation, emoji and marks like [laughs]."""

    _group = "characters"

    def _extraction_key(self) -> Hashable:
        return "characters", self.speaker

    def _extract(self, cells: Sequence[Any]) -> list[tuple[tuple[Bag, ...], ...]]:
        texts = [texts_of(cell, self.speaker)[0][0] for cell in cells]
        keys = [("characters", text) for text in dict.fromkeys(texts)]
        counted = cached(keys, lambda missing: (_count_runs(text) for _, text in missing))
        bags = {text: bag for (_, text), bag in zip(keys, _bags(counted), strict=True)}
        return [((bags[text],),) for text in texts]


def _count_runs(text: str) -> tuple[tuple[str, ...], np.ndarray]:
    counts: Counter[str] = Counter()
    for line in filter(None, map(str.split, normalize(text).split("\n"))):
        padded = f" {' '.join(line)} ".translate(_VISIBLE)
        # A character of Chinese or Japanese carries about as much as two letters.
        for n in range(1, 3 if _UNSPACED.search(padded) else 5):
            counts.update([padded[i : i + n] for i in range(len(padded) - n + 1)])
    return tuple(map(sys.intern, counts)), np.fromiter(counts.values(), np.int32)
