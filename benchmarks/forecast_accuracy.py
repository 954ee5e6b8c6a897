"""Forecasts on the sources that were set aside, against a power law."""

from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from threadpoolctl import threadpool_limits

from benchmarks.corpus.cases import verdicts
from benchmarks.corpus.scoring import Design, noise_scores, scores
from benchmarks.corpus.tuned import stored_cases
from benchmarks.harness import Row, best_time, best_warm_time
from svmcurves import TableModel, forecast

DESIGNS = {
    "default": Design(("error",), {}, (6, 16)),
    "weighted": Design(("balanced_error", "auc"), {"class_weight": "balanced"}, (3, 8)),
    "quantity": Design(("mae", "rmse"), {}, (4, 4)),
    "varied": Design(("error",), None, (2, 4)),
    "small": Design(("error",), {}, (2, 4), rows=50),
    "large": Design(("error",), {}, (1, 2), rows=800),
}
# A name, the forecasts that it stands for, the most that their miss may be over a power law's, and whether
# their intervals must hold the truth 85 to 95% of the time.
GROUPS = (
    ("Two classes", "design == 'default' and classes == 2", None, True),
    ("Many classes", "design == 'default' and classes > 2", 0.78, True),
    ("Balanced error", "metric == 'balanced_error'", 0.85, True),
    ("AUC", "metric == 'auc'", 0.85, True),
    ("MAE", "design == 'quantity' and metric == 'mae'", 0.85, True),
    ("RMSE", "metric == 'rmse'", None, False),
    ("Random kernels, C and weights", "design == 'varied'", None, False),
    ("Groups", "is_grouped and metric == 'error'", None, False),
    ("Pilots of 50", "design == 'small'", None, False),
    ("Pilots of 800", "design == 'large'", None, False),
)
# The words of a warning about accuracy, and the forecasts that it should mark the worse ones of.
WARNINGS = {
    "is tiny": "design in ('default', 'small')",
    "rests on very few": "design == 'weighted'",
    "heavy tails": "metric == 'rmse'",
}
NOISE_PILOTS = 200
# For the model of `fit`: a name, the forecasts that it stands for, and the most miss over a power law's.
USUAL = "pilot_rows == 200 and rows >= 800"
TUNED_GROUPS = (
    ("The error", f"{USUAL} and is_leading and metric == 'error'", 0.75),
    ("The AUC of a rare class", f"{USUAL} and is_leading and metric == 'auc'", 0.8),
    ("The MAE", f"{USUAL} and metric == 'mae'", 0.72),
    ("The balanced error", f"{USUAL} and metric == 'balanced_error'", None),
    ("The RMSE", f"{USUAL} and metric == 'rmse'", None),
    ("Pilots of 100", "pilot_rows == 100 and is_leading", None),
    ("Pilots of 400 and 800", "400 <= pilot_rows <= 800 and is_leading", None),
    ("Pilots of 1,500 to 5,000", "pilot_rows >= 1500 and is_leading", None),
)


def ratio_row(name, part, theirs, most):
    """Each source counts once. The note has a 90% interval from resampling them."""
    means = part.groupby("source")[["miss", theirs]].mean()
    drawn = means.to_numpy()[np.random.default_rng(0).integers(len(means), size=(2000, len(means)))].mean(
        axis=1
    )
    low, high = np.quantile(drawn[:, 0] / drawn[:, 1], [0.05, 0.95])
    (ours, other), worst = means.mean(), means["miss"].idxmax()
    note = (
        f"{low:.2f} to {high:.2f}; {ours:.2f} against {other:.2f} points on {len(means)} sources; "
        f"worst {means['miss'].max():.1f}, on {worst}"
    )
    return Row(name, ours / other, at_most=most, note=note)


def group_rows(name, part, most, must_cover, limits=(85, 95)):
    yield ratio_row(f"{name}: miss over a power law's", part, "power_miss", most)
    means = part.groupby("source")[["covers", "width"]].mean().mean()
    limits = limits if must_cover else (None, None)
    yield Row(f"{name}: % covered", 100 * means["covers"], *limits, f"{means['width']:.1f} points wide")


def summary(found):
    for name, query, *limits in GROUPS:
        if len(part := found.query(query)):
            yield from group_rows(name, part, *limits)
    for words, query in WARNINGS.items():
        part = found.query(query)
        is_warned = part["said"].str.contains(words)
        warned, others = part["miss"][is_warned].mean(), part["miss"][~is_warned].mean()
        note = f"{warned:.2f} against {others:.2f} points; {is_warned.mean():.0%} are warned"
        yield Row(
            f'Miss with the warning "{words}" over that without', warned / others, at_least=1, note=note
        )


def tuned_rows():
    """From the stored evidence and true curves of the tables that were set aside."""
    found = pd.concat(map(verdicts, stored_cases(set_aside=True)))
    for name, query, most in TUNED_GROUPS:
        yield from group_rows(f"Tuned: {name}", found.query(query), most, True, (86, 94))


def time_row():
    X, digit = load_digits(return_X_y=True)
    ratios = []
    for y in digit, digit < 5, digit == 3, X[:, 20] + digit / 7:
        ours = best_warm_time(lambda y=y: forecast(X[:200], y[:200]))[0]
        ratios.append(ours / best_time(lambda y=y: TableModel().fit(X[:200], y[:200]))[0])
    return Row("A forecast from 200 rows over `fit`: time, worst of four", max(ratios), None, 5)


def run(options):
    yield from tuned_rows()
    with threadpool_limits(1):
        yield time_row()
    designs = {name: replace(one, counts=(0, 1)) if options.quick else one for name, one in DESIGNS.items()}
    yield from summary(pd.concat(scores(one).assign(design=name) for name, one in designs.items()))
    noise = 100 * noise_scores(NOISE_PILOTS // 10 if options.quick else NOISE_PILOTS).mean()
    note = f"{noise['is_called_chance']:.0f}% are called chance"
    yield Row("Pure noise: % of intervals that hold chance", noise["covers"], at_least=85, note=note)
