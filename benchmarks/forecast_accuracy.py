"""Forecasts on the sources that were set aside, against a power law."""

from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.corpus.scoring import Design, noise_scores, scores
from benchmarks.harness import Row

DESIGNS = {
    "default": Design(("error",), {}, (6, 16)),
    "weighted": Design(("balanced_error", "auc"), {"class_weight": "balanced"}, (3, 8)),
    "quantity": Design(("mae", "rmse"), {}, (4, 4)),
    "tuned": Design(("error",), {"tune": True}, (1, 3)),
    "tuned quantity": Design(("mae",), {"tune": True}, (1, 1)),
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
    ("Tuned, error", "design == 'tuned'", 0.85, True),
    ("Tuned, MAE", "design == 'tuned quantity'", 0.85, True),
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


def group_rows(name, part, most, must_cover):
    yield ratio_row(f"{name}: miss over a power law's", part, "power_miss", most)
    means = part.groupby("source")[["covers", "width"]].mean().mean()
    limits = (85, 95) if must_cover else (None, None)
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


def run(options):
    designs = {name: replace(one, counts=(0, 1)) if options.quick else one for name, one in DESIGNS.items()}
    yield from summary(pd.concat(scores(one).assign(design=name) for name, one in designs.items()))
    noise = 100 * noise_scores(NOISE_PILOTS // 10 if options.quick else NOISE_PILOTS).mean()
    note = f"{noise['is_called_chance']:.0f}% are called chance"
    yield Row("Pure noise: % of intervals that hold chance", noise["covers"], at_least=85, note=note)
