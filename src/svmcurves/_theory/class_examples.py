"""Examples of two classes, whose label either is given at each node or follows the teacher's field."""

import math
from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from svmcurves._core.quadrature import Panels, normal_density, ranking_rule
from svmcurves._core.types import Floats, Indices
from svmcurves._tasks.columns import confusion_columns
from svmcurves._tasks.learner import Learner, Rule
from svmcurves._theory.example_step import Branches, CurveColumns, ExampleModel, Fields, TeacherField
from svmcurves.labels._labels import TwoClasses

_LEAST_UNBALANCED = 1e-12  # keeps the share's roots differentiable
_MOST_RANKED = 1000  # nodes of a class; more are thinned evenly, which moves the AUC by under 1e-3

# The AUC's panels, in typical standard deviations of the student's field and in widths of the labels' steps.
_RANKED_EDGES = np.array([-9, -4.5, -2, 0, 2, 4.5, 9])
_HEAVY_TAILS = np.array([-25, 25])
_RANKED_STEP = np.array([-6, -2, 2, 6])


def is_mirrored(learner: Learner, shares: Floats) -> bool:
    """Tell whether the negative class outweighs the positive one. The theories then swap them.

    The reach is that of the positive class, and the hinge loss pins the heavier class on its margin.
    """
    positive, negative = shares * learner.weights_for(shares)
    return bool(negative > positive * (1 + 1e-12))


class ClassExamples(ExampleModel):
    def __init__(self, learner: Learner, weights: Floats, shares: Floats, *, is_mirrored: bool) -> None:
        """The classes' `shares` are as the user names them."""
        super().__init__(learner, weights)
        order = slice(None, None, -1 if is_mirrored else 1)
        self.is_mirrored = is_mirrored
        self.minority_share = float(shares.min())
        self.shares = shares[order]
        self.class_weights = learner.weights_for(shares)[order]
        positive, negative = self.shares * self.class_weights
        self.lead = abs(positive - negative) / (self.class_weights.sum() * np.sqrt(self.shares.prod()))
        self.is_lopsided = bool(positive > negative * (1 + 1e-12))

    @abstractmethod
    def class_errors(self, fields: Fields) -> Floats:
        """Return the errors as [class, point], with the heavier class first."""

    @abstractmethod
    def auc(self, fields: Fields, shared: Floats | float) -> Floats: ...

    def error(self, fields: Fields) -> Floats:
        return self.error_of(self.class_errors(fields))

    def error_of(self, errors: Floats) -> Floats:
        is_present = self.shares > 0
        return np.asarray(self.shares[is_present] @ errors[is_present])

    def test_scores(self, fields: Fields, shared: Floats | float = 0.0) -> CurveColumns:
        return self._scores(self.class_errors(fields), self.auc(fields, shared))

    def training_scores(self, fields: Fields) -> CurveColumns:
        if self.learner.rule is Rule.GIBBS:
            missing = np.full(len(fields.kappa), np.nan)
            return {"sv_fraction": missing, "train_error": np.zeros(len(missing)), "train_loss": missing}
        can_err = bool(self.learner.C)  # the hard margin fits every example
        return self._after_learning(fields, train_error=lambda z: np.where(can_err & (z < 0), 1.0, 0.0))

    def unbalanced_share(self, push: Floats, power: Floats) -> Floats:
        """Balanced weights follow each training set's counts, so only the pull within the classes is left.

        An intercept gives each class half of E[F].
        """
        if self.learner.class_weights != "balanced":
            return super().unbalanced_share(push, power)
        between = push**2 / (4 * self.shares.prod())
        return np.asarray(np.maximum(1 - between / (power + 1e-300), _LEAST_UNBALANCED))

    def trivial_scores(self, tested: ExampleModel) -> dict[str, float]:
        """Score a student that always names the heavier class, whose margin is then 1."""
        assert isinstance(tested, ClassExamples)
        found = tested._scores(errors=np.array([0.0, 1.0]), auc=np.array(0.5))
        scores = {name: float(value) for name, value in found.items()}
        # It misses all of the lighter class, which weights can make the larger one.
        missed = self.minority_share if self.shares[1] <= self.shares[0] else 1 - self.minority_share
        if tested is self:
            scores["error"] = missed
        loss = float(self.learner.loss.value(np.array([-1.0]))[0])
        return scores | {
            "train_error": missed,
            "train_loss": loss * missed,
            "test_loss": loss * scores["error"],
        }

    def _scores(self, errors: Floats, auc: Floats) -> CurveColumns:
        """Return the test scores, given each class's error."""
        order = slice(None, None, -1 if self.is_mirrored else 1)
        positive, negative = errors[order]
        shares = self.shares[order]
        wrong = (
            shares[0] * np.nan_to_num(positive),
            shares[1] * np.nan_to_num(negative),
        )  # a class may be absent
        confusion = [[shares[0] - wrong[0], wrong[0]], [wrong[1], shares[1] - wrong[1]]]
        return confusion_columns(confusion) | {
            "error": self.error_of(errors),
            "error_positive": positive,
            "error_negative": negative,
            "balanced_error": (positive + negative) / 2,
            "auc": np.clip(auc, 0, 1),
        }


