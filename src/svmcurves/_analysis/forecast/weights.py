"""The regression of a pilot's gain on its evidence. `python -m benchmarks.corpus` fits weights.json."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np

from svmcurves._analysis.forecast.evidence import Evidence
from svmcurves._analysis.forecast.metric import Metric
from svmcurves._core.types import Floats

FILE = files(__package__) / "weights.json"
NINETY = 1.645  # standard errors on each side of a 90% interval


def terms(evidence: Evidence) -> dict[str, float]:
    """Each loss enters as its distance from the cross-validated error, on the steady scale."""
    level, (quarter, half) = float(evidence.scale.steady(evidence.errors[-1])), evidence.errors[-3:-1]
    losses = {"quarter's error": quarter, "half's error": half, **evidence.losses}
    if evidence.metric.has_classes:
        losses |= {"baseline": evidence.baseline, "chance": evidence.chance}
    distances = {name: float(evidence.scale.steady(loss)) - level for name, loss in losses.items()}
    return {"constant": 1.0, "level": level, **distances, **evidence.traits}


def kinds(evidence: Evidence) -> Floats:
    """Which of a term's weights apply: the common one, and those for many classes, other metrics, tuning."""
    is_other = evidence.metric not in (Metric.ERROR, Metric.MAE)
    return np.array([True, evidence.classes > 2, is_other, evidence.setting.is_tuned], float)


def doubts(evidence: Evidence, progress: Floats, gains: Floats) -> Floats:
    """Independent parts of the scatter: the luck of the level and of the terms, the distance, the gain."""
    luck = np.full(len(progress), evidence.scale.luck)
    return np.column_stack([luck, luck * progress, progress, gains])


@dataclass(frozen=True)
class Weights:
    """For classes, or for quantities."""

    terms: Mapping[str, Sequence[float]]  # the least and the most that count, then a weight for each kind
    # For each `scatter_group`, the weights of the later `doubts`, below the forecast and above it.
    below: Mapping[str, Sequence[float]]
    above: Mapping[str, Sequence[float]]

    def gain(self, evidence: Evidence) -> float:
        """On the steady scale, with ever more rows. A term counts only within the corpus's range.

        A predicted loss means that the pilot was lucky, not that labels do harm, so it counts as no gain.
        """
        table, found = np.array(list(self.terms.values())), terms(evidence)
        values = np.clip([found[name] for name in self.terms], table[:, 0], table[:, 1])
        return max(float(values @ table[:, 2:] @ kinds(evidence)), 0.0)

    def reach(self, evidence: Evidence, progress: Floats, gains: Floats) -> Floats:
        """[side, size]: how far the 90% interval goes below and above the forecast, on the steady scale."""
        group = scatter_group(evidence)
        weights = np.array([[NINETY, *side[group]] for side in (self.below, self.above)])
        return np.asarray(np.sqrt(weights**2 @ doubts(evidence, progress, gains).T ** 2))


def scatter_group(evidence: Evidence) -> str:
    model = "tuned" if evidence.setting.is_tuned else "fixed"
    return model + ", many classes" * (evidence.classes > 2) + ", AUC" * (evidence.metric is Metric.AUC)


def outcome_of(metric: Metric) -> str:
    return "classes" if metric.has_classes else "quantities"


@cache
def fitted_weights(metric: Metric) -> Weights:
    return Weights(**json.loads(FILE.read_text())[outcome_of(metric)])
