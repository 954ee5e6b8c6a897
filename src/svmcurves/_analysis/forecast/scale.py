"""The scale on which errors are compared and extrapolated."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from svmcurves._analysis.forecast.metric import Metric
from svmcurves._analysis.forecast.pilot import Pilot
from svmcurves._core.types import Floats
from svmcurves._svm.predictions import Predictions

_NEGLIGIBLE = 0.003  # of a quantity's baseline error; it gives an exact fit a logarithm


@dataclass(frozen=True)
class Scale:
    """A measured error scatters by the same amount on it, whatever its size.

    That is arcsin √error for classes, and the logarithm for a quantity.
    """

    effective: float  # independent rows that would measure the metric as exactly as the pilot does
    unit: float | None  # a quantity's baseline error

    @classmethod
    def of(cls, pilot: Pilot, metric: Metric, held_out: Sequence[Predictions]) -> "Scale":
        if metric.has_classes:
            return cls(_effective_labels(pilot, metric, held_out), None)
        return cls(_effective_quantities(pilot, metric, held_out), metric.baseline(pilot.outcomes))

    @property
    def luck(self) -> float:
        """The standard error of the pilot's own error."""
        return 0.5 / math.sqrt(self.effective)

    def steady(self, errors: Any) -> Floats:
        if self.unit is None:
            return np.asarray(np.arcsin(np.sqrt(np.clip(errors + self._half_row, 0, 1))))
        return np.asarray(np.log(errors / self.unit + _NEGLIGIBLE))

    def error(self, steady: Any) -> Floats:
        if self.unit is None:
            errors = np.sin(np.clip(steady, 0, math.pi / 2)) ** 2 - self._half_row
        else:
            errors = self.unit * (np.exp(steady) - _NEGLIGIBLE)
        return np.asarray(np.maximum(errors, 0))

    @property
    def _half_row(self) -> float:
        """It is added to each error, so that a pilot without errors still has an interval."""
        return 0.5 / self.effective


def _effective_labels(pilot: Pilot, metric: Metric, held_out: Sequence[Predictions]) -> float:
    """Unequal weights, and misses that come in groups, make a share less exact."""
    weights = metric.weights(pilot.outcomes)
    least = len(weights) ** 2 / np.sum(np.bincount(pilot.groups, weights) ** 2)
    misses = np.mean([one.predicted != one.truth for one in held_out], axis=0)
    scatter = weights * (misses - np.mean(weights * misses))
    if not pilot.is_grouped or not scatter.any():
        return float(least)
    rows = len(weights) / np.mean(weights**2)
    clustering = np.sum(np.bincount(pilot.groups, scatter) ** 2) / np.sum(scatter**2)
    return float(np.clip(rows / max(clustering, 1), least, rows))


def _effective_quantities(pilot: Pilot, metric: Metric, held_out: Sequence[Predictions]) -> float:
    """From the relative variance of the mean loss, which heavy tails and groups raise."""
    power = 1 if metric is Metric.MAE else 2
    misses = np.mean([np.abs(one.predicted - one.truth) for one in held_out], axis=0)
    losses = (misses / (misses.max() or 1.0)) ** power
    excess = np.bincount(pilot.groups, losses / (losses.mean() or 1.0) - 1)
    variance = max(np.sum(excess**2) / len(losses), 0.25) / len(losses)  # even misses of one size may be luck
    return float(power**2 / 4 / variance)
