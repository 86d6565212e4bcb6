"""The columns of ``X`` that say who and where, and are never cues."""

from typing import Any

import pandas as pd

ID_COLUMNS = ("perceiver", "target", "conversation", "group")
EXCERPT = "excerpt"


def id_columns(X: Any) -> list[str]:
    """Return the id columns that ``X`` has; only a DataFrame has any."""
    return [name for name in ID_COLUMNS if name in X.columns] if isinstance(X, pd.DataFrame) else []


def drop_ids(X: Any) -> Any:
    """Return ``X`` without its id columns."""
    ids = id_columns(X)
    return X.drop(columns=ids) if ids else X
