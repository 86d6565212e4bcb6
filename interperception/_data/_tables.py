"""One of a study's tables, and the checks on its columns."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from ._files import MISSING_NUMBERS, read_file
from ._ids import ID_COLUMNS
from ._problems import Problems, quoted, some

Source: TypeAlias = pd.DataFrame | str | os.PathLike[str]

# For each table, the required columns and the optional ones.
COLUMNS = {
    "ratings": ((), (*ID_COLUMNS, "start", "end")),
    "utterances": (("conversation", "speaker"), ("start", "end", "text")),
    "recordings": (("conversation", "speaker"), ("audio", "channel", "face", "face_id", "offset")),
    "events": (("conversation", "speaker", "label", "start"), ("end",)),
    "people": (("person",), ()),
}
_ONE_OF = {"ratings": ("perceiver", "target"), "recordings": ("audio", "face")}
_TEXT = ("speaker", "person", "label", "text", "audio", "face")


@dataclass
class Table:
    """A table whose methods return clean columns and note what is wrong with them.

    They return a stand-in (``""`` or NaN) for a faulty cell, so that checking can go on.
    """

    name: str
    frame: pd.DataFrame
    path: Path | None
    problems: Problems

    def __contains__(self, column: str) -> bool:
        return column in self.frame.columns

    def __len__(self) -> int:
        return len(self.frame)

    def fault(self, message: str, rows: np.ndarray | None = None) -> None:
        """Note a fault of the table, or of the rows in a mask if there are any."""
        if rows is None or rows.any():
            self.problems.faults.append(f"{self._place(rows)}: {message}")

    def doubt(self, message: str, rows: np.ndarray | None = None) -> None:
        """Note a warning about the table, or about the rows in a mask if there are any."""
        if rows is None or rows.any():
            self.problems.doubts.append(f"{self._place(rows)}: {message}")

    def _place(self, rows: np.ndarray | None) -> str:
        table = self.name if self.path is None else f"{self.name} ({self.path.name})"
        if rows is None:
            return table
        return f"{table}, {'row' if rows.sum() == 1 else 'rows'} {some(self.frame.index[rows])}"

    def ids(self, column: str) -> pd.Categorical:
        """Return a column of ids as text, with categories in order of first appearance."""
        codes, values = pd.factorize(self.frame[column])
        # A missing cell has the code -1, and so takes the last name.
        names = [_as_text(value) for value in values.tolist()] + [""] * bool((codes < 0).any())
        self.fault(
            f"{column} is empty. Fill it in or remove the row. (pandas reads the id NA as "
            "missing; pass the file's path instead.)",
            np.array([not name for name in names], dtype=bool)[codes],
        )
        padded = np.array([name != name.strip() for name in names], dtype=bool)
        self.fault(
            f"{column} has spaces around it ({quoted(np.array(names)[padded])}). Remove them.",
            padded[codes],
        )
        if values.dtype.kind == "f":
            numbers = np.abs(np.asarray(values))
            self.fault(
                f"{column} is a float too long to be exact, so ids may have merged. "
                "Read the column as text.",
                np.append(np.spacing(numbers) > 1, False)[codes],
            )
        merged, distinct = pd.factorize(np.array([name.strip() for name in names], dtype=object))
        return pd.Categorical.from_codes(merged[codes], pd.Index(distinct, dtype=object))

    def text(self, column: str) -> np.ndarray:
        """Return a column as strings, with ``""`` for what is missing."""
        cells = self.frame[column]
        if isinstance(cells.dtype, pd.StringDtype):
            return cells.to_numpy(dtype=object, na_value="")
        codes, values = pd.factorize(cells)
        return np.array([*map(_as_text, values.tolist()), ""], dtype=object)[codes]

    def numbers(self, column: str, remedy: str) -> np.ndarray:
        """Return a column as floats, with NaN for what is missing, even the whole column."""
        if column not in self:
            return np.full(len(self), np.nan)
        cells = self.frame[column]
        values, bad = parse_numbers(cells)
        if bad.any():
            self.fault(f"{column} is not a finite number ({quoted(cells[bad])}). {remedy}", bad)
        return values

    def times(self) -> tuple[np.ndarray, np.ndarray]:
        """Return ``start`` and ``end`` in seconds."""
        start, end = (self.numbers(c, "Give seconds, such as 61.5.") for c in ("start", "end"))
        self.fault("start is negative. Count from the start of the conversation.", start < 0)
        self.fault("it ends before it starts. Correct the times or remove the row.", end < start)
        return start, end

    def is_missing(self, column: str) -> np.ndarray:
        """Tell which cells of a numeric column were left empty."""
        if column not in self:
            return np.ones(len(self), dtype=bool)
        values, bad = parse_numbers(self.frame[column])
        return np.isnan(values) & ~bad


def parse_numbers(cells: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Return floats, and a mask of the cells that are neither a finite number nor missing."""
    if cells.dtype.kind == "m":
        cells = cells.dt.total_seconds()
    if is_numeric_dtype(cells):
        values = cells.to_numpy(dtype=float, na_value=np.nan)
        bad = np.isinf(values)
    else:
        codes, text = _distinct_text(cells)
        values = pd.to_numeric(text, errors="coerce").to_numpy(dtype=float)[codes]
        bad = ~np.isfinite(values) & ~text.isin(MISSING_NUMBERS).to_numpy()[codes]
    return np.where(bad, np.nan, values), bad


