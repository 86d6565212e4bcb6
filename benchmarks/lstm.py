"""Eight folds x 30 seeds of Hayashi et al.'s (2024) LSTM, beside skorch and a plain torch loop.

    python -m benchmarks.lstm                    # on the GPU if there is one
    python -m benchmarks.lstm --size small paper large
    python -m benchmarks.lstm --device cpu --seeds 1 --epochs 2

Every way runs in a new process, with torch and skorch already imported, so its time includes
its own warm-up. The other ways train a few networks; their time is the first fit plus the mean of
the later ones for each remaining fit. They get their data scaled and padded for free.
"""

import argparse
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
import torch
from joblib import Parallel, delayed, effective_n_jobs
from sklearn.pipeline import make_pipeline, make_union
from skorch import NeuralNetRegressor
from skorch.helper import SliceDict
from torch import nn

from interperception import load_judgments
from interperception.features import Covariates, UtteranceCues
from interperception.model_selection import nested_cv
from interperception.models import LSTMRegressor

FOLDS, HIDDEN, HEAD, BATCH, LR = 8, 128, 64, 32, 1e-4
# Groups of four people, fewest and most utterances, cues per utterance, answers per person.
SIZES = {
    "small": (8, 15, 30, 88, 5),
    "paper": (8, 120, 240, 326, 60),
    "large": (80, 120, 240, 326, 60),
}


def simulate(size):
    """Return judgments whose rating follows a cue of the target and an answer of the perceiver."""
    n_groups, fewest, most, n_cues, n_items = SIZES[size]
    rng = np.random.default_rng(0)
    people = pd.DataFrame(rng.normal(size=(4 * n_groups, n_items))).add_prefix("item")
    pairs = [(g + i, g + j) for g in range(0, len(people), 4) for i in range(4) for j in range(4)]
    perceiver, target = np.array([pair for pair in pairs if pair[0] != pair[1]]).T
    warmth = rng.normal(size=len(target))
    ratings = pd.DataFrame(
        {
            "conversation": [f"c{min(p)}-{max(p)}" for p in zip(perceiver, target, strict=True)],
            "perceiver": perceiver.astype(str),
            "target": target.astype(str),
            "rapport": warmth + people["item0"].to_numpy()[perceiver] / 2,
        }
    )
    row = np.repeat(ratings.index, rng.integers(fewest, most + 1, size=len(ratings)))
    cues = rng.standard_normal((len(row), n_cues), dtype=np.float32)
    cues[:, :30] += warmth[row, None] / 2
    who = ratings.loc[row, ["conversation", "target"]].rename(columns={"target": "speaker"})
    utterances = pd.concat(
        [who.reset_index(drop=True), pd.DataFrame(cues).add_prefix("cue")], axis=1
    )
    people = pd.concat([people, pd.DataFrame({"person": people.index.astype(str)})], axis=1)
    X, y = load_judgments(ratings, y="rapport", utterances=utterances, people=people)
    answers = [name for name in X if "_item" in name]
    return X, y, make_union(UtteranceCues(columns="cue", per="utterance"), Covariates(answers))


def timed(call, device):
    start = time.perf_counter()
    result = call()
    if device != "cpu":
        torch.cuda.synchronize()
    return time.perf_counter() - start, result


def ours(size, args, engine):
    X, y, cues = simulate(size)
    lstm = LSTMRegressor(lr=LR, max_epochs=args.epochs, device=args.device, engine=engine)
    model = make_pipeline(cues, lstm)
    options = {"cv": FOLDS, "n_seeds": args.seeds, "n_jobs": args.n_jobs, "random_state": 0}

    def run():
        return nested_cv(model, X, y, progress=False, **options).predictions

    first, predictions = timed(run, args.device)
    figures = {"all fits (s)": first, "r": predictions["y_true"].corr(predictions["y_pred"])}
    if args.device != "cpu":
        figures["GPU memory (GB)"] = torch.cuda.max_memory_allocated() / 1e9
    figures["again (s)"] = timed(run, args.device)[0] if args.again else np.nan
    train = len(y) - len(y) // FOLDS
    rows = cues.fit_transform(X[:train])
    fits = [timed(lambda: lstm.fit(rows, y[:train]), args.device)[0] for _ in range(3)]
    figures["one fit (s)"] = np.mean(fits[1:])
    return figures, predictions["y_pred"].to_numpy()


