"""Each task's pilots with their evidence, beside the truth.

They take most of the time, so they are kept in build/corpus. Delete that folder after a change to the tasks
or to what `gather` returns.
"""

import warnings
from dataclasses import dataclass

import numpy as np
from joblib import Memory, Parallel, delayed

from benchmarks.corpus.tasks import Plan, Task, sample
from svmcurves._analysis.forecast.evidence import Evidence, gather

MEMORY = Memory("build/corpus", verbose=0)
DRAWS, TUNED_DRAWS = {200: 8, 800: 4, 3200: 2}, {200: 2, 800: 2, 3200: 1}  # training sets for each true error
PILOTS, TUNED_PILOTS = 3, 2  # of 200 rows
OTHER_SIZES = 50, 100, 400, 800, 50, 100, 800, 1600  # an untuned task has one pilot of one of these too
MOST_MULTIPLE = 16


@dataclass(frozen=True, eq=False)
class Case:
    plan: Plan
    evidence: Evidence
    multiples: np.ndarray  # of the rows that cross-validation trains on
    truth: np.ndarray

    @property
    def gains(self):
        scale = self.evidence.scale
        return scale.steady(self.evidence.errors[-1]) - scale.steady(self.truth)


def cases(plans):
    found = Parallel(n_jobs=-1, verbose=1)(map(delayed(MEMORY.cache(_cases_of)), plans))
    return [case for own in found for case in own]


def _cases_of(plan):
    with warnings.catch_warnings(action="ignore"):
        return [] if (task := Task.of(plan)) is None else list(_examined(plan, task))


def true_errors(plan, task, sizes=tuple(DRAWS)):
    random, draws = plan.random(1), TUNED_DRAWS if plan.is_tuned else DRAWS
    return {rows: task.true_errors(rows, draws[rows], random) for rows in sizes}


def _examined(plan, task):
    random, whole = plan.random(2), task.whole
    truths = true_errors(plan, task)
    sizes = [200] * TUNED_PILOTS if plan.is_tuned else [*[200] * PILOTS, random.choice(OTHER_SIZES)]
    for seed, size in enumerate(sizes):
        pilot = whole.part(sample(whole.groups, size, random))
        if pilot.distinct < 12 or not pilot.is_learnable:
            continue
        asked = np.array([rows for rows in truths if size <= rows <= MOST_MULTIPLE * size])
        for metric, evidence in gather(pilot, task.setting, task.metrics, seed).items():
            yield Case(
                plan, evidence, asked / evidence.rows, np.array([truths[rows][metric] for rows in asked])
            )
