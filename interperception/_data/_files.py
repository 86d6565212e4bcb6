"""A table's file to a DataFrame. What is not clean CSV or Parquet is refused, never guessed at."""

import bz2
import codecs
import csv
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Callable, Collection
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import regex

MISSING_NUMBERS = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null")

# Matches up to the first quoted cell that is not closed at its end, which would swallow rows.
_WELL_QUOTED = regex.compile(rb'(?:[^"]++|(?<=[^,\r\n])"|"(?:[^"]++|"")*+"(?![^,\r\n]))*+')
_DAMAGED = (OSError, EOFError, lzma.LZMAError, zlib.error, zipfile.BadZipFile, csv.Error)


def read_file(path: Path, text_columns: Collection[str]) -> pd.DataFrame:
    """Read a table, leaving ``text_columns`` of a CSV file exactly as they are written.

    The index holds the row numbers that a user would see: in a CSV file, the header is row 1.
    A ValueError gives the cause and the remedy, and leaves it to the caller to name the file.
    """
    if not path.is_file():
        raise ValueError(f"there is no file {path.absolute()}. Check the path.")
    suffix = path.suffix.lower()
    try:
        if suffix in (".parquet", ".pq"):
            return pd.read_parquet(path)
        return _parse_csv(_UNPACK.get(suffix, bytes)(path.read_bytes()), text_columns)
    except (*_DAMAGED, pa.ArrowException) as error:
        raise ValueError(f"it cannot be read ({error}). Export the table again.") from error


def _unzip(packed: bytes) -> bytes:
    with zipfile.ZipFile(pa.BufferReader(packed)) as archive:
        names = archive.namelist()
        if len(names) != 1:
            raise ValueError(f"the archive holds {len(names)} files. Unpack it and pass one.")
        return archive.read(names[0])


_UNPACK: dict[str, Callable[[bytes], bytes]] = {
    ".gz": gzip.decompress,
    ".bz2": bz2.decompress,
    ".xz": lzma.decompress,
    ".zip": _unzip,
}


def _parse_csv(data: bytes, text_columns: Collection[str]) -> pd.DataFrame:
    data = data.removeprefix(codecs.BOM_UTF8).lstrip(b"\r\n")
    _check_text(data)
    names = _header(data)
    ragged = []

    def note(row: pa.csv.InvalidRow) -> str:
        ragged.append(row)
        return "skip"

    # Unlike pandas, Arrow notices a row with too few cells, whose values may have shifted.
    table = pa.csv.read_csv(
        pa.BufferReader(data if data.endswith(b"\n") else data + b"\n"),
        pa.csv.ReadOptions(use_threads=False, block_size=1 << 24),
        pa.csv.ParseOptions(newlines_in_values=True, invalid_row_handler=note),
        pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    if ragged:
        raise ValueError(
            f"row {ragged[0].number} has {ragged[0].actual_columns} cells, but the header has "
            f"{len(names)} ({len(ragged)} such rows in all). Start the file with its header, put "
            "quotes around text that holds commas, and write decimals with a point."
        )
    columns = [
        column if name in text_columns else _typed(column)
        for name, column in zip(table.column_names, table.columns, strict=True)
    ]
    frame = pa.table(columns, names=table.column_names).to_pandas()
    return frame.set_axis(pd.RangeIndex(2, len(frame) + 2))


def _check_text(data: bytes) -> None:
    try:
        if b"\0" in data:
            raise UnicodeError
        data.decode()
    except UnicodeError:
        raise ValueError(
            "it is not UTF-8 text. Save it as 'CSV UTF-8' or Parquet, or pass a DataFrame."
        ) from None


def _header(data: bytes) -> list[str]:
    if not data:
        raise ValueError("the file is empty. Export the table again.")
    line = regex.match(rb"[^\r\n]*", data)[0].decode()
    for mark, name in {";": "semicolons", "\t": "tabs", "|": "bars"}.items():
        if line.count(mark) > line.count(","):
            raise ValueError(
                f"its columns are separated by {name}. Save it with commas (and decimal points), "
                f"or pass pandas.read_csv(path, sep={mark!r}, ...)."
            )
    end = _WELL_QUOTED.match(data).end()
    if end < len(data):
        number = data.count(b"\n", 0, end) + 1
        raise ValueError(
            f"a quote that opens a cell in line {number} does not close at the cell's end. "
            'Put the whole cell in quotes, and double ("") the quotes inside it.'
        )
    return next(csv.reader([line]))


def _typed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return numbers where every cell is one, and otherwise text with empty cells missing."""
    cells = pc.utf8_trim_whitespace(column)
    cells = pc.if_else(pc.is_in(cells, pa.array(MISSING_NUMBERS)), None, cells)
    # 01 is a code, which as a number would merge with 1.
    if not pc.any(pc.match_substring_regex(pc.unique(cells), r"^0[\dxX]")).as_py():
        for kind in (pa.int64(), pa.float64()):
            try:
                # A cast that fails is slow, so a few cells go first.
                cells[:64].cast(kind)
                return cells.cast(kind)
            except pa.ArrowInvalid:
                continue
    return pc.if_else(pc.equal(column, ""), None, column)
