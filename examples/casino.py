"""How much do negotiators like each other? Words, topics and Big Five in CaSiNo.

The 1,030 English chats are by Chawla et al. (2021). A short protocol keeps this to about a minute.
"""

import os
import sys
from pathlib import Path

import pandas as pd
from sklearn.pipeline import Pipeline, make_union

from interperception.datasets import fetch_casino
from interperception.features import BigFive, Topics, WordFrequencies
from interperception.inspection import explain
from interperception.model_selection import PersonKFold, nested_cv
from interperception.models import BoostingRegressor, ForestRegressor, LassoRegressor

if "INTERPERCEPTION_DATA" not in os.environ:
    print("Set INTERPERCEPTION_DATA to the folder that holds data/casino to run this example.")
    sys.exit(0)

X, y = fetch_casino(Path(os.environ["INTERPERCEPTION_DATA"]) / "data" / "casino")
print(f"{len(X)} ratings of liking from {X['conversation'].nunique()} chats")

cues = make_union(
    WordFrequencies("both", min_df=5), Topics("both", n_components=20, min_df=5), BigFive("scores")
)
models = {
    "Lasso": (LassoRegressor(), {"model__alpha": [0.03, 0.05, 0.08]}),
    "forest": (ForestRegressor(max_features=0.1, min_samples_leaf=5), None),
    "boosting": (BoostingRegressor(colsample_bytree=0.3), None),
}


def run(name, cv):
    model, grid = models[name]
    pipeline = Pipeline([("cues", cues), ("model", model)])
    return nested_cv(pipeline, X, y, param_grid=grid, cv=cv, inner_cv=3, n_jobs=-1, random_state=0)


# Some people took part more than once, so these scores describe new chats; nested_cv warns of it.
chats = PersonKFold(5, by="conversation", random_state=0)
results = {f"{name}, new chats": run(name, chats) for name in models}
results["Lasso, new people"] = run("Lasso", cv=5)

rows = {name: result.summary().loc["model", "mean"] for name, result in results.items()}
scores = pd.DataFrame(rows).T[["pearson", "ccc", "rmse", "train_share"]]
print(f"\nMeans over held-out folds\n\n{scores.round(2)}")
for name in models:
    print(f"\n{name}: {explain(results[f'{name}, new chats'], n_jobs=-1)}")
