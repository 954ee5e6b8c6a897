"""How good predictions are: the one table of metrics, and the scores that `predict` reports."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from enum import StrEnum
from functools import cache
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import rankdata

from svmcurves._core import checks
from svmcurves._core.errors import DataError
from svmcurves._core.options import option
from svmcurves._core.types import Floats, Indices
from svmcurves._svm.predictions import Predictions, balancing_weights
from svmcurves._tables.cells import as_known, label_key
from svmcurves._tables.column import lookalikes
from svmcurves._tables.messages import amount, excerpt, some
from svmcurves._tables.numerals import read_numbers
from svmcurves._tables.table import Table

# The true outcomes as numbers, with NaN for an unknown one; the scores for programs; the sentences for
# people.
Scored = tuple[Floats, dict[str, Any], list[str]]
_MOST_RECALLS = 30  # classes; a longer sentence would not be read


class Metric(StrEnum):
    """A measure of `Predictions`, by which models are chosen, reported and forecast."""

    ERROR = "error"
    BALANCED_ERROR = "balanced_error"
    AUC = "auc"
    MAE = "mae"
    RMSE = "rmse"

    @classmethod
    def of(cls, name: str) -> "Metric":
        spelled = name.lower().replace("-", "_") if isinstance(name, str) else name
        return cls(checks.choice(option("metric"), spelled, [one.value for one in cls]))

    @property
    def noun(self) -> str:
        return self.value.replace("_", " ") if self.is_share else self.name

    @property
    def is_share(self) -> bool:
        """Whether it is shown as a percentage."""
        return self in (Metric.ERROR, Metric.BALANCED_ERROR)

    @property
    def has_classes(self) -> bool:
        return self not in (Metric.MAE, Metric.RMSE)

    @property
    def baseline_rule(self) -> str:
        """What the baseline always predicts."""
        return {Metric.MAE: "the median", Metric.RMSE: "the mean"}.get(self, "the largest class")

    def measure(self, found: Predictions) -> float:
        """Return the metric's value, which is NaN for the AUC of one class."""
        return _MEASURES[self](found)

    def influence(self, found: Predictions) -> Floats:
        """Return each row's part in the sampling error, which is their mean. The AUC's is DeLong's."""
        classes = found.truth
        predicted = found.predicted
        scores = found.scores
        if not self.has_classes:
            power = 1 if self is Metric.MAE else 2
            value = self.measure(found)
            relative_misses = np.abs(predicted - found.truth) / (value or 1)
            return np.asarray(value * (relative_misses**power - 1) / power)
        if self is not Metric.AUC:
            misses = (predicted != classes) * 1.0
            expected = misses.mean() if self is Metric.ERROR else _class_means(misses, classes)
            return np.asarray(self.weights(classes) * (misses - expected))
        parts = []
        for number in np.unique(classes):
            side = (classes == number) * 1
            ranks = rankdata(scores[:, number])
            for one in (0, 1):
                ranks[side == one] -= rankdata(scores[side == one, number])
            ahead = (2 * side - 1) * ranks / np.bincount(side)[1 - side]  # of the other side's rows
            parts.append(2 * balancing_weights(side) * (ahead - _class_means(ahead, side)))
        return np.asarray(np.mean(parts, axis=0))

    def standard_error(self, found: Predictions, groups: Indices) -> float:
        """Return the metric's scatter over draws of the rows. A group's rows are drawn together."""
        return float(np.linalg.norm(np.bincount(groups, self.influence(found))) / len(groups))

    def weights(self, classes: Indices) -> Floats:
        is_balanced = self in (Metric.BALANCED_ERROR, Metric.AUC)
        return balancing_weights(classes) if is_balanced else np.ones(len(classes))

    def to_error(self, values: Any) -> Floats:
        """Return values as errors. An AUC becomes the error between two normal scores that have it."""
        return np.asarray(ndtr(-ndtri(values) / math.sqrt(2)) if self is Metric.AUC else values)

    def from_error(self, errors: Any) -> Floats:
        return np.asarray(ndtr(-ndtri(errors) * math.sqrt(2)) if self is Metric.AUC else errors)

    def baseline(self, outcomes: Any) -> float:
        """Return the error of always predicting by the `baseline_rule`."""
        if self is Metric.MAE:
            return float(np.mean(np.abs(outcomes - np.median(outcomes))))
        if self is Metric.RMSE:
            return float(np.std(outcomes))
        if self is Metric.ERROR:
            return float(1 - np.bincount(outcomes).max() / len(outcomes))
        return self.chance(outcomes)

    def chance(self, outcomes: Any) -> float:
        """Return the error of guessing, which no baseline exceeds. A quantity has no such bound."""
        if not self.has_classes:
            return math.inf
        return 0.5 if self is Metric.AUC else 1 - 1 / np.count_nonzero(np.bincount(outcomes))

    def show(self, value: float) -> str:
        if self.has_classes:
            return percent(value) if self.is_share else f"{value:.3f}"
        return amount(value)


