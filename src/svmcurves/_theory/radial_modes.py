"""One harmonic against the rest: the student's side of the radial equations, and the columns that it gives.

Arrays run over [point, level, node, feature]. Levels are padded with zero features to one width.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svmcurves._core.types import Floats
from svmcurves._tasks.radial_model import RadialModel
from svmcurves._theory.doubts import RARE_SHARE, TAUGHT_SHARE
from svmcurves._theory.example_step import LEAST_VARIANCE, CurveColumns
from svmcurves.labels import Real
from svmcurves.labels._labels import TwoClasses

SCATTER_ANGLE = "_scatter_angle"  # of the student's boundary between training sets, in radians


class Harmonics:
    """A model's levels, stacked. An intercept is the first feature of its level, and has no penalty."""

    def __init__(
        self, model: RadialModel, labels: Real | TwoClasses, *, fit_intercept: bool, unit: float | None = None
    ) -> None:
        self.model = model
        self.fit_intercept = fit_intercept
        self.counts = np.array([level.count for level in model.levels])
        self.student = _stacked([level.student for level in model.levels], int(fit_intercept))
        self.teacher = _stacked([level.teacher for level in model.levels], int(fit_intercept))
        self.penalty = np.tile(np.eye(self.student.shape[2]), (len(self.counts), 1, 1))
        if fit_intercept:
            self.student[model.constant_level, :, 0] = 1
            self.penalty[model.constant_level, 0, 0] = 0
        # The teacher's field is scaled so that, with its noise, it has variance 1 on the training inputs.
        self.unit: float = (
            unit
            if unit is not None
            else np.sqrt(
                (1 - labels.noise) / (model.weights @ (model.teacher_variance + model.teacher_mean**2))
            )
        )
        self.teacher *= self.unit
        self.teacher_mean = self.unit * model.teacher_mean
        # Real labels keep their noise apart from the teacher's field.
        self.noise = 0.0 if isinstance(labels, Real) else labels.noise
        self.floor = LEAST_VARIANCE if isinstance(labels, Real) else 0.0
        self.teacher_variance = self.unit**2 * model.teacher_variance + self.noise + 1e-200  # ρ

    def total(self, values: Floats) -> Floats:
        """Return the sum over all harmonics, of values whose second axis is the level."""
        return np.asarray(np.moveaxis(values, 1, -1) @ self.counts)


