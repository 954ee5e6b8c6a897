"""`CellSVM`: the map and the local fits as one of scikit-learn's estimators."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from copy import copy
from typing import Any, Self

import numpy as np
from joblib import cpu_count
from sklearn.base import BaseEstimator
from sklearn.utils import ClassifierTags, RegressorTags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import validate_data

from svmcurves._core.blas_threads import one_blas_thread
from svmcurves._core.types import Floats, Indices
from svmcurves._svm.cells.embedding import Embedding
from svmcurves._svm.cells.local_fits import Each, LocalFits, Use, fit_cells
from svmcurves._svm.splits import Folds, Split

_MAP_SHARE = 0.4  # of the work, for the progress bar
_WILD_SHARE = (
    0.005  # of a quantity's outcomes on each side, which count for the map as if they lay at that edge
)
_SOFTNESS = 0.03  # of the bend that keeps a probability above zero
_SOFTNESS_OF_RARE = 0.3  # of a class's share, if that is less


def _has_classes(model: "CellSVM") -> bool:
    return model.has_classes


class CellSVM(BaseEstimator):
    """The last step of a long table's model: least-squares SVMs in cells of the rows.

    It has no certificate.
    """

    class_weight = None
    _embedding: Embedding
    _fits: LocalFits
    _scale: tuple[float, float] = 0.0, 1.0  # a quantity's origin and unit
    _shares: Floats = np.zeros(0)  # of the classes, in the order of the fit
    _order: Indices = np.zeros(0, np.intp)  # each of `classes_`' place in that

    def __init__(self, *, has_classes: bool = True) -> None:
        self.has_classes = has_classes

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to numeric rows that are independent of each other."""
        X, y = validate_data(self, X, y, dtype=float)
        order = np.random.default_rng(0).permutation(len(X))
        outcomes = np.unique(y[order], return_inverse=True)[1] if self.has_classes else y[order]
        masks = Folds(np.arange(len(X)), outcomes).partition(5, np.random.default_rng(0))
        splits = [Split(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in masks]
        shares = np.bincount(outcomes) / len(X) if self.has_classes else self._shares
        self._learn_map(X[order], outcomes, shares, np.arange(X.shape[1]), splits, lambda _: None)
        uses = np.where(np.isin(np.arange(len(X)), splits[0].asked), Use.CHOOSES, Use.FITS)
        self._fit_mapped(self._mapped(X[order]), outcomes, uses, lambda _: None)
        if self.has_classes:
            self.classes_ = np.unique(y)
        return self

    def predict(self, X: Any) -> Any:
        found = self._outputs(validate_data(self, X, reset=False, dtype=float))
        return self.classes_[found[0]] if self.has_classes else found

    @available_if(_has_classes)
    def predict_proba(self, X: Any) -> Any:
        return self._outputs(validate_data(self, X, reset=False, dtype=float))[2]

    @available_if(_has_classes)
    def decision_function(self, X: Any) -> Any:
        scores = self._outputs(validate_data(self, X, reset=False, dtype=float))[1]
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fits")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "classifier" if self.has_classes else "regressor"
        tags.classifier_tags = ClassifierTags() if self.has_classes else None
        tags.regressor_tags = None if self.has_classes else RegressorTags()
        return tags

    def _outputs(self, X: Floats) -> Any:
        """Return the quantities, or the classes' numbers, the scores and the probabilities."""
        with one_blas_thread():
            values = self._fits(self._embedding(X))
        if not self.has_classes:
            return self._scale[0] + self._scale[1] * values[:, 0]
        values = self._by_class(values)
        return values.argmax(axis=1), values, chances_of(values, self._shares[self._order])

    def _by_class(self, values: Floats) -> Floats:
        """Two classes have one target, the share of the first in the order of the fit."""
        values = np.column_stack([values, 1 - values]) if values.shape[1] == 1 else values
        return values[:, self._order]

    # A fit has two stages, so that the features of all rows are never held at once.

    def _learn_map(
        self,
        X: Floats,
        outcomes: Any,
        shares: Floats,
        bendable: Indices,
        splits: Sequence[Split],
        advance: Callable[[float], None],
    ) -> None:
        """Learn from a sample in a random order. Classes are numbered from 0, and have these `shares`."""
        self.n_features_in_ = X.shape[1]
        if self.has_classes:
            self._shares = shares
            self._rename(np.arange(len(self._shares)))
        else:
            tamed = outcomes.clip(*np.quantile(outcomes, [_WILD_SHARE, 1 - _WILD_SHARE]))
            outcomes = tamed if np.ptp(tamed) else outcomes
            self._scale = float(outcomes.mean()), float(outcomes.std()) or 1.0
        with one_blas_thread():
            self._embedding = Embedding.learn(
                X, self._targets(outcomes), bendable, splits, lambda share: advance(_MAP_SHARE * share)
            )

    def _mapped(self, X: Floats) -> Floats:
        return self._embedding(X).astype(np.float16)

    def _fit_mapped(self, U: Floats, outcomes: Any, uses: Indices, advance: Callable[[float], None]) -> Self:
        """Fit all rows, and return a twin that has not seen those that judge."""
        with threads() as each:
            partial, self._fits = fit_cells(
                U,
                lambda rows: self._targets(outcomes[rows]),
                uses,
                each,
                lambda share: advance((1 - _MAP_SHARE) * share),
            )
        twin = copy(self)
        twin._fits = partial
        return twin

    def _rename(self, labels: Any) -> None:
        """Give the classes, in the order of the fit, these labels."""
        self.classes_ = np.sort(labels)
        self._order = np.argsort(labels)
        self._rarer_class = int(self._shares[self._order].argmin())

    def _targets(self, outcomes: Any) -> Floats:
        if not self.has_classes:
            return np.asarray((outcomes[:, None] - self._scale[0]) / self._scale[1], np.float32)
        count = len(self.classes_)
        return np.asarray(outcomes[:, None] == np.arange(1 if count == 2 else count), np.float32)


def chances_of(values: Floats, shares: Floats) -> Floats:
    """The values are about the classes' chances already, but can be negative."""
    softness = np.minimum(_SOFTNESS, _SOFTNESS_OF_RARE * shares)
    raised = values + np.sqrt(np.square(values) + softness**2)
    chances: Floats = raised / raised.sum(axis=1, keepdims=True)
    return chances


@contextmanager
def threads() -> Iterator[Each]:
    """Yield a `map` on all cores. Each piece has one BLAS thread, so any number gives the same result."""
    pool = ThreadPoolExecutor(cpu_count())
    try:
        with one_blas_thread():
            yield pool.map
    finally:
        pool.shutdown(cancel_futures=True)
