"""From the evidence to a forecast with its interval. docs/forecast.md explains each term."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from svmcurves._core.types import Floats
from svmcurves._forecast.evidence import MULTIPLES, TEACHER_ROWS, Evidence

_HALF_TRUSTED_UNLABELLED = 100  # rows


@dataclass(frozen=True)
class Calibration:
    """The method's only fitted constants. The forecast benchmark fits them, and prints them."""

    trend: tuple[float, ...] = (0.82, 0.19, 0.92, 0.99, 0.37)  # weights of `trend_terms`
    spread: tuple[float, ...] = (1.172, 0.037, 0.404)  # weights of `spread_terms`


def extrapolate(evidence: Evidence, sizes: Floats, calibration: Calibration | None = None) -> pd.DataFrame:
    calibration, offset = calibration or Calibration(), half_row_error(evidence)
    ahead = evidence.sizes[-1] * MULTIPLES[1:]
    fixed, terms = trend_terms(evidence, ahead)
    logs = np.r_[
        math.log(0.5 + offset),
        np.log(evidence.errors + offset),
        fixed + terms @ calibration.trend,
    ]
    if np.all(np.diff(evidence.theory) <= 1e-9):  # without a double descent, a rise means a lucky pilot
        logs = np.maximum.accumulate(logs[::-1])[::-1]
    known = np.log(np.r_[2, evidence.sizes, ahead])
    errors = np.clip(np.exp(np.interp(np.log(sizes), known, logs)) - offset, 0, 0.5)

    centre = to_angle(errors + offset)
    width = np.linalg.norm(spread_terms(evidence, sizes, errors) * calibration.spread, axis=1)
    low, high = (np.sin(np.clip(centre + side * width, 0, math.pi / 2)) ** 2 - offset for side in (-1, 1))
    return pd.DataFrame(
        {"n_samples": sizes.astype(int), "error": errors, "low": low.clip(0), "high": high.clip(max=0.5)}
    )


def trend_terms(evidence: Evidence, sizes: Floats) -> tuple[Floats, Floats]:
    """log(error + half a row) = the first result + the second · weights. Sizes lie beyond the pilot."""
    offset, multiples = half_row_error(evidence), sizes / evidence.sizes[-1]
    measured, theory = np.log(evidence.errors + offset), np.log(evidence.theory + offset)
    floor, posterior = (
        math.log(evidence.floor + offset),
        math.log(evidence.posterior_error + offset),
    )
    unlabelled = 0.0
    if evidence.unlabelled_ambiguity is not None:
        trust = evidence.unlabelled_rows / (evidence.unlabelled_rows + _HALF_TRUSTED_UNLABELLED)
        unlabelled = trust * math.log(
            (evidence.unlabelled_ambiguity + offset) / (evidence.ambiguity + offset)
        )
    progress, new_share = 1 - multiples**-0.5, 1 - 1 / multiples
    terms = [
        np.interp(np.log(multiples), np.log(MULTIPLES), theory) - theory[0],
        progress * (floor - theory[0]),
        new_share * (posterior - measured[-1]),
        new_share * math.log(evidence.inefficiency),
        new_share * unlabelled,
    ]
    # The posterior saw only part of a large pilot, whose own curve is smooth enough to take over.
    seen = min(TEACHER_ROWS / evidence.distinct, 1) ** 0.5
    slope = min(np.polyfit(np.log(evidence.sizes[-3:]), measured[-3:], 1)[0], 0) if seen < 1 else 0.0
    return measured[-1] + (1 - seen) * slope * 2 * progress, seen * np.column_stack(terms)


def spread_terms(evidence: Evidence, sizes: Floats, errors: Floats) -> Floats:
    """Independent parts of the interval's half-width: the pilot's luck, the distance, and the gain."""
    progress = np.maximum(1 - (sizes / evidence.sizes[-1]) ** -0.5, 0)
    offset = half_row_error(evidence)
    gain = np.abs(to_angle(evidence.errors[-1] + offset) - to_angle(errors + offset))
    luck = (1 - progress / 2) / np.sqrt(np.minimum(evidence.distinct, 10 * sizes))
    return np.column_stack([luck, progress, gain * (progress > 0)])


def half_row_error(evidence: Evidence) -> float:
    """Added to every error, so that a pilot without errors has a logarithm and an interval."""
    return 0.5 / evidence.distinct


def to_angle(error: Floats) -> Floats:
    """The scale on which a measured share has the same noise whatever its size."""
    return np.asarray(np.arcsin(np.sqrt(np.clip(error, 0, 1))))
