"""How ``JudgmentRegressor`` weighs its models, and how widely it spreads their sum."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import nnls

# How far a model's weight is expected to lie from an equal share.
_PRIOR_SD = 0.2
# Without skill the predictions still keep their order, so that they can be correlated.
_LEAST_SKILL = 0.01

# The predictions' standard deviation as a share s of the ratings', given their correlation r. Then
# CCC is 2rs / (1 + s^2), highest at s = 1, and R^2 is 2rs - s^2, highest at s = r and 0 at s = 2r.
SPREADS: dict[str, Callable[[float], float]] = {
    "balanced": lambda r: min(r**0.5, 2 * r),
    "ccc": lambda r: 1.0,
    "squared_error": lambda r: r,
}


def blend_weights(held_out: np.ndarray, y: np.ndarray, n_effective: float) -> np.ndarray:
    """Return non-negative weights, which leave equal shares only as far as the evidence goes."""
    n_models = held_out.shape[1]
    equal = np.full(n_models, 1 / n_models)
    noise = max(np.mean((y - held_out @ equal) ** 2), 1e-12)
    evidence = np.sqrt(n_effective / len(y) / noise)
    design = np.vstack([evidence * held_out, np.eye(n_models) / _PRIOR_SD])
    weights, _ = nnls(design, np.concatenate([evidence * y, equal / _PRIOR_SD]))
    return weights if weights.any() else equal


def stretch(blended: np.ndarray, y: np.ndarray, calibration: str) -> float:
    """Return the factor that gives centred held-out predictions the wanted spread."""
    size, wanted = np.linalg.norm(blended), np.linalg.norm(y)
    if size <= 1e-9 * wanted or not wanted:
        return 1.0
    skill = max(blended @ y / size / wanted, _LEAST_SKILL)
    return float(SPREADS[calibration](skill) * wanted / size)
