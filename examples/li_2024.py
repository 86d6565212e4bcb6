"""The analysis of Li et al. (2024), on the MIT interviews of Naim et al. (2018).

Li et al. estimate trust in an agent from what people say and how they sound. Their data are not at
hand. Here 69 students each give two mock interviews, and the raters' mean overall rating stands in
for trust, the second interview for the reliable agent, and published Praat measures for the audio.
The corpus does not give gender, so the voice cues are scaled within low and high voices. The
paper's TF-IDF and transcription-error cues are left out, and no model is tuned. A simulated study
at the end shows the same pipeline starting from audio files.

Pass --full for the paper's 10 folds and 3 repeats, and larger forests.
"""

import os
import sys
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import StackingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import ElasticNet, LinearRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from xgboost import XGBRegressor

from interperception import load_judgments
from interperception.datasets import make_round_robin
from interperception.feature_selection import Boruta, VIFSelector
from interperception.features import Formants, ScaleWithin, Sentiment
from interperception.inspection import mediation, partial_dependence, permutation_importance
from interperception.model_selection import PersonKFold, compare_models, nested_cv
from interperception.models import BoostingRegressor, ForestRegressor

if "INTERPERCEPTION_DATA" not in os.environ:
    print("Set INTERPERCEPTION_DATA to the folder with data/mit_interview to run this example.")
    sys.exit(0)

N_FOLDS, N_REPEATS, N_TREES = (10, 3, 500) if "--full" in sys.argv else (5, 2, 50)
folder, output = Path(os.environ["INTERPERCEPTION_DATA"]) / "data" / "mit_interview", Path("output")
output.mkdir(exist_ok=True)


def save(axes, name):
    figure = axes.flat[0].figure if hasattr(axes, "flat") else axes.figure
    figure.savefig(output / f"li_2024_{name}.png", dpi=150)
    plt.close(figure)


def save_curves(axes, name):
    axes.flat[0].figure.suptitle(
        "Audio cues are z-scores within low and high voices", size="medium"
    )
    save(axes, name)


# Cues. Neither kind learns from other rows, so they can be tabulated ahead of the folds.
ratings = pd.read_csv(folder / "ratings.csv")
ratings = ratings.groupby(["conversation", "target"], as_index=False)["Overall"].mean()
judgments, y = load_judgments(ratings, y="Overall", utterances=folder / "utterances.csv")
text = Sentiment().set_output(transform="pandas").fit_transform(judgments)
text.columns = "text__" + text.columns.str.split("__").str[-1]

MEASURES = {
    "duration": "answer_length",
    "mean_pitch": "F0_mean",
    "pitch_sd": "F0_sd",
    "avgVal1": "F1_mean",
    "avgBand2": "F2_bandwidth",
    "avgBand3": "F3_bandwidth",
    "intensityMean": "intensity",
    "intensitySD": "intensity_sd",
    "jitter": "jitter",
    "shimmer": "shimmer",
    "PercentBreaks": "voice_break_share",
    "avgDurPause": "pause_length",
}
answers = pd.read_csv(folder / "prosodic_features.csv", na_values="--undefined--")
interview = answers["participant&question"].str.split("Q").str[0].str.lower()
audio = answers.groupby(interview)[list(MEASURES)].mean().rename(columns=MEASURES)
audio = audio.add_prefix("audio__").loc[judgments["conversation"]].set_axis(judgments.index)
X = pd.concat([judgments[["target", "conversation"]], text, audio], axis=1)
is_high = X.groupby("target")["audio__F0_mean"].transform("mean") > 165  # Hz
X["voice"] = is_high.map({True: "high", False: "low"})


def columns(table):
    return make_column_transformer(("passthrough", list(table)), verbose_feature_names_out=False)


