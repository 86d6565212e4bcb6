"""Do Big Five traits help an LSTM estimate rapport? The protocol of Hayashi et al. (2024).

Their Table 2 and Figure 5, on a simulated study of their design: 8 groups of 4, one group left out
at a time. A GPU runs their 30 seeds; a CPU runs one seed of a smaller network.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
import torch
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.pipeline import make_pipeline, make_union
from sklearn.utils import check_random_state

from interperception import load_judgments
from interperception.datasets import make_round_robin
from interperception.features import ActionUnits, BigFive, EGeMAPS
from interperception.model_selection import nested_cv
from interperception.models import LSTMRegressor

N_SEEDS, HIDDEN_SIZE = (30, 128) if torch.cuda.is_available() else (1, 16)
TRAITS = ["extraversion", "agreeableness", "conscientiousness", "neuroticism", "openness"]

study = make_round_robin("output/study", random_state=0)
tables = {name: study[name] for name in ("utterances", "recordings", "people")}
X, y = load_judgments(study.ratings, y="rapport", **tables)

# The paper reads the perceiver's own behaviour, standardised within each person.
audio = EGeMAPS("perceiver", per="utterance", standardize="speaker")
face = ActionUnits("perceiver", per="utterance", standardize="speaker")
modalities = {"audio": ([audio], 1.5e-4), "face": ([face], 1e-4), "both": ([audio, face], 1e-4)}


class RandomGuess(RegressorMixin, BaseEstimator):
    """The paper's baseline, which guesses evenly within the range of the ratings."""

    def __init__(self, random_state=None):
        self.random_state = random_state

    def fit(self, X, y):
        self.range_ = min(y), max(y)
        # The ratings enter the seed, so that every fold draws its own guesses.
        self.seed_ = (self.random_state + hash(tuple(y))) % 2**32
        return self

    def predict(self, X):
        return check_random_state(self.seed_).uniform(*self.range_, len(X))


def lstm(cues, lr, role=None, traits=None):
    items = [BigFive("tipi", role, output="items", traits=traits)] if role else []
    return make_pipeline(make_union(*cues, *items), LSTMRegressor(HIDDEN_SIZE, lr=lr))


def effects(models):
    options = {"cv": 8, "n_seeds": N_SEEDS, "n_jobs": -1, "random_state": 0, "progress": False}
    scores = {name: nested_cv(model, X, y, **options).srm() for name, model in models.items()}
    return pd.DataFrame({name: s[["pearson", "ccc"]].stack() for name, s in scores.items()}).T


models = {
    (name, role or "none"): lstm(cues, lr, role)
    for name, (cues, lr) in modalities.items()
    for role in (None, "perceiver", "target", "both")
}
models |= {("none", role): lstm([], 1e-3, role) for role in ("perceiver", "target", "both")}
table = effects(models | {("random", "none"): RandomGuess()}).rename_axis(["cues", "traits"])
print(f"Table 2 on simulated data, means over {N_SEEDS} seed(s)\n")
print(table.to_string(float_format="{:.2f}".format, na_rep="-"))

figure, axes = plt.subplots(1, 2, figsize=(9, 3.4), sharex=True, sharey=True, layout="constrained")
for ax, role in zip(axes, ("perceiver", "target"), strict=True):
    shown = ["rating", role]
    alone = effects({trait: lstm(*modalities["face"], role, [trait]) for trait in TRAITS})
    alone.xs("pearson", axis=1, level=1)[shown].plot.barh(ax=ax, legend=False)
    for colour, effect in zip(("C0", "C1"), shown, strict=True):
        ax.axvline(table.loc[("face", role), (effect, "pearson")], color=colour, linestyle=":")
    ax.set(title=f"Face and one of the {role}'s traits", xlabel="Pearson r (dotted: all five)")
    ax.legend(ax.containers, ["rating", f"{role} effect"], loc="upper left")
figure.suptitle("Simulated data")
figure.savefig(path := Path("output/hayashi_2024.png"), dpi=150)
print(f"\nFigure 5 is in {path}")
