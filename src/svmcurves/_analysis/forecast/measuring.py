"""Training the forecast's own model on parts of the pilot, and judging it on the rest."""

import math
import warnings
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

from svmcurves._analysis.forecast.pilot import Pilot
from svmcurves._analysis.scoring import Metric
from svmcurves._analysis.training.dataset import Dataset
from svmcurves._analysis.training.learner import Learner
from svmcurves._analysis.training.options import SvmOptions
from svmcurves._analysis.training.recipe import Recipe, ignore_edges, tested
from svmcurves._core.types import Floats, Indices, Mask
from svmcurves._svm.predictions import Predictions

Partition = Sequence[Mask]  # the held-out rows of each fold
Advance = Callable[[float], None]  # takes shares of the work, which sum to 1

FOLDS = 10
_HELD_OUT_ROWS = 1000  # cross-validation is repeated until it has judged this many
_MOST_REPEATS = 5  # more would not make it steadier than the rows allow
_TRAINING_ROWS = 5000  # on which the training error is measured
_TRAINING_FOLDS = 3  # the folds' training rows are nearly the same, so a few tell as much as all
_FEWEST_ROWS = 20  # at which a point of the pilot's own curve is worth halving again


@dataclass(frozen=True, eq=False)
class Validation:
    held_out: list[Predictions]  # of all rows, for each repeat
    margins: Floats  # [repeat, row] where held out; a regression has zeros
    training: list[Predictions]  # of some folds' models on their own rows
    training_margins: Floats
    support_share: float


def mean_error(splits: Collection[Predictions], metric: Metric) -> float:
    values = [value for split in splits if not math.isnan(value := metric.measure(split))]
    return float(metric.to_error(np.mean(values))) if values else 0.5


def draw_partitions(pilot: Pilot, seed: int) -> list[Partition]:
    random = np.random.default_rng([seed, 0])
    return [list(pilot.folds.partition(FOLDS, random)) for _ in range(_repeats(pilot))]


def validate(
    pilot: Pilot, options: SvmOptions, partitions: Sequence[Partition], advance: Advance = lambda _: None
) -> Validation:
    examples = pilot.examples
    recipe = Recipe.of(options, examples)
    size = len(pilot.X)
    is_sampled = np.arange(size) % (size // _TRAINING_ROWS + 1) == 0
    held_out: list[Predictions] = []
    training: list[Predictions] = []
    margins = np.zeros((len(partitions), size))
    training_margins = [np.zeros(0)]
    support_shares = []
    for repeat, partition in enumerate(partitions):
        parts = []
        for is_asked in partition:
            learner = recipe(examples[~is_asked])
            parts.append(tested(learner, examples[is_asked]))
            margins[repeat, is_asked] = _margins(learner, examples[is_asked])
            if len(training) < _TRAINING_FOLDS:
                own = examples[~is_asked & is_sampled]
                training.append(tested(learner, own))
                training_margins.append(_margins(learner, own))
                support_shares.append(len(getattr(learner.machine, "support_", ())) / np.sum(~is_asked))
            advance(1 / len(partition) / len(partitions))
        rows = np.concatenate([np.flatnonzero(is_asked) for is_asked in partition])
        held_out.append(Predictions.joined(parts, np.argsort(rows)))
    return Validation(
        held_out, margins, training, np.concatenate(training_margins), float(np.mean(support_shares))
    )


def _margins(learner: Learner, asked: Dataset) -> Floats:
    if not hasattr(learner.machine, "_margins"):
        return np.zeros(len(asked))
    return np.asarray(learner.machine._margins(learner.preparation.features(asked.rows), asked.outcomes))


def curve_sizes(pilot: Pilot, smallest: float) -> Indices:
    """Return halves of the pilot down to an eighth or to `smallest`, and then cross-validation's size."""
    sizes = [pilot.distinct // 4, pilot.distinct // 2, round(pilot.distinct * (1 - 1 / FOLDS))]
    least = max(min(pilot.distinct // 8, smallest), 3)
    while sizes[0] > least and sizes[0] * pilot.rows_per_unit >= _FEWEST_ROWS:
        sizes.insert(0, sizes[0] // 2)
    return np.array(sizes)


def held_out_at(pilot: Pilot, size: int, seed: int) -> list[Predictions]:
    """Train models on this many groups or distinct rows, and predict all the others."""
    random = np.random.default_rng([seed, 1, size])
    examples = pilot.examples
    samples = [pilot.folds.sample(size, random) for _ in range(2 * _repeats(pilot))]
    return [tested(pilot.recipe(examples[rows]), examples[~rows]) for rows in samples]


def _repeats(pilot: Pilot) -> int:
    return int(np.clip(round(_HELD_OUT_ROWS / pilot.distinct), 1, _MOST_REPEATS))


def thinned(pilot: Pilot, share: float, seed: int) -> Predictions:
    """Repeat `fit`'s own folds, each with this share of its training groups."""
    assert pilot.fitted is not None
    random = np.random.default_rng([seed, 2])
    parts = []
    for split in pilot.fitted.judgement.splits:
        known = pilot.part(split.trained)
        rows = known.folds.sample(max(round(share * known.distinct), 1), random)
        with warnings.catch_warnings():
            ignore_edges()
            parts.append(tested(pilot.recipe(known.examples[rows]), pilot.examples[split.asked]))
    return Predictions.joined(parts)