class Stock(nn.Module):
    def __init__(self, n_cues, n_static, packed=False):
        super().__init__()
        self.packed = packed
        self.lstm = nn.LSTM(n_cues, HIDDEN, batch_first=True)
        self.head = nn.Sequential(
            nn.Linear(HIDDEN + n_static, HEAD), nn.ReLU(), nn.Dropout(0.3), nn.Linear(HEAD, 1)
        )

    def forward(self, steps, length, static):
        if self.packed:
            steps = nn.utils.rnn.pack_padded_sequence(steps, length.cpu(), True, False)
            state = self.lstm(steps)[1][0][0]
        else:
            state = self.lstm(steps)[0][torch.arange(len(length), device=length.device), length - 1]
        return self.head(torch.cat([state, static], dim=1))


def fit_skorch(data, y, args, packed=False):
    shape = {"module__n_cues": data["steps"].shape[2], "module__n_static": data["static"].shape[1]}
    NeuralNetRegressor(
        Stock, **shape, module__packed=packed, optimizer=torch.optim.Adam, lr=LR, batch_size=BATCH,
        max_epochs=args.epochs, iterator_train__shuffle=True, train_split=None, verbose=0,
        device=args.device,
    ).fit(SliceDict(**data), y)  # fmt: skip


def fit_packed(data, y, args):
    fit_skorch(data, y, args, packed=True)


def fit_loop(data, y, args):
    net = Stock(data["steps"].shape[2], data["static"].shape[1]).to(args.device)
    *inputs, y = (torch.tensor(part, device=args.device) for part in (*data.values(), y))
    adam = torch.optim.Adam(net.parameters(), lr=LR, fused=True)
    for _ in range(args.epochs):
        for rows in torch.randperm(len(y), device=args.device).split(BATCH):
            adam.zero_grad()
            nn.functional.mse_loss(net(*(part[rows] for part in inputs)), y[rows]).backward()
            adam.step()


def stock(size, args, fit):
    X, y, cues = simulate(size)
    train = len(y) - len(y) // FOLDS
    rows = cues.fit_transform(X[:train])
    steps = [torch.tensor(cell.values, dtype=torch.float32) for cell in rows[:, 0]]
    data = {
        "steps": nn.utils.rnn.pad_sequence(steps, batch_first=True).numpy(),
        "length": np.array([len(part) for part in steps]),
        "static": rows[:, 1:].astype(np.float32),
    }
    y, n_fits = np.asarray(y, dtype=np.float32)[:train, None], FOLDS * args.seeds

    def in_workers():
        Parallel(args.n_jobs)(delayed(fit)(data, y, args) for _ in range(n_fits))

    figures = {}
    if effective_n_jobs(args.n_jobs) > 1:  # Workers make extrapolation unfair, so run it all.
        figures["all fits (s)"] = timed(in_workers, args.device)[0]
        figures["again (s)"] = timed(in_workers, args.device)[0] if args.again else np.nan
    times = [timed(lambda: fit(data, y, args), args.device)[0] for _ in range(args.stock_fits)]
    later = np.mean(times[1:])
    extrapolated = {"all fits (s)": times[0] + later * (n_fits - 1), "again (s)": later * n_fits}
    return extrapolated | figures | {"one fit (s)": later}, None


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def compare(size, args):
    runs = {"ours": in_new_process(ours, size, args, "auto")}
    if args.device != "cpu":
        with tempfile.TemporaryDirectory() as kernels:
            os.environ["TRITON_CACHE_DIR"] = kernels
            for name in ("ours, triton, compiling", "ours, triton"):
                runs[name] = in_new_process(ours, size, args, "triton")
        gap = np.abs(runs["ours"][1] - runs["ours, triton"][1])
        print(f"Predictions differ between engines by {gap.mean():.2g}, at most {gap.max():.2g}.")
    ways = {"skorch, padded": fit_skorch, "skorch, packed": fit_packed, "torch loop": fit_loop}
    runs |= {name: in_new_process(stock, size, args, fit) for name, fit in ways.items()}
    table = pd.DataFrame({name: figures for name, (figures, _) in runs.items()}).T
    for column in ("all fits", "one fit"):
        seconds = table[f"{column} (s)"]
        table[f"{column} (x padded)"] = seconds["skorch, padded"] / seconds
    print(f"{size}: {FOLDS} folds x {args.seeds} seeds x {args.epochs} epochs, simulated data")
    print(table.round(3).to_string(na_rep=""), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--size", nargs="+", choices=SIZES, default=["paper"])
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--epochs", type=int, default=50)
    parser.add_argument("--n-jobs", type=int, help="workers, for every way")
    parser.add_argument("--stock-fits", type=int, default=4, help="fits to time for other ways")
    parser.add_argument("--again", action="store_true", help="also time a second call")
    args = parser.parse_args()
    print(torch.cuda.get_device_name(args.device) if args.device != "cpu" else "CPU")
    for size in args.size:
        compare(size, args)


if __name__ == "__main__":
    main()
