"""``explain`` on a wide forest, beside shap on the densified matrix."""

import argparse

import numpy as np
import shap

from interperception.inspection import explain
from interperception.models import ForestRegressor

from ._corpora import CORPORA, documents, wide_cues
from ._measure import Comparison, Measurement, measure, print_ratios


def compare(corpus: str, n_trees: int, n_stock_rows: int) -> Comparison:
    """Explain all rows of one forest on one core; shap's time is scaled up from fewer rows."""
    X, y = wide_cues(corpus), documents(corpus).y
    forest = ForestRegressor(n_estimators=n_trees, max_features=0.33, min_samples_leaf=1)
    forest.set_params(random_state=0).fit(X, y)
    explain(forest, X[:2])  # Compiles the kernel, or loads it.
    ours = measure(lambda: explain(forest, X))

    rows = np.random.default_rng(0).permutation(X.shape[0])[:n_stock_rows]
    setup = measure(lambda: shap.TreeExplainer(forest))
    theirs = measure(lambda: setup.result.shap_values(X[rows].toarray(), check_additivity=False))
    difference = np.abs(ours.result.values[rows].toarray() - theirs.result).max()
    depth = max(tree.get_depth() for tree in forest.estimators_)
    print(f"{corpus}: trees up to {depth} deep; the values differ by at most {difference:.1e}")

    against = "shap, dense" + (f" (from {len(rows)} rows)" if len(rows) < X.shape[0] else "")
    seconds = setup.seconds + theirs.seconds * X.shape[0] / len(rows)
    work = "explain, {} trees, {} {} x {}".format(n_trees, corpus, *X.shape)
    return Comparison(
        work, against, ours._replace(result=None), Measurement(seconds, theirs.peak_mb)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", choices=CORPORA, nargs="+", default=CORPORA)
    parser.add_argument("--trees", type=int, default=100)
    parser.add_argument("--stock-rows", type=int, default=150, help="rows that shap is timed on")
    options = parser.parse_args()
    print_ratios([compare(name, options.trees, options.stock_rows) for name in options.corpus])


if __name__ == "__main__":
    main()
