"""A random forest for wide, sparse cues."""

from typing import Any, Self

import numpy as np
from sklearn.ensemble import RandomForestRegressor

from ._input import CueTableMixin, Matrix, as_dense, note_columns, read_cues, read_ratings


class ForestRegressor(CueTableMixin, RandomForestRegressor):
    """Scikit-learn's random forest, for sparse cues with missing values and ids."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the trees."""
        cues = read_cues(self, X, np.float32, reset=True)
        super().fit(as_dense(cues), read_ratings(y, X, multi_output=True), sample_weight)
        note_columns(self, X)
        return self

    def _prepare(self, X: Any) -> Matrix:
        return read_cues(self, X, np.float32, reset=False)

    def _validate_X_predict(self, X: Any) -> Matrix:
        return as_dense(self._prepare(X))
