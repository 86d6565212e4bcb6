"""JudgmentRegressor against the papers' recipes, on the same repeated folds of three corpora.

    python -m benchmarks.default_model [casino mit hazumi] [--repeats 3] [--embeddings]
    python -m benchmarks.default_model --fit-time

The first prints scores and times nothing. The second times one fit on CaSiNo with cached cues.
"""

import argparse
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler

from interperception import features, load_judgments, score_scale
from interperception.datasets import fetch_casino
from interperception.metrics import ccc_score, pearson_score
from interperception.model_selection import PersonKFold, nested_cv
from interperception.models import ForestRegressor, JudgmentRegressor, LassoRegressor

from ._corpora import data_folder
from ._measure import measure

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
OURS = "JudgmentRegressor"


class Corpus(NamedTuple):
    """Judgments, the column that folds keep whole, and what the baselines read."""

    X: pd.DataFrame
    y: pd.Series
    by: str
    roles: tuple[str, ...]
    embeddings: str
    analyzer: str = "word"
    has_cues: bool = False


def casino() -> Corpus:
    """Liking after a negotiation, from both sides' words. Traits are left out, for all models."""
    X, y = fetch_casino(data_folder() / "casino")
    X = X[["perceiver", "target", "conversation", "excerpt"]]
    return Corpus(X, y, "conversation", ("perceiver", "target"), ENGLISH)


def mit() -> Corpus:
    """The raters' mean overall rating of a mock interview, from its words."""
    folder = data_folder() / "mit_interview"
    rated = pd.read_csv(folder / "ratings.csv").groupby(["conversation", "target"], as_index=False)
    X, y = load_judgments(rated["Overall"].mean(), "Overall", utterances=folder / "utterances.csv")
    return Corpus(X, y, "target", ("target",), ENGLISH)


def hazumi() -> Corpus:
    """The observers' mean rapport, from words and ready-made voice and face cues."""
    folder = data_folder() / "hazumi"
    answers = pd.read_csv(folder / "rapport_items.csv").query("rater != 'self_post'")
    answers["rapport"] = score_scale(
        answers,
        [f"item{i}" for i in range(1, 19)],
        reverse=[f"item{i}" for i in (2, 5, 6, 7, 8, 10, 12, 16, 18)],
        response_range=(1, 8),
    )
    ratings = answers.groupby(["conversation", "target"], as_index=False)["rapport"].mean()
    X, y = load_judgments(ratings, "rapport", utterances=folder / "utterances.parquet")
    return Corpus(X, y, "target", ("target",), MULTILINGUAL, "char", has_cues=True)


CORPORA: dict[str, Callable[[], Corpus]] = {"casino": casino, "mit": mit, "hazumi": hazumi}


def ridge(cues: Any) -> Any:
    """Return a ridge regression that picks its own penalty."""
    return make_pipeline(cues, RidgeCV(np.geomspace(0.03, 1e4, 12)))


def baselines(corpus: Corpus, embeddings: str | None, memory: str | None) -> dict[str, Any]:
    """Return each baseline and its grid."""
    ready = [features.UtteranceCues()] if corpus.has_cues else []
    table = make_union(
        *(features.WordFrequencies(role, min_df=2) for role in corpus.roles),
        *(features.TextStats(role) for role in corpus.roles),
        *ready,
    )

    def grams(**options: Any) -> Any:
        terms = TfidfVectorizer(analyzer=corpus.analyzer, ngram_range=(1, 2), min_df=2, **options)
        return make_union(*(make_pipeline(features.Transcript(r), terms) for r in corpus.roles))

    penalties = {"lassoregressor__alpha": corpus.y.std() * np.geomspace(0.04, 0.32, 4)}
    models = {
        "Lasso": (make_pipeline(table, LassoRegressor()), penalties),
        "forest": (make_pipeline(table, ForestRegressor(min_samples_leaf=3)), None),
        "ridge on 1-2-grams": (ridge(grams()), None),
        "ridge on log 1-2-grams": (ridge(grams(sublinear_tf=True)), None),
    }
    for cues in ready:
        models["ridge on cues"] = (
            ridge(make_pipeline(cues, SimpleImputer(), StandardScaler())),
            None,
        )
    if embeddings:
        vectors = [features.Embeddings(r, model=embeddings, memory=memory) for r in corpus.roles]
        models["ridge on embeddings"] = (
            ridge(make_pipeline(make_union(*vectors), SimpleImputer())),
            None,
        )
    return models


