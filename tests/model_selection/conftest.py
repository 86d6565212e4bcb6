from itertools import permutations

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def table():
    """A simulated feature table of 6 round robins, with ids that read as numbers, and ratings."""
    rng = np.random.default_rng(0)
    rows = [
        {"perceiver": f"{g}{a}", "target": f"{g}{b}", "group": str(g)}
        for g in range(6)
        for a, b in permutations(range(4), 2)
    ]
    X = pd.DataFrame(rows).assign(**{cue: rng.normal(size=len(rows)) for cue in "abcd"})
    X.index = X.index[::-1] * 3
    level = rng.normal(size=6)[X["group"].astype(int)]
    return X, 4 + X["a"] - 0.5 * X["b"] + 0.5 * level + rng.normal(size=len(X))
