"""From the evidence to a forecast with its interval.

With m times the rows that cross-validation trains on, the error e₀ becomes e. On the steady `Scale` s,

    s(e) = s(e₀) − p G,    where p = 1 − 1/√m
    the interval's reach to each side = √((1.645 L)² + (a p L)² + (b p)² + (c p G)²)

L is the standard error of e₀, and the gain G is a regression on the evidence. Its weights, and each side's
a, b and c, are in weights.json, which `python -m benchmarks.corpus` fits.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np

from svmcurves._analysis.forecast.evidence import Evidence
from svmcurves._analysis.scoring import Metric
from svmcurves._core.types import Floats

FILE = files(__package__) / "weights.json"
NINETY = 1.645  # standard errors on each side of a 90% interval
_FEWEST_ROWS = 2  # with which a model only guesses
# Over √size, this is the standard error of a mean over the few training sets of a small size.
_TRAINING_SCATTER = 0.16
# Times the belief in a signal. With more rows, a tuned model finds one that is faint in the pilot.
_TUNED_TRUST = 2
_GROUP_ROWS = 1.2  # on average; with fewer, a few repeated rows are no groups


def terms(evidence: Evidence) -> dict[str, float]:
    """Return the regression's terms. A loss enters as its distance from the error, on the steady scale."""
    level = float(evidence.scale.steady(evidence.errors[-1]))
    quarter, half = evidence.errors[-3:-1]
    losses = {"quarter's error": quarter, "half's error": half, **evidence.losses}
    if evidence.metric.has_classes:
        losses |= {"baseline": evidence.baseline, "chance": evidence.chance}
    distances = {name: float(evidence.scale.steady(loss)) - level for name, loss in losses.items()}
    return {"constant": 1.0, "level": level, **distances, **evidence.traits}


def kinds(evidence: Evidence) -> Floats:
    """Say which of a term's weights apply: the common one, and those for many classes and metrics."""
    is_other = evidence.metric not in (Metric.ERROR, Metric.MAE)
    return np.array([True, evidence.classes > 2, is_other], float)


def doubts(evidence: Evidence, progress: Floats, gains: Floats) -> Floats:
    """Return the scatter's parts: the luck of the level and of the terms, the distance, and the gain."""
    luck = np.full(len(progress), evidence.scale.luck)
    return np.column_stack([luck, luck * progress, progress, gains])


@dataclass(frozen=True)
class Weights:
    """The fitted regression, either for classes or for quantities."""

    terms: Mapping[str, Sequence[float]]  # the least and the most that count, then a weight for each kind
    # For each `scatter_group`, the weights of the later `doubts`, below the forecast and above it.
    below: Mapping[str, Sequence[float]]
    above: Mapping[str, Sequence[float]]

    def gain(self, evidence: Evidence) -> float:
        """Return the steady scale's gain from endless rows. A term counts only in the corpus's range.

        A predicted loss means that the pilot was lucky, not that labels do harm, so it counts as no gain.
        """
        table = np.array(list(self.terms.values()))
        found = terms(evidence)
        values = np.clip([found[name] for name in self.terms], table[:, 0], table[:, 1])
        return max(float(values @ table[:, 2:] @ kinds(evidence)), 0.0)

    def reach(self, evidence: Evidence, progress: Floats, gains: Floats) -> Floats:
        """Return how far the 90% interval goes down and up on the steady scale, as [side, size]."""
        group = scatter_group(evidence)
        weights = np.array([[NINETY, *side[group]] for side in (self.below, self.above)])
        return np.asarray(np.sqrt(weights**2 @ doubts(evidence, progress, gains).T ** 2))


def scatter_group(evidence: Evidence) -> str:
    """Name the kind of forecast, each of which has its own widths of intervals."""
    if evidence.is_tuned:
        is_grouped = evidence.rows > _GROUP_ROWS * evidence.sizes[-1]
        return evidence.metric.value + ", groups" * bool(is_grouped)
    parts = ["fixed"]
    if evidence.classes > 2:
        parts.append("many classes")
    if evidence.metric is Metric.AUC:
        parts.append("AUC")
    return ", ".join(parts)


def family_of(evidence: Evidence) -> str:
    """Name the regression that serves this forecast."""
    return ("tuned " if evidence.is_tuned else "") + (
        "classes" if evidence.metric.has_classes else "quantities"
    )


@cache
def fitted_weights(family: str) -> Weights:
    return Weights(**json.loads(FILE.read_text())[family])


def extrapolate(
    evidence: Evidence, sizes: Floats, weights: Weights | None = None
) -> tuple[Floats, Floats, Floats]:
    """Return the expected errors, and the low and high ends of their 90% intervals."""
    weights = weights or fitted_weights(family_of(evidence))
    scale = evidence.scale
    multiples = sizes / evidence.sizes[-1]
    gain = weights.gain(evidence) * progress(multiples)
    middle = _measured(evidence, sizes) - gain
    reach = weights.reach(evidence, progress(multiples), gain)
    below, above = np.maximum(reach, NINETY * _TRAINING_SCATTER / np.sqrt(sizes))
    low = middle - below
    high = middle + above
    if evidence.signs.is_like_chance:
        blind = scale.steady(_without_signal(evidence, multiples))
        belief = min(evidence.signs.belief * (_TUNED_TRUST if evidence.is_tuned else 1), 1)
        middle = belief * middle + (1 - belief) * blind
        low = np.minimum(low, blind - below)
        high = np.maximum(high, blind + above)
    ceiling = max(evidence.chance, evidence.errors[-1])  # only class weights make an SVM worse than guessing
    middle, low, high = np.minimum(scale.error(np.array([middle, low, high])), ceiling)
    return middle, low, high


def progress(multiples: Floats) -> Floats:
    """Return the share of the whole gain that comes with this many times the pilot's rows."""
    return np.asarray(1 - np.maximum(multiples, 1) ** -0.5)


def _measured(evidence: Evidence, sizes: Floats) -> Floats:
    """Return the pilot's own curve on the steady scale. It is made to fall, and is level past its end."""
    guessing = evidence.chance if evidence.metric.has_classes else evidence.baseline
    errors = np.maximum.accumulate(np.r_[guessing, evidence.errors][::-1])[::-1]
    known = np.r_[min(_FEWEST_ROWS, evidence.sizes[0] / 2), evidence.sizes]
    return np.asarray(np.interp(np.log(sizes), np.log(known), evidence.scale.steady(errors)))


def _without_signal(evidence: Evidence, multiples: Floats) -> Floats:
    """On noise an SVM tends to the baseline from above, unless its class weights keep it off."""
    excess = max(evidence.errors[-1] - evidence.baseline, 0)
    left = np.ones(len(multiples)) if evidence.is_balanced else 1 - progress(multiples)
    return np.asarray(evidence.baseline + excess * left)
