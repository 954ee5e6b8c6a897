"""From the evidence to a forecast with its interval. docs/forecast.md explains each term."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from svmcurves._core.types import Floats
from svmcurves._forecast.evidence import Evidence
from svmcurves._forecast.teacher import MULTIPLES, TEACHER_ROWS

_HALF_TRUSTED_UNLABELLED = 100  # rows; about as many as measure the ambiguity as well as a small pilot
_LUCK = 1.645 / 2  # the 90% half-width of arcsin √share, times √rows
# Pilots of pure noise pass one of these about once in thirty.
_SURE_LOG_BAYES_FACTOR, _SURE_LEAD = 2.0, 3.0


class Method(StrEnum):
    TEACHER = "teacher"
    CURVE = "curve"  # for two classes without a teacher
    MANY_CLASSES = "many classes"


@dataclass(frozen=True)
class Weights:
    trend: tuple[float, ...]  # of `trend_terms`
    spread: tuple[float, ...]  # of `spread_terms`, whose first needs none


# The only fitted constants. The benchmark `forecast_accuracy` fits them, and prints them.
CALIBRATION: Mapping[Method, Weights] = {
    Method.TEACHER: Weights((0.47, 0.15, 0.39, 0.92, 0.47), (0.038, 0.38)),
    Method.CURVE: Weights((0.5, 0.43, 0.31), (0.079, 0.42)),
    Method.MANY_CLASSES: Weights((1.64, 1.12), (0.116, 0.0)),
}


def is_like_chance(evidence: Evidence) -> bool:
    return _signal(evidence) < 1


def extrapolate(
    evidence: Evidence, sizes: Floats, calibration: Mapping[Method, Weights] = CALIBRATION
) -> tuple[Floats, Floats, Floats]:
    """The expected errors, and the low and high ends of their 90% intervals."""
    offset, shares = half_row_error(evidence), _shares(evidence)
    change = sum(
        share * trend_terms(evidence, method, MULTIPLES[1:]) @ calibration[method].trend
        for method, share in shares.items()
    )
    # A predicted rise means that the pilot was lucky, not that labels do harm.
    measured = np.log(np.maximum.accumulate(evidence.errors[::-1])[::-1] + offset)
    ahead = measured[-1] + np.minimum.accumulate(np.minimum(change, 0))
    known = np.log(np.r_[min(2, evidence.sizes[0] / 2), evidence.sizes, evidence.sizes[-1] * MULTIPLES[1:]])
    start = max(math.log(evidence.chance + offset), measured[0])
    middle = (np.exp(np.interp(np.log(sizes), known, np.r_[start, measured, ahead])) - offset).clip(0)

    weights = sum(share * np.r_[1, calibration[method].spread] for method, share in shares.items())
    width = np.linalg.norm(spread_terms(evidence, sizes, middle) * weights, axis=1)
    low, high = (_moved(middle, side * width, offset) for side in (-1, 1))
    if evidence.teacher is None:
        high = np.maximum(high, _flattest(evidence, sizes))
    if is_like_chance(evidence):
        blind, belief = _without_signal(evidence, sizes), _signal(evidence)
        middle = belief * middle + (1 - belief) * blind
        low = np.minimum(low, _moved(blind, -width, offset))
        high = np.maximum(high, _moved(blind, width, offset))
    elif evidence.errors[-1] > evidence.chance:  # only class weights make an SVM worse than guessing
        return middle, low, high
    return (
        np.minimum(middle, evidence.chance),
        np.minimum(low, evidence.chance),
        high.clip(max=evidence.chance),
    )


def trend_terms(evidence: Evidence, method: Method, multiples: Floats) -> Floats:
    """log(error + offset) − log(cross-validated error + offset) = these · weights."""
    offset, error, teacher = half_row_error(evidence), evidence.errors[-1], evidence.teacher
    progress, new_share = 1 - multiples**-0.5, 1 - 1 / multiples

    def log_ratio(one: float, other: float) -> float:
        return math.log((one + offset) / (other + offset))

    # The training error rises towards the same limit, so only the gap between the two can be learned away.
    reducible = max(1 - (evidence.training_error + offset) / (error + offset), 0)
    # With a weight under 2, the tanh keeps this part from falling faster than 1/n.
    power_law = np.log(multiples) * math.tanh(2 * _slope(evidence) * reducible) / 2
    if method is not Method.TEACHER or teacher is None:
        terms = [power_law, progress * log_ratio(*evidence.neighbour_errors)]
        # Two classes give a noisier slope, which needs shrinking towards the usual gain.
        return np.column_stack([*terms, -progress] if method is Method.CURVE else terms)
    theory, unlabelled = np.log(teacher.theory + offset), 0.0
    if teacher.unlabelled_ambiguity is not None:
        trust = teacher.unlabelled_rows / (teacher.unlabelled_rows + _HALF_TRUSTED_UNLABELLED)
        unlabelled = trust * log_ratio(teacher.unlabelled_ambiguity, teacher.ambiguity)
    return np.column_stack(
        [
            power_law,
            np.interp(np.log(multiples), np.log(MULTIPLES), theory) - theory[0],
            progress * log_ratio(error, evidence.linear_error),
            new_share * log_ratio(teacher.posterior_error, error),
            new_share * unlabelled,
        ]
    )


def spread_terms(evidence: Evidence, sizes: Floats, errors: Floats) -> Floats:
    """Independent parts of the interval's half-width: the pilot's luck, the distance, and the gain."""
    offset, progress = half_row_error(evidence), np.maximum(1 - (sizes / evidence.sizes[-1]) ** -0.5, 0)
    gain = np.abs(to_angle(evidence.errors[-1] + offset) - to_angle(errors + offset))
    luck = _LUCK / np.sqrt(np.minimum(evidence.effective, 10 * sizes))
    return np.column_stack([luck, progress, gain * (progress > 0)])


def half_row_error(evidence: Evidence) -> float:
    """The offset of every error, so that a pilot without errors has a logarithm and an interval."""
    return 0.5 / evidence.effective


def to_angle(error: Floats) -> Floats:
    """The scale on which a measured share has the same noise whatever its size."""
    return np.asarray(np.arcsin(np.sqrt(np.clip(error, 0, 1))))


def _moved(errors: Floats, angles: Floats, offset: float) -> Floats:
    return np.asarray(np.sin(np.clip(to_angle(errors + offset) + angles, 0, math.pi / 2)) ** 2 - offset).clip(
        0
    )


def _signal(evidence: Evidence) -> float:
    """From 0 for a pilot that is typical of noise, to 1 for one that noise hardly ever gives."""
    strength = 2 * evidence.lead / _SURE_LEAD - 1
    if evidence.log_bayes_factor is not None:  # the lead then only speaks for a shape that no teacher has
        strength = max(evidence.log_bayes_factor / _SURE_LOG_BAYES_FACTOR, strength - 1)
    return float(np.clip(strength, 0, 1))


def _slope(evidence: Evidence) -> float:
    """Of the pilot's own curve in logarithms, from a quarter of its rows to all, and at most 0."""
    logs = np.log(evidence.errors[-3:] + half_row_error(evidence))
    return min(float(np.polyfit(np.log(evidence.sizes[-3:]), logs, 1)[0]), 0)


