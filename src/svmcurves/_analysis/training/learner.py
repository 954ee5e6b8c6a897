"""A fitted model, from a table's cells to its predictions."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from svmcurves._analysis.training.calibration import Calibration
from svmcurves._analysis.training.continuation import Continuation
from svmcurves._analysis.training.interval import Interval
from svmcurves._core.types import Floats
from svmcurves._tables.preparation import Preparation


class Outputs(NamedTuple):
    """What a model says of some rows. An array that it does not have has no columns."""

    predicted: Any  # numbers of classes, or quantities
    scores: Floats  # [row, class]
    chances: Floats  # [row, class]
    bounds: Floats  # [row, 2], around a quantity

    @classmethod
    def of(
        cls,
        predicted: Any,
        scores: Floats | None = None,
        chances: Floats | None = None,
        bounds: Floats | None = None,
    ) -> "Outputs":
        none = np.empty((len(predicted), 0))
        return cls(predicted, *(none if one is None else one for one in (scores, chances, bounds)))

    @classmethod
    def joined(cls, parts: list["Outputs"]) -> "Outputs":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True, eq=False)
class Constant:
    """Stands in for a machine where the rows have one outcome, or no column that varies."""

    value: float
    shares: Floats  # of the classes that the rows have; a quantity has none

    def _outputs(self, X: Any) -> Any:
        if not len(self.shares):
            return np.full(X.shape[0], self.value)
        chances = np.tile(self.shares, (X.shape[0], 1))
        return chances.argmax(axis=1), chances, chances


@dataclass(frozen=True, eq=False)
class Learner:
    preparation: Preparation
    machine: Any
    # For classes. One that the training rows lacked is never predicted, and scores −∞.
    class_count: int = 0
    present: Any = ()  # the numbers of the machine's classes
    calibration: Calibration | None = None
    predicts_likeliest: bool = False  # or else by the machine's votes
    favours: Any = 0.0  # added to the logarithm of each class's probability, to find the likeliest
    # For a quantity.
    continuations: tuple[Continuation, ...] = ()
    floor: float = -math.inf
    interval: Interval | None = None
    # For a row's reasons.
    typical: Any = ()  # the features' means
    leverages: Any = ()  # of each feature: about how far a step of 1 in it moves a prediction

    def __call__(self, rows: Any) -> Outputs:
        """Predict `Cells` or a matrix, a chunk at a time."""
        chunks = self.preparation.chunks(rows)
        return Outputs.joined(
            [self.on_features(self.preparation.features(one), self.beyond(one)) for one in chunks]
        )

    def beyond(self, rows: Any) -> Any:
        """Return what each row's prediction gains from its values outside the training range."""
        return sum(one(rows.columns[one.column]) for one in self.continuations)

    def on_features(self, X: Any, beyond: Any = 0.0) -> Outputs:
        if not self.class_count:
            predicted = np.maximum(self.machine._outputs(X) + beyond, self.floor)
            return Outputs.of(predicted, bounds=self.bounds(predicted[:, None]))
        winners, scores, chances = self.machine._outputs(X)
        if chances is not None:
            chances = self._for_all_classes(chances, 0.0)
        return self.calibrated(
            Outputs.of(self.present[winners], self._for_all_classes(scores, -math.inf), chances)
        )

    def calibrated(self, raw: Outputs) -> Outputs:
        """Return the machine's outputs once its probabilities are corrected. The scores then follow those."""
        chances = raw.chances if self.calibration is None else self.calibration(raw.chances)
        if not self.predicts_likeliest:
            return raw._replace(chances=chances)
        scores = self.favoured(chances)
        if self.class_count == 2:
            scores -= scores[:, ::-1]  # log odds
        return Outputs.of(scores.argmax(axis=1), scores, chances)

    def favoured(self, chances: Any) -> Any:
        return np.log(np.maximum(chances, np.finfo(float).tiny)) + self.favours

    def with_threshold(self, positive: int, threshold: float) -> "Learner":
        """Return the learner that names the `positive` of two classes from this probability on."""
        favours = -np.log([1 - threshold, threshold])
        return replace(self, predicts_likeliest=True, favours=favours if positive else favours[::-1].copy())

    def bounds(self, predicted: Any) -> Any:
        return None if self.interval is None else np.maximum(self.interval(predicted), self.floor)

    def _for_all_classes(self, values: Floats, absent: float) -> Floats:
        full = np.full((len(values), self.class_count), absent)
        full[:, self.present] = values
        return full
