"""Forecasts from pilots of some tasks, beside the truth and a power law."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from benchmarks.corpus import synthetic
from benchmarks.corpus.asking import ask_all
from benchmarks.corpus.cases import MOST_MULTIPLE, true_errors
from benchmarks.corpus.power_law import power_laws
from benchmarks.corpus.tasks import Task, plans, sample
from svmcurves import DataError
from svmcurves._analysis.forecast.pilot import Pilot
from svmcurves._analysis.scoring import Metric

PILOTS = 2


@dataclass(frozen=True)
class Design:
    metrics: tuple[str, ...]
    options: dict | None  # of `forecast`, or None for random ones
    counts: tuple[int, int]  # of tasks from each table without a label of its own, and from each with one
    rows: int = 200


def scores(design, *, set_aside=True):
    """A row for each pilot, metric and size. A quantity is in its standard deviations."""
    kind = Metric(design.metrics[0]).has_classes
    chosen = plans(set_aside=set_aside, counts={kind: (*design.counts, 0)})
    found = Parallel(n_jobs=-1)(delayed(_questions)(plan, design) for plan in chosen)
    questions, facts = zip(*(one for own in found for one in own), strict=True)
    parts = []
    for known, answer in zip(facts, ask_all(questions), strict=True):
        if answer is None:
            continue
        table, said = answer
        metric, truth, points = known["metric"], known["truth"], 100 / known["unit"]
        measured = {
            "miss": points * np.abs(table[metric] - truth),
            "power_miss": points * np.abs(known["power"] - truth),
            "covers": (table["low"] - 1e-9 <= truth) & (truth <= table["high"] + 1e-9),
            "width": points * (table["high"] - table["low"]),
        }
        parts.append(pd.DataFrame(known | measured).assign(said=" ".join(said)))
    return pd.concat(parts, ignore_index=True)


def noise_scores(count):
    """For pilots without signal: whether the interval at 3,200 rows holds chance, and the verdict says so."""
    questions, chances = [], []
    for seed in range(count):
        random, metric = np.random.default_rng([seed, 7]), list(Metric)[seed % len(Metric)]
        X, y = synthetic.noise(random, random.choice([2, 2, 3, 6]) if metric.has_classes else 0)
        weights = "balanced" if metric in (Metric.BALANCED_ERROR, Metric.AUC) else None
        questions.append(
            (X[:200], y[:200], {"sizes": [3200], "metric": metric, "class_weight": weights, "tune": False})
        )
        chances.append(metric.from_error(metric.baseline(y)))
    return pd.DataFrame(
        {
            "covers": table["low"][0] - 1e-9 <= chance <= table["high"][0] + 1e-9,
            "is_called_chance": "told from chance" in " ".join(said),
        }
        for (table, said), chance in zip(ask_all(questions), chances, strict=True)
    )


def _questions(plan, design):
    """Pairs of the arguments of `forecast`, and what is known of the answer."""
    own = None if design.options is None else design.options | {"metric": design.metrics[0]}
    with warnings.catch_warnings(action="ignore"):
        task = Task.of(plan, own)
        return [] if task is None else list(_pilots(plan, task, design))


def _pilots(plan, task, design):
    metrics, random, setting = list(map(Metric, design.metrics)), plan.random(3), task.setting
    sizes = [rows for rows in (200, 800, 3200) if 2 * design.rows <= rows <= MOST_MULTIPLE * design.rows]
    truths = true_errors(plan, task, sizes)
    members = np.arange(len(task.y)) if task.groups is None else pd.factorize(task.groups)[0]
    options = {name: value for name, value in task.options.items() if name != "cost"} | {"tune": False}
    for _ in range(PILOTS):
        rows = sample(members, design.rows, random)
        X, y, groups = task.X[rows], task.y[rows], None if task.groups is None else task.groups[rows]
        try:
            pilot = Pilot.of(X, y, setting, groups=groups, has_classes=task.has_classes)
        except DataError:
            continue
        for metric, power in power_laws(pilot, metrics, sizes).items():
            asked = options | {
                "sizes": sizes,
                "metric": metric.value,
                "groups": groups,
                "C": setting.C or "auto",
            }
            yield (
                (X, y, asked),
                {
                    "source": plan.source,
                    "metric": metric.value,
                    "classes": len(pilot.names),
                    "is_grouped": pilot.is_grouped,
                    "unit": 1.0 if metric.has_classes else task.y.std(),
                    "truth": metric.from_error(np.array([truths[size][metric] for size in sizes])),
                    "power": power,
                },
            )