def _flattest(evidence: Evidence, sizes: Floats) -> Floats:
    """A floor plus c/n, as overlapping classes give. The pilot cannot rule that out."""
    error, new_share = evidence.errors[-1], (1 - evidence.sizes[-1] / sizes).clip(0)
    luck = np.full(len(sizes), 0.5 / math.sqrt(evidence.effective))
    with_slope = _moved(error * (1 + _slope(evidence) * new_share), luck, half_row_error(evidence))
    # With few rows a class the slope hides the floor. Cover and Hart's is half the nearest row's error.
    most_gain = max(error - evidence.neighbour_errors[0] / 2, 0)
    return np.asarray(np.maximum(with_slope, error - most_gain * new_share))


def _shares(evidence: Evidence) -> dict[Method, float]:
    if evidence.teacher is None:
        return {Method.CURVE if evidence.classes == 2 else Method.MANY_CLASSES: 1.0}
    # The posterior saw only part of a large pilot, whose own curve is smooth enough to take over.
    seen = min(TEACHER_ROWS / evidence.distinct, 1) ** 0.5
    return {Method.TEACHER: seen, Method.CURVE: 1 - seen}


def _without_signal(evidence: Evidence, sizes: Floats) -> Floats:
    """On noise an SVM tends to the baseline from above, unless its class weights keep it off."""
    excess = max(evidence.errors[-1] - evidence.baseline, 0)
    left = np.maximum(sizes / evidence.sizes[-1], 1) ** -0.5 if evidence.is_aimed else np.ones(len(sizes))
    return np.asarray(evidence.baseline + excess * left)
