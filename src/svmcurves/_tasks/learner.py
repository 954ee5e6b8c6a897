"""The learning rule, checked once and shared by the theory and the simulations."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any, Literal

import numpy as np

from svmcurves._core import checks
from svmcurves._core.errors import DataError
from svmcurves._core.records import is_ours
from svmcurves._core.types import Floats
from svmcurves._tasks.task import Task, class_count, class_names, is_regression, is_separable
from svmcurves.losses import EpsilonInsensitive, Huber, Loss
from svmcurves.losses._classic import HardMargin, Hinge, Logistic, Square, SquaredHinge
from svmcurves.losses._probing import check_loss, loss_from_record, loss_record

ClassWeights = tuple[float, ...] | Literal["balanced"] | None  # in the order of the task's `class_names`
_MOST_WEIGHT = 1e6
_NO_RIDGE = 1e12  # C × the weakest block's power that stands for infinity
_HARDLY_A_RIDGE = 1e7  # the same for other losses than the square, whose equations turn too sharply for more
_WIDE_MARGIN = 100.0  # beyond any knot, and short of where a smooth loss's slope underflows
_FAR = 1e6  # a residual, beyond any tube


class Rule(Enum):
    MINIMUM = auto()  # of ‖w‖²/2 + C Σ loss
    GIBBS = auto()  # a draw from the version space
    BAYES = auto()  # the lower bound, with no student


_NAMED: dict[str, tuple[Loss, Rule]] = {
    "hard_margin": (HardMargin(), Rule.MINIMUM),
    "hinge": (Hinge(), Rule.MINIMUM),
    "squared_hinge": (SquaredHinge(), Rule.MINIMUM),
    "logistic": (Logistic(), Rule.MINIMUM),
    "square": (Square(1.0), Rule.MINIMUM),
    "gibbs": (HardMargin(), Rule.GIBBS),
    "bayes": (HardMargin(), Rule.BAYES),
}
_WITH_DEFAULTS = {"epsilon_insensitive": EpsilonInsensitive(), "huber": Huber()}


@dataclass(frozen=True)
class Learner:
    """`C` is None unless it weighs a loss. An infinite one is the limit of a vanishing penalty."""

    given: str | Loss  # as results show it
    loss: Loss
    rule: Rule = Rule.MINIMUM
    C: float | None = None
    margin: float = 0.0
    fit_intercept: bool = False
    class_weights: ClassWeights = None
    class_keys: tuple[Any, ...] = field(
        default=(1, -1), compare=False
    )  # under which results show the weights

    @classmethod
    def of(cls, given: str | Loss, *, has_real_labels: bool = False, **options: Any) -> "Learner":
        """Build a learner without any check."""
        loss, rule = (given, Rule.MINIMUM) if isinstance(given, Loss) else _NAMED[given]
        if has_real_labels and isinstance(loss, Square):
            loss = Square(0.0)
        return cls(given, loss, rule, **options)

    @property
    def is_hard_margin(self) -> bool:
        return self.rule is Rule.MINIMUM and self.C is None

    @property
    def needs_separable_data(self) -> bool:
        return self.rule is not Rule.BAYES and self.C is None

    @property
    def class_weight(self) -> dict[Any, float] | str | None:
        """The class weights as users give them."""
        weights = self.class_weights
        return dict(zip(self.class_keys, weights, strict=True)) if isinstance(weights, tuple) else weights

    @property
    def grows_without_end(self) -> bool:
        """Whether nothing stops the weights on examples that can be separated.

        They then near the hard margin's.
        """
        return math.inf == self.C and bool(self.loss.slope(np.array([_WIDE_MARGIN]))[0] < 0)

    def as_hard_margin(self) -> "Learner":
        return Learner.of("hard_margin", fit_intercept=self.fit_intercept)

    def with_least_ridge(self, weakest: float) -> "Learner":
        """Let a C stand for infinity that puts the ridge far below the `weakest` block's power."""
        return replace(self, C=(_NO_RIDGE if isinstance(self.loss, Square) else _HARDLY_A_RIDGE) / weakest)

    def weights_for(self, shares: Floats) -> Floats:
        """Return the weights of the classes, which have these shares or counts."""
        if isinstance(self.class_weights, str):
            return np.asarray(shares.sum() / (len(shares) * np.maximum(shares, 1e-300)))
        return np.array(self.class_weights or np.ones(len(shares)))

    def __str__(self) -> str:
        options = [f"{name}={value:g}" for name in ("C", "margin") if (value := getattr(self, name))]
        if self.class_weights:
            options.append(f"class_weight={self.class_weight!r}")
        if self.fit_intercept:
            options.append("with an intercept")
        return ", ".join([str(self.given), *options])

    def to_record(self) -> dict[str, Any]:
        """Store keys are its hash, so a new field must appear only when it is used."""
        record = {
            "name": self.given if isinstance(self.given, str) else loss_record(self.given),
            "C": "inf" if math.inf == self.C else self.C,
            "margin": self.margin,
            "fit_intercept": self.fit_intercept,
        }
        return record | ({"class_weights": self.class_weights} if self.class_weights else {})

    @classmethod
    def from_record(cls, record: Mapping[str, Any], task: Task) -> "Learner":
        name = record["name"]
        weights = record.get("class_weights")
        given = (
            checks.choice("A stored learner", name, _NAMED)
            if isinstance(name, str)
            else loss_from_record(name)
        )
        return cls.of(
            given,
            has_real_labels=is_regression(task),
            C=math.inf if record["C"] == "inf" else record["C"],
            margin=record["margin"],
            fit_intercept=record["fit_intercept"],
            class_weights=tuple(weights) if isinstance(weights, list) else weights,
            class_keys=_class_keys(task),
        )