@dataclass(frozen=True, eq=False)
class RadialModes:
    """The harmonics' response to the examples. `sums` and `freedom` are those of `NodeStudent.respond`."""

    harmonics: Harmonics
    sums: Floats
    freedom: Floats

    @cached_property
    def inverse_root(self) -> Floats:
        """R⁻¹, where RᵀR = I + ⟨a ψ ψᵀ⟩. Powers of the radius are nearly collinear, so R comes from QR."""
        student = self.harmonics.student
        penalty = self.harmonics.penalty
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
        if not self.harmonics.fit_intercept:
            return np.zeros((len(self.sums), 1))
        return np.asarray(self.whitened[:, self.harmonics.model.constant_level, :1, 0] ** 2)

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
        """V, the change in an example's field for each unit of its dual value."""
        leverage = self.harmonics.total(np.einsum("...i,...i->...", self.whitened, self.whitened))
        return np.asarray(
            self.harmonics.model.tail + leverage - (1 - self.freedom[:, None]) * self.intercept_response
        )

    @cached_property
    def slope(self) -> Floats:
        """β, the slope of the student's field against the teacher's."""
        harmonics = self.harmonics
        return np.asarray(
            harmonics.total(np.einsum("...i,...i->...", self.signal, harmonics.teacher))
            / harmonics.teacher_variance
        )

    @cached_property
    def mean(self) -> Floats:
        """m, the mean of the student's field."""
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
    def squared_gain(self) -> Floats:
        """The squared weights for a unit force on each node."""
        return np.asarray(self.harmonics.total(np.sum(self.gain**2, axis=2)) + self.harmonics.model.tail)

    @cached_property
    def signal_weights(self) -> Floats:
        """W, the student's mean weights for each unit of the teacher's."""
        return np.asarray(self.harmonics.penalty @ self.inverse_root @ self._taught)

    @cached_property
    def mean_weights(self) -> Floats:
        return np.asarray((self.harmonics.penalty[0] @ self.inverse_root[:, 0] @ self._pulled)[..., 0])

    @cached_property
    def squared_weights(self) -> Floats:
        """The squared weights as [point, level, feature], summed over the level's harmonics."""
        scatter = (self.gain**2 @ self.sums[:, 1, None, :, None])[..., 0]
        squares = (np.sum(self.signal_weights**2, axis=-1) + scatter) * self.harmonics.counts[:, None]
        squares[:, 0] += self.mean_weights**2
        return np.asarray(squares)

    @cached_property
    def own_norm(self) -> Floats:
        """The squared weights on all harmonics."""
        return np.asarray(self.squared_weights.sum(axis=(1, 2)) + self.sums[:, 1] @ self.harmonics.model.tail)

    @cached_property
    def squared_norm(self) -> Floats:
        return self.own_norm

    def derivatives(self) -> Floats:
        """Differentiate (V, s², βρ, m) at one node by `sums` at another: [point, 4, 4, node, node]."""
        U = self.whitened
        F = self.fluctuating
        teacher = self.harmonics.teacher
        total = self.harmonics.total
        B = self.sums[:, 1, None, :, None]
        G = U @ U.mT
        squares = total(G * G)
        found = np.zeros((len(U), 4, 4, *G.shape[2:]))
        found[:, 0, 0] = -squares
        found[:, 1, 1] = squares
        found[:, 1, 0] = -2 * total(G * (self._misfit @ self.signal.mT + F @ (F.mT @ (B * U)) @ U.mT))
        found[:, 1, 2] = 2 * total(G * (self._misfit @ teacher.mT))
        found[:, 2, 0] = -total(G * (teacher @ self.signal.mT))
        found[:, 2, 2] = total(G * (teacher @ teacher.mT))
        found[:, 3, 0] = -G[:, 0] * self.mean[:, None]
        found[:, 3, 3] = G[:, 0]
        if self.harmonics.fit_intercept:
            level = self.harmonics.model.constant_level
            own = self.intercept_response[..., None]
            freedom = self.freedom[:, None, None]
            damped = F[:, level] @ F[:, level].mT
            found[:, 0, 0] += (1 - freedom) * own**2
            found[:, 1, 1] += damped**2 - G[:, level] ** 2
            found[:, 1, 0] += 2 * (1 - np.sqrt(freedom)) * own**2 * (damped @ B[:, 0])
        return found

    def norm_derivatives(self) -> Floats:
        """Differentiate |w|² by `sums`, as [point, 4, node]."""
        gain = self.gain
        U = self.whitened
        total = self.harmonics.total
        along = gain.mT @ self.signal_weights
        scatter = gain.mT @ (gain @ (self.sums[:, 1, None, :, None] * U))
        by_pull = 2 * (gain[:, 0].mT @ self.mean_weights[..., None])[..., 0]
        by_stiffness = -2 * total(np.sum(along * self.signal, axis=-1) + np.sum(scatter * U, axis=-1))
        by_teacher = 2 * total(np.sum(along * self.harmonics.teacher, axis=-1))
        return np.stack([by_stiffness - by_pull * self.mean, self.squared_gain, by_teacher, by_pull], axis=1)


def _stacked(blocks: list[Floats], first: int) -> Floats:
    width = max(first + max(block.shape[1] for block in blocks), 1)
    stacked = np.zeros((len(blocks), len(blocks[0]), width))
    for place, block in zip(stacked, blocks, strict=True):
        place[:, first : first + block.shape[1]] = block
    return stacked


def margin_columns(modes: RadialModes) -> CurveColumns:
    variance, covariance, teacher_variance = _field_moments(modes)
    model = modes.harmonics.model
    taught = np.sum((model.weights @ modes.signal[:, model.constant_level]) ** 2, axis=1)
    return {
        "overlap": np.minimum(covariance / np.sqrt(variance * teacher_variance), 1),
        "margin": 1 / np.sqrt(modes.squared_norm),
        "kappa_tilde": 1 / np.sqrt(variance),
        TAUGHT_SHARE: taught / (taught + variance),
    }


def training_symptoms(modes: RadialModes, sizes: Floats) -> CurveColumns:
    explained = modes.slope**2 * modes.harmonics.teacher_variance
    return {
        RARE_SHARE: _rare_share(modes, sizes),
        SCATTER_ANGLE: np.sqrt(modes.variance / (modes.variance + explained)) @ modes.harmonics.model.weights,
    }


