"""Everything that a forecast is made from. All errors are on the scale of `Metric.to_error`."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit
from scipy.stats import rankdata

from svmcurves._analysis.forecast.committee import Committee, consult
from svmcurves._analysis.forecast.measuring import (
    Advance,
    Partition,
    Validation,
    curve_sizes,
    draw_partitions,
    held_out_at,
    mean_error,
    thinned,
    validate,
)
from svmcurves._analysis.forecast.pilot import Pilot
from svmcurves._analysis.forecast.typed_model import costs
from svmcurves._analysis.scoring import Metric
from svmcurves._core.types import Floats
from svmcurves._svm.predictions import Predictions, class_aucs
from svmcurves._tables.preparation import Standardizer

Readings = Iterator[tuple[str, float]]  # named numbers; docs/forecast.md says what each family tells

_NEGLIGIBLE = 0.003  # of a quantity's baseline error; it gives an exact fit a logarithm


@dataclass(frozen=True)
class Scale:
    """The scale of extrapolation, on which a measured error scatters alike whatever its size.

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
    if pilot.distinct == len(weights) or not (pilot.is_grouped or pilot.fitted) or not scatter.any():
        return float(least)
    rows = len(weights) / np.mean(weights**2)
    clustering = np.sum(np.bincount(pilot.groups, scatter) ** 2) / np.sum(scatter**2)
    return float(np.clip(rows / max(clustering, 1), least, rows))


def _effective_quantities(pilot: Pilot, metric: Metric, held_out: Sequence[Predictions]) -> float:
    """Count the rows by the mean loss's relative variance, which heavy tails and groups raise."""
    power = 1 if metric is Metric.MAE else 2
    misses = np.mean([np.abs(one.predicted - one.truth) for one in held_out], axis=0)
    losses = (misses / (misses.max() or 1.0)) ** power
    excess = np.bincount(pilot.groups, losses / (losses.mean() or 1.0) - 1)
    variance = max(np.sum(excess**2) / len(losses), 0.25) / len(losses)  # even misses of one size may be luck
    return float(power**2 / 4 / variance)


_SHUFFLES = 199  # labels without signal beat them all once in 200 pilots
_MOST_CELLS = 2_000_000  # of the table that is shuffled, which takes a second
# Leads in standard errors: one that noise often gives, and one that it hardly ever does.
_USUAL_LEAD = 0.5
_SURE_LEAD = 3.0


@dataclass(frozen=True)
class Signs:
    """Signs that the columns say something about the outcome, each in standard errors."""

    own_lead: float  # the SVM's
    quick_lead: float = 0.0  # the committee's best
    column: str | None = None  # one that tells alone

    @classmethod
    def of(cls, pilot: Pilot, held_out: Sequence[Predictions], committee: Committee) -> "Signs":
        """Find the signs. It looks beyond the SVM only if that has not surely learned something."""
        own = cls(_lead(held_out, pilot))
        if own.has_learned:
            return own
        quick_lead = max(_lead(member.held_out, pilot) for member in committee.members.values())
        return cls(own.own_lead, quick_lead, _telling_column(pilot))

    @property
    def has_learned(self) -> bool:
        return self.own_lead > _SURE_LEAD

    @property
    def belief(self) -> float:
        """From 0 for a pilot that is typical of noise, to 1 for one that noise hardly ever gives."""
        if self.column is not None:
            return 1.0
        return float(np.interp(max(self.own_lead, self.quick_lead), [_USUAL_LEAD, _SURE_LEAD], [0, 1]))

    @property
    def is_like_chance(self) -> bool:
        return self.belief < 1


def _lead(held_out: Sequence[Predictions], pilot: Pilot) -> float:
    """Return how far a learner's ranking of the held-out rows is ahead of chance."""
    outcomes = held_out[0].truth
    independent = min(pilot.distinct / len(outcomes), 1)
    if not pilot.names:
        correlation = np.mean([_rank_correlation(one) for one in held_out])
        return float(correlation * math.sqrt(independent * len(outcomes)))
    if not np.ptp(outcomes):
        return 0.0
    areas = np.mean([class_aucs(one.scores, one.truth, one.folds, one.weights) for one in held_out], axis=0)
    counts = np.minimum(np.bincount(outcomes, minlength=len(pilot.names)), pilot.class_counts)
    counts = counts[counts > 0]
    precisions = 12 / (1 / counts + 1 / (counts.sum() - counts))  # Mann and Whitney's
    # The classes' AUCs are tied by one constraint: with two classes they are equal.
    return float(precisions @ (areas - 0.5) / math.sqrt(precisions.sum() / (1 - 1 / len(counts))))


