"""Examples whose class follows the teacher's field, which is Gaussian at each node."""

from dataclasses import dataclass

import numpy as np

from svmcurves._core.quadrature import Panels, normal_density, ranking_rule
from svmcurves._core.types import Floats
from svmcurves._tasks.learner import Learner
from svmcurves._theory.examples.classes import ClassExamples, is_mirrored
from svmcurves._theory.examples.step import Branches, Fields, Teacher
from svmcurves.labels._labels import TwoClasses

# The AUC's panels, in typical standard deviations of the student's field and in widths of the labels' steps.
_RANKED_EDGES = np.array([-9, -4.5, -2, 0, 2, 4.5, 9])
_HEAVY_TAILS, _RANKED_STEP = np.array([-25, 25]), np.array([-6, -2, 2, 6])


@dataclass(frozen=True, eq=False)
class TeacherNodes:
    """Each node's probability, and the mean and standard deviation there of the teacher's noisy field."""

    weights: Floats
    mean: Floats
    spread: Floats


_ONE_NODE = TeacherNodes(np.ones(1), np.zeros(1), np.ones(1))


def oriented_threshold(labels: TwoClasses, learner: Learner) -> float:
    """As the theories see it. Mirroring both fields swaps the classes, and changes nothing else."""
    return -labels.threshold if is_mirrored(learner, labels.shares()) else labels.threshold


def treats_classes_alike(labels: TwoClasses, learner: Learner) -> bool:
    return labels.threshold == 0 and not np.ptp(learner.weights_for(np.ones(2)))


class TeacherClasses(ClassExamples):
    def __init__(self, learner: Learner, labels: TwoClasses, nodes: TeacherNodes = _ONE_NODE) -> None:
        """The `nodes` are laid out for the `oriented_threshold`."""
        self.labels, self.nodes, self.threshold = labels, nodes, oriented_threshold(labels, learner)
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
        """The positive class and then the negative one, unless they mirror each other."""
        count, labels = len(fields.kappa), self.labels
        excess, spread = self.at_nodes(self._excess, count), self.at_nodes(self.nodes.spread, count)
        lean = spread * np.where(np.abs(fields.overlap) < 1e-100, 1e-100, fields.overlap)
        kappa, reach, response, scatter = fields.kappa, fields.reach, fields.response, spread * fields.sine
        if self.is_symmetric:
            signs, unit, response = np.zeros(count), 2 / self._drawn, response * self.class_weights[0]
        else:
            signs, unit = np.array([1.0, -1.0]).repeat(count), 1 / self._drawn
            reach, excess = np.concatenate([reach, 2 * kappa - reach]), np.concatenate([excess, -excess])
            response = (self.class_weights[:, None] * response).ravel()
            kappa, lean, scatter = (np.concatenate([one, one]) for one in (kappa, lean, scatter))
        return Branches(
            kappa, reach, response, signs, share=unit, teacher=Teacher(labels, excess, lean, scatter)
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
        """From the two classes' densities of the student's field, on panels that all nodes share."""
        nodes, shape = self.nodes, (-1, len(self.weights))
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
        """[point, edge]: across the field's range, and about its values on the teacher's boundary."""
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
    """A standard normal field plus an offset, for scoring its sign."""
    ones = np.ones(len(overlap))
    return Fields(ones, 1 - offset, overlap, sine, ones)
