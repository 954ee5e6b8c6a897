"""Training models on parts of the pilot, and judging them on the rest.

The models are the forecast's own SVM, and a committee of quick kernel ridge regressions, which shows what
another SVM could get from the pilot.
"""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from svmcurves._analysis.forecast.model import ModelSpec
from svmcurves._analysis.forecast.pilot import Pilot
from svmcurves._analysis.scoring import Metric
from svmcurves._analysis.training.dataset import Dataset
from svmcurves._analysis.training.learner import Learner
from svmcurves._analysis.training.recipe import tested
from svmcurves._core.types import Floats, Indices, Mask
from svmcurves._svm.predictions import Predictions, balancing_weights
from svmcurves._tables.preparation import Standardizer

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


def draw_partitions(pilot: Pilot, setting: ModelSpec, seed: int) -> list[Partition]:
    random = np.random.default_rng([seed, 0])
    return [list(pilot.folds.partition(FOLDS, random)) for _ in range(_repeats(pilot, setting))]


def validate(
    pilot: Pilot, setting: ModelSpec, partitions: Sequence[Partition], advance: Advance = lambda _: None
) -> Validation:
    examples = pilot.examples
    recipe = setting.recipe(examples)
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


def held_out_at(pilot: Pilot, setting: ModelSpec, size: int, seed: int) -> list[Predictions]:
    """Train models on this many groups or distinct rows, and predict all the others."""
    random = np.random.default_rng([seed, 1, size])
    examples = pilot.examples
    recipe = setting.recipe(examples)
    samples = [pilot.folds.sample(size, random) for _ in range(2 * _repeats(pilot, setting))]
    return [tested(recipe(examples[rows]), examples[~rows]) for rows in samples]


def _repeats(pilot: Pilot, setting: ModelSpec) -> int:
    """Return how often to repeat a measurement. A tuned model costs fifty plain fits, so it gets one."""
    most = 1 if setting.is_tuned else pilot.most_repeats
    return int(np.clip(round(_HELD_OUT_ROWS / pilot.distinct), 1, most))


_MOST_ROWS = 800  # sixteen inversions of this size take a third of a second
_PENALTIES = 0.003, 0.03, 0.3, 3.0  # for kernels whose diagonal is about 1
_NARROWING = 4  # times the usual gamma, which makes the RBF kernel much like nearest neighbours
_REPEATS = 3  # of the SVM's cross-validations; ridge scatters less
_TINY = 0.01  # it gives a shape of zero a logarithm


@dataclass(frozen=True, eq=False)
class Member:
    held_out: list[Predictions]  # for each repeat
    squares: Floats  # each row's mean squared residual; for classes, the Brier score


@dataclass(frozen=True, eq=False)
class Committee:
    """Kernel ridge regressions on the quantity or on the classes' indicators, each at its best penalty."""

    outcomes: Floats | Indices  # of the rows that it saw
    members: dict[str, Member]  # one for each kernel, and their mean
    penalties: dict[str, float]
    shape: dict[str, float]  # of the cloud of standardized rows


def consult(pilot: Pilot, setting: ModelSpec, partitions: Sequence[Partition]) -> Committee:
    """Cross-validate the committee on the SVM's own folds. A large pilot is sampled."""
    rows = np.sort(np.random.default_rng(0).permutation(len(pilot.X))[:_MOST_ROWS])
    outcomes = pilot.outcomes[rows]
    folds = [np.argmax(partition, axis=0)[rows] for partition in partitions[:_REPEATS]]
    repeats = [[np.flatnonzero(one[rows]) for one in partition] for partition in partitions[:_REPEATS]]
    targets = np.eye(len(pilot.names))[outcomes] if pilot.names else outcomes[:, None]
    centre = targets.mean(axis=0)
    weights = balancing_weights(outcomes) if setting.is_balanced else np.ones(len(rows))

    def squares(values: Floats) -> Floats:
        residuals = (values.clip(0, 1) if pilot.names else values) - targets
        return np.asarray(np.mean(np.sum(residuals**2, axis=2), axis=0))

    standard = Standardizer.of(pilot.X[rows])(pilot.X[rows])
    products = standard @ standard.T
    width = products.diagonal().mean() or 1.0
    products /= width
    distances = products.diagonal()[:, None] + products.diagonal() - 2 * products
    chosen = {}
    penalties = {}
    for name, kernel in _kernels(products, distances).items():
        tried = [
            centre + _ridge_values(kernel, targets - centre, one / weights, repeats) for one in _PENALTIES
        ]
        best = np.argmin([squares(values) @ weights for values in tried])
        chosen[name] = tried[best]
        penalties[name] = _PENALTIES[best]
    chosen["mean"] = np.mean(list(chosen.values()), axis=0)
    members = {
        name: Member(
            [_predictions(outcomes, *one) for one in zip(values, folds, strict=True)], squares(values)
        )
        for name, values in chosen.items()
    }
    is_related = pilot.groups[rows][:, None] == pilot.groups[rows]
    shape = {
        "width": width,
        "dimension": 1 / max(np.mean(products**2), 1 / len(rows)),  # the spectrum's participation ratio
        "spread of lengths": products.diagonal().std() + _TINY,
        "nearest distance": np.median(np.where(is_related, np.inf, distances).min(axis=1)) + _TINY,
    }
    return Committee(outcomes, members, penalties, shape)


def _kernels(products: Floats, distances: Floats) -> dict[str, Floats]:
    rbf = np.exp(-distances)
    return {
        "linear": products,
        "quadratic": (products + products**2) / 2,
        "rbf": rbf,
        "narrow": rbf**_NARROWING,
    }


def _predictions(outcomes: Floats | Indices, values: Floats, folds: Indices) -> Predictions:
    predicted = values[:, 0] if values.shape[1] == 1 else values.argmax(axis=1)
    return Predictions(outcomes, predicted, values, np.ones(len(outcomes)), folds)


_INTERCEPT = 100.0  # added to a kernel whose diagonal is about 1, it leaves the intercept all but free


def _ridge_values(
    kernel: Floats, targets: Floats, penalties: Floats, repeats: Sequence[Sequence[Indices]]
) -> Floats:
    """Return each row's prediction by kernel ridge regression without its fold, as [repeat, row, target].

    It needs no refit: with A = (K + penalties)⁻¹, the residuals of a left-out fold F are A_FF⁻¹ (A y)_F.

    `penalties` has one for each row, and each of the `repeats` lists the rows of its folds.
    """
    factor = lapack.dpotrf(kernel + _INTERCEPT + np.diag(penalties), lower=True)[0]
    inverse = lapack.dpotri(factor, lower=True)[0]
    inverse += np.tril(inverse, -1).T
    duals = inverse @ targets
    values = np.empty((len(repeats), *targets.shape))
    for repeat, folds in enumerate(repeats):
        for rows in filter(len, folds):
            values[repeat, rows] = targets[rows] - lapack.dposv(inverse[rows[:, None], rows], duals[rows])[1]
    return values
