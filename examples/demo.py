"""The main job on a simulated study: voice, face, words and traits, to scores and SHAP values."""

from pathlib import Path

import pandas as pd
from sklearn.pipeline import Pipeline, make_union

from interperception import load_judgments
from interperception.datasets import make_round_robin
from interperception.features import ActionUnits, BigFive, EGeMAPS, WordFrequencies
from interperception.inspection import explain
from interperception.model_selection import nested_cv
from interperception.models import ForestRegressor, LassoRegressor

output = Path("output")


def show(title, table):
    print(f"\n{title}\n\n{table}", flush=True)


study = make_round_robin(output / "study", random_state=0)
X, y = load_judgments(
    study.ratings,
    y="rapport",
    utterances=study.utterances,
    recordings=study.recordings,
    people=study.people,
)
print(
    f"These data are SIMULATED: {len(X)} ratings of rapport among {X['target'].nunique()} people "
    f"in {X['group'].nunique()} groups.\nTheir tables, audio and face files are in {output}/study.",
    flush=True,
)

cues = make_union(EGeMAPS(), ActionUnits(), WordFrequencies(), BigFive("tipi"))
model = Pipeline([("cues", cues), ("model", ForestRegressor())])
grid = [
    {"model__max_features": [0.1, 0.33]},
    {"model": [LassoRegressor()], "model__alpha": [0.05, 0.1, 0.2]},
]
result = nested_cv(model, X, y, param_grid=grid, n_jobs=-1, random_state=0)
chosen = pd.Series([str(fitted[-1]) for fitted in result.estimators], name="model")
show("Forest or Lasso? What the inner folds chose", chosen.rename_axis("fold").to_string())
show("Scores on people the model never saw", result.summary().round(2).to_string())
show("Scores for each effect of the Social Relations Model", result.srm().round(2).to_string())

explanation = explain(result)
show("What drove the held-out predictions", explanation)

planted = study.planted.query("effect != 'rating'").set_index("cause")
names = explanation.cues.index
planted["best_rank"] = [names.str.contains(pattern).argmax() + 1 for pattern in planted["pattern"]]
show(
    f"What was planted, and its best rank among the {len(names)} cues",
    planted[["effect", "modality", "best_rank"]].sort_values("best_rank").to_string(),
)

ax = explanation.plot()
ax.set_title("Cues to rapport in a simulated study")
ax.figure.savefig(output / "cues.png", dpi=150)
print(f"\nSaved the figure as {output / 'cues.png'}.")