_MEASURES: dict[Metric, Callable[[Predictions], float]] = {
    Metric.ERROR: lambda found: found.error(),
    Metric.BALANCED_ERROR: lambda found: found.error(balanced=True),
    Metric.AUC: Predictions.auc,
    Metric.MAE: Predictions.mae,
    Metric.RMSE: Predictions.rmse,
}


def all_scores(found: Predictions, *, has_classes: bool) -> dict[str, float]:
    """Return every metric of that kind by its name. A regression also has R², which is not forecast."""
    scores = {metric.value: metric.measure(found) for metric in Metric if metric.has_classes == has_classes}
    if not has_classes:
        scores["r2"] = found.r2()
    return scores


def _class_means(values: Floats, classes: Indices) -> Floats:
    return np.asarray(np.bincount(classes, values)[classes] / np.bincount(classes)[classes])


def percent(error: float) -> str:
    return f"{100 * error:.1f}%" if error >= 0.001 or error == 0 else f"{100 * error:.2f}%"


def class_finder(names: Sequence[str], *, exact: bool) -> Callable[[str], str | None]:
    """Return the function from a label as typed to the model's class."""
    by_key = {} if exact else {label_key(name): name for name in names}
    return cache(lambda text: text if text in names else by_key.get(as_known(label_key(text), by_key)))


def score_classes(labels: Sequence[Any], predictions: Iterable[Any], classes: Any, *, exact: bool) -> Scored:
    names = [str(name) for name in classes]
    find = class_finder(names, exact=exact)
    pairs = [
        (truth, str(guess)) for truth, guess in zip(labels, predictions, strict=True) if truth is not None
    ]
    places: dict[str | None, int] = {name: place for place, name in enumerate(names)}
    numbers = np.array([None if truth is None else places.get(find(truth)) for truth in labels], float)
    if not pairs:
        return numbers, {"accuracy": None}, []
    rows = Counter(find(truth) or truth for truth, _ in pairs)
    hits = Counter(guess for truth, guess in pairs if find(truth) == guess)
    right = hits.total()
    largest, most = rows.most_common(1)[0]
    weakest_first = sorted(rows, key=lambda name: hits[name] / rows[name])
    recalls = (f"{excerpt(name)} {hits[name] / rows[name]:.1%} of {rows[name]:,}" for name in weakest_first)
    sentences = [
        f"Accuracy: {right / len(pairs):.4f} ({right:,} of {len(pairs):,} labelled rows).",
        f"The baseline of always naming the largest class, {excerpt(largest)}, has {most / len(pairs):.4f}.",
        f"Each class's recall: {some(recalls, _MOST_RECALLS)}.",
    ]
    if strangers := sorted(rows.keys() - names):
        unseen = f"The model has never seen the labels {some(map(excerpt, strangers), 5)}"
        sentences.append(
            " ".join([f"{unseen}; their rows count as errors.", *lookalikes([*names, *strangers])])
        )
    return numbers, {"accuracy": right / len(pairs)}, sentences


def score_quantities(table: Table, place: int, predictions: Sequence[float]) -> Scored:
    """Score a regression. Outcomes that cannot be read must not cost the predictions."""
    try:
        truth = read_numbers(table, place).astype(float)
    except DataError as error:
        return np.zeros(0), {}, [f"The predictions are not scored. {error}"]
    is_known = ~np.isnan(truth)
    if not is_known.any():
        return truth, {}, []
    found = Predictions.of_one_model(truth[is_known], np.array(predictions)[is_known])
    baseline = Metric.MAE.baseline(found.truth)
    scores = all_scores(found, has_classes=False)
    r2 = f"is {scores['r2']:.3f}" if np.ptp(found.truth) else "needs outcomes that differ"
    return (
        truth,
        scores,
        [
            f"On {is_known.sum():,} labelled rows the MAE is {amount(scores['mae'])}, against "
            f"{amount(baseline)} for the baseline of always naming their median.",
            f"The RMSE is {amount(scores['rmse'])}, and R² {r2}.",
        ],
    )
