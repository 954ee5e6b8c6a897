"""Pilots with their evidence, beside the truth.

Those of the untuned tasks take most of the time, so they are kept in build/corpus. Delete that folder after a
change to the tasks or to what `gather` returns.
"""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from joblib import Memory, Parallel, delayed

from benchmarks.corpus.tasks import Plan, Task, sample
from svmcurves._analysis.forecast.evidence import Evidence, gather
from svmcurves._analysis.forecast.extrapolation import extrapolate
from svmcurves._analysis.forecast.wording import has_validated_kernel

MEMORY = Memory("build/corpus", verbose=0)
DRAWS = {200: 8, 800: 4, 3200: 2}  # training sets for each true error
PILOTS = 3  # of 200 rows
OTHER_SIZES = 50, 100, 400, 800, 50, 100, 800, 1600  # a task has one pilot of one of these too
MOST_MULTIPLE = 16


@dataclass(frozen=True, eq=False)
class Case:
    plan: Plan
    evidence: Evidence
    multiples: np.ndarray  # of the rows that cross-validation trains on
    truth: np.ndarray
    pilot_rows: int
    is_leading: bool = True  # whether the metric is the default one
    power: np.ndarray | None = None  # a power law's forecasts
    is_validated: bool = True

    @property
    def gains(self):
        scale = self.evidence.scale
        return scale.steady(self.evidence.errors[-1]) - scale.steady(self.truth)


def verdicts(case, weights=None):
    """A row for each size. Misses are in percentage points, or for a quantity in % of its baseline."""
    evidence, metric = case.evidence, case.evidence.metric
    middle, low, high = extrapolate(evidence, case.multiples * evidence.sizes[-1], weights)
    points = 100 / (evidence.scale.unit or 1)
    truth = metric.from_error(case.truth)
    return pd.DataFrame(
        {
            "source": case.plan.source,
            "metric": metric.value,
            "is_leading": bool(case.is_leading),
            "pilot_rows": int(case.pilot_rows),
            "rows": np.round(case.multiples * evidence.rows, -2),
            "miss": points * np.abs(metric.from_error(middle) - truth),
            "flat_miss": points * np.abs(metric.from_error(evidence.errors[-1]) - truth),
            "power_miss": np.nan if case.power is None else points * np.abs(case.power - truth),
            "covers": (low - 1e-9 <= case.truth) & (case.truth <= high + 1e-9),
            "width": points * np.abs(metric.from_error(high) - metric.from_error(low)),
        }
    )


def cases(plans):
    found = Parallel(n_jobs=-1, verbose=1)(map(delayed(MEMORY.cache(_cases_of)), plans))
    return [case for own in found for case in own]


def _cases_of(plan):
    with warnings.catch_warnings(action="ignore"):
        return [] if (task := Task.of(plan)) is None else list(_examined(plan, task))


def true_errors(plan, task, sizes=tuple(DRAWS)):
    random = plan.random(1)
    return {rows: task.true_errors(rows, DRAWS[rows], random) for rows in sizes}


def _examined(plan, task):
    random, whole = plan.random(2), task.whole
    truths = true_errors(plan, task)
    sizes = [*[200] * PILOTS, random.choice(OTHER_SIZES)]
    for seed, size in enumerate(sizes):
        pilot = whole.part(sample(whole.groups, size, random))
        if pilot.distinct < 12 or not pilot.is_learnable:
            continue
        asked = np.array([rows for rows in truths if size <= rows <= MOST_MULTIPLE * size])
        for metric, evidence in gather(pilot, task.metrics, seed).items():
            truth = np.array([truths[rows][metric] for rows in asked])
            yield Case(
                plan, evidence, asked / evidence.rows, truth, size, is_validated=has_validated_kernel(pilot)
            )
