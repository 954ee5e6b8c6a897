"""Signs that the columns say something about the outcome, each in standard errors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.stats import rankdata

from svmcurves._analysis.forecast.committee import Committee
from svmcurves._analysis.forecast.pilot import Pilot
from svmcurves._core.types import Floats
from svmcurves._svm.metrics import class_aucs
from svmcurves._svm.predictions import Predictions
from svmcurves._tables.prepare.standardizer import Standardizer

_SHUFFLES = 199  # labels without signal beat them all once in 200 pilots
_MOST_CELLS = 2_000_000  # of the table that is shuffled, which takes a second
# Leads in standard errors: one that noise often gives, and one that it hardly ever does.
_USUAL_LEAD, _SURE_LEAD = 0.5, 3.0


@dataclass(frozen=True)
class Signs:
    own_lead: float  # the SVM's
    quick_lead: float = 0.0  # the committee's best
    column: str | None = None  # one that tells alone

    @classmethod
    def of(cls, pilot: Pilot, held_out: Sequence[Predictions], committee: Committee) -> "Signs":
        """It looks further only if the SVM has not surely learned something."""
        own = cls(_lead(held_out, pilot))
        if own.has_learned:
            return own
        quick_lead = max(_lead(member.held_out, pilot) for member in committee.members.values())
        return cls(own.own_lead, quick_lead, _telling_column(pilot))

    @property
    def has_learned(self) -> bool:
        return self.own_lead > _SURE_LEAD

    @property
    def belief(self) -> float:
        """From 0 for a pilot that is typical of noise, to 1 for one that noise hardly ever gives."""
        if self.column is not None:
            return 1.0
        return float(np.interp(max(self.own_lead, self.quick_lead), [_USUAL_LEAD, _SURE_LEAD], [0, 1]))

    @property
    def is_like_chance(self) -> bool:
        return self.belief < 1


def _lead(held_out: Sequence[Predictions], pilot: Pilot) -> float:
    """Of a learner's ranking of the held-out rows over chance."""
    outcomes = held_out[0].truth
    independent = min(pilot.distinct / len(outcomes), 1)
    if not pilot.names:
        return float(
            np.mean([_rank_correlation(one) for one in held_out]) * math.sqrt(independent * len(outcomes))
        )
    if not np.ptp(outcomes):
        return 0.0
    areas = np.mean([class_aucs(one.scores, one.truth, one.folds, one.weights) for one in held_out], axis=0)
    counts = np.minimum(np.bincount(outcomes, minlength=len(pilot.names)), pilot.class_counts)
    counts = counts[counts > 0]
    precisions = 12 / (1 / counts + 1 / (counts.sum() - counts))  # Mann and Whitney's
    # The classes' AUCs are tied by one constraint: with two classes they are equal.
    return float(precisions @ (areas - 0.5) / math.sqrt(precisions.sum() / (1 - 1 / len(counts))))


def _telling_column(pilot: Pilot) -> str | None:
    """One that goes with the outcome more closely than any column does with shuffled outcomes.

    An SVM can lose such a column among many that say nothing.
    """
    random = np.random.default_rng(0)
    rows = random.permutation(np.unique(pilot.groups, return_index=True)[1])[
        : _MOST_CELLS // pilot.X.shape[1]
    ]
    ranks, outcomes = _standard_ranks(pilot.X[rows]), pilot.outcomes[rows]
    if pilot.names:  # Kruskal and Wallis's statistic
        sizes = np.bincount(outcomes)[outcomes]
        contrasts = sparse.csc_array((sizes**-0.5, (outcomes, np.arange(len(rows)))))
    else:  # Spearman's
        contrasts = _standard_ranks(outcomes[:, None]).T

    def closeness(order: Floats) -> Floats:
        return np.asarray(np.sum((contrasts @ ranks[order]) ** 2, axis=0))

    found = closeness(np.arange(len(rows)))
    is_luck = any(
        closeness(random.permutation(len(rows))).max() >= 0.999 * found.max() for _ in range(_SHUFFLES)
    )
    return None if is_luck else pilot.sources[int(found.argmax())]


def _standard_ranks(X: Floats) -> Floats:
    ranks = rankdata(Standardizer.of(X)(X), axis=0)
    return Standardizer.of(ranks)(ranks)


def _rank_correlation(found: Predictions) -> float:
    """Each fold's model has its own offset, which the mean of the fold's predictions takes out."""
    means = np.bincount(found.folds, found.predicted)[found.folds] / np.bincount(found.folds)[found.folds]
    ranks = _standard_ranks(np.column_stack([found.predicted - means, found.truth]))
    return float(np.mean(ranks[:, 0] * ranks[:, 1]))
