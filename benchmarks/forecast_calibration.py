"""Fitting the forecast's constants to pilots whose true errors are known."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares, minimize

from svmcurves._forecast.evidence import Evidence
from svmcurves._forecast.extrapolation import (
    Calibration,
    extrapolate,
    half_a_row,
    spread_terms,
    to_angle,
    trend_terms,
)


@dataclass(frozen=True, eq=False)
class Case:
    table: str
    cost: float  # C times the number of features
    evidence: Evidence
    sizes: np.ndarray
    truth: np.ndarray


def calibrate(cases):
    truth = np.concatenate([case.truth for case in cases])
    doubt = np.concatenate([np.full(len(case.sizes), half_a_row(case.evidence)) for case in cases])
    parts = [trend_terms(case.evidence, case.sizes) for case in cases]
    fixed, terms = (np.concatenate(part) for part in zip(*parts, strict=True))

    def misses(weights):
        return to_angle(np.exp(fixed + terms @ weights)) - to_angle(truth + doubt)

    trend = least_squares(misses, np.zeros(terms.shape[1]), loss="soft_l1", f_scale=0.02).x
    errors = [
        extrapolate(case.evidence, case.sizes, Calibration(trend))["error"].to_numpy() for case in cases
    ]
    spreads = np.vstack([spread_terms(c.evidence, c.sizes, e) for c, e in zip(cases, errors, strict=True)])
    gaps = np.abs(to_angle(np.concatenate(errors) + doubt) - to_angle(truth + doubt))

    def interval_score(logs):
        """Gneiting and Raftery's, which the true 90% interval minimizes."""
        width = np.linalg.norm(spreads * np.exp(logs), axis=1)
        return np.mean(width + 10 * np.maximum(gaps - width, 0))

    spread = np.exp(minimize(interval_score, np.log([0.7, 0.02, 0.2]), method="Nelder-Mead").x)
    return Calibration(tuple(trend.round(2).tolist()), tuple(spread.round(3).tolist()))
