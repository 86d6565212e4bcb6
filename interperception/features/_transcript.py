"""What a speaker said, as text for any other vectoriser."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from .._checks import check_choice
from .._data._sequence import object_column
from ._base import cue_name, input_cells, roles_of
from ._text_base import TextMixin, texts_of
from ._tokens import check_language, strip_marks, tokenize


class Transcript(TextMixin, TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """One string per judgment, with an utterance on each line.

    The output is one-dimensional, as scikit-learn's vectorisers need, whatever ``set_output``
    says. With ``speaker="both"`` it has two columns.

    Parameters
    ----------
    speaker : {"target", "perceiver", "partner", "both"}, default="target"
        Whose words.
    form : {"text", "raw", "tokens"}, default="text"
        The text without transcription marks, the text as it was given, or the words that the
        other text cues count, with spaces between them.
    language : str, optional
        An ISO 639-1 code such as ``"de"``. With ``form="tokens"``, words become their lemmas.

    Examples
    --------
    >>> said = ["We were [laughs] NOT late!", None]
    >>> Transcript().fit_transform(said).tolist()
    ['We were NOT late!', '']
    >>> Transcript(form="tokens", language="en").fit_transform(said).tolist()
    ['we be not late', '']
    """

    def __init__(
        self, speaker: str = "target", *, form: str = "text", language: str | None = None
    ) -> None:
        self.speaker = speaker
        self.form = form
        self.language = language

    def fit(self, X: Any, y: Any = None) -> Self:
        """Check the settings; there is nothing to learn."""
        self._check_settings()
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return the transcripts."""
        self._check_settings()
        texts = object_column(
            [
                self._in_form(text)
                for cell in input_cells(X)
                for [text] in texts_of(cell, self.speaker)
            ]
        )
        return texts.reshape(-1, 2) if self.speaker == "both" else texts

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return a name for each role's transcript."""
        roles = roles_of(self.speaker)
        return object_column([cue_name(role, "text", "transcript") for role in roles])

    def set_output(self, *, transform: str | None = None) -> Self:
        """Change nothing: a vectoriser given a table would take its header for the only text."""
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags

    def _check_settings(self) -> None:
        roles_of(self.speaker)
        check_choice("form", self.form, ("text", "raw", "tokens"))
        check_language(self.language)
        if self.language is not None and self.form != "tokens":
            raise ValueError(
                f"language={self.language!r} asks for lemmas, but form={self.form!r} keeps words "
                "as they were written. Set form='tokens', or leave language out."
            )

    def _in_form(self, text: str) -> str:
        if self.form == "raw":
            return text
        if self.form == "tokens":
            lines = tokenize(text, self.language)
        else:
            lines = [line.split() for line in strip_marks(text).split("\n")]
        return "\n".join(" ".join(words) for words in lines if words)
