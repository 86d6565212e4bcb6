"""From each fit's values to the tables of cues and of cue groups."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from ._attribution import chunks, dense
from ._names import group_of

# A correlation over two rows is always 1 or -1.
_FEWEST_ROWS = 3


@dataclass
class Part:
    """What one fit gives for one output, with a column for each of that fit's ``names``."""

    fit: int
    names: list[str]
    rows: pd.DataFrame
    values: sparse.csr_array
    data: sparse.csr_array
    direction: np.ndarray
    utterances: pd.DataFrame | None

    @classmethod
    def of(
        cls,
        fit: int,
        names: list[str],
        rows: pd.DataFrame,
        columns: np.ndarray,
        values: np.ndarray,
        data: sparse.csr_array,
        utterances: pd.DataFrame | None,
    ) -> Self:
        """Store ``values``, which has only the ``columns`` in use, sparsely at full width."""
        direction = np.full(len(names), np.nan)
        for some in chunks(len(columns), len(values)):
            direction[columns[some]] = _pearson(values[:, some], dense(data[:, columns[some]]))
        stored = spread(sparse.csr_array(values), columns, len(names))
        return cls(fit, names, rows, stored, data, direction, utterances)


def spread(matrix: sparse.csr_array, columns: np.ndarray, width: int) -> sparse.csr_array:
    """Move the matrix's columns to the given places in a wider one."""
    indices = columns.astype(matrix.indices.dtype)[matrix.indices]
    return sparse.csr_array((matrix.data, indices, matrix.indptr), shape=(matrix.shape[0], width))


def summarize(
    parts: list[Part], names: pd.Index, places: list[np.ndarray]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the tables of cues and groups. ``places`` finds each part's cues in ``names``."""
    fits, fit_of = np.unique([part.fit for part in parts], return_inverse=True)
    total, n_rows = np.zeros((len(fits), len(names))), np.zeros(len(fits))
    known = np.zeros(total.shape, dtype=bool)
    for fit, part, place in zip(fit_of, parts, places, strict=True):
        total[fit, place] += abs(part.values).sum(axis=0)
        known[fit, place] = True
        n_rows[fit] += len(part.rows)
    cues = pd.DataFrame(
        {
            "group": [group_of(name) for name in names],
            "mean_abs_shap": total.sum(axis=0) / (n_rows @ known),
            # A cue that raises one class lowers another, so several classes have no direction.
            "direction": _direction(parts, places, len(names))
            if len(parts) == len(fits)
            else np.nan,
            "frequency": (total > 0).sum(axis=0) / known.sum(axis=0),
            "n_fits": known.sum(axis=0),
        },
        index=names,
    )
    per_fit = pd.DataFrame((total / n_rows[:, None]).T).groupby(cues["group"].to_numpy()).sum()
    groups = pd.DataFrame({"sum_abs_shap": per_fit.mean(axis=1), "sd": per_fit.std(axis=1)})
    groups["share"] = groups["sum_abs_shap"] / groups["sum_abs_shap"].sum()
    groups["n_cues"] = cues["group"].value_counts()
    return (
        cues.sort_values("mean_abs_shap", ascending=False, kind="stable"),
        groups.rename_axis("group").sort_values("sum_abs_shap", ascending=False, kind="stable"),
    )


def _direction(parts: list[Part], places: list[np.ndarray], width: int) -> np.ndarray:
    """Average the correlations of the fits, or pool the rows if all fits have too few."""

    def aligned(tables: list[Any]) -> np.ndarray:
        wide = [np.full((table.shape[0], width), np.nan) for table in tables]
        for target, table, place in zip(wide, tables, places, strict=True):
            target[:, place] = dense(table)
        return np.vstack(wide)

    if max(len(part.rows) for part in parts) >= _FEWEST_ROWS:
        return pd.DataFrame(aligned([part.direction[None] for part in parts])).mean().to_numpy()
    return _pearson(aligned([part.values for part in parts]), aligned([p.data for p in parts]))


def _pearson(values: np.ndarray, data: np.ndarray) -> np.ndarray:
    """Correlate column by column, over the rows in which the cue is known."""
    known = np.isfinite(data)
    n = known.sum(axis=0)
    defined, units = n >= _FEWEST_ROWS, []
    for table in (values, data):
        table = np.where(known, table, 0.0)
        centred = (table - table.sum(axis=0) / np.maximum(n, 1)) * known
        length = np.linalg.norm(centred, axis=0)
        # What varies only by rounding error is constant.
        defined &= length > 1e-9 * np.linalg.norm(table, axis=0)
        units.append(centred / np.where(defined, length, 1.0))
    return np.where(defined, np.clip((units[0] * units[1]).sum(axis=0), -1, 1), np.nan)
