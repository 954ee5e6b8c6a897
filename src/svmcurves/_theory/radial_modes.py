"""One harmonic against the rest: the student's side of the radial equations.

Arrays run over [point, level, node, feature]. Levels are padded with zero features to one width.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svmcurves._core.types import Floats
from svmcurves._tasks.radial_model import RadialModel
from svmcurves._theory.examples.residuals import LEAST_VARIANCE
from svmcurves.labels import Real
from svmcurves.labels._labels import TwoClasses


class Harmonics:
    """A model's levels, stacked. An intercept is the first feature of its level, and has no penalty."""

    def __init__(self, model: RadialModel, labels: Real | TwoClasses, *, fit_intercept: bool) -> None:
        self.model, self.fit_intercept = model, fit_intercept
        self.counts = np.array([level.count for level in model.levels])
        self.student = _stacked([level.student for level in model.levels], int(fit_intercept))
        self.teacher = _stacked([level.teacher for level in model.levels], int(fit_intercept))
        self.penalty = np.tile(np.eye(self.student.shape[2]), (len(self.counts), 1, 1))
        if fit_intercept:
            self.student[model.constant_level, :, 0] = 1
            self.penalty[model.constant_level, 0, 0] = 0
        # The teacher's field is scaled so that, with its noise, it has variance 1.
        self.unit = np.sqrt(
            (1 - labels.noise) / (model.weights @ (model.teacher_variance + model.teacher_mean**2))
        )
        self.teacher *= self.unit
        self.teacher_mean = self.unit * model.teacher_mean
        # Real labels keep their noise apart from the teacher's field.
        self.noise, self.floor = (0.0, LEAST_VARIANCE) if isinstance(labels, Real) else (labels.noise, 0.0)
        self.teacher_variance = self.unit**2 * model.teacher_variance + self.noise + 1e-200  # ρ

    def total(self, values: Floats) -> Floats:
        """The sum over all harmonics, of values whose second axis is the level."""
        return np.asarray(np.moveaxis(values, 1, -1) @ self.counts)


