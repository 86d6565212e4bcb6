"""Time ``Topics`` against other LDA libraries, and compare their held-out perplexity.

Run ``python -m benchmarks.topics [casino] [mit] [japanese]``. tomotopy and gensim take part if
they are installed. Each library fits 100 topics with priors of 0.01, on one thread, and returns
the training documents' topic shares. ``Topics`` starts from text whose tokens are in its cache;
the others start from the finished counts.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.decomposition import LatentDirichletAllocation
from threadpoolctl import threadpool_limits

from interperception.features import Topics, WordFrequencies

from ._corpora import CORPORA, documents
from ._measure import Comparison, measure, print_ratios

N_TOPICS, PRIOR, N_PASSES = 100, 0.01, 10
SEEDS = (0, 1, 2)


def completion_perplexity(topics: np.ndarray, held_out: sparse.csr_matrix) -> float:
    """Predict one random half of each document's words from the other half.

    It needs only each topic's word weights, so it treats all libraries alike.
    """
    topics = topics / topics.sum(axis=1, keepdims=True)
    rng, log_likelihood, n_words = np.random.default_rng(0), 0.0, 0
    for row in held_out:
        seen = rng.binomial(row.data.astype(int), 0.5)
        words, shares = topics[:, row.indices], np.full(len(topics), 1 / len(topics))
        for _ in range(100):
            shares = PRIOR + shares * (words @ (seen / (shares @ words)))
            shares /= shares.sum()
        log_likelihood += (row.data - seen) @ np.log(shares @ words)
        n_words += (row.data - seen).sum()
    return float(np.exp(-log_likelihood / n_words))


def ours(texts: np.ndarray, seed: int) -> np.ndarray:
    model = Topics(n_components=N_TOPICS, random_state=seed)
    model.fit_transform(texts)
    return model.components_


def scikit_learn(counts: sparse.csr_matrix, seed: int) -> np.ndarray:
    model = LatentDirichletAllocation(N_TOPICS, max_iter=N_PASSES, random_state=seed)
    model.fit_transform(counts)
    return model.components_


def gensim(counts: sparse.csr_matrix, seed: int) -> np.ndarray:
    from gensim.models import LdaModel

    corpus = [list(zip(row.indices.tolist(), row.data.tolist(), strict=True)) for row in counts]
    model = LdaModel(
        corpus, N_TOPICS, passes=N_PASSES, update_every=0, alpha=PRIOR, eta=PRIOR,
        eval_every=None, random_state=seed,
    )  # fmt: skip
    model.inference(corpus)
    return model.get_topics()


def tomotopy(counts: sparse.csr_matrix, sweeps: int, seed: int) -> np.ndarray:
    from tomotopy import LDAModel

    model = LDAModel(k=N_TOPICS, alpha=PRIOR, eta=PRIOR, seed=seed)
    model.optim_interval = 0  # The others keep their priors too.
    for row in counts:
        model.add_doc(np.repeat(row.indices, row.data.astype(int)).astype(str).tolist())
    model.train(sweeps, workers=1)
    topics = np.array([model.get_topic_word_dist(k) for k in range(N_TOPICS)])
    return topics[:, np.argsort([int(word) for word in model.used_vocabs])]


def others(counts: sparse.csr_matrix) -> Iterator[tuple[str, Callable[[int], np.ndarray]]]:
    yield "scikit-learn", partial(scikit_learn, counts)
    if find_spec("gensim"):
        yield "gensim", partial(gensim, counts)
    if find_spec("tomotopy"):
        for sweeps in (20, 100, 500):
            yield f"tomotopy, {sweeps} sweeps", partial(tomotopy, counts, sweeps)


def compare(name: str) -> tuple[list[Comparison], dict[str, float]]:
    """Return best times and mean perplexities over the seeds, holding out a tenth of groups."""
    texts, _, groups = documents(name)
    train, test = texts[groups % 10 != 0], texts[groups % 10 == 0]
    words = WordFrequencies(weighting="count")
    counts, held_out = words.fit_transform(train), words.transform(test)
    ours(train, 0)  # Compiles or loads the kernel.
    best, perplexity = {}, {}
    for library, fit in [("Topics", partial(ours, train)), *others(counts)]:
        runs = [measure(partial(fit, seed)) for seed in SEEDS]
        best[library] = min(runs, key=lambda run: run.seconds)
        perplexity[library] = np.mean([completion_perplexity(r.result, held_out) for r in runs])
    reference = best.pop("Topics")
    work = "Topics, {}, {} x {}".format(name, *counts.shape)
    return [Comparison(work, library, reference, run) for library, run in best.items()], perplexity


def main(names: tuple[str, ...] = CORPORA) -> None:
    with threadpool_limits(1):
        results = {name: compare(name) for name in names}
    print_ratios(row for rows, _ in results.values() for row in rows)
    print("\nHeld-out perplexity by document completion (lower is better)")
    print(pd.DataFrame({name: scores for name, (_, scores) in results.items()}).round(1))


if __name__ == "__main__":
    main(tuple(sys.argv[1:]) or CORPORA)
