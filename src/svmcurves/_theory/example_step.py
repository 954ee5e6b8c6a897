"""One example against the rest: the step that all theories share, for any loss and any labels.

A batch has a row for each point of a curve and each node, with the nodes running fastest. The labels split a
row into branches, such as its two classes. In each, the margin or residual u is a Gaussian times a factor.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from svmcurves._core.quadrature import STEP_EDGES, Panels
from svmcurves._core.types import Floats, Indices
from svmcurves._tasks.learner import Learner
from svmcurves._theory.forces import force_of
from svmcurves.labels._labels import TwoClasses
from svmcurves.losses._probing import probes

CurveColumns = dict[str, Floats]
STIFF_SHARE = "_stiff_share"  # A, as a hidden column
_MOST_BALANCING_STEPS = 200
_ROWS_AT_ONCE = 400  # their nodes then stay in the processor's cache
_WHOLE = 1 - 1e-9  # a share that differs from 1 by quadrature alone

# Added to the residuals' variance. Without noise a student can become exact, where no relative miss exists.
LEAST_VARIANCE = 1e-13


@dataclass(frozen=True)
class Fields:
    """The student's field before an example is learned. With real labels it is the field less the teacher's.

    Its mean enters as the `reach`: how far it lies below the target, in standard deviations. A strongly
    penalized hinge has a huge κ̃ and a reach near 1, which the mean itself could not resolve.
    """

    kappa: Floats  # κ̃, the inverse standard deviation
    reach: Floats
    overlap: Floats  # R, the correlation with the teacher's field
    sine: Floats  # √(1 − R²)
    response: Floats  # V, with C

    def take(self, rows: Indices | slice) -> "Fields":
        return Fields(*(values[rows] for values in vars(self).values()))

    def divided(self, factor: Floats) -> "Fields":
        """Return the fields of a margin, divided by the factor."""
        kappa = self.kappa * factor
        return replace(self, kappa=kappa, reach=kappa - (self.kappa - self.reach))

    def widened(self, extra: Floats) -> "Fields":
        """Return the fields with more variance that is unrelated to the teacher, or with less."""
        own = self.sine**2  # in units of the old variance, as the rest is
        own = np.maximum(own + extra * self.kappa**2, 1e-4 * own + 1e-200)
        spread = np.sqrt(self.overlap**2 + own)
        return Fields(
            self.kappa / spread,
            self.reach / spread,
            self.overlap / spread,
            np.sqrt(own) / spread,
            self.response,
        )


@dataclass(frozen=True)
class TeacherField:
    """Given u, the teacher's field is Gaussian, and the labels say how likely the branch's class is."""

    labels: TwoClasses
    mean: Floats  # of its excess over the threshold, where the standardized u is 0
    lean: Floats  # that mean's slope
    scatter: Floats

    def take(self, rows: slice) -> "TeacherField":
        return TeacherField(self.labels, self.mean[rows], self.lean[rows], self.scatter[rows])

    def edges(self) -> Floats:
        """Return the values of the standardized u that resolve the labels' steps, as [row, edge]."""
        around = np.hypot(self.scatter, self.labels.blur)[:, None] * STEP_EDGES - self.mean[:, None]
        return np.concatenate([(around + step) / self.lean[:, None] for step in self.labels.steps], axis=1)

    def excess(self, rule: Panels) -> tuple[Floats, Floats]:
        """Return the excess's mean and standard deviation at the rule's nodes."""
        mean = rule.spread(self.lean) * rule.nodes
        mean += rule.spread(self.mean)
        return mean, rule.spread(self.scatter)

    def density(self, rule: Panels) -> Floats:
        return self.labels.chance(*self.excess(rule)) * rule.weights


@dataclass(frozen=True)
class Branches:
    """The batch once for each branch, in that branch's own standard deviations of u."""

    kappa: Floats
    reach: Floats
    response: Floats  # with the class's weight
    signs: Floats | float = 1.0  # ∂u/∂h; 0 for a branch that stands for two mirrored classes
    widening: Floats | float = 1.0  # the branch's standard deviation over the field's
    share: Floats | float = 1.0  # a constant factor on the Gaussian density
    teacher: TeacherField | None = None  # gives a further factor, which depends on u

    def parts(self) -> list[slice]:
        return [slice(at, at + _ROWS_AT_ONCE) for at in range(0, len(self.kappa), _ROWS_AT_ONCE)]


@dataclass(frozen=True)
class Averages:
    stiffness: Floats  # A = E[−F′]
    power: Floats  # B = E[F²], twice the paper's I₁ (equation 15)
    pull: Floats  # G/(1 − 2f), along the teacher; twice I₂ (equation 16)
    work: Floats  # E[F (u + F)]; for the hard margin, twice I₃ (equation 17)
    work_size: Floats  # E|F (u + F)|, against which its rounding is judged
    imbalance: Floats  # the mean force on the field, which an intercept brings to zero
    force_size: Floats  # E|F|
    push: Floats  # E[F]


