"""How much rapport do observers see? An LSTM over exchanges, plus Big Five, in Hazumi.

The 125 Japanese conversations with an agent and their ratings are by Komatani and Okada. This is
the comparison of Hayashi et al. (2024) as far as the design allows: everyone talks with the same
agent, so there are only the target's traits, and no perceiver or relationship effects.
"""

import os
import sys
from pathlib import Path

import pandas as pd
import torch
from sklearn.pipeline import make_pipeline, make_union

from interperception import load_judgments, score_scale
from interperception.features import BigFive, UtteranceCues
from interperception.inspection import explain
from interperception.model_selection import nested_cv
from interperception.models import LSTMRegressor

if "INTERPERCEPTION_DATA" not in os.environ:
    print("Set INTERPERCEPTION_DATA to the folder that holds data/hazumi to run this example.")
    sys.exit(0)

N_SEEDS, HIDDEN_SIZE = (30, 128) if torch.cuda.is_available() else (1, 32)
folder = Path(os.environ["INTERPERCEPTION_DATA"]) / "data" / "hazumi"

answers = pd.read_csv(folder / "rapport_items.csv").query("rater != 'self_post'")
answers["rapport"] = score_scale(
    answers,
    [f"item{i}" for i in range(1, 19)],
    reverse=[f"item{i}" for i in (2, 5, 6, 7, 8, 10, 12, 16, 18)],
    response_range=(1, 8),
)
ratings = answers.groupby(["conversation", "target"], as_index=False)["rapport"].mean()
X, y = load_judgments(
    ratings, y="rapport", utterances=folder / "utterances.parquet", people=folder / "people.csv"
)

audio = UtteranceCues(columns="_sma", per="utterance")
face = UtteranceCues(columns=r"^AU\d\d", per="utterance")
traits = BigFive("tipi", "target")
cue_sets = {
    "audio": [audio],
    "audio + traits": [audio, traits],
    "face": [face],
    "face + traits": [face, traits],
    "both": [audio, face],
    "both + traits": [audio, face, traits],
    "traits": [traits],
}
models = {
    name: make_pipeline(make_union(*cues), LSTMRegressor(HIDDEN_SIZE))
    for name, cues in cue_sets.items()
}
# The last state dwells on the goodbyes, whereas observers rated the whole conversation.
models["both + traits, attention"] = make_pipeline(
    make_union(audio, face, traits), LSTMRegressor(HIDDEN_SIZE, pooling="attention")
)
options = {"n_seeds": N_SEEDS, "n_jobs": -1, "random_state": 0, "progress": False}
results = {name: nested_cv(model, X, y, **options) for name, model in models.items()}
scores = pd.DataFrame({name: r.scores[["pearson", "ccc"]].mean() for name, r in results.items()})
print(f"Means over 5 folds by person and {N_SEEDS} seed(s)\n\n{scores.T.round(2)}\n")
print(explain(results["both + traits, attention"]))
