"""The people of a simulated round robin, and the effects planted in their ratings."""

from itertools import permutations

import numpy as np
import pandas as pd

# Rating points per standard deviation of a cause. Traits weigh more, because each is a single
# cue that varies only between people, where a behaviour shows in many cues.
_TRAIT, _BEHAVIOUR = 0.45, 0.4
# For each trait, the TIPI item that measures it and the one that measures its opposite.
_ITEMS = {
    "extraversion": (1, 6),
    "agreeableness": (7, 2),
    "conscientiousness": (3, 8),
    "neuroticism": (4, 9),
    "openness": (5, 10),
}


def simulate_people(n_groups: int, group_size: int, rng: np.random.Generator) -> pd.DataFrame:
    """Return each person's group, demographics, TIPI items, traits and ``intonation``."""
    n = n_groups * group_size
    latent = _uncorrelated(rng.normal(size=(n, len(_ITEMS) + 1)))
    people = pd.DataFrame(
        {
            "person": _numbered("p", n),
            "group": np.repeat(_numbered("g", n_groups), group_size),
            "sex": rng.permutation(np.resize(["female", "male"], n)),
            "age": rng.integers(18, 45, n),
            "intonation": latent[:, -1],
        }
    )
    for (trait, (plain, opposite)), level in zip(_ITEMS.items(), latent.T, strict=False):
        answers = np.rint(4 + 1.4 * level + rng.normal(0, 0.3, (2, n))).clip(1, 7).astype(int)
        people[f"tipi{plain}"], people[f"tipi{opposite}"] = answers[0], 8 - answers[1]
        people[trait] = (answers.mean(axis=0) - 4) / 1.4
    return people.set_index("person")


def simulate_ratings(people: pd.DataFrame, noise: float, rng: np.random.Generator) -> pd.DataFrame:
    """Return every rating with its effects and its causes, which are in standard deviations."""
    truth = _design(people)
    smiling, praise = _uncorrelated(rng.normal(size=(len(truth), 2))).T
    causes = {
        "agreeableness": truth["perceiver"].map(people["agreeableness"]),
        "extraversion": truth["target"].map(people["extraversion"]),
        "intonation": truth["target"].map(people["intonation"]),
        "smiling": smiling,
        "praise": praise,
    }
    personal = pd.DataFrame(
        {
            "perceiver_effect": _TRAIT * causes["agreeableness"],
            "target_effect": _TRAIT * causes["extraversion"] + _BEHAVIOUR * causes["intonation"],
        }
    )
    means = personal.groupby(truth["group"]).transform("mean")
    effects = (personal - means).assign(relationship_effect=_BEHAVIOUR * (smiling + praise))
    effects.insert(0, "group_mean", 4 + means.sum(axis=1))
    planted = effects.sum(axis=1)
    rapport = (planted + rng.normal(0, noise, len(truth))).clip(1, 7).round(2)
    ease = planted - 4 + rng.normal(0, 0.4, len(truth))
    truth = truth.assign(rapport=rapport).join(effects)
    return truth.assign(noise=rapport - planted, **causes, ease=ease)


def _design(people: pd.DataFrame) -> pd.DataFrame:
    pairs = [
        (perceiver, target, "-".join(sorted([perceiver, target])), group)
        for group, members in people.groupby("group")
        for perceiver, target in permutations(members.index, 2)
    ]
    return pd.DataFrame(pairs, columns=["perceiver", "target", "conversation", "group"])


def _uncorrelated(values: np.ndarray) -> np.ndarray:
    """Standardise the columns and, given enough rows, remove their chance correlations.

    Among 32 people these often reach 0.4, and a bystander would then outrank a planted cause.
    """
    values = values - values.mean(axis=0)
    if np.linalg.matrix_rank(values, rtol=1e-8) == values.shape[1]:
        values = np.linalg.solve(np.linalg.cholesky(values.T @ values), values.T).T
    return values / values.std(axis=0)


def _numbered(prefix: str, n: int) -> list[str]:
    width = max(2, len(str(n)))
    return [f"{prefix}{i + 1:0{width}}" for i in range(n)]
