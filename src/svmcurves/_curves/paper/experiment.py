"""The paper's eight settings (section III), simulated and solved."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from svmcurves._core.types import Floats
from svmcurves._curves.curve import columns_of, theory_curve
from svmcurves._curves.questions import capacity
from svmcurves._simulate.results import Sweep
from svmcurves._simulate.sweep import Plan, run_plans
from svmcurves._simulate.trial import Setting
from svmcurves._tasks.learner import Learner
from svmcurves._tasks.task import Task

MAPPINGS = ("normalized", "unnormalized")
ALPHAS = (0.5, 1, 2, 4, 7, 12, 20, 30, 45, 65, 100)
QUICK_ALPHAS = (1, 2, 5, 10, 20, 40, 70, 100)
THEORY_ALPHAS = np.geomspace(0.01, 110, 200)
_CASCADE_INPUTS = 20  # the cubic stage then ends within 10,000 examples


@dataclass(frozen=True)
class Experiment:
    """Tables with a row for each teacher, mapping and α."""

    n_inputs: int
    is_quick: bool
    threshold: Sweep  # the general teacher with a threshold, and a student without an intercept
    cascade: Sweep
    theory: pd.DataFrame
    simulation: pd.DataFrame  # with the theory at its own sizes, in `<name>_theory`


def teachers(n_inputs: int) -> dict[str, float]:
    """Return Q* for figures 1 to 4."""
    delta = (n_inputs + 1) / 2
    return {"linear": 0.0, "quadratic": 1.0, "isotropic": delta / (1 + delta), "general": 0.5}


def paper_task(n_inputs: int, q_star: float, mapping: str) -> Task:
    return Task.polynomial(n_inputs, (1 - q_star, q_star), mapping)


def trials_at(n_inputs: int, alpha: float, quick: bool) -> int:
    """A trial's scatter falls as its size grows, and its cost rises."""
    effort = (5 if quick else 55) * min(50 / n_inputs, 2)
    return max(math.ceil(effort * min((20 / alpha) ** 0.6, 6)), 3)


def cascade_task(n_inputs: int, degree: int) -> Task:
    """An isotropic teacher. Each degree then adds about as much to its field, so each stage shows."""
    counts = np.array([math.comb(n_inputs + k - 1, k) for k in range(1, degree + 1)])
    return Task.polynomial(n_inputs, counts / counts.sum())


def _threshold_plan(n_inputs: int, quick: bool, seed: int) -> Plan:
    task = Task.polynomial(n_inputs, threshold=1)
    sizes = np.geomspace(n_inputs / 2, min(40 * n_inputs, capacity(task) / 3), 6 if quick else 9)
    return _plan(task, sizes, quick, seed)


def _cascade_plan(n_inputs: int, quick: bool, seed: int) -> Plan:
    n_inputs = min(n_inputs, _CASCADE_INPUTS)
    sizes = np.geomspace(n_inputs / 2, (1.5 if quick else 5) * math.comb(n_inputs + 3, 3), 7 if quick else 10)
    return _plan(cascade_task(n_inputs, 3), sizes, quick, seed)


def _plan(task: Task, sizes: Floats, quick: bool, seed: int) -> Plan:
    wanted = {round(size): trials_at(50, size / 50, quick) for size in sizes.tolist()}
    return Plan(Setting(task, Learner.of("hard_margin"), seed), wanted)


def run_experiment(n_inputs: int, *, quick: bool, seed: int, **running: Any) -> Experiment:
    """Simulate and solve every setting. `running` holds the options of `run_plans`."""
    settings = [
        (name, q_star, mapping) for name, q_star in teachers(n_inputs).items() for mapping in MAPPINGS
    ]
    alphas = QUICK_ALPHAS if quick else ALPHAS
    plans = []
    for _, q_star, mapping in settings:
        setting = Setting(paper_task(n_inputs, q_star, mapping), Learner.of("hard_margin"), seed)
        wanted = {max(round(alpha * n_inputs), 1): trials_at(n_inputs, alpha, quick) for alpha in alphas}
        plans.append(Plan(setting, wanted))

    plans += [_threshold_plan(n_inputs, quick, seed), _cascade_plan(n_inputs, quick, seed)]
    *sweeps, threshold, cascade = run_plans(plans, **running)

    theories = []
    simulations = []
    for (name, q_star, mapping), sweep in zip(settings, sweeps, strict=True):
        # The lines are the paper's own model, equations 10-14, not the exact spectrum.
        model = sweep.task.as_blocks()
        summary = sweep.summary()
        beside = _predicted(model, summary["alpha"]).add_suffix("_theory")
        tags = {"teacher": name, "q_star": q_star, "mapping": mapping}
        theories.append(_predicted(model, THEORY_ALPHAS).assign(**tags))
        simulations.append(pd.concat([summary, beside], axis=1).assign(**tags))
    return Experiment(
        n_inputs,
        quick,
        threshold,
        cascade,
        pd.concat(theories, ignore_index=True),
        pd.concat(simulations, ignore_index=True),
    )


def _predicted(task: Task, alphas: ArrayLike) -> pd.DataFrame:
    columns = columns_of(theory_curve(task, alphas, theory="gaussian"))
    return pd.DataFrame(columns).drop(columns=["source", "error_se"])