def numeric_share(cells: pd.Series) -> float:
    """Return the share of the filled cells that were meant as numbers, decimal commas included."""
    if is_numeric_dtype(cells):
        return 1.0
    codes, text = _distinct_text(cells)
    filled = ~text.isin(MISSING_NUMBERS).to_numpy()[codes]
    numeric = text.str.fullmatch(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?").to_numpy()[codes]
    return numeric.sum() / max(filled.sum(), 1)


def holds_numbers(cells: pd.Series) -> bool:
    """Tell whether a column is numeric, or would be but for a few cells or decimal commas."""
    if is_numeric_dtype(cells):
        return True
    if numeric_share(cells) <= 0.5:
        return False
    # Text that is nothing but digits, such as 01, is a code.
    return cells.dtype == object or bool(parse_numbers(cells)[1].any())


def _distinct_text(cells: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Return codes into the distinct cells as text, of which the last stands for missing."""
    codes, values = pd.factorize(cells if cells.dtype != object else cells.map(str, "ignore"))
    return codes, pd.Series([*(str(value).strip() for value in values.tolist()), ""])


def _as_text(value: Any) -> str:
    # One missing cell turns a column of integers into floats.
    whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return str(int(value)) if whole else str(value)


def as_names(names: str | Iterable[str]) -> list[str]:
    """Return one column's name, or several, as a list."""
    return [names] if isinstance(names, str) else list(names)


def open_table(name: str, source: Source, problems: Problems) -> Table | None:
    """Return a table that has rows and the columns it needs, or else note why not."""
    if not isinstance(source, pd.DataFrame | str | os.PathLike):
        problems.faults.append(f"{name}: got a {type(source).__name__}. Pass a DataFrame or path.")
        return None
    known = sum(COLUMNS[name], ())
    if isinstance(source, pd.DataFrame):
        table = Table(name, source, None, problems)
    else:
        path = Path(source).expanduser()
        table = Table(name, pd.DataFrame(), path, problems)
        try:
            # In another table, a column such as 'face' may well hold scores.
            table.frame = read_file(path, {*ID_COLUMNS, *set(_TEXT).intersection(known)})
        except ValueError as error:
            table.fault(str(error))
            return None
    table.frame = _named_columns(table.frame, known)
    before = len(problems.faults)
    _check_columns(table)
    return table if len(problems.faults) == before else None


def _named_columns(frame: pd.DataFrame, known: tuple[str, ...]) -> pd.DataFrame:
    levels = [name for name in frame.index.names if name in known and name not in frame.columns]
    frame = (frame.reset_index(levels) if levels else frame).rename(columns=str)
    # A column without a name holds the row numbers that pandas and R write.
    return frame.loc[:, frame.columns != ""]


def _check_columns(table: Table) -> None:
    required, optional = COLUMNS[table.name]
    columns = table.frame.columns
    if columns.has_duplicates:
        table.fault(f"several columns are named {quoted(columns[columns.duplicated()])}. Keep one.")
    # An optional column that went unrecognised would be ignored, or taken for a cue.
    meant = {column.strip().lower(): column for column in columns}
    for name in (*required, *optional):
        if name not in table and name in meant:
            table.fault(f"column {meant[name]!r} is not recognised. Rename it to {name!r}.")
    for names in (*((name,) for name in required), _ONE_OF.get(table.name, ())):
        if names and not any(name in meant for name in names):
            table.fault(
                f"there is no column {' or '.join(map(repr, names))} among {quoted(columns)}. "
                "Add it, or rename the column that holds it."
            )
    if not len(table):
        table.fault("it has no rows. Pass a table that has some.")
