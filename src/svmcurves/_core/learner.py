"""The learning rule, checked once and shared by the theory and the simulations."""

import math
from dataclasses import dataclass

from svmcurves._core import checks
from svmcurves._core.errors import DataError

LOSSES = ("hinge", "squared_hinge", "logistic", "square")
LEARNERS = ("hard_margin", *LOSSES, "gibbs", "bayes")


@dataclass(frozen=True)
class Learner:
    """A learning rule. `C` is None unless it minimizes |w|²/2 + C Σ loss.

    It is infinite only for the square loss: least squares, with the least norm.
    """

    name: str
    C: float | None = None
    margin: float = 0.0
    fit_intercept: bool = False

    @property
    def needs_separable_data(self) -> bool:
        return self.name in ("hard_margin", "gibbs")


def make_learner(name: str, C: float | None, margin: float, fit_intercept: bool) -> Learner:
    """Check the user's options against each other."""
    checks.choice("learner", name, LEARNERS)
    margin = checks.number("margin", margin, 0)
    if margin and name != "gibbs":
        raise DataError(f"margin applies to learner='gibbs' only, not to {name!r}.")
    if C is not None:
        C = checks.positive("C", C, allow_inf=True)
    if math.inf == C and name in ("hard_margin", "hinge", "squared_hinge"):
        name, C = "hard_margin", None
    if name not in LOSSES:
        if C is not None:
            raise DataError(f"C does not apply to learner={name!r}. Drop C, or use the learner 'hinge'.")
    elif C is None or (math.inf == C and name != "square"):
        raise DataError(f"learner={name!r} needs a finite C, the weight of the loss; for example C=1.")
    return Learner(name, C, margin, checks.flag("fit_intercept", fit_intercept))
