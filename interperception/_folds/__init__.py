"""Who may share a fold."""

from ._splitter import PersonKFold

__all__ = ["PersonKFold"]
