"""Training the forecast's model on parts of the pilot, and judging it on the rest."""

import math
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import numpy as np

from svmcurves._analysis.forecast.metric import Metric
from svmcurves._analysis.forecast.pilot import Pilot
from svmcurves._analysis.forecast.setting import Model, Setting
from svmcurves._analysis.refitted import Judge, cross_validate, train
from svmcurves._core.types import Floats, Indices, Mask
from svmcurves._svm.predictions import Predictions
from svmcurves._tables.messages import TableWarning

Partition = Sequence[Mask]  # the held-out rows of each fold
Advance = Callable[[float], None]  # takes shares of the work, which sum to 1

FOLDS = 10
_HELD_OUT_ROWS = 1000  # cross-validation is repeated until it has judged this many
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


def draw_partitions(pilot: Pilot, setting: Setting, seed: int) -> list[Partition]:
    random = np.random.default_rng([seed, 0])
    return [list(pilot.folds.partition(FOLDS, random)) for _ in range(_repeats(pilot, setting))]


def validate(
    pilot: Pilot, setting: Setting, partitions: Sequence[Partition], advance: Advance = lambda _: None
) -> Validation:
    examples, size = pilot.examples, len(pilot.X)
    is_sampled = np.arange(size) % (size // _TRAINING_ROWS + 1) == 0
    held_out: list[Predictions] = []
    training: list[Predictions] = []
    margins, training_margins, support_shares = np.zeros((len(partitions), size)), [np.zeros(0)], []

    def after_fold(judge: Judge, trained: Mask) -> None:
        has_margins = setting.has_classes and judge.model is not None
        if has_margins:
            margins[len(held_out), ~trained] = judge.model.margins(examples[~trained])
        if len(training) < _TRAINING_FOLDS:
            own = examples[trained & is_sampled]
            training.append(judge(own))
            training_margins.append(judge.model.margins(own) if has_margins else np.zeros(len(own.outcomes)))
            support_shares.append(0 if judge.model is None else len(judge.model.svm.support_) / trained.sum())
        advance(1 / len(partitions[0]) / len(partitions))

    with _quietly():
        for partition in partitions:
            fit = partial(Model, setting, has_groups=pilot.is_grouped)
            held_out.append(cross_validate(fit, examples, partition, after_fold))
    return Validation(
        held_out, margins, training, np.concatenate(training_margins), float(np.mean(support_shares))
    )


def curve_sizes(pilot: Pilot, smallest: float) -> Indices:
    """Halves of the pilot down to an eighth, or to the size `smallest`, and then cross-validation's size."""
    sizes = [pilot.distinct // 4, pilot.distinct // 2, round(pilot.distinct * (1 - 1 / FOLDS))]
    least = max(min(pilot.distinct // 8, smallest), 3)
    while sizes[0] > least and sizes[0] * pilot.rows_per_unit >= _FEWEST_ROWS:
        sizes.insert(0, sizes[0] // 2)
    return np.array(sizes)


def held_out_at(pilot: Pilot, setting: Setting, size: int, seed: int) -> list[Predictions]:
    """Of models that were trained on this many groups or distinct rows, for all the others."""
    random, fit = np.random.default_rng([seed, 1, size]), partial(Model, setting, has_groups=pilot.is_grouped)
    samples = [pilot.folds.sample(size, random) for _ in range(2 * _repeats(pilot, setting))]
    with _quietly():
        return [train(fit, pilot.examples[rows])(pilot.examples[~rows]) for rows in samples]


def _repeats(pilot: Pilot, setting: Setting) -> int:
    """A tuned model costs fifty plain fits, so it gets one."""
    most = 1 if setting.is_tuned else pilot.most_repeats
    return int(np.clip(round(_HELD_OUT_ROWS / pilot.distinct), 1, most))


@contextmanager
def _quietly() -> Iterator[None]:
    """What a part of the table would say of its columns or its folds, the whole has said."""
    with warnings.catch_warnings(action="ignore", category=TableWarning):
        warnings.filterwarnings("ignore", "There are only .* distinct rows")
        yield
