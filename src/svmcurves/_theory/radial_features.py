"""Random features in the radial theory.

A penalty ν is a penalty of 1 on examples whose dual values are divided by ν, so the harmonics' own answer
serves. The random centre then adds to each node's variance.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svmcurves._core.types import Floats
from svmcurves._tasks.spectrum import COUNTLESS
from svmcurves._theory.nodes import RESPONSE, SPREAD, STIFFNESS
from svmcurves._theory.radial_modes import Harmonics, RadialModes
from svmcurves._theory.random_features import extra_penalty

_POWERS = np.array([1, 2, 1, 1])[:, None]  # of the dual value, in each of a node's sums


@dataclass(frozen=True, eq=False)
class ProjectedModes(RadialModes):
    """`sums` holds the examples' sums after that division."""

    n_features: float
    penalty: Floats  # ν, as [point, 1]

    @classmethod
    def of(cls, harmonics: Harmonics, sums: Floats, freedom: Floats, n_features: float) -> "ProjectedModes":
        springs = np.nan_to_num(sums[:, STIFFNESS], posinf=0.0)  # a trial step may have overflowed
        student = np.tile(harmonics.student, (len(sums), 1, 1, 1))
        if harmonics.fit_intercept:  # which takes the means, and is no random feature
            constant = student[:, harmonics.model.constant_level]
            constant -= (springs / (springs.sum(axis=1, keepdims=True) + 1e-300))[:, None] @ constant
        roots = np.linalg.svd(np.sqrt(np.abs(springs))[:, None, :, None] * student, compute_uv=False)
        loads = np.column_stack(
            [roots.reshape(len(sums), -1) ** 2, springs @ harmonics.model.tail / COUNTLESS]
        )
        counts = np.r_[harmonics.counts.repeat(roots.shape[2]), COUNTLESS]
        penalty = extra_penalty(loads, counts, n_features)[:, None]
        return cls(harmonics, sums / penalty[..., None] ** _POWERS, freedom, n_features, penalty)

    @cached_property
    def _left(self) -> Floats:
        """P − d₂, as [point, 1]."""
        held = np.sum(self.sums[:, STIFFNESS] * self.squared_gain, axis=1, keepdims=True)  # d₁ − d₂
        return np.asarray(self.n_features / self.penalty + held)

    @cached_property
    def _centre(self) -> Floats:
        """|w|²/P, as [point, 1]."""
        return np.asarray(self.own_norm[:, None] / self._left)

    @cached_property
    def squared_norm(self) -> Floats:
        return np.asarray(self.n_features * self._centre[:, 0])

    @cached_property
    def response(self) -> Floats:
        return np.asarray(super().response / self.penalty)

    @cached_property
    def scatter(self) -> Floats:
        return np.asarray(super().scatter + self._centre * self.squared_gain)

    def derivatives(self) -> Floats:
        found = super().derivatives()
        found[:, RESPONSE] /= self.penalty[..., None, None]
        found[:, RESPONSE, STIFFNESS] -= (self.response * self.penalty)[..., None] * (
            self.squared_gain[:, None] / self.n_features
        )
        found[:, SPREAD] += self.squared_gain[:, None, :, None] * self._centre_by[:, :, None]
        found[:, SPREAD, STIFFNESS] += self._centre[..., None] * self._squared_gain_by
        return self._by_given_sums(found.transpose(1, 3, 0, 2, 4)).transpose(2, 0, 3, 1, 4)

    def norm_derivatives(self) -> Floats:
        return self._by_given_sums(self.n_features * self._centre_by)

    @cached_property
    def _squared_gain_by(self) -> Floats:
        """Its derivative at one node by the spring at another."""
        return -2 * self.harmonics.total((self.whitened @ self.whitened.mT) * (self.gain.mT @ self.gain))

    @cached_property
    def _centre_by(self) -> Floats:
        """Its derivatives by `sums`, as [point, 4, node]."""
        found = super().norm_derivatives()
        found[:, STIFFNESS] -= self._centre * (self.sums[:, STIFFNESS, None] @ self._squared_gain_by)[:, 0]
        return np.asarray(found / self._left[..., None])

    def _by_given_sums(self, derivatives: Floats) -> Floats:
        """Turn derivatives by `sums`, as [..., point, 4, node], into those by the undivided sums."""
        by_scale = np.sum(derivatives * _POWERS * self.sums, axis=(-2, -1))[..., None]
        found = derivatives / self.penalty[..., None] ** _POWERS
        found[..., STIFFNESS, :] -= by_scale * self.squared_gain / (self.penalty * self._left)
        return np.asarray(found)