@dataclass(frozen=True, eq=False)
class Modes:
    """The harmonics' response to the examples.

    `sums` is [point, 4, node]: M × the node's probability × (a, b, γ, E[g] + a m). `freedom` is how much of
    a whole degree of freedom the intercept's own fluctuation counts for.
    """

    harmonics: Harmonics
    sums: Floats
    freedom: Floats

    @cached_property
    def inverse_root(self) -> Floats:
        """R⁻¹, where RᵀR = I + ⟨a ψ ψᵀ⟩. Powers of the radius are nearly collinear, so R comes from QR."""
        student, penalty = self.harmonics.student, self.harmonics.penalty
        weighted = np.sqrt(self.sums[:, 0, None, :, None]) * student
        stacked = np.concatenate(
            [weighted, np.broadcast_to(penalty, (len(weighted), *penalty.shape))], axis=2
        )
        root = np.asarray(np.linalg.qr(stacked, mode="r"))
        usable = np.isfinite(root).all(axis=(2, 3)) & np.einsum("...ii->...i", root).all(axis=2)
        root[~usable] = np.eye(root.shape[2])
        return np.where(usable[..., None, None], np.linalg.inv(root), np.nan)

    @cached_property
    def whitened(self) -> Floats:
        """U, with U Uᵀ = ψᵀ S ψ between nodes."""
        return np.asarray(self.harmonics.student @ self.inverse_root)

    @cached_property
    def fluctuating(self) -> Floats:
        """U as the examples' random pull sees it."""
        if not self.harmonics.fit_intercept:
            return self.whitened
        scaled = self.whitened.copy()
        scaled[:, self.harmonics.model.constant_level, :, 0] *= self.freedom[:, None] ** 0.25
        return scaled

    @cached_property
    def intercept_response(self) -> Floats:
        """[point, 1]: 1/⟨a⟩, or 0 without an intercept."""
        return np.asarray(
            self.whitened[:, self.harmonics.model.constant_level, :1, 0] ** 2 * self.harmonics.fit_intercept
        )

    @cached_property
    def _taught(self) -> Floats:
        return np.asarray(self.whitened.mT @ (self.sums[:, 2, None, :, None] * self.harmonics.teacher))

    @cached_property
    def _pulled(self) -> Floats:
        return np.asarray(self.whitened[:, 0].mT @ self.sums[:, 3, :, None])

    @cached_property
    def signal(self) -> Floats:
        """Wᵀψ: the student's field for each of the teacher's weights."""
        return np.asarray(self.whitened @ self._taught)

    @cached_property
    def response(self) -> Floats:
        """V."""
        leverage = self.harmonics.total(np.einsum("...i,...i->...", self.whitened, self.whitened))
        return np.asarray(
            self.harmonics.model.tail + leverage - (1 - self.freedom[:, None]) * self.intercept_response
        )

    @cached_property
    def slope(self) -> Floats:
        """β."""
        harmonics = self.harmonics
        return np.asarray(
            harmonics.total(np.einsum("...i,...i->...", self.signal, harmonics.teacher))
            / harmonics.teacher_variance
        )

    @cached_property
    def mean(self) -> Floats:
        """m."""
        return np.asarray((self.whitened[:, 0] @ self._pulled)[..., 0])

    @cached_property
    def _misfit(self) -> Floats:
        return np.asarray(self.signal - self.slope[:, None, :, None] * self.harmonics.teacher)

    @cached_property
    def scatter(self) -> Floats:
        """The part of s² that comes from the examples' random pull."""
        U = self.fluctuating
        pulled = U @ (U.mT @ (self.sums[:, 1, None, :, None] * U))
        return self.harmonics.total(np.einsum("...i,...i->...", pulled, U))

    @cached_property
    def variance(self) -> Floats:
        """s², as a sum of squares. Taking β²ρ from the whole variance would cancel."""
        harmonics = self.harmonics
        misfit = harmonics.total(np.einsum("...i,...i->...", self._misfit, self._misfit))
        return np.asarray(self.slope**2 * harmonics.noise + misfit + self.scatter + harmonics.floor)

    @cached_property
    def gain(self) -> Floats:
        """[point, level, feature, node]: the penalized weights for a unit force on each node."""
        return np.asarray(self.harmonics.penalty @ self.inverse_root @ self.whitened.mT)

    @cached_property
    def signal_weights(self) -> Floats:
        """W."""
        return np.asarray(self.harmonics.penalty @ self.inverse_root @ self._taught)

    @cached_property
    def mean_weights(self) -> Floats:
        return np.asarray((self.harmonics.penalty[0] @ self.inverse_root[:, 0] @ self._pulled)[..., 0])

    @cached_property
    def squared_weights(self) -> Floats:
        """[point, level, feature], summed over the level's harmonics."""
        scatter = (self.gain**2 @ self.sums[:, 1, None, :, None])[..., 0]
        squares = (np.sum(self.signal_weights**2, axis=-1) + scatter) * self.harmonics.counts[:, None]
        squares[:, 0] += self.mean_weights**2
        return np.asarray(squares)

    @cached_property
    def squared_norm(self) -> Floats:
        return np.asarray(self.squared_weights.sum(axis=(1, 2)) + self.sums[:, 1] @ self.harmonics.model.tail)

    def derivatives(self) -> Floats:
        """[point, 4, 4, node, node]: of (V, s², βρ, m) at one node by `sums` at another."""
        U, F, teacher, total = self.whitened, self.fluctuating, self.harmonics.teacher, self.harmonics.total
        B, G = self.sums[:, 1, None, :, None], U @ U.mT
        squares = total(G * G)
        found = np.zeros((len(U), 4, 4, *G.shape[2:]))
        found[:, 0, 0], found[:, 1, 1] = -squares, squares
        found[:, 1, 0] = -2 * total(G * (self._misfit @ self.signal.mT + F @ (F.mT @ (B * U)) @ U.mT))
        found[:, 1, 2] = 2 * total(G * (self._misfit @ teacher.mT))
        found[:, 2, 0] = -total(G * (teacher @ self.signal.mT))
        found[:, 2, 2] = total(G * (teacher @ teacher.mT))
        found[:, 3, 0], found[:, 3, 3] = -G[:, 0] * self.mean[:, None], G[:, 0]
        if self.harmonics.fit_intercept:
            level, own = self.harmonics.model.constant_level, self.intercept_response[..., None]
            freedom, damped = self.freedom[:, None, None], F[:, level] @ F[:, level].mT
            found[:, 0, 0] += (1 - freedom) * own**2
            found[:, 1, 1] += damped**2 - G[:, level] ** 2
            found[:, 1, 0] += 2 * (1 - np.sqrt(freedom)) * own**2 * (damped @ B[:, 0])
        return found

    def norm_derivatives(self) -> Floats:
        """[point, 4, node]: of |w|² by `sums`."""
        gain, U, total = self.gain, self.whitened, self.harmonics.total
        along = gain.mT @ self.signal_weights
        scatter = gain.mT @ (gain @ (self.sums[:, 1, None, :, None] * U))
        by_pull = 2 * (gain[:, 0].mT @ self.mean_weights[..., None])[..., 0]
        by_stiffness = -2 * total(np.sum(along * self.signal, axis=-1) + np.sum(scatter * U, axis=-1))
        by_power = total(np.sum(gain**2, axis=2)) + self.harmonics.model.tail
        by_teacher = 2 * total(np.sum(along * self.harmonics.teacher, axis=-1))
        return np.stack([by_stiffness - by_pull * self.mean, by_power, by_teacher, by_pull], axis=1)


def _stacked(blocks: list[Floats], first: int) -> Floats:
    stacked = np.zeros((len(blocks), len(blocks[0]), max(first + max(block.shape[1] for block in blocks), 1)))
    for place, block in zip(stacked, blocks, strict=True):
        place[:, first : first + block.shape[1]] = block
    return stacked
