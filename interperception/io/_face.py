"""OpenFace output as a table of frames."""

import re
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

_FRAME_COLUMNS = ("frame", "face_id", "timestamp", "confidence", "success")
_INTENSITIES = r"^AU\d+_r$"


def read_face(
    path: str | PathLike[str],
    *,
    face_id: int | None = None,
    columns: str | list[str] = _INTENSITIES,
    min_confidence: float = 0.8,
) -> pd.DataFrame:
    r"""Read the CSV file that OpenFace 1 or 2 wrote for a video.

    Parameters
    ----------
    path : path
        The file.
    face_id : int, optional
        Keep only this face. A file without that column holds face 0.
    columns : str or list of str, default=action-unit intensities
        The measures to read: a regular expression that is searched in the names, or the names.
    min_confidence : float, default=0.8
        Measures are NaN in frames tracked with less confidence, and in frames where tracking
        failed, for which OpenFace writes numbers all the same.

    Returns
    -------
    DataFrame
        A row per frame and face: ``frame``, ``face_id``, ``timestamp`` (seconds),
        ``confidence``, ``success`` and the measures.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> text = "frame, timestamp, confidence, success, AU12_r\n1, 0, .98, 1, 2.5\n2, .04, 0, 0, 3\n"
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "face.csv").write_text(text)
    ...     read_face(f"{folder}/face.csv")["AU12_r"].tolist()
    [2.5, nan]
    """
    header = _read_header(Path(path))
    measures = _choose(header, columns, path)
    values = _read_columns(path, header, [c for c in _FRAME_COLUMNS if c in header] + measures)
    values.setdefault("face_id", np.zeros(len(values["frame"])))
    if any(np.isnan(values[name]).any() for name in ("frame", "face_id", "timestamp")):
        raise ValueError(f"{path} has rows without a frame, face or time. Remove those rows.")
    tracked = (values["success"] == 1) & (values["confidence"] >= min_confidence)
    table = pd.DataFrame(
        {name: values[name] for name in _FRAME_COLUMNS}
        | {name: np.where(tracked, values[name], np.nan) for name in measures}
        | {name: values[name].astype(np.int64) for name in ("frame", "face_id")}
        | {"success": values["success"] == 1}
    )
    return table if face_id is None else _one_face(table, face_id, path)


def _read_header(path: Path) -> list[str]:
    if not path.is_file():
        raise FileNotFoundError(f"There is no OpenFace file at {path}. Check the path.")
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        header = [name.strip().strip('"').strip() for name in file.readline(2**20).split(",")]
    if "FaceRectX" in header:
        raise ValueError(
            f"{path} is py-feat output, whose action units are on another scale and cannot be "
            "read. Run OpenFace's FeatureExtraction on the video."
        )
    if missing := [name for name in _FRAME_COLUMNS if name not in (*header, "face_id")]:
        raise ValueError(
            f"{path} is not OpenFace output for a video: it lacks the columns {missing}. "
            "Give the CSV file that OpenFace's FeatureExtraction wrote."
        )
    return header


def _choose(header: list[str], columns: str | list[str], path: object) -> list[str]:
    if isinstance(columns, str):
        chosen = [name for name in header if re.search(columns, name)]
        missing = [] if chosen else ["action-unit" if columns == _INTENSITIES else repr(columns)]
    else:
        chosen, missing = list(columns), [name for name in columns if name not in header]
    if missing:
        raise ValueError(
            f"{path} has no {', '.join(missing)} columns. Run OpenFace with the option that "
            "writes them (-aus for action units)."
        )
    return [name for name in dict.fromkeys(chosen) if name not in _FRAME_COLUMNS]


def _read_columns(
    path: str | PathLike[str], header: list[str], wanted: list[str]
) -> dict[str, np.ndarray]:
    # Up to 714 columns are tokenised, but only the wanted ones are converted and kept.
    options = csv.ConvertOptions(
        include_columns=wanted, column_types=dict.fromkeys(wanted, pa.float64())
    )
    try:
        table = csv.read_csv(
            path, csv.ReadOptions(column_names=header, skip_rows=1), convert_options=options
        )
    except pa.ArrowInvalid as error:
        raise ValueError(
            f"{path} is cut short or damaged ({str(error)[:120]}). Remove the broken row, or run "
            "OpenFace again."
        ) from error
    return {name: table[name].to_numpy() for name in wanted}


def _one_face(table: pd.DataFrame, face_id: int, path: object) -> pd.DataFrame:
    rows = table["face_id"] == face_id
    if len(table) and not rows.any():
        faces = sorted(table["face_id"].unique().tolist())
        raise ValueError(f"{path} has no face {face_id!r}. Give one of its face_ids: {faces}.")
    return table[rows].reset_index(drop=True)
