"""The radial theory's fixed point: one example against the rest at each node, then the harmonics."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq

from svmcurves._core.learner import Learner
from svmcurves._core.types import Floats
from svmcurves._tasks.radial_model import RadialModel
from svmcurves._tasks.task import Task, minority_share
from svmcurves._theory.averages import Averages, Examples, Fields
from svmcurves._theory.channels import CHANNELS
from svmcurves._theory.newton import Equations
from svmcurves._theory.radial.modes import Harmonics, Modes

_DIFFERENCE = 1e-7
_FIRST_SIZE = 2.0  # so few examples are learned one by one, and plain iteration converges


@dataclass(frozen=True, eq=False)
class Cavity:
    """One example's field before it is learned, at each of [point, node], flattened."""

    examples: Examples
    fields: Fields
    reach: Floats
    response: Floats  # V, without C


class RadialStudent(Equations):
    """Unknowns at each node: log V, log s, asinh(β√ρ/s) and asinh((m − m₀)/s).

    Those that symmetry holds at zero are left out. Labels are mirrored so that the positive class is the
    larger. The hinge loss can pin that class's mean field at m₀ = 1 while s vanishes; otherwise m₀ is 0.
    """

    has_many_unknowns = True

    def __init__(self, task: Task, model: RadialModel, learner: Learner) -> None:
        self.task, self.learner, self.weights = task, learner, model.weights
        self.harmonics = Harmonics(model, task.label_noise, fit_intercept=learner.fit_intercept)
        self.root = np.sqrt(self.harmonics.teacher_variance)
        self.thresholds = np.clip((-abs(task.threshold) - self.harmonics.teacher_mean) / self.root, -1e3, 1e3)
        self.moving = np.flatnonzero([1, 1, int(self.harmonics.teacher.any()), int(self.thresholds.any())])
        self.origin = float(learner.name == "hinge" and task.threshold != 0)  # m₀

    def start(self, smallest: float) -> tuple[float, Floats]:
        sizes, harmonics = np.array([min(smallest, _FIRST_SIZE)]), self.harmonics
        penalized = harmonics.student @ harmonics.penalty
        unknowns = np.zeros((1, 4, len(self.weights)))
        unknowns[0, 0] = np.log(harmonics.model.tail + harmonics.counts @ np.sum(penalized**2, axis=2))
        for _ in range(200):
            if self.learner.fit_intercept and self.task.threshold:
                self._balance(unknowns)
            step = self._mapped(self.modes(sizes, self._averages(unknowns)[0])) - unknowns
            step = np.clip(np.nan_to_num(step, nan=1.0), -2, 2)[:, self.moving]
            unknowns[:, self.moving] += step / 2
            if np.abs(step).max() < 0.1:
                break
        return float(sizes[0]), np.r_[unknowns[0, self.moving].ravel(), 0]

    def residuals(self, sizes: Floats, states: Floats) -> tuple[Floats, Floats]:
        unknowns = self.unknowns(states)
        averages, work = self._averages(unknowns)
        return self._misses(sizes, unknowns, self.modes(sizes, averages), work), states[:, -1]

    def linearize(self, sizes: Floats, states: Floats) -> tuple[Floats, Floats, Floats]:
        """A node's averages depend on its own unknowns alone, so one difference serves all nodes."""
        unknowns, moving, count = self.unknowns(states), self.moving, len(states)
        shifts = _DIFFERENCE * np.eye(5, 4, k=-1)[np.r_[0, moving + 1], None, :, None]
        both = self._averages((unknowns + shifts).reshape(-1, *unknowns.shape[1:]))
        averages, work = (part.reshape(len(shifts), count, *part.shape[1:]) for part in both)
        modes, mass = self.modes(sizes, averages[0]), sizes[:, None, None] * self.weights
        sums_by, work_by = (mass * (part[1:] - part[0]) / _DIFFERENCE for part in (averages, work))

        mapped_by, spread = modes.derivatives(), np.sqrt(modes.variance)
        mapped_by[:, 0] /= modes.response[:, None, :, None]
        mapped_by[:, 1] /= 2 * modes.variance[:, None, :, None]
        for row, value, unit in ((2, modes.slope * self.root, self.root), (3, self._excess(modes), 1.0)):
            ratio = (value / spread)[:, None, :, None]
            scaled = mapped_by[:, row] / (spread * unit)[:, None, :, None]
            mapped_by[:, row] = (scaled - ratio * mapped_by[:, 1]) / np.hypot(1, ratio)
        width = states.shape[1] - 1
        square = np.einsum("pahjk,bphk->pajbk", mapped_by[:, moving], sums_by).reshape(count, width, width)

        done, size = np.sum(mass * work[0], axis=2).T[:, :, None, None]
        top = modes.squared_norm[:, None, None] + (size - done)
        top_by = np.einsum("phk,bphk->pbk", modes.norm_derivatives(), sums_by)
        done_by, size_by = work_by.transpose(2, 1, 0, 3)
        last = ((top_by + (size_by - done_by)) / top - size_by / size).reshape(count, 1, width)
        jacobian = np.concatenate([square - np.eye(width), last], axis=1)
        return self._misses(sizes, unknowns, modes, work[0]), jacobian, states[:, -1]

    def unknowns(self, states: Floats) -> Floats:
        """[point, 4, node]."""
        unknowns = np.zeros((len(states), 4, len(self.weights)))
        unknowns[:, self.moving] = states[:, :-1].reshape(len(states), len(self.moving), -1)
        return unknowns

    def cavity(self, unknowns: Floats) -> Cavity:
        log_response, log_spread, slope, excess = unknowns.transpose(1, 0, 2).reshape(4, -1)
        response, sine = np.exp(log_response), 1 / np.cosh(slope)
        kappa = sine * np.exp(-log_spread)
        fields = Fields(kappa, np.tanh(slope), sine, (self.learner.C or 1) * response)
        thresholds = np.tile(self.thresholds, len(unknowns)) if self.thresholds.any() else 0.0
        examples = Examples(CHANNELS[self.learner.name], thresholds, self.task.label_flip)
        return Cavity(examples, fields, (1 - self.origin) * kappa - np.sinh(excess) * sine, response)

    def modes(self, sizes: Floats, averages: Floats) -> Modes:
        # An intercept needs both classes. Its fluctuation is faded in over the first few rare examples,
        # since with fewer than one the equations would have no solution.
        freedom = -np.expm1(-((sizes * minority_share(self.task) / 2) ** 2))
        return Modes(self.harmonics, sizes[:, None, None] * self.weights * averages, freedom)

    def sums(self, unknowns: Floats, cavity: Cavity, found: Averages) -> Floats:
        """[point, 4, node]: a, b, γ and E[g] + a m. With an intercept, m₀ is carried by it and left out."""
        force = 1 / (cavity.fields.kappa * cavity.response)  # g for each unit of F
        stiffness, pull = found.stiffness / cavity.response, np.zeros(len(force))
        if 2 in self.moving:
            pull = (1 - 2 * self.task.label_flip) * cavity.examples.boundary_force(
                cavity.fields, cavity.reach
            )
        mean = (np.exp(unknowns[:, 1]) * np.sinh(unknowns[:, 3])).ravel()
        mean += self.origin * (not self.learner.fit_intercept)
        parts = stiffness, found.power * force**2, pull * force, found.imbalance * force + stiffness * mean
        sums = np.stack([part.reshape(len(unknowns), -1) for part in parts], axis=1)
        sums[:, 2] /= self.root
        return sums

    def _averages(self, unknowns: Floats) -> tuple[Floats, Floats]:
        """`sums`, and [point, 2, node]: E[g × the learned field], and the mean of its size."""
        cavity = self.cavity(unknowns)
        found = cavity.examples.averages(cavity.fields, cavity.reach)
        work = np.array([found.work, found.work_size]) / (cavity.fields.kappa**2 * cavity.response)
        return self.sums(unknowns, cavity, found), work.reshape(2, len(unknowns), -1).transpose(1, 0, 2)

    def _excess(self, modes: Modes) -> Floats:
        return modes.mean - self.origin * (not self.learner.fit_intercept)

    def _mapped(self, modes: Modes) -> Floats:
        spread = np.sqrt(modes.variance)
        slope, excess = np.arcsinh(modes.slope * self.root / spread), np.arcsinh(self._excess(modes) / spread)
        return np.stack([np.log(modes.response), np.log(spread), slope, excess], axis=1)

    def _misses(self, sizes: Floats, unknowns: Floats, modes: Modes, work: Floats) -> Floats:
        # |w|² = Σ dual × margin follows from the rest, but at large sizes only it fixes the weights' scale.
        done, size = (sizes[:, None] * (work @ self.weights)).T
        misses = (self._mapped(modes) - unknowns)[:, self.moving].reshape(len(sizes), -1)
        return np.column_stack([misses, np.log((modes.squared_norm + (size - done)) / size)])

    def _balance(self, unknowns: Floats) -> None:
        """Shift the mean field until the two classes' forces cancel, which plain iteration can overshoot."""
        spreads = np.exp(unknowns[0, 1])
        means, unit = spreads * np.sinh(unknowns[0, 3]), float(spreads @ self.weights)

        def imbalance(shift: float) -> float:
            unknowns[0, 3] = np.arcsinh((means + unit * math.sinh(shift)) / spreads)
            cavity = self.cavity(unknowns)
            found = cavity.examples.averages(cavity.fields, cavity.reach)
            return float(self.weights @ (found.imbalance / (cavity.fields.kappa * cavity.response)))

        far = math.asinh((10 + np.abs(means).max()) / unit)
        if imbalance(-far) > 0 > imbalance(far):
            imbalance(brentq(imbalance, -far, far, xtol=1e-3))