class GivenClasses(ClassExamples):
    """Each node has a label of its own: it is a table's row, or a mixture's class."""

    is_symmetric = False

    def __init__(
        self, learner: Learner, weights: Floats, signs: Floats, trained: ClassExamples | None = None
    ) -> None:
        """Test examples are mirrored if those are that the student is `trained` on."""
        shares = np.array([weights[signs == sign].sum() for sign in (1, -1)])
        mirrored = is_mirrored(learner, shares) if trained is None else trained.is_mirrored
        super().__init__(learner, weights, shares, is_mirrored=mirrored)
        self.signs = -signs if self.is_mirrored else signs
        self._costs = self.class_weights[(self.signs < 0).astype(int)]

    def branches(self, fields: Fields) -> Branches:
        count = len(fields.kappa)
        signs = self.at_nodes(self.signs, count)
        reach = np.where(signs > 0, fields.reach, 2 * fields.kappa - fields.reach)
        response = fields.response * self.at_nodes(self._costs, count)
        return Branches(fields.kappa, reach, response, signs)

    def errors(self, fields: Fields) -> Floats:
        """Return each row's chance of being misclassified."""
        return np.asarray(ndtr(self.at_nodes(self.signs, len(fields.kappa)) * (fields.reach - fields.kappa)))

    @np.errstate(invalid="ignore")
    def class_errors(self, fields: Fields) -> Floats:
        weights = np.array([self.signs > 0, self.signs < 0]) * self.weights / self.shares[:, None]
        return np.asarray(weights @ self.errors(fields).reshape(-1, len(self.signs)).T)

    def auc(self, fields: Fields, shared: Floats | float) -> Floats:
        shape = -1, len(self.signs)
        means = (-fields.reach / fields.kappa).reshape(shape)
        variances = np.maximum(fields.kappa**-2 - shared, 1e-300).reshape(shape)
        return np.array([self._ranked(*point) for point in zip(means, variances, strict=True)])

    def _ranked(self, means: Floats, variances: Floats) -> float:
        """Two nodes' fields are independent Gaussians. Those of one class are equally likely."""
        order = np.argsort(means)
        positive, negative = (_thinned(order[self.signs[order] == sign]) for sign in (1, -1))
        if not (len(positive) and len(negative)):
            return math.nan
        spreads = np.sqrt(variances[positive, None] + variances[negative])
        return float(ndtr((means[positive, None] - means[negative]) / spreads).mean())


def _thinned(nodes: Indices) -> Indices:
    count = min(len(nodes), _MOST_RANKED)
    return nodes.take(((np.arange(count) + 0.5) * len(nodes) / max(count, 1)).astype(int))


@dataclass(frozen=True, eq=False)
class TeacherNodes:
    """Each node's probability, and the mean and standard deviation there of the teacher's noisy field."""

    weights: Floats
    mean: Floats
    spread: Floats


_ONE_NODE = TeacherNodes(np.ones(1), np.zeros(1), np.ones(1))


def oriented_threshold(labels: TwoClasses, learner: Learner) -> float:
    """Return the threshold as the theories see it.

    Mirroring both fields swaps the classes, and changes nothing else.
    """
    return -labels.threshold if is_mirrored(learner, labels.shares()) else labels.threshold


def treats_classes_alike(labels: TwoClasses, learner: Learner) -> bool:
    return labels.threshold == 0 and not np.ptp(learner.weights_for(np.ones(2)))


