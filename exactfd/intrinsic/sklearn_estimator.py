"""The estimators behind scikit-learn's interface."""

from typing import TYPE_CHECKING, Any

import numpy as np

from exactfd.errors import require
from exactfd.intrinsic.estimates import estimate, warn_of_repeats

if not TYPE_CHECKING:
    require("sklearn", "sklearn", "LocalIntrinsicDimension")

from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data


class LocalIntrinsicDimension(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """`fit` estimates at each row; `transform` gives a column of estimates at queries, among those rows.

    After `fit`, `dimension_pw_` has the estimates, `dimension_` the pooled one, `interval_` its 95%
    interval, and `n_repeats_` the number of repeated rows.
    The parameters are those of `exactfd.lid`.

    >>> plane = np.random.default_rng(0).random((2000, 2))
    >>> fitted = LocalIntrinsicDimension(k=20).fit(plane)
    >>> round(fitted.dimension_), fitted.transform([[0.5, 0.5]]).shape
    (2, (1, 1))
    """

    _n_features_out = 1

    def __init__(
        self, k: int = 100, method: str = "mle", convention: str = "k-1", metric: str | None = None
    ) -> None:
        self.k = k
        self.method = method
        self.convention = convention
        self.metric = metric

    def fit(self, X: Any, y: Any = None) -> "LocalIntrinsicDimension":
        reference = validate_data(self, X, ensure_min_samples=2)
        found = estimate(reference, **self.get_params())
        warn_of_repeats(found.repeats)
        self.reference_ = reference
        self.n_repeats_ = found.repeats
        self.dimension_pw_ = found.values
        self.dimension_ = found.dimension
        self.interval_ = found.interval
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        queries = validate_data(self, X, reset=False)
        if self.method == "twonn":  # one number for the whole of the data
            return np.full((len(queries), 1), self.dimension_)
        found = estimate(self.reference_, queries=queries, **self.get_params())
        return found.values[:, None]

    def fit_transform(self, X: Any, y: Any = None, **parameters: Any) -> np.ndarray:
        """The same as `fit(X).transform(X)`, with one search."""
        return self.fit(X).dimension_pw_[:, None].copy()
