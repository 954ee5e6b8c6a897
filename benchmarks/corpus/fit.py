"""The regression of the true gains on the evidence, and the interval around it."""

import zlib
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from benchmarks.corpus.tasks import SYNTHETIC
from svmcurves._analysis.forecast.extrapolation import (
    NINETY,
    Weights,
    doubts,
    kinds,
    progress,
    scatter_group,
    terms,
)

FOLDS = 5
RANGE = 0.005, 0.995  # the quantiles of a term, beyond which it is cut off
# These were chosen with whole sources held out, where the miss is flat around them.
# On the standardized terms' common weights, and on those of one kind. Tuned tasks are fewer and noisier.
PENALTIES = {False: (20, 60), True: (100, 500)}
HUBER = {True: 0.03, False: 0.06}  # the miss at which the loss turns linear, for classes and for quantities
SYNTHETIC_WEIGHT = 0.5
LEAST_MULTIPLE = 1.5  # a nearer size says nothing about the gain
REWEIGHTINGS = 10
# Of a tuned model's quantity, the scatter that no pilot removes. The few large pilots need it, but cannot fix
# it.
LEAST_DRIFT = 0.2


def fold_of(case):
    """A source is held out whole. Each synthetic task is its own source."""
    name = str(case.plan.number) if case.plan.source == SYNTHETIC else case.plan.source
    return zlib.crc32(name.encode()) % FOLDS


def fit(cases):
    """The weights for classes or for quantities, and for each fold those from the other folds.

    Untuned pilots that look like chance are left out, since their forecast is mostly the baseline.
    """
    cases = [case for case in cases if case.plan.is_tuned or not case.evidence.signs.is_like_chance]
    parts = [_regress([case for case in cases if fold_of(case) != fold]) for fold in range(FOLDS)]
    usual = [case for case in cases if case.is_validated]
    if cases[0].plan.is_tuned:  # whose made-up tasks gain far more than real ones
        usual = [case for case in usual if case.plan.source != SYNTHETIC]
    sides = {"below": {}, "above": {}}
    for group in sorted({scatter_group(case.evidence) for case in usual}):
        own = [case for case in usual if scatter_group(case.evidence) == group]
        sides["below"][group], sides["above"][group] = _scatter(own, parts)
    return replace(_regress(cases), **sides), [replace(one, **sides) for one in parts]


def _points(cases):
    """For each size of each case: the case's place, the progress, the true gain and the weight."""
    found = [
        (place, progress(multiple), gain, SYNTHETIC_WEIGHT if case.plan.source == SYNTHETIC else 1.0)
        for place, case in enumerate(cases)
        for multiple, gain in zip(case.multiples, case.gains, strict=True)
        if multiple > LEAST_MULTIPLE
    ]
    return map(np.array, zip(*found, strict=True))


def _regress(cases):
    """Ridge regression with Huber's loss, by reweighted least squares."""
    table = pd.DataFrame([terms(case.evidence) for case in cases])
    least, most = table.quantile(RANGE).to_numpy()
    values, is_constant = table.to_numpy().clip(least, most), table.columns == "constant"
    means = np.where(is_constant, 0, values.mean(axis=0))
    spreads = np.where(is_constant, 0.1, values.std(axis=0))  # which leaves the constant almost unpenalized
    places, shares, gains, weights = _points(cases)
    applies = np.array([kinds(case.evidence) for case in cases])
    design = (((values - means) / spreads)[:, :, None] * applies[:, None]).reshape(len(cases), -1)
    design = design[places] * shares[:, None]
    common, own = PENALTIES[cases[0].plan.is_tuned]
    penalties = np.tile([common] + [own] * (applies.shape[1] - 1), len(means))
    edge, robust = HUBER[cases[0].plan.has_classes], weights
    for _ in range(REWEIGHTINGS):
        found = np.linalg.solve(design.T * robust @ design + np.diag(penalties), design.T @ (robust * gains))
        robust = weights * edge / np.maximum(np.abs(gains - design @ found), edge)
    found = found.reshape(len(means), -1) / spreads[:, None]
    found[is_constant] -= means @ found
    return Weights(dict(zip(table, np.column_stack([least, most, found]).tolist(), strict=True)), {}, {})


def _scatter(cases, parts):
    """Below and above, by the quantile loss of the held-out misses, whose least leaves 5% on each side."""
    places, shares, gains, weights = _points(cases)
    expected = np.array([parts[fold_of(case)].gain(case.evidence) for case in cases])[places] * shares
    found = np.vstack([doubts(cases[k].evidence, shares[[i]], expected[[i]]) for i, k in enumerate(places)])

    least = LEAST_DRIFT if cases[0].plan.is_tuned and not cases[0].plan.has_classes else 0

    def loss(scatter, sign):
        widths = np.linalg.norm(found * np.r_[NINETY, scatter], axis=1)
        return np.average(0.05 * widths + np.maximum(sign * (gains - expected) - widths, 0), weights=weights)

    return [
        minimize(
            loss, [1, 0.05 + least, 0.5], (sign,), "Nelder-Mead", bounds=[(0, None), (least, None), (0, most)]
        ).x.tolist()
        for sign, most in ((1, None), (-1, 1))  # at worst, the whole gain fails to come
    ]
