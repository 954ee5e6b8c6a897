"""Fitting the forecast's constants to pilots whose true errors are known."""

from dataclasses import replace

import numpy as np
from scipy.optimize import least_squares, minimize

from svmcurves._forecast.extrapolation import (
    Method,
    Weights,
    half_row_error,
    is_like_chance,
    spread_terms,
    to_angle,
    trend_terms,
)
from svmcurves._forecast.metric import Metric


def as_error(metric, losses):
    return metric.to_error(1 - losses) if metric is Metric.AUC else losses


def as_loss(metric, errors):
    return 1 - metric.from_error(errors) if metric is Metric.AUC else errors


def without_unlabelled(evidence):
    teacher = evidence.teacher and replace(evidence.teacher, unlabelled_ambiguity=None, unlabelled_rows=0)
    return replace(evidence, teacher=teacher)


def examples(case, method):
    """The forms of a case's evidence that a method learns from."""
    evidence = case.evidence
    if is_like_chance(evidence) or (evidence.classes > 2) != (method is Method.MANY_CLASSES):
        return []
    if method is Method.TEACHER:
        return [evidence, without_unlabelled(evidence)] * (evidence.teacher is not None)
    return [evidence] * evidence.is_aimed


class Calibrator:
    def __init__(self, cases, method):
        found = []
        for case in (case for case in cases if case.design.kind != "noise"):
            for evidence in examples(case, method):
                each, start = np.ones(len(case.sizes)), np.full(len(case.sizes), evidence.errors[-1])
                found.append(
                    (
                        np.full(len(each), case.table),
                        to_angle(as_error(case.metric, case.truth) + half_row_error(evidence)),
                        each * (evidence.errors[-1] + half_row_error(evidence)),
                        trend_terms(evidence, method, case.sizes / evidence.sizes[-1]),
                        spread_terms(evidence, case.sizes, start),
                    )
                )
        self.tables, self.truth, self.start, self.terms, self.spreads = map(
            np.concatenate, zip(*found, strict=True)
        )

    def fit(self, without=None):
        used = self.tables != without
        truth, start, terms, spreads = (x[used] for x in (self.truth, self.start, self.terms, self.spreads))

        def angles(weights):
            return to_angle(start * np.exp(np.minimum(terms @ weights, 0)))

        guess = np.full(terms.shape[1], 0.5)
        trend = least_squares(lambda weights: angles(weights) - truth, guess, loss="soft_l1", f_scale=0.02).x
        spreads[:, -1], gaps = to_angle(start) - angles(trend), np.abs(angles(trend) - truth)

        def interval_score(logs):
            """Gneiting and Raftery's, which the true 90% interval minimizes."""
            width = np.sqrt(spreads**2 @ np.exp(2 * np.r_[0, logs]))
            return np.mean(width + 10 * np.maximum(gaps - width, 0))

        spread = np.exp(minimize(interval_score, np.log([0.03, 0.3]), method="Nelder-Mead").x)
        return Weights(tuple(trend.round(2).tolist()), tuple(spread.round(3).tolist()))
