"""Files to tidy tables and samples."""

from ._audio import read_audio
from ._face import read_face

__all__ = ["read_audio", "read_face"]
