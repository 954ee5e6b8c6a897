"""What is read from the pilot's SVMs and committee. docs/forecast.md says what each family tells."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import expit

from svmcurves._analysis.forecast.committee import Committee
from svmcurves._analysis.forecast.measuring import Validation, mean_error
from svmcurves._analysis.forecast.metric import Metric
from svmcurves._analysis.forecast.pilot import Pilot

Readings = Iterator[tuple[str, float]]

# Smoothed counts of the rows whose margin is below an edge, as (edge, sharpness). They scatter less than
# the count of errors, and they tell near misses, which more rows mend, from gross ones, which they do not.
_STEPS = {"sharp": (0.0, 8.0), "soft": (0.0, 2.5), "gross": (-0.7, 5.0)}
_MOST_HINGE = 3.0


def svm_losses(svm: Validation, metric: Metric) -> Readings:
    yield "training error", mean_error(svm.training, metric)
    if not metric.has_classes:
        yield "median miss", float(np.median([np.abs(one.predicted - one.truth) for one in svm.held_out]))
        return
    trained = np.concatenate([one.truth for one in svm.training])
    for rows, margins, classes in (
        ("held-out", svm.margins, svm.held_out[0].truth),
        ("training", svm.training_margins, trained),
    ):
        weights = metric.weights(classes)
        yield f"{rows} hinge", float(np.mean(weights * np.clip((1 - margins) / _MOST_HINGE, 0, 1)))
        for name, (edge, sharpness) in _STEPS.items():
            yield f"{rows} {name}", float(np.mean(weights * expit(sharpness * (edge - margins))))


def committee_losses(committee: Committee, metric: Metric) -> Readings:
    members = committee.members
    errors = {name: mean_error(member.held_out, metric) for name, member in members.items()}
    yield from ((f"{name} ridge error", error) for name, error in errors.items())
    yield "best ridge error", min(errors.values())
    if metric.has_classes:
        weights = metric.weights(committee.outcomes)
        for name, member in members.items():
            yield f"{name} ridge Brier", float(np.mean(weights * member.squares)) / 2


def table_traits(pilot: Pilot, committee: Committee) -> Readings:
    """In logarithms, as each acts by its order of magnitude."""
    traits = committee.shape | {f"{name} ridge penalty": one for name, one in committee.penalties.items()}
    if pilot.names:
        shares = np.unique(pilot.outcomes, return_counts=True)[1] / len(pilot.X)
        traits |= {"classes": len(shares), "perplexity": math.exp(-shares @ np.log(shares))}
    else:
        standard = (pilot.outcomes - pilot.outcomes.mean()) / pilot.outcomes.std()
        traits |= {"kurtosis": np.mean(standard**4)}
    return ((f"log {name}", math.log(value)) for name, value in traits.items())
