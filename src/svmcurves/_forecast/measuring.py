"""The pilot's own learning curve, from SVMs trained on parts of it."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np

from svmcurves._core.types import Floats, Indices, Mask
from svmcurves._forecast.metric import Metric
from svmcurves._forecast.pilot import Pilot
from svmcurves._forecast.setting import Setting
from svmcurves._tables.standardizer import Standardizer

FOLDS = 10
_HELD_OUT_ROWS = 1500  # cross-validation is repeated, up to five times, until it has judged this many
_TRAINING_ROWS = 5000  # on which the training error is measured


@dataclass(frozen=True, eq=False)
class Judged:
    """Predictions for some of the pilot's rows."""

    classes: Indices
    predicted: Indices
    scores: Floats  # [row, class]
    folds: Indices

    def measure(self, metric: Metric) -> float:
        return metric.measure(self.classes, self.predicted, self.scores, self.folds)


@dataclass(frozen=True, eq=False)
class Measured:
    sizes: Floats  # the last is cross-validation's
    held_out: list[list[Judged]]  # at each size
    training: list[Judged]  # of cross-validation's models on their own rows

    def errors(self, metric: Metric) -> Floats:
        return np.array([mean_error(splits, metric) for splits in self.held_out])


def mean_error(splits: Collection[Judged], metric: Metric) -> float:
    values = [value for split in splits if not math.isnan(value := split.measure(metric))]
    return float(metric.to_error(np.mean(values))) if values else 0.5


def measure(
    pilot: Pilot, setting: Setting, seed: int, advance: Callable[[float], None], smallest: float = math.inf
) -> Measured:
    """Down to the size `smallest`. Calls `advance` with shares of the work that sum to 1."""
    validated, training = cross_validate(pilot, setting, seed, lambda share: advance(0.8 * share))
    sizes = [pilot.distinct // 2, round(pilot.distinct * (1 - 1 / FOLDS))]
    while len(sizes) < 3 or (
        sizes[0] > min(pilot.distinct // 8, smallest)
        and sizes[0] * pilot.rows_per_unit >= 20
        and sizes[0] > 3
    ):
        sizes.insert(0, sizes[0] // 2)
    random, held_out = np.random.default_rng([seed, 1]), []
    for size in sizes[:-1]:
        samples = [pilot.folds.sample(size, random) for _ in range(3 * _repeats(pilot))]
        held_out.append([_train(pilot, setting, rows)(~rows) for rows in samples])
    advance(0.2)
    return Measured(np.array(sizes), [*held_out, validated], training)


def cross_validate(
    pilot: Pilot, setting: Setting, seed: int, advance: Callable[[float], None]
) -> tuple[list[Judged], list[Judged]]:
    """All rows held out, for each repeat; and training rows, for each fold of the first."""
    random, size, repeats = np.random.default_rng([seed, 0]), len(pilot.X), _repeats(pilot)
    validated, training = [], []
    for repeat in range(repeats):
        predicted, folds, scores = (
            np.empty(size, np.intp),
            np.empty(size, np.intp),
            np.empty((size, len(pilot.names))),
        )
        for fold, rows in enumerate(pilot.folds.partition(FOLDS, random)):
            judge = _train(pilot, setting, ~rows)
            found = judge(rows)
            predicted[rows], scores[rows], folds[rows] = found.predicted, found.scores, fold
            if not repeat:
                training.append(judge(~rows & (np.arange(size) % (size // _TRAINING_ROWS + 1) == 0)))
            advance(1 / FOLDS / repeats)
        validated.append(Judged(pilot.classes, predicted, scores, folds))
    return validated, training


def _repeats(pilot: Pilot) -> int:
    return int(np.clip(round(_HELD_OUT_ROWS / pilot.distinct), 1, 5))


def _train(pilot: Pilot, setting: Setting, rows: Mask) -> Callable[[Mask], Judged]:
    known, standardize = np.unique(pilot.classes[rows]), Standardizer.of(pilot.X[rows])
    model = (
        setting.classifier().fit(standardize(pilot.X[rows]), pilot.classes[rows]) if len(known) > 1 else None
    )

    def judge(asked: Mask) -> Judged:
        X = standardize(pilot.X[asked])
        scores, predicted = np.full((len(X), len(pilot.names)), -math.inf), np.full(len(X), known[0])
        if model is not None and len(known) == 2:
            values = model.decision_function(X)
            scores[:, known], predicted = np.column_stack([-values, values]), known[(values >= 0) * 1]
        elif model is not None:
            scores[:, known], predicted = model.decision_function(X), model.predict(X)
        return Judged(pilot.classes[asked], predicted, scores, np.zeros(len(X), np.intp))

    return judge