def make_learner(
    task: Task,
    learner: str | Loss = "hard_margin",
    C: float | None = None,
    margin: float = 0.0,
    fit_intercept: bool = False,
    class_weight: Any = None,
) -> Learner:
    """Check the user's options against each other and against the task."""
    learner = checked_learner(task, learner)
    loss, rule = (learner, Rule.MINIMUM) if isinstance(learner, Loss) else _NAMED[learner]
    margin = checks.number("margin", margin, 0)
    if margin and rule is not Rule.GIBBS:
        raise DataError(f"margin applies to learner='gibbs' only, not to {learner!r}.")
    if class_count(task) and rule is not Rule.MINIMUM:
        raise DataError(
            f"learner={learner!r} is for two classes, and this task has many. Use another learner."
        )
    C = None if C is None else checks.positive("C", C, allow_inf=True)
    weights = _class_weights(task, class_weight)
    fit_intercept = checks.flag("fit_intercept", fit_intercept)
    is_hinge = type(loss) in (Hinge, SquaredHinge)
    if math.inf == C and (learner == "hard_margin" or (is_hinge and is_separable(task, fit_intercept))):
        learner = "hard_margin"
        C = None
        weights = None
    elif isinstance(loss, HardMargin):
        for name, value in (("C", C), ("class_weight", weights)):
            if value is not None:
                raise DataError(
                    f"{name} does not apply to learner={learner!r}. Drop {name}, or use the learner 'hinge'."
                )
    elif C is None:
        raise DataError(f"learner={learner!r} needs a C, the weight of the loss; for example C=1.")
    return Learner.of(
        learner,
        has_real_labels=is_regression(task),
        C=C,
        margin=margin,
        fit_intercept=fit_intercept,
        class_weights=weights,
        class_keys=_class_keys(task),
    )


def checked_learner(task: Task, learner: object) -> str | Loss:
    """Return a name or a loss that suits the task's labels."""
    if not isinstance(learner, Loss):
        name = checks.choice("learner, unless a losses.Loss,", learner, [*_NAMED, *_WITH_DEFAULTS])
        learner = _WITH_DEFAULTS.get(name, name)
    elif not is_ours(learner):
        check_loss(learner)
    assert isinstance(learner, str | Loss)
    loss = Learner.of(learner, has_real_labels=is_regression(task)).loss
    with np.errstate(all="ignore"):
        below, beside_zero, above = loss.slope(np.array([-_FAR, 1e-12, _FAR]))
    if is_regression(task) and (below >= 0 or above <= 0):
        raise DataError(
            f"learner={learner!r} is for two classes, and this task has real labels. Use 'square' with a C "
            "for ridge regression, 'epsilon_insensitive', 'huber', or another loss that rises on both sides."
        )
    if not is_regression(task) and beside_zero >= 0:
        raise DataError(
            f"learner={learner!r} does not reward a positive margin, so it is for real labels, and this task "
            "has two classes. Use labels.Real, regression=True for a table, or a learner such as 'hinge'."
        )
    return learner


def _class_keys(task: Task) -> tuple[Any, ...]:
    return class_names(task) if class_count(task) else (1, -1)


def _class_weights(task: Task, given: Any) -> ClassWeights:
    if given is None:
        return None
    if is_regression(task):
        raise DataError("class_weight is for two classes, and this task has real labels. Leave it out.")
    if isinstance(given, str) and given == "balanced":
        return "balanced"
    names = class_names(task)
    for keys in (names, _class_keys(task)):
        if isinstance(given, Mapping) and all(key in keys for key in given):
            weights = tuple(
                checks.number(f"class_weight[{key!r}]", given.get(key, 1), 1 / _MOST_WEIGHT, _MOST_WEIGHT)
                for key in keys
            )
            return None if set(weights) == {1} else weights
    wanted = f"the keys {names[0]!r} and {names[1]!r} for the positive and the negative class"
    if class_count(task):
        wanted = f"classes as its keys, such as {names[0]!r} and {names[1]!r}"
    raise DataError(f"class_weight must be 'balanced', or a dictionary with {wanted}; got {given!r}.")