def shared_variance(modes: RadialModes) -> Floats:
    """Return what s² loses if each student's own mean field is taken from it, as [point, node]."""
    model = modes.harmonics.model
    U = modes.fluctuating[:, model.constant_level]
    scatter = U.mT @ (modes.sums[:, 1, :, None] * U)
    mean = (model.weights @ U)[:, None]
    return np.asarray(np.sum((mean @ scatter) * (2 * U - mean), axis=2))


def _rare_share(modes: RadialModes, sizes: Floats) -> Floats:
    """Return the share of ‖w‖² that is scatter from rows shorter than any in a typical training set."""
    harmonics = modes.harmonics
    weights = modes.harmonics.model.weights
    order = np.argsort(harmonics.model.tail + harmonics.counts @ np.sum(harmonics.student**2, axis=2))
    scatter = (modes.sums[:, 1] * modes.squared_gain)[:, order]
    absent = np.exp(-sizes[:, None] * (np.cumsum(weights[order]) - weights[order] / 2))
    return np.asarray(np.sum(scatter * absent, axis=1) / modes.squared_norm)


def _field_moments(modes: RadialModes) -> tuple[Floats, Floats, Floats]:
    """Return second moments of the two fields, about their means if there is an intercept."""
    harmonics = modes.harmonics
    weights = modes.harmonics.model.weights
    mean = modes.mean
    if harmonics.fit_intercept and harmonics.model.constant_level == 0:
        mean = mean - (mean @ weights)[:, None]
    variance = (modes.variance + modes.slope**2 * harmonics.teacher_variance + mean**2) @ weights
    covariance = (modes.slope * harmonics.teacher_variance + mean * harmonics.teacher_mean) @ weights
    power = (
        harmonics.teacher_variance + harmonics.teacher_mean**2
    ) @ weights  # 1, unless the inputs are shifted
    if not harmonics.fit_intercept:
        return variance, covariance, np.full(len(variance), power)
    level = harmonics.model.constant_level
    U = modes.fluctuating[:, level]
    signal = weights @ modes.signal[:, level]
    teacher = weights @ harmonics.teacher[level]
    scatter = np.sum((U @ (weights @ U)[..., None])[..., 0] ** 2 * modes.sums[:, 1], axis=1)
    centred = np.maximum(variance - scatter - np.sum(signal**2, axis=1), 1e-14 * variance)
    return (
        centred,
        covariance - signal @ teacher,
        np.full(len(variance), power - teacher @ teacher),
    )


def degree_columns(modes: RadialModes, *, with_widths: bool) -> CurveColumns:
    """Return norms and overlaps (equations 7-9), where teacher and student share their features."""
    harmonics = modes.harmonics
    model = modes.harmonics.model
    if model.shares is None:
        return {}
    first = int(harmonics.fit_intercept)
    shares = np.array(model.shares)
    member = np.zeros((*harmonics.penalty.shape[:2], len(shares)))  # [level, feature, degree]
    spreads = np.zeros(member.shape[:2])  # of the teacher's weights
    for place, level in enumerate(model.levels):
        assert level.degrees is not None
        own = first + np.arange(len(level.degrees))
        member[place, own, level.degrees - 1] = 1
        spreads[place, own] = level.teacher[0] / level.student[0]

    def summed(values: Floats) -> Floats:
        return np.asarray(np.einsum("plf,lfk->kp", values, member))

    norms = summed(modes.squared_weights)
    products = np.einsum("plff->plf", modes.signal_weights) * spreads * harmonics.counts[:, None]
    if model.teacher_mean.any():
        products[:, 0] += modes.mean_weights * member[0, :, 0] * np.sqrt(shares[0])
    scales = np.sqrt(norms * shares[:, None])
    overlaps = np.divide(summed(products), scales, out=np.zeros(norms.shape), where=scales > 0)
    columns = {f"norm_{k}": norm for k, norm in enumerate(norms / norms.sum(axis=0), 1)}
    columns |= {f"overlap_{k}": overlap for k, overlap in enumerate(np.minimum(overlaps, 1), 1)}
    if with_widths and len(shares) == 2:
        # The paper's x: the version space's last relative widths in the two degrees.
        widths = summed(np.sum(modes.inverse_root**2, axis=-1) * harmonics.counts[:, None])
        columns["x"] = widths[0] / norms[0] * norms[1] / widths[1]
    return columns
