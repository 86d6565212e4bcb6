"""The figure of an explanation."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.patches import Patch

_RAISES, _LOWERS, _UNCLEAR, _GROUP = "#b2182b", "#2166ac", "#b0b0b0", "#4d4d4d"
_CLEAR = 0.3


def plot_bars(cues: pd.DataFrame, groups: pd.DataFrame, scale: str, n_fits: int, ax: Any) -> Any:
    """Draw a bar per cue and, on the same scale below them, a bar per cue group."""
    if ax is None:
        height = 1.4 + 0.26 * (len(cues) + len(groups) + 1)
        _, ax = plt.subplots(figsize=(9, height), layout="constrained")
    at_cues, at_groups = np.arange(len(cues)), np.arange(len(groups)) + len(cues) + 1

    direction = cues["direction"].to_numpy()
    colours = np.select([direction >= _CLEAR, direction <= -_CLEAR], [_RAISES, _LOWERS], _UNCLEAR)
    bars = ax.barh(at_cues, cues["mean_abs_shap"], color=colours)
    notes = [_note(r, known, n_fits) for r, known in zip(direction, cues["n_fits"], strict=True)]
    ax.bar_label(bars, notes, padding=3, fontsize="small")
    ax.axhline(len(cues), color=_UNCLEAR, linewidth=0.8)
    ax.barh(at_groups, groups["sum_abs_shap"], color=_GROUP)

    labels = [name.replace("__", " · ") for name in cues.index]
    labels += [f"{name} ({n:,} cue{'s' * (n > 1)})" for name, n in groups["n_cues"].items()]
    # Words such as "$5" are not formulas.
    ax.set_yticks([*at_cues, *at_groups], labels, parse_math=False, usetex=False)
    ax.set_ylim(at_groups[-1] + 0.7, -0.7)
    ax.margins(x=0.15)
    ax.set_xlabel(f"Mean absolute SHAP value (units of the {scale})")
    ax.tick_params(axis="y", length=0)
    ax.spines[["top", "right"]].set_visible(False)
    meanings = {
        _RAISES: "more of the cue raises it",
        _LOWERS: "more of the cue lowers it",
        _UNCLEAR: "no clear direction",
        _GROUP: "sum over a cue group",
    }
    shown = [colour for colour in meanings if colour in {*colours, _GROUP}]
    handles = [Patch(color=colour, label=meanings[colour]) for colour in shown]
    ax.legend(handles=handles, loc="best", frameon=False, fontsize="small")
    return ax


def _note(direction: float, n_known: int, n_fits: int) -> str:
    notes = [] if np.isnan(direction) else [f"r = {direction:+.2f}"]
    # A topic or word that few fits had rests on few rows.
    return ", ".join([*notes, f"in {n_known} of {n_fits} fits"] if n_known < n_fits else notes)
