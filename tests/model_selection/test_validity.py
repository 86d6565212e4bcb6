"""The short cuts of the validity benchmark give the p-values of the public functions."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from interperception.model_selection import compare_models, permutation_test

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "validity.py"
validity = SimpleNamespace(**runpy.run_path(str(SCRIPT)))


@pytest.mark.parametrize("design", validity.DESIGNS)
def test_the_benchmark_measures_the_public_functions(design):
    found = validity.p_values(design, "no cue matters", 3)
    layout, cues, y = validity.simulate(design, "no cue matters", 3)
    X = pd.concat([layout.data.X, pd.DataFrame(cues)], axis=1)
    rest, full, twin = (
        validity.SeededRidge(validity.REST + more) for more in ([], validity.BLOCK, validity.TWIN)
    )
    options = {"cv": layout.cv, "random_state": 3, "progress": False}

    runs = compare_models({"a": full, "b": twin}, X, y, n_seeds=validity.N_SEEDS, **options)
    assert found["corrected t"] == pytest.approx(runs.differences()["p"].item())
    paired = stats.ttest_rel(*np.asarray(runs.fold_scores()), nan_policy="omit")
    assert found["paired t"] == pytest.approx(paired.pvalue)

    options["n_permutations"] = validity.N_PERMUTATIONS
    assert found["permutation, chance"] == permutation_test(full, X, y, **options).p
    assert found["permutation, block"] == permutation_test(full, X, y, baseline=rest, **options).p
