"""The corpus for the model of `fit`: tasks, their true curves, and the evidence of their pilots.

Measuring takes about half an hour, so the result is kept in tuned.jsonl.xz.
"""

import json
import lzma
import warnings
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from benchmarks.corpus import synthetic
from benchmarks.corpus.cases import MEMORY, MOST_MULTIPLE, Case
from benchmarks.corpus.derived import derive
from benchmarks.corpus.power_law import power_law
from benchmarks.corpus.sources import SOURCES
from benchmarks.corpus.tasks import SYNTHETIC, Plan, sample
from svmcurves import DataError, TableModel
from svmcurves._analysis.forecast.evidence import Evidence, Scale, Signs, gather
from svmcurves._analysis.forecast.measuring import mean_error, thinned
from svmcurves._analysis.forecast.pilot import Pilot
from svmcurves._analysis.scoring import Metric
from svmcurves._analysis.training.recipe import Recipe, tested
from svmcurves._tables.reading import Reading

FILE = Path(__file__).with_name("tuned.jsonl.xz")
ROUNDS = 3  # tasks from each table: a quantity, a rare class and other classes
MADE_UP = 12  # tasks in each round
TEST_ROWS = 2000
# For a table of the usual length and for a long one: the pilots, and the training sets for each true error.
PILOTS = {False: (200, 200, 200), True: (200,)}
OTHER_PILOTS = {False: (100, 100, 400, 800), True: (1500, 3000, 5000)}  # one of these too
DRAWS = {False: {400: 3, 800: 3, 3200: 1}, True: {800: 3, 3200: 1, 12_000: 1, 50_000: 1}}
PEER_SHARES = 0.14, 0.35, 0.7  # of the training rows; the power law has these beside the forecast's own


def plans():
    for number in range(ROUNDS):
        for place, source in enumerate([*SOURCES.index, *[SYNTHETIC] * MADE_UP]):
            yield Plan(source, number * 1000 + place, (number + place) % 3 > 0, True)


def is_set_aside(plan):
    return plan.source != SYNTHETIC and bool(SOURCES.loc[plan.source, "tuned_aside"])


def measure(chosen):
    found = Parallel(n_jobs=-1, verbose=5, batch_size=1)(map(delayed(MEMORY.cache(records_of)), chosen))
    store([record for own in found for record in own])


def store(records):
    rounded = json.loads(
        json.dumps(records, default=list), parse_float=lambda text: float(f"{float(text):.4g}")
    )
    FILE.write_bytes(lzma.compress("\n".join(map(json.dumps, rounded)).encode()))


def stored_cases(*, set_aside):
    for record in map(json.loads, lzma.decompress(FILE.read_bytes()).splitlines()):
        plan, found = Plan(**record.pop("plan")), record.pop("evidence")
        found |= {name: np.array(found[name]) for name in ("sizes", "errors")}
        found |= {"metric": Metric(found["metric"]), "scale": Scale(**found["scale"])}
        evidence = Evidence(**found | {"signs": Signs(**found["signs"])})
        if is_set_aside(plan) == set_aside:
            yield Case(plan, evidence, **{name: np.array(one) for name, one in record.items()})


def records_of(plan):
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        try:
            return list(_records(plan))
        except DataError:  # as for a column that gives the label away
            return []


def _table(plan, random, is_long):
    """The label is `y`, and any subject is `subject`."""
    if plan.source == SYNTHETIC:
        found = synthetic.make(random, has_classes=plan.has_classes)
    else:
        is_rare = sum(divmod(plan.number, 1000)) % 3 == 1
        options = {"has_classes": plan.has_classes, "keeps_text": True, "is_rare": is_rare}
        found = derive(plan.source, random, **options, is_long=is_long)
    if found is None:
        raise DataError("The table gives no such task.")
    X, y, groups = found
    table = X.rename(columns=lambda name: f"{name}_" if name in ("y", "subject") else str(name)).assign(y=y)
    return table if groups is None else table.assign(subject=groups)


def _records(plan):
    random = plan.random()
    is_long = plan.source != SYNTHETIC and bool(SOURCES.loc[plan.source, "long"])
    table = _table(plan, random, is_long)
    kind = "classes" if plan.has_classes else "regression"
    model = TableModel(label="y", kind=kind, group="subject" if "subject" in table else None, progress=False)
    if plan.has_classes and random.random() < 0.12:
        model.class_weight = "balanced"
    study = model._study(table, Reading(), lambda _: None)
    model = replace(model, group=study.column_with("subject"), time=study.column_with("time"))
    if model.group is not None and model.time is not None:  # the truth below is for one way of holding out
        model = replace(model, time=None, use=[model.time])
    metrics = [one for one in Metric if one.has_classes == plan.has_classes]
    truths = {
        rows: {metric: mean_error(found, metric) for metric in metrics}
        for rows, draws in DRAWS[is_long].items()
        if (found := _true_predictions(model, study.new, rows, draws, random))
    }
    members = np.arange(len(study.new)) if model.group is None else pd.factorize(study.new.groups)[0]
    for size in *PILOTS[is_long], int(random.choice(OTHER_PILOTS[is_long])):
        asked = np.array(
            [rows for rows in truths if 2 * size <= rows <= MOST_MULTIPLE * size + 2000 * is_long]
        )
        try:
            pilot = Pilot.of_fit(model.fit(table.iloc[study.rows[sample(members, size, random)]])._fitted)
        except DataError:
            continue
        if not len(asked):
            continue
        further = [thinned(pilot, share, 1) for share in PEER_SHARES] if is_set_aside(plan) else None
        for metric, evidence in gather(pilot, metrics, 0).items():
            record = {"plan": asdict(plan), "evidence": asdict(evidence), "multiples": asked / evidence.rows}
            record |= {"truth": [truths[rows][metric] for rows in asked], "pilot_rows": size}
            record["is_leading"] = metric is pilot.recipe.metric
            if further:
                errors = [*evidence.errors, *(mean_error([one], metric) for one in further)]
                shares = np.r_[evidence.sizes / evidence.sizes[-1], PEER_SHARES]
                record["power"] = power_law(metric, shares, np.array(errors), record["multiples"])
            yield record


def _true_predictions(model, whole, rows, draws, random):
    """Train on this many rows and predict others: later ones, if `fit` holds those out."""
    forward = whole.forward_splits()
    splits = forward or whole.group_splits(max(len(whole) // TEST_ROWS, 5), draws)
    if forward:  # the folds' periods differ, so each size needs them all
        draws = len(forward)
    found = []
    for split in (splits * draws)[:draws]:
        known, asked = whole[split.trained], whole[split.asked]
        if len(known) < 0.9 * rows:
            return None
        members = pd.factorize(known.groups)[0] if model.group else np.arange(len(known))
        known = known[sample(members, rows, random)]
        if not len(known):  # one group is larger than that
            return None
        learner = Recipe.of(model, known)(known)
        found.append(tested(learner, asked[asked.sample(2 * TEST_ROWS)]))
    return found