class TeacherClasses(ClassExamples):
    def __init__(self, learner: Learner, labels: TwoClasses, nodes: TeacherNodes = _ONE_NODE) -> None:
        """The `nodes` are laid out for the `oriented_threshold`."""
        self.labels = labels
        self.nodes = nodes
        self.threshold = oriented_threshold(labels, learner)
        self.are_alike = treats_classes_alike(labels, learner)
        self.is_symmetric = self.are_alike and not nodes.mean.any()
        self.fidelity = 1 - 2 * labels.flip
        self._excess = nodes.mean - self.threshold
        masses = np.array([labels.chance(y * self._excess, nodes.spread) for y in (1, -1)]) @ nodes.weights
        self._drawn = float(masses.sum())
        shares = np.full(2, 0.5) if labels.threshold == 0 else masses / self._drawn
        mirrored = is_mirrored(learner, labels.shares())
        super().__init__(learner, nodes.weights, shares[::-1] if mirrored else shares, is_mirrored=mirrored)
        self.minority_share = float(labels.shares().min() / labels.shares().sum())

    def branches(self, fields: Fields) -> Branches:
        """Return the positive class and then the negative one, or one if they mirror each other."""
        count = len(fields.kappa)
        labels = self.labels
        excess = self.at_nodes(self._excess, count)
        spread = self.at_nodes(self.nodes.spread, count)
        lean = spread * np.where(np.abs(fields.overlap) < 1e-100, 1e-100, fields.overlap)
        kappa = fields.kappa
        reach = fields.reach
        response = fields.response
        scatter = spread * fields.sine
        if self.is_symmetric:
            signs = np.zeros(count)
            unit = 2 / self._drawn
            response = response * self.class_weights[0]
        else:
            signs = np.array([1.0, -1.0]).repeat(count)
            unit = 1 / self._drawn
            reach = np.concatenate([reach, 2 * kappa - reach])
            excess = np.concatenate([excess, -excess])
            response = (self.class_weights[:, None] * response).ravel()
            kappa, lean, scatter = (np.concatenate([one, one]) for one in (kappa, lean, scatter))
        return Branches(
            kappa, reach, response, signs, share=unit, teacher=TeacherField(labels, excess, lean, scatter)
        )

    def class_errors(self, fields: Fields) -> Floats:
        branches = self.branches(fields)

        def below_zero(part: slice) -> Floats:
            assert branches.teacher is not None
            teacher = branches.teacher.take(part)
            rule = Panels.around(teacher.edges(), branches.reach[part] - branches.kappa[part])
            return rule.total(teacher.density(rule))

        wrong = branches.share * np.concatenate([below_zero(part) for part in branches.parts()])
        wrong = self.over_nodes(wrong.reshape(-1, len(fields.kappa)))
        errors = np.tile(wrong.sum(axis=0), (2, 1)) if self.are_alike else wrong / self.shares[:, None]
        return np.asarray(np.minimum(errors, 1))

    def auc(self, fields: Fields, shared: Floats | float) -> Floats:
        """Rank the two classes' densities of the student's field, on panels that all nodes share."""
        nodes = self.nodes
        shape = (-1, len(self.weights))
        explained = fields.overlap / fields.kappa
        unexplained = np.maximum((fields.sine / fields.kappa) ** 2 - shared, 1e-12 * fields.kappa**-2)
        spread = np.sqrt(explained**2 + unexplained).reshape(shape)
        lean = nodes.spread * explained.reshape(shape) / spread
        scatter = nodes.spread * np.sqrt(unexplained).reshape(shape) / spread
        mean = (-fields.reach / fields.kappa).reshape(shape)
        is_folded = self.are_alike and not self.is_symmetric  # the nodes stand for their mirror images too
        mean = mean + 1 if is_folded else mean - (mean @ self.weights)[:, None]

        edges = self._ranking_edges(mean, spread, lean, scatter)
        places, weights, ranked = ranking_rule(np.hstack([edges, -edges]) if is_folded else edges)
        v = (places[:, None] - mean[..., None]) / spread[..., None]  # [point, node, place]
        # Each node keeps its whole mass, even if it is so narrow that the places only meet its tails.
        masses = normal_density(v)
        masses *= weights[:, None]
        masses *= self.weights[:, None] / masses.sum(axis=2, keepdims=True)
        excess = self._excess[:, None] + lean[..., None] * v
        positive = np.sum(masses * self.labels.chance(excess, scatter[..., None]), axis=1)
        if self.labels.width:
            negative = np.sum(masses * self.labels.chance(-excess, scatter[..., None]), axis=1)
        else:
            negative = masses.sum(axis=1) - positive
        if is_folded:
            positive, negative = positive + negative[:, ::-1], negative + positive[:, ::-1]
        return np.asarray(1 - ranked(negative, positive))

    def _ranking_edges(self, mean: Floats, spread: Floats, lean: Floats, scatter: Floats) -> Floats:
        """Return [point, edge], across the field's range and about the teacher's boundary."""
        typical = np.exp(np.log(np.hypot(mean, spread)) @ self.weights)[:, None]
        edges = [typical * (np.r_[_RANKED_EDGES, _HEAVY_TAILS] if len(self.weights) > 1 else _RANKED_EDGES)]
        widest = np.abs(edges[0]).max(axis=1, keepdims=True)
        rate = spread / np.where(np.abs(lean) < 1e-9, 1e-9, lean)
        for step in {*self.labels.steps, *np.negative(self.labels.steps)}:
            places = np.clip(mean + rate * (step - self._excess), -widest, widest)
            widths = np.minimum(np.abs(rate) * np.hypot(scatter, self.labels.blur), widest)
            place = (places @ self.weights)[:, None]
            width = np.sqrt((widths**2 + (places - place) ** 2) @ self.weights)[:, None]
            edges.append(np.clip(place + width * _RANKED_STEP, -widest, widest))
        return np.hstack(edges)


def standard_fields(overlap: Floats, sine: Floats, offset: Floats) -> Fields:
    """Return a standard normal field plus an offset, for scoring its sign."""
    ones = np.ones(len(overlap))
    return Fields(ones, 1 - offset, overlap, sine, ones)