def held_out(corpus: Corpus, models: dict[str, Any], repeats: int) -> pd.DataFrame:
    """Return a row per held-out rating, with a column of predictions per model."""
    cv = PersonKFold(5, by=corpus.by, n_repeats=repeats, random_state=0)
    inner = PersonKFold(3, by=corpus.by)
    columns = {}
    for name, (model, grid) in models.items():
        options = {"param_grid": grid, "inner_cv": inner, "random_state": 0, "progress": False}
        result = nested_cv(model, corpus.X, corpus.y, cv=cv, **options)
        columns[name] = result.predictions.set_index(["repeat", "fold", "row", "y_true"])["y_pred"]
    return pd.DataFrame(columns)


def scores(predictions: pd.DataFrame) -> pd.DataFrame:
    """Add the plain means of the forest and the ridge models, and average the folds' scores."""
    blended = predictions.filter(regex="^(forest|ridge)")
    plain = blended.drop(columns="ridge on embeddings", errors="ignore")
    predictions = predictions.assign(**{"plain mean": plain.mean(axis=1)})
    if "ridge on embeddings" in blended:
        predictions["plain mean with embeddings"] = blended.mean(axis=1)
    metrics = {
        "r": pearson_score,
        "CCC": ccc_score,
        "RMSE": lambda a, b: np.mean((a - b) ** 2) ** 0.5,
    }
    folds = [fold for _, fold in predictions.groupby(["repeat", "fold"])]
    return pd.DataFrame(
        {
            label: {
                name: np.mean(
                    [
                        metric(f.index.get_level_values("y_true").to_numpy(), f[name].to_numpy())
                        for f in folds
                    ]
                )
                for name in sorted(predictions, key=lambda name: name.startswith(OURS))
            }
            for label, metric in metrics.items()
        }
    )


def print_scores(options: argparse.Namespace) -> None:
    """Print each corpus's table, and our margins over the best baseline and the forest."""
    margins = {}
    for name in options.corpora or CORPORA:
        corpus = CORPORA[name]()
        embeddings = corpus.embeddings if options.embeddings else None
        models = baselines(corpus, embeddings, options.memory) | {OURS: (JudgmentRegressor(), None)}
        if embeddings:
            ours = JudgmentRegressor(embeddings, memory=options.memory)
            models[f"{OURS} with embeddings"] = ours, None
        table = scores(held_out(corpus, models, options.repeats))
        print(f"\n{name}: means over {options.repeats} x 5 folds\n{table.round(3)}", flush=True)
        r, is_ours = table["r"], table.index.str.startswith(OURS)
        for model in r.index[is_ours]:
            margins[model, name] = r[model] - r[~is_ours].max(), r[model] - r["forest"]
    gains = pd.DataFrame(
        margins, index=["over the best baseline", "over the forest"]
    ).T.sort_index()
    print(f"\nGains in r\n{gains.round(3)}\n\nMean\n{gains.groupby(level=0).mean().round(3)}")


def print_fit_time() -> None:
    """Time a fit on all of CaSiNo, traits included, once its cues are in the cache."""
    X, y = fetch_casino(data_folder() / "casino")
    JudgmentRegressor().fit(X, y)
    taken = measure(lambda: JudgmentRegressor().fit(X, y), repeats=3)
    print(
        f"JudgmentRegressor().fit on {len(X)} rows: {taken.seconds:.1f} s, {taken.peak_mb:.0f} MB"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpora", nargs="*", help=f"any of {', '.join(CORPORA)}; by default all")
    parser.add_argument("--repeats", type=int, default=3, help="how often to deal the 5 folds")
    parser.add_argument("--embeddings", action="store_true", help="add the models that embed text")
    parser.add_argument("--memory", help="a folder in which to keep the embeddings")
    parser.add_argument("--fit-time", action="store_true", help="time one fit instead of scoring")
    arguments = parser.parse_args()
    # CaSiNo's folds are by conversation, and some of its people took part more than once.
    warnings.filterwarnings("ignore", message=".*both (training|sides)")
    print_fit_time() if arguments.fit_time else print_scores(arguments)