# Table 3: eight models on three sets of cues.
singles = {
    "linear": LinearRegression(),
    "kNN": KNeighborsRegressor(9),
    "radial SVM": SVR(),
    "forest": ForestRegressor(N_TREES, min_samples_leaf=3),
    "XGBoost trees": BoostingRegressor(engine="xgboost", n_estimators=50, learning_rate=0.1),
    "XGBoost linear": XGBRegressor(
        booster="gblinear", updater="coord_descent", n_estimators=20, reg_lambda=0.1, n_jobs=1
    ),
}
blends = {"linear ensemble": LinearRegression(), "penalised ensemble": ElasticNet(0.01)}
eight = singles | {
    name: StackingRegressor(list(singles.items()), blend, cv=PersonKFold(3))
    for name, blend in blends.items()
}
words, voice = columns(text), ScaleWithin(columns(audio), by="voice")
both = make_union(words, voice, verbose_feature_names_out=False)
cue_sets = {"text": words, "audio": voice, "combined": both}
models = {
    (kind, name): make_pipeline(cues, SimpleImputer(), StandardScaler(), VIFSelector(), model)
    for kind, cues in cue_sets.items()
    for name, model in eight.items()
}
cv = PersonKFold(N_FOLDS, n_repeats=N_REPEATS, random_state=0)
options = {"cv": cv, "random_state": 0, "progress": False}
comparison = compare_models(models, X, y, **options)
scores = comparison.table()[["rmse", "r2", "pearson"]]
print(f"Held-out scores, mean ± SD over {N_FOLDS} folds by student and {N_REPEATS} repeats")
print(f"The ratings' SD is {y.std():.2f}. Held-out R2 needs no adjustment.\n\n{scores}\n")
ax = comparison.plot(metric="rmse")
ax.set_xlabel("Held-out RMSE (rating from 1 to 7)")
no_skill = comparison["text", "linear"].summary().loc[("no skill", "mean"), "rmse"]
ax.axvline(no_skill, color="0.4", linestyle="--", linewidth=1, label="no skill")
for edge in (7.5, 15.5):
    ax.axhline(edge, color="0.8", linewidth=1)
ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False)
save(ax, "models")

# Boruta learns from the ratings, so it runs inside the folds.
forest, selector = singles["forest"], Boruta(ForestRegressor(N_TREES, max_depth=5), max_iter=20)
selecting = make_pipeline(both, selector.set_params(keep_tentative=True), VIFSelector(), forest)
selected = nested_cv(selecting, X, y, **options)
kept = pd.Series([cue for fit in selected.estimators for cue in fit[:-1].get_feature_names_out()])
print(f"The combined forest after Boruta: RMSE {selected.scores['rmse'].mean():.2f}")
print(f"Fits that kept a cue, of {len(selected.estimators)}\n{kept.value_counts().to_string()}\n")

# Figures 3 to 7 explain the combined forest, as the paper does, but on held-out students.
result = comparison["combined", "forest"]
importance = permutation_importance(result)
print(importance, end="\n\n")
save(importance.plot(max_cues=20), "importance")
top = list(importance.table.index[:8])
curves = partial_dependence(result, cues=top, grid_resolution=15)
save_curves(curves.plot(), "partial_dependence")
save_curves(curves.plot(kind="individual"), "ice")
save_curves(curves.plot(kind="centered"), "centered_ice")
pairs = [(top[0], top[1]), (top[0], top[2]), (top[1], top[2])]
maps = partial_dependence(result, cues=pairs, grid_resolution=15, percentiles=(0, 1))
save_curves(maps.plot(), "two_way")

# The mediators are fixed in advance: choosing them by importance would flatter their paths.
chosen = X[["text__context_sentiment", "text__response_length", "audio__F1_mean", "audio__F0_sd"]]
z = (chosen - chosen.mean()) / chosen.std()
order = X["conversation"].str.startswith("pp").map({False: "first", True: "second"})
data = z.assign(target=X["target"], voice=X["voice"], interview=order, rating=y)
mediated = mediation(data, "interview", list(z), "rating", covariates="voice", random_state=0)
print(mediated)
print("The order of the interviews was not randomised, so these paths are not causal.\n")
ax = mediated.plot()
ax.set_title("Mediators in standard deviations, adjusted for low or high voice", fontsize="medium")
save(ax, "mediation")
save(mediated.plot_effects(), "mediation_effects")

# With recordings, Formants measures the paper's own voice cues.
with tempfile.TemporaryDirectory() as directory:
    study = make_round_robin(directory, n_groups=5, random_state=0)
    tables = {name: study[name] for name in ("utterances", "recordings", "people")}
    X, y = load_judgments(study.ratings, y="rapport", **tables)
    cues = make_union(Sentiment("both"), ScaleWithin(Formants("both"), by="sex"))
    simulated = nested_cv(make_pipeline(cues, forest), X, y, random_state=0, progress=False)
print(f"Simulated study, from audio files and words\n{simulated}\n\nFigures are in {output}/")
