"""Which language cues drive performance judgments? The analysis of Grunenberg et al. (2025).

Their Figures 4 and 5, on the 138 mock interviews of Naim et al. (2018). The protocol is reduced:
2 x 5 folds with 3 inner ones, not 10 x 10 x 10; 2,000 words and 10 topics, not 10,000 and 100; no
embeddings; and, as there is no audio, the corpus's own prosodic measures in place of eGeMAPS.
"""

import os
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline, make_union

from interperception import load_judgments
from interperception.features import TextStats, Topics, WordFrequencies
from interperception.inspection import explain
from interperception.model_selection import PersonKFold, nested_cv
from interperception.models import ForestRegressor, LassoRegressor

if "INTERPERCEPTION_DATA" not in os.environ:
    print("Set INTERPERCEPTION_DATA to the folder that holds data/mit_interview to run this.")
    sys.exit(0)

PROTOCOL = "MIT interviews, reduced protocol (2 x 5 folds by student)"
NOTE = (
    "Above: cues used in at least half of the fits that had them; vertical scales differ.\n"
    "tfidf, counts: word frequencies; meta: amount of speech; frequency: pitch and formants; "
    "energy: loudness; temporal: timing."
)
# Three of the paper's four groups of voice cues; the corpus has no spectral ones.
VOICE = {
    "frequency": "[Pp]itch(?!UvsV)|avgVal|avgBand|jitter|Rising|Falling",
    "energy": "energy|intensity|diffInt|shimmer",
    "temporal": "duration|UvsV|Breaks|speakRate|Pause|iInterval",
}

folder = Path(os.environ["INTERPERCEPTION_DATA"]) / "data" / "mit_interview"
answers = pd.read_csv(folder / "prosodic_features.csv", index_col=0, na_values="--undefined--")
prosody = answers.groupby(answers.index.str.lower().str.split("q").str[0]).mean()
ratings = pd.read_csv(folder / "ratings.csv")
ratings = ratings.groupby(["conversation", "target"], as_index=False)["Overall"].mean()
X, y = load_judgments(
    ratings.join(prosody, on="conversation"),
    y="Overall",
    utterances=folder / "utterances.csv",
    keep=list(prosody),
)
print(f"{PROTOCOL}: {len(X)} interviews of {X['target'].nunique()} students")

words = {"language": "en", "max_features": 2000, "min_df": 3}
verbal = make_union(
    TextStats(language="en"),
    WordFrequencies(weighting="count", **words),
    WordFrequencies(weighting="tfidf", **words),
    Topics(n_components=10, **words),
)
paraverbal = ColumnTransformer(
    [(group, "passthrough", list(prosody.filter(regex=names))) for group, names in VOICE.items()]
)
cue_sets = {"combined": make_union(verbal, paraverbal), "verbal": verbal, "paraverbal": paraverbal}
models = {
    "Lasso": (LassoRegressor(), {"model__alpha": [0.02, 0.05, 0.1]}),
    "forest": (ForestRegressor(200, max_features=0.1), {"model__min_samples_leaf": [2, 5]}),
}
cv = PersonKFold(5, n_repeats=2, random_state=0)
options = {"cv": cv, "inner_cv": 3, "random_state": 0, "progress": False}
results = {
    (name, kind): nested_cv(
        Pipeline([("cues", cues), ("model", model)]), X, y, param_grid=grid, **options
    )
    for name, (model, grid) in models.items()
    for kind, cues in cue_sets.items()
}
scores = pd.DataFrame({key: result.scores["pearson"] for key, result in results.items()})
print(f"\nHeld-out r over folds\n\n{scores.agg(['mean', 'std']).T.round(2)}")

Path("output").mkdir(exist_ok=True)
figure, axes = plt.subplots(1, 2, figsize=(8, 3.8), sharey=True, layout="constrained")
for ax, name in zip(axes, models, strict=True):
    folds = scores[name]
    ax.plot(list(folds), folds.T, "o", color="0.6", alpha=0.6, markersize=4)
    ax.errorbar([0.15, 1.15, 2.15], folds.mean(), folds.std(), fmt="s", color="black", capsize=3)
    ax.axhline(0, color="black", linewidth=0.8, linestyle=":")
    ax.set(title=name.capitalize(), xlabel="Cues", xlim=(-0.5, 2.6))
axes[0].set_ylabel("Held-out Pearson r")
handles = [ax.lines[0], ax.containers[0]]
figure.legend(handles, ["a fold", "mean ± SD"], loc="outside lower center", ncols=2, frameon=False)
figure.suptitle(f"Predicting the raters' mean overall rating: {PROTOCOL}", fontsize="medium")
figure.savefig("output/grunenberg_2025_scores.png", dpi=150)

for name in models:
    layout = {"height_ratios": [2, 1], "layout": "constrained"}
    figure, axes = plt.subplots(2, 3, figsize=(14, 8), **layout)
    for (top, bottom), kind in zip(axes.T, cue_sets, strict=True):
        explanation = explain(results[name, kind])
        explanation.plot_directions(top).set_title(f"{kind.capitalize()} cues", pad=36)
        explanation.plot_groups(bottom)
        if kind == "combined":
            # The paper's rule for the cues that it reports.
            cues = explanation.cues.query("mean_abs_shap >= 0.003 and frequency >= 0.5").head(8)
            table = cues.iloc[:, :4].join(explanation.stability[["top_10", "same_direction"]])
            table.index = table.index.str.split("__").str[-1]
            print(f"\n{name.capitalize()}, combined cues\n\n{table.round(3).to_string()}")
    plt.setp(axes[1], xlim=(0, max(ax.get_xlim()[1] for ax in axes[1])))
    figure.supxlabel(NOTE, fontsize="small")
    figure.suptitle(f"{name.capitalize()}: held-out SHAP values, in rating points. {PROTOCOL}")
    figure.savefig(f"output/grunenberg_2025_{name.lower()}.png", dpi=150)
print("\nThe figures are output/grunenberg_2025_scores.png, _lasso.png and _forest.png")
