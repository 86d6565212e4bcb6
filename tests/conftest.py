import os
from pathlib import Path

import matplotlib
import pytest
from hypothesis import settings

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of corpora, sample files and reference values."""
    if "INTERPERCEPTION_DATA" not in os.environ:
        pytest.skip("set INTERPERCEPTION_DATA to the folder with data/, formats/ and reference/")
    return Path(os.environ["INTERPERCEPTION_DATA"])


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """A small simulated study on disk. Tests must not change its files."""
    from interperception.datasets import make_round_robin

    return make_round_robin(tmp_path_factory.mktemp("study"), n_groups=3, random_state=0)
