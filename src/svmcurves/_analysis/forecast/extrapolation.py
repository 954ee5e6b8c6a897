"""From the evidence to a forecast with its interval. docs/forecast.md gives the formulas."""

import numpy as np

from svmcurves._analysis.forecast.evidence import Evidence
from svmcurves._analysis.forecast.weights import NINETY, Weights, fitted_weights
from svmcurves._core.types import Floats

_FEWEST_ROWS = 2  # with which a model only guesses
_TRAINING_SCATTER = (
    0.16  # times √size: the standard error of a mean over the few training sets of a small size
)


def extrapolate(
    evidence: Evidence, sizes: Floats, weights: Weights | None = None
) -> tuple[Floats, Floats, Floats]:
    """The expected errors, and the low and high ends of their 90% intervals."""
    weights, scale = weights or fitted_weights(evidence.metric), evidence.scale
    multiples = sizes / evidence.sizes[-1]
    gain = weights.gain(evidence) * progress(multiples)
    middle = _measured(evidence, sizes) - gain
    reach = weights.reach(evidence, progress(multiples), gain)
    below, above = np.maximum(reach, NINETY * _TRAINING_SCATTER / np.sqrt(sizes))
    low, high = middle - below, middle + above
    if evidence.signs.is_like_chance:
        blind, belief = scale.steady(_without_signal(evidence, multiples)), evidence.signs.belief
        middle = belief * middle + (1 - belief) * blind
        low, high = np.minimum(low, blind - below), np.maximum(high, blind + above)
    ceiling = max(evidence.chance, evidence.errors[-1])  # only class weights make an SVM worse than guessing
    middle, low, high = np.minimum(scale.error(np.array([middle, low, high])), ceiling)
    return middle, low, high


def progress(multiples: Floats) -> Floats:
    """The share of the whole gain that comes with this many times the pilot's rows."""
    return np.asarray(1 - np.maximum(multiples, 1) ** -0.5)


def _measured(evidence: Evidence, sizes: Floats) -> Floats:
    """The pilot's own curve on the steady scale. It is made to fall, and stays level past its end."""
    guessing = evidence.chance if evidence.metric.has_classes else evidence.baseline
    errors = np.maximum.accumulate(np.r_[guessing, evidence.errors][::-1])[::-1]
    known = np.r_[min(_FEWEST_ROWS, evidence.sizes[0] / 2), evidence.sizes]
    return np.asarray(np.interp(np.log(sizes), np.log(known), evidence.scale.steady(errors)))


def _without_signal(evidence: Evidence, multiples: Floats) -> Floats:
    """On noise an SVM tends to the baseline from above, unless its class weights keep it off."""
    excess = max(evidence.errors[-1] - evidence.baseline, 0)
    left = np.ones(len(multiples)) if evidence.setting.is_balanced else 1 - progress(multiples)
    return np.asarray(evidence.baseline + excess * left)
