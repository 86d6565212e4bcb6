import subprocess
import sys

SCRIPT = """
import sys
import interperception
import interperception.features as features

for name in features.__all__:
    getattr(features, name)
interperception.load_judgments
heavy = {"torch", "shap", "lightgbm", "numba", "opensmile"}
print(len(features.__all__) > 0, sorted(heavy & sys.modules.keys()))
"""


def test_importing_the_cues_loads_no_heavy_library():
    run = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert run.stdout.strip() == "True []", run.stderr
