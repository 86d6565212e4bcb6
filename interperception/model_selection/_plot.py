"""Held-out predictions against the truth."""

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.axes import Axes
from sklearn.metrics import ConfusionMatrixDisplay


def plot_ratings(predictions: pd.DataFrame, ax: Axes | None) -> Axes:
    """Draw a point per row, at its mean prediction over repeats and seeds."""
    ax = plt.subplots(layout="constrained")[1] if ax is None else ax
    rows = predictions.groupby("row")[["y_true", "y_pred"]].mean()
    ax.scatter(rows["y_true"], rows["y_pred"], s=16, alpha=0.6, linewidths=0)
    ends = rows["y_true"].min(), rows["y_true"].max()
    ax.plot(ends, ends, color="0.5", linestyle="--", linewidth=1)
    ax.set(xlabel="Rating", ylabel="Held-out prediction")
    return ax


def plot_classes(predictions: pd.DataFrame, ax: Axes | None) -> Axes:
    """Draw the share of each true class that was given each label."""
    true, predicted = predictions["y_true"].to_numpy(), predictions["y_pred"].to_numpy()
    return ConfusionMatrixDisplay.from_predictions(
        true, predicted, normalize="true", values_format=".2f", cmap="Blues", ax=ax
    ).ax_
