"""The user's rows, checked and encoded, and SVMs trained on parts of them."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from svmcurves._core.errors import DataError
from svmcurves._core.options import option
from svmcurves._core.types import Floats, Mask
from svmcurves._estimator.folds import Folds
from svmcurves._estimator.polynomial_svc import PolynomialSVC
from svmcurves._tables.cells import label_key
from svmcurves._tables.messages import TableWarning, excerpt
from svmcurves._tables.preparer import TablePreparer, encoded
from svmcurves._tables.standardizer import Standardizer

MIN_ROWS, MAX_ROWS = 20, 200_000
FOLDS = 10


@dataclass(frozen=True, eq=False)
class Pilot:
    """Encoded rows, with NaN where missing. Filling and standardizing are fitted inside each split.

    A level that a split's training rows lack is a constant column there, which the standardizer
    silences, so encoding all rows at once leaks nothing.
    """

    X: Floats
    signs: Floats
    unlabelled: Floats
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, X: Any, y: Any, unlabelled: Any, positive: object) -> "Pilot":
        frame, labels = _frame("X", X), np.asarray(y, dtype=object)
        if labels.shape != (len(frame),):
            raise DataError(
                f"y must hold one label for each of the {len(frame)} rows of X; it has shape {labels.shape}."
            )
        if pd.isna(labels).any():
            raise DataError("y has missing labels. Pass those rows as unlabelled=, apart from X and y.")
        if not MIN_ROWS <= len(frame) <= MAX_ROWS:
            raise DataError(
                f"A pilot needs {MIN_ROWS} to {MAX_ROWS:,} labelled rows, and this one has {len(frame):,}."
            )
        with warnings.catch_warnings(action="ignore", category=TableWarning):
            signs, preparer = _signs(labels, positive), TablePreparer().fit(frame)
        values = encoded(preparer, frame)
        others = values[:0]
        if unlabelled is not None and len(unlabelled):
            extra = _frame("unlabelled", unlabelled)
            if not (isinstance(X, pd.DataFrame) and isinstance(unlabelled, pd.DataFrame)):
                if extra.shape[1] != frame.shape[1]:
                    raise DataError(f"unlabelled has {extra.shape[1]} columns, but X has {frame.shape[1]}.")
                extra = extra.set_axis(frame.columns, axis=1)
            others = encoded(preparer, extra)
        order = np.lexsort((signs, Folds.of_equal_rows(values, signs).group))
        pilot = cls(values[order], signs[order], others, preparer.notes_)
        if pilot.folds.distinct < MIN_ROWS:
            raise DataError(
                f"The pilot has only {pilot.folds.distinct} distinct rows, and a forecast needs "
                f"{MIN_ROWS}. Add rows or columns."
            )
        if pilot.rarer_count < 2:
            raise DataError(
                "One class has a single distinct row, so it cannot be both learned and "
                "tested. Label more of it."
            )
        return pilot

    @cached_property
    def folds(self) -> Folds:
        return Folds.of_equal_rows(self.X, self.signs)

    @property
    def rarer_count(self) -> int:
        return min(len(np.unique(self.folds.group[self.signs == sign])) for sign in (-1, 1))

    @property
    def repeats(self) -> int:
        """Of cross-validation. A large pilot's folds agree without them."""
        return int(np.clip(round(1500 / self.folds.distinct), 1, 5))

    def part(self, rows: Mask) -> "Pilot":
        return Pilot(self.X[rows], self.signs[rows], self.unlabelled)

    def train(self, rows: Mask, options: dict[str, Any]) -> Callable[[Floats], Floats]:
        """The standardized classifier, as a function from rows to signs."""
        signs = self.signs[rows]
        if np.all(signs == signs[0]):
            return lambda X: np.full(len(X), signs[0])
        standardize = Standardizer.of(self.X[rows])
        model = PolynomialSVC(tol=1e-6, **options).fit(standardize(self.X[rows]), signs)
        return lambda X: np.asarray(model.predict(standardize(X)))

    def cross_validate(self, options: dict[str, Any], seed: int, advance: Callable[[float], None]) -> Floats:
        """How often each row is missed when held out. Calls `advance` with shares that sum to 1."""
        random, misses = np.random.default_rng([seed, 0]), np.zeros(len(self.signs))
        for _ in range(self.repeats):
            for held_out in self.folds.partition(FOLDS, random):
                misses[held_out] += self.train(~held_out, options)(self.X[held_out]) != self.signs[held_out]
                advance(1 / FOLDS / self.repeats)
        return misses / self.repeats

    def error_at(self, size: int, options: dict[str, Any], random: np.random.Generator) -> float:
        """The mean held-out error of SVMs trained on `size` distinct rows."""
        samples = [self.folds.sample(size, random) for _ in range(max(3, 3 * self.repeats))]
        return float(
            np.mean(
                [np.mean(self.train(rows, options)(self.X[~rows]) != self.signs[~rows]) for rows in samples]
            )
        )


def _frame(name: str, X: Any) -> pd.DataFrame:
    if sparse.issparse(X):
        raise DataError(f"{name} is sparse, but standardizing makes it dense. Pass {name}.toarray().")
    try:
        if np.ndim(X) != 2:
            raise ValueError(f"it has {np.ndim(X)} dimensions")
        frame = pd.DataFrame(X)
    except ValueError as error:
        raise DataError(f"{name} must be a table with one row for each example ({error}).") from None
    frame = frame.rename(columns=str)
    if not frame.columns.is_unique:
        raise DataError(f"{name} has two columns of one name. Rename one.")
    return frame


def _signs(labels: Any, positive: object) -> Floats:
    codes, classes = pd.factorize(labels)
    names = sorted(map(str, classes))
    listed = ", ".join(map(excerpt, names[:10])) + ", ..." * (len(names) > 10)
    if len(names) < 2:
        raise DataError(f"The labels hold only one class, {listed}. A forecast needs two.")
    if positive is None and len(names) > 2:
        raise DataError(
            f"The labels hold {len(names)} classes ({listed}), and a forecast is for one "
            "against the rest. Name it "
            f"with {option('positive', names[0])}."
        )
    chosen = np.array([str(name) == str(names[-1] if positive is None else positive) for name in classes])
    if not chosen.any():
        chosen = np.array([label_key(str(name)) == label_key(str(positive)) for name in classes])
    if not chosen.any() or chosen.all():
        raise DataError(
            f"positive is {excerpt(positive)}, which does not single out one of the labels: {listed}."
        )
    return np.where(chosen[codes], 1.0, -1.0)