@dataclass(frozen=True)
class _Learned:
    """The examples at a quadrature rule's nodes."""

    rule: Panels
    piece: Indices
    kappa: Floats
    density: Floats
    tilt: Floats | None  # the density's derivative by a shift of the teacher's field
    force: Floats
    stiffness: Floats
    rested: Floats  # u + F

    def totals(self) -> list[Floats]:
        """Integrate the quantities of `Averages`, in their order."""
        rule = self.rule
        push = self.density * self.force
        size = np.abs(push)
        return [
            rule.total(self.density, self.stiffness),
            rule.total(push, self.force),
            np.zeros(rule.count) if self.tilt is None else rule.total(self.tilt, self.force),
            rule.total(push, self.rested),
            rule.total(size, np.abs(self.rested)),
            rule.total(push),
            rule.total(size),
        ]


class ExampleModel(ABC):
    """A learner and the labels' model. A subclass gives the branches, and the scores on fresh examples."""

    target = 1.0
    fidelity = 1.0  # 1 − 2f, which `Averages.pull` leaves out so that it survives random labels
    is_symmetric: bool  # the student's mean field is then zero
    are_alike = False  # the classes mirror each other, if not at each node
    is_lopsided = False  # the positive class outweighs the negative one
    minority_share = 0.5
    lead = np.inf  # of one class's total weight over the other's, in one example's standard deviations
    pulling_share = 1.0  # of the examples, those that pull on a student that has learned nothing

    def __init__(self, learner: Learner, weights: Floats) -> None:
        """`weights` are the nodes' probabilities."""
        self.learner = learner
        self.weights = weights
        self.force = force_of(learner, self.target)

    @property
    def can_collapse(self) -> bool:
        """Whether the best student may have no weights, and name the heavier class by its intercept alone."""
        return self.force.is_hinged and self.is_lopsided and self.learner.fit_intercept

    @abstractmethod
    def branches(self, fields: Fields) -> Branches: ...

    @abstractmethod
    def error(self, fields: Fields) -> Floats:
        """Return the test error at each point, at a fraction of the cost of all scores."""

    @abstractmethod
    def test_scores(self, fields: Fields, shared: Floats | float = 0.0) -> CurveColumns:
        """Return the scores on fresh examples at each point.

        `shared` is the part of each row's variance that moves all fields alike.
        """

    @abstractmethod
    def training_scores(self, fields: Fields) -> CurveColumns:
        """Return the scores on the training examples at each point."""

    def test_loss(self, fields: Fields) -> CurveColumns:
        """Return the mean loss of fresh examples, which do not move the student. A wall has none."""
        if self.learner.C is None:
            return {"test_loss": np.full(len(fields.kappa) // len(self.weights), np.nan)}
        unmoved = replace(fields, response=np.full(len(fields.kappa), 1e-300))
        return {"test_loss": self._after_learning(unmoved)["train_loss"]}

    def averages(self, fields: Fields) -> Averages:
        branches = self.branches(fields)
        totals = np.concatenate([self._learn(branches, part).totals() for part in branches.parts()], axis=1)
        totals *= branches.share
        stiffness, power, pull, work, work_size, push, size = totals
        wider = branches.widening
        totals = np.array(
            [
                stiffness,
                power * wider**2,
                pull,
                work,
                work_size,
                push * (wider * branches.signs),
                size * wider,
                push * wider,
            ]
        )
        return Averages(*totals.reshape(len(totals), -1, len(fields.kappa)).sum(axis=1))

    def balanced(self, fields: Fields) -> Fields:
        """Move a single node's fields to the reach at which the mean force vanishes.

        This is Newton's method inside a bracket.
        """
        reach = fields.reach.copy()
        low = np.full(len(reach), -np.inf)
        high = np.full(len(reach), np.inf)
        stride = 1 + np.abs(reach)
        fields = replace(fields, reach=reach)
        todo = np.arange(len(reach))
        for _ in range(_MOST_BALANCING_STEPS):
            here = reach[todo]
            averages = self.averages(fields.take(todo))
            excess = averages.imbalance  # grows with the reach, at the rate A
            low[todo] = np.where(excess < 0, here, low[todo])
            high[todo] = np.where(excess > 0, here, high[todo])
            step = np.clip(-excess / (averages.stiffness + 1e-300), -stride[todo], stride[todo])
            stride[todo] *= 4
            # One Newton step from this close leaves only rounding.
            close = ~(np.abs(excess) > 1e-8 * averages.force_size) | (np.abs(step) <= 1e-15 * np.abs(here))
            close &= ~(np.abs(step) > 1e-7 * (1 + np.abs(here)))
            inside = (here + step > low[todo]) & (here + step < high[todo])
            reach[todo] = here + step
            outside = todo[~(inside | close)]
            reach[outside] = (low[outside] + high[outside]) / 2
            todo = todo[~close & (high[todo] - low[todo] > 1e-15 * np.abs(here))]
            if len(todo) == 0:
                return fields
        reach[todo] = np.nan
        return fields

    def unbalanced_share(self, push: Floats, power: Floats) -> Floats:
        """Return the share of the pull's power that can move an intercept, given E[F] and E[F²]."""
        return np.ones(len(push))

    def trivial_scores(self, tested: "ExampleModel") -> dict[str, float]:
        """Return the scores of a student without weights, on these examples and on the `tested` ones."""
        return {}

    def at_nodes(self, values: Floats, count: int) -> Floats:
        """Line up one value for each node with a batch's `count` rows."""
        return values.repeat(count) if len(values) == 1 else np.tile(values, count // len(values))

    def over_nodes(self, values: Floats) -> Floats:
        """Return the mean at each point."""
        return np.asarray(values.reshape(*values.shape[:-1], -1, len(self.weights)) @ self.weights)

    def _after_learning(self, fields: Fields, **measures: Callable[[Floats], Floats]) -> CurveColumns:
        """Return the support vectors' share (equation 20), the mean loss, and the mean `measures` of z."""
        branches = self.branches(fields)
        measures = measures | {"train_loss": self.learner.loss.value}

        def totals(part: slice) -> list[Floats]:
            at = self._learn(branches, part, is_scoring=True)
            z = at.rested / at.kappa
            values = [
                self.force.is_active(at.piece),
                at.stiffness,
                *(measure(z) for measure in measures.values()),
            ]
            return [at.rule.total(at.density, one) for one in values]

        found = np.concatenate([totals(part) for part in branches.parts()], axis=1) * branches.share
        support, stiffness, *means = self.over_nodes(
            found.reshape(len(found), -1, len(fields.kappa)).sum(axis=1)
        )
        return {
            "sv_fraction": np.where(support > _WHOLE, 1.0, support),
            STIFF_SHARE: stiffness,
            **dict(zip(measures, means, strict=True)),
        }

    def _learn(self, branches: Branches, part: slice, *, is_scoring: bool = False) -> _Learned:
        kappa = branches.kappa[part]
        reach = branches.reach[part]
        response = branches.response[part]
        teacher = None if branches.teacher is None else branches.teacher.take(part)
        centre = self.target * kappa - reach
        kinks = reach[:, None] - self.force.corners(kappa, response, np.abs(reach) + 10)
        breaks = [kinks] if teacher is None else [kinks, teacher.edges()]
        if is_scoring and self.learner.C:  # the training error jumps where z changes its sign
            breaks.append((kappa * response * self.learner.loss.slope(np.zeros(1)) - centre)[:, None])
        rule = Panels.around(np.concatenate(breaks, axis=1), reach if self.force.is_sparse else None)

        piece = (rule.left >= kinks[rule.owner]).sum(axis=1, keepdims=True)
        shortfall = rule.spread(reach) - rule.nodes
        kappa = rule.spread(kappa)
        force, stiffness = self.force.at(shortfall, kappa, rule.spread(response), piece)
        rested = rule.nodes + rule.spread(centre) + force
        density = rule.weights
        tilt = None
        if teacher is not None:
            excess = teacher.excess(rule)
            density = rule.weights * teacher.labels.chance(*excess)
            tilt = None if is_scoring else rule.weights * teacher.labels.tilt(*excess)
        return _Learned(rule, piece, kappa, density, tilt, force, stiffness, rested)


class Residuals(ExampleModel):
    target = 0.0

    def __init__(self, learner: Learner, weights: Floats, noise: Sequence[tuple[float, float]]) -> None:
        """`noise` lists each component's share and variance."""
        super().__init__(learner, weights)
        self._shares, self._variances = np.transpose(noise)
        z = probes(learner.loss)
        self.is_symmetric = np.allclose(learner.loss.slope(z), -learner.loss.slope(-z), 1e-12, 1e-15)
        tube = np.abs(z[learner.loss.slope(z) == 0]).max(initial=0)
        spreads = np.sqrt(1 + self._variances - self._variances.min())  # of a teacher's labels
        self.pulling_share = float(self._shares @ (2 * ndtr(-tube / spreads)))

    def branches(self, fields: Fields) -> Branches:
        widening = np.sqrt(1 + self._variances[:, None] * fields.kappa**2)
        shares = self._shares.repeat(len(fields.kappa))
        return Branches(
            (fields.kappa / widening).ravel(),
            (fields.reach / widening).ravel(),
            np.concatenate([fields.response] * len(widening)),
            widening=widening.ravel(),
            share=shares,
        )

    def errors(self, fields: Fields) -> Floats:
        """Return each row's mean squared error, without the noise."""
        return np.asarray((1 + fields.reach**2) / fields.kappa**2)

    def error(self, fields: Fields) -> Floats:
        return np.asarray(self.over_nodes(self.errors(fields)) + self._shares @ self._variances)

    def test_scores(self, fields: Fields, shared: Floats | float = 0.0) -> CurveColumns:
        mse = self.error(fields)
        return {"error": mse, "mse": mse, "excess_mse": self.over_nodes(self.errors(fields))}

    def training_scores(self, fields: Fields) -> CurveColumns:
        return self._after_learning(fields, train_mse=np.square)
