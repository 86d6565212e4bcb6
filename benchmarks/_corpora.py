"""Real text of about the size that the benchmarks are specified for."""

import json
import os
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.utils.extmath import randomized_svd

CORPORA = ("casino", "mit", "japanese")
N_WORDS, N_TOPICS, N_OTHER = 10_000, 100, 189

_LIKING = {
    "Extremely dislike": 1,
    "Slightly dislike": 2,
    "Undecided": 3,
    "Slightly like": 4,
    "Extremely like": 5,
}
_BUTTONS = {"Submit-Deal", "Accept-Deal", "Reject-Deal", "Walk-Away"}


class Documents(NamedTuple):
    """Texts, their ratings, and groups that must not be split between folds."""

    texts: np.ndarray
    y: np.ndarray
    groups: np.ndarray


def data_folder() -> Path:
    """Return the folder of corpora, or say how to name it and stop."""
    if "INTERPERCEPTION_DATA" not in os.environ:
        print("Set INTERPERCEPTION_DATA to the folder that holds data/ to run this benchmark.")
        sys.exit(0)
    return Path(os.environ["INTERPERCEPTION_DATA"]) / "data"


@cache
def documents(name: str) -> Documents:
    """Return ``texts, y, groups`` of ``"casino"``, ``"mit"`` or ``"japanese"``."""
    read = {"casino": _casino, "mit": _mit, "japanese": _japanese}[name]
    table = read(data_folder())
    groups = pd.factorize(table["group"])[0]
    return Documents(table["text"].to_numpy(object), table["y"].to_numpy(float), groups)


@cache
def wide_cues(name: str) -> sparse.csr_matrix:
    """Return a row of 20,289 cues for each of ``documents(name)``.

    They are counts and TF-IDF of 10,000 terms, and 289 dense columns from the text's singular
    vectors: 100 positive ones in place of topics and 189 signed ones in place of embeddings and
    voice. All is fitted on all rows, so the matrix is for timing models, not for scoring cues.
    """
    counts = _term_counts(documents(name).texts, by_character=name == "japanese")
    tfidf = TfidfTransformer().fit_transform(counts)
    _, _, axes = randomized_svd(tfidf, min(N_OTHER, min(tfidf.shape)), n_iter=2, random_state=0)
    mixing = np.random.default_rng(0).normal(size=(len(axes), N_TOPICS + N_OTHER))
    decay = 1 / np.arange(1, len(axes) + 1)[:, None] ** 0.5
    dense = (tfidf @ axes.T) @ (mixing * decay)
    shares = np.exp(dense[:, :N_TOPICS] / dense[:, :N_TOPICS].std(axis=0))
    dense[:, :N_TOPICS] = shares / shares.sum(axis=1, keepdims=True)
    return sparse.hstack([counts, tfidf, dense], format="csr", dtype=float)


def _term_counts(texts: np.ndarray, by_character: bool) -> sparse.csr_matrix:
    """Count all single terms, and fill the width with pairs drawn at random."""
    analyzer = "char" if by_character else "word"
    single = CountVectorizer(analyzer=analyzer).fit_transform(texts)[:, :N_WORDS]
    pairs = CountVectorizer(analyzer=analyzer, ngram_range=(2, 2)).fit_transform(texts)
    # The commonest pairs would lack the long tail of rare terms that a real vocabulary has.
    drawn = np.random.default_rng(0).permutation(pairs.shape[1])[: N_WORDS - single.shape[1]]
    return sparse.hstack([single, pairs[:, np.sort(drawn)]], format="csr")


def _casino(folder: Path) -> pd.DataFrame:
    """Chats joined in pairs, with the mean liking. There are no person ids to group by."""
    rows = []
    for part in ("train", "valid", "test"):
        for chat in json.loads((folder / "casino" / f"casino_{part}.json").read_text("utf-8")):
            said = [turn["text"] for turn in chat["chat_logs"] if turn["text"] not in _BUTTONS]
            sides = chat["participant_info"].values()
            liking = [_LIKING[side["outcomes"]["opponent_likeness"]] for side in sides]
            rows.append({"text": " ".join(said), "y": np.mean(liking)})
    chats = pd.DataFrame(rows)
    pairs = chats.groupby(chats.index // 2).agg(text=("text", " ".join), y=("y", "mean"))
    return pairs.assign(group=pairs.index)


def _mit(folder: Path) -> pd.DataFrame:
    """The 138 interviews, with the raters' mean overall rating, grouped by student."""
    folder = folder / "mit_interview"
    said = pd.read_csv(folder / "utterances.csv", keep_default_na=False)
    rated = pd.read_csv(folder / "ratings.csv").groupby("conversation")
    table = rated.agg(y=("Overall", "mean"), group=("target", "first"))
    return table.assign(text=said.groupby("conversation")["text"].agg(" ".join))


def _japanese(folder: Path) -> pd.DataFrame:
    """The first 500 chats of RealPersonaChat, with the mean satisfaction, grouped by pair."""
    folder = folder / "real_persona_chat"
    rated = pd.read_csv(folder / "ratings.csv", keep_default_na=False).groupby("conversation")
    table = rated.agg(y=("satisfaction", "mean"), a=("target", "min"), b=("target", "max"))
    table = table.head(500)
    said = pd.read_csv(folder / "utterances.csv.xz", keep_default_na=False, nrows=25_000)
    text = said.groupby("conversation")["text"].agg(" ".join)
    return table.assign(text=text, group=table["a"] + table["b"])