def _telling_column(pilot: Pilot) -> str | None:
    """Find a column that goes with the outcome more closely than any does with shuffled outcomes.

    An SVM can lose such a column among many that say nothing.
    """
    random = np.random.default_rng(0)
    one_of_each_group = np.unique(pilot.groups, return_index=True)[1]
    rows = random.permutation(one_of_each_group)[: _MOST_CELLS // pilot.X.shape[1]]
    ranks = _standard_ranks(pilot.X[rows])
    outcomes = pilot.outcomes[rows]
    if pilot.names:  # Kruskal and Wallis's statistic
        sizes = np.bincount(outcomes)[outcomes]
        contrasts = sparse.csc_array((sizes**-0.5, (outcomes, np.arange(len(rows)))))
    else:  # Spearman's
        contrasts = _standard_ranks(outcomes[:, None]).T

    def closeness(order: Floats) -> Floats:
        return np.asarray(np.sum((contrasts @ ranks[order]) ** 2, axis=0))

    found = closeness(np.arange(len(rows)))
    is_luck = any(
        closeness(random.permutation(len(rows))).max() >= 0.999 * found.max() for _ in range(_SHUFFLES)
    )
    return None if is_luck else pilot.sources[int(found.argmax())]


def _standard_ranks(X: Floats) -> Floats:
    ranks = rankdata(Standardizer.of(X)(X), axis=0)
    return Standardizer.of(ranks)(ranks)


def _rank_correlation(found: Predictions) -> float:
    """Each fold's model has its own offset, which the mean of the fold's predictions takes out."""
    means = np.bincount(found.folds, found.predicted)[found.folds] / np.bincount(found.folds)[found.folds]
    ranks = _standard_ranks(np.column_stack([found.predicted - means, found.truth]))
    return float(np.mean(ranks[:, 0] * ranks[:, 1]))


_STIFFER = 8  # times C: with more rows an SVM fits as closely as it would now with a larger C
_STIFFER_REPEATS = 2  # of the cross-validations


@dataclass(frozen=True, eq=False)
class Evidence:
    metric: Metric
    is_tuned: bool
    is_balanced: bool
    scale: Scale
    classes: int
    rows: float  # that cross-validation trains on
    sizes: Floats  # in groups or distinct rows; the last is cross-validation's
    errors: Floats  # measured at those sizes
    baseline: float  # the error of the best constant prediction
    chance: float  # that of guessing
    losses: Mapping[str, float]  # in the error's units
    traits: Mapping[str, float]  # without units
    signs: Signs

    @property
    def best_rival(self) -> tuple[str, float]:
        """The kernel of the committee that does best, as `forecast` names it, and its error."""
        errors = {name: self.losses[f"{name} ridge error"] for name in ("linear", "rbf", "narrow")}
        name = min(errors, key=errors.__getitem__)
        return "linear" if name == "linear" else "rbf", errors[name]


def gather(
    pilot: Pilot,
    metrics: Iterable[Metric],
    seed: int,
    advance: Advance = lambda _: None,
    smallest: float = math.inf,
) -> dict[Metric, Evidence]:
    """Measure the pilot for each metric. Its own curve goes down to the size `smallest`."""
    partitions = draw_partitions(pilot, seed)
    committee = consult(pilot, partitions)
    advance(0.2)
    if pilot.fitted is None:
        found = _untuned(pilot, partitions, seed, lambda share: advance(0.8 * share), smallest)
    else:
        found = _tuned(pilot, seed, lambda share: advance(0.8 * share), smallest)
    signs = Signs.of(pilot, found.curve[-1], committee)
    return {
        metric: Evidence(
            metric=metric,
            is_tuned=pilot.fitted is not None,
            is_balanced=pilot.options.is_balanced,
            scale=Scale.of(found.judged, metric, found.curve[-1]),
            classes=len(pilot.names),
            rows=found.sizes[-1] * pilot.rows_per_unit,
            sizes=found.sizes,
            errors=np.array([mean_error(splits, metric) for splits in found.curve]),
            baseline=metric.baseline(found.judged.outcomes),
            chance=metric.chance(pilot.outcomes),
            losses=dict([*found.losses(metric), *_committee_losses(committee, metric)]),
            traits=found.traits | dict(_table_traits(pilot, committee)),
            signs=signs,
        )
        for metric in metrics
    }


class _Measured(NamedTuple):
    """What the model itself shows."""

    judged: Pilot  # the rows that were held out
    sizes: Any
    curve: list[list[Predictions]]  # for each size and repeat
    losses: Callable[[Metric], Iterable[tuple[str, float]]]
    traits: dict[str, float]


def _tuned(pilot: Pilot, seed: int, advance: Advance, smallest: float) -> _Measured:
    """Start from the judgement of `fit`. A search on few rows is too noisy to tell more than its curve."""
    assert pilot.fitted is not None
    judgement = pilot.fitted.judgement
    largest = np.mean([len(split.trained) for split in judgement.splits]) / pilot.rows_per_unit
    shares = [0.25, 0.5]
    while shares[0] * largest > max(smallest, 6):
        shares.insert(0, shares[0] / 2)
    curve = []
    for share in shares:
        curve.append([thinned(pilot, share, seed)])
        advance(share / sum(shares))
    traits = {
        "log rows": math.log(largest * pilot.rows_per_unit),
        "later rows": float(judgement.is_forward),
        "log rows in a group": math.log(pilot.rows_per_unit),
    }
    sizes = largest * np.array([*shares, 1])
    return _Measured(
        pilot.part(judgement.rows), sizes, [*curve, [judgement.predictions]], lambda _: (), traits
    )


def _untuned(
    pilot: Pilot, partitions: Sequence[Partition], seed: int, advance: Advance, smallest: float
) -> _Measured:
    sizes = curve_sizes(pilot, smallest)
    svm = validate(pilot, pilot.options, partitions, lambda share: advance(0.6 * share))
    curve = [held_out_at(pilot, size, seed) for size in sizes[:-1].tolist()]
    advance(0.1)
    Cs, default = costs(pilot.options, pilot.X, has_classes=bool(pilot.names))
    stiffer = validate(
        pilot, replace(pilot.options, C=(_STIFFER * Cs).tolist()), partitions[:_STIFFER_REPEATS]
    )
    advance(0.3)
    traits = {
        "support share": svm.support_share,
        "stiffer support share": stiffer.support_share,
        "log C": float(np.mean(np.log(Cs / default))),
    }

    def losses(metric: Metric) -> Readings:
        yield from _svm_losses(svm, metric)
        yield from _stiffer_losses(svm, stiffer, metric)

    return _Measured(pilot, sizes, [*curve, svm.held_out], losses, traits)


def _stiffer_losses(svm: Validation, stiffer: Validation, metric: Metric) -> Readings:
    """Compare the stiffer SVM with the other on the same folds, so that their luck cancels."""
    error = mean_error(svm.held_out, metric)
    change = mean_error(stiffer.held_out, metric) - mean_error(svm.held_out[: len(stiffer.held_out)], metric)
    yield "stiffer error", max(error + change, 0)
    yield "stiffer error if lower", max(error + min(change, 0), 0)
    yield from ((f"stiffer {name}", loss) for name, loss in _svm_losses(stiffer, metric))


# Smoothed counts of the rows whose margin is below an edge, as (edge, sharpness). They scatter less than
# the count of errors, and they tell near misses, which more rows mend, from gross ones, which they do not.
_STEPS = {"sharp": (0.0, 8.0), "soft": (0.0, 2.5), "gross": (-0.7, 5.0)}
_MOST_HINGE = 3.0


def _svm_losses(svm: Validation, metric: Metric) -> Readings:
    yield "training error", mean_error(svm.training, metric)
    if not metric.has_classes:
        yield "median miss", float(np.median([np.abs(one.predicted - one.truth) for one in svm.held_out]))
        return
    trained = np.concatenate([one.truth for one in svm.training])
    for rows, margins, classes in (
        ("held-out", svm.margins, svm.held_out[0].truth),
        ("training", svm.training_margins, trained),
    ):
        weights = metric.weights(classes)
        yield f"{rows} hinge", float(np.mean(weights * np.clip((1 - margins) / _MOST_HINGE, 0, 1)))
        for name, (edge, sharpness) in _STEPS.items():
            yield f"{rows} {name}", float(np.mean(weights * expit(sharpness * (edge - margins))))


def _committee_losses(committee: Committee, metric: Metric) -> Readings:
    members = committee.members | committee.trained
    errors = {name: mean_error(member.held_out, metric) for name, member in members.items()}
    yield from ((f"{name} ridge error", error) for name, error in errors.items())
    yield "best ridge error", min(errors[name] for name in committee.members)
    if metric.has_classes:
        weights = metric.weights(committee.outcomes)
        for name, member in members.items():
            yield f"{name} ridge Brier", float(np.mean(weights * member.squares)) / 2


def _table_traits(pilot: Pilot, committee: Committee) -> Readings:
    """Yield the table's traits in logarithms, as each acts by its order of magnitude."""
    traits = committee.shape | {f"{name} ridge penalty": one for name, one in committee.penalties.items()}
    if pilot.names:
        shares = np.unique(pilot.outcomes, return_counts=True)[1] / len(pilot.X)
        traits |= {"classes": len(shares), "perplexity": math.exp(-shares @ np.log(shares))}
    else:
        standard = (pilot.outcomes - pilot.outcomes.mean()) / pilot.outcomes.std()
        traits |= {"kurtosis": np.mean(standard**4)}
    return ((f"log {name}", math.log(value)) for name, value in traits.items())
