"""Simulated faces, in the format of OpenFace 2."""

import io

import numpy as np
from scipy.ndimage import gaussian_filter1d

_FRAME_RATE = 15
_UNITS = (1, 2, 4, 5, 6, 7, 9, 10, 12, 14, 15, 17, 20, 23, 25, 26, 45)


def openface_file(seconds: float, levels: dict[int, float], rng: np.random.Generator) -> bytes:
    """Return a file in which some action units hover about ``levels``, and the rest anywhere."""
    n = int(np.ceil(seconds * _FRAME_RATE)) + 1
    means = [levels.get(unit, rng.uniform(0.5, 1.1)) for unit in _UNITS]
    drift = gaussian_filter1d(rng.normal(size=(n, len(_UNITS))), 2.0, axis=0)
    intensity = (means + 1.2 * drift).clip(0, 5)
    # The tracker loses the face once, for half a second at most.
    lost = np.zeros(n, dtype=bool)
    lost[rng.integers(n) :][: rng.integers(2, _FRAME_RATE // 2 + 1)] = True
    intensity[lost] = 0
    # OpenFace reports AU28 only as present or absent.
    presence = np.insert(intensity > 1, _UNITS.index(45), False, axis=1)
    frame = np.arange(n)
    confidence = np.where(lost, 0.03, rng.choice([0.93, 0.98], n))
    columns = [frame + 1, np.zeros(n), frame / _FRAME_RATE, confidence, ~lost, intensity, presence]
    names = ["frame", "face_id", "timestamp", "confidence", "success"]
    names += [f"AU{unit:02}_r" for unit in _UNITS]
    names += [f"AU{unit:02}_c" for unit in sorted([*_UNITS, 28])]
    formats = ["%d", "%d", "%.3f", "%.2f", "%d"] + ["%.2f"] * (len(names) - 5)
    file = io.BytesIO()
    np.savetxt(file, np.column_stack(columns), formats, ", ", header=", ".join(names), comments="")
    return file.getvalue()
