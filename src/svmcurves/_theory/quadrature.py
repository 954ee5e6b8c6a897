"""Gaussian integrals by Gauss-Legendre panels that end at every kink and change of scale."""

import math
from dataclasses import dataclass

import numpy as np

from svmcurves._core.types import Floats, Indices

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(16)
_REACH = 10.0  # the density beyond is under 1e-22
_BELL = np.array([-_REACH, -5.5, -2.0, 2.0, 5.5, _REACH])
STEP_EDGES = np.array([-9.0, -3.5, 0.0, 3.5, 9.0])  # resolves Φ, in units of its width


def normal_density(x: Floats | float) -> Floats:
    return np.asarray(np.exp(-0.5 * np.square(x)) / math.sqrt(2 * math.pi))


@dataclass(frozen=True)
class Panels:
    """One rule for E[f(v)], v ~ N(0, 1), for each point of a batch. Empty panels are left out."""

    nodes: Floats  # [panel, node]
    weights: Floats  # the density included
    owner: Indices  # the point that each panel belongs to
    count: int

    @classmethod
    def around(cls, breaks: Floats, upper: Floats | None = None) -> "Panels":
        """Panels that end at `breaks[point]`, for an integrand that vanishes above `upper[point]`."""
        count = len(breaks)
        edges = np.empty((count, len(_BELL) + breaks.shape[1]))
        edges[:, : len(_BELL)] = _BELL
        edges[:, len(_BELL) :] = np.minimum(np.maximum(breaks, -_REACH), _REACH)
        if upper is not None:
            np.minimum(edges, upper[:, None], out=edges)
        edges.sort(axis=1)
        owner, panel = np.nonzero(edges[:, 1:] > edges[:, :-1])
        left = edges[owner, panel][:, None]
        half = (edges[owner, panel + 1][:, None] - left) / 2
        nodes = left + half * (1 + _NODES)
        return cls(nodes, half * _WEIGHTS * normal_density(nodes), owner, count)

    def spread(self, per_point: Floats) -> Floats:
        """Line up one value for each point with the nodes."""
        return np.asarray(per_point[self.owner, None])

    def total(self, first: Floats, second: Floats) -> Floats:
        """Each point's sum of first × second over its nodes."""
        return np.bincount(self.owner, np.einsum("ij,ij->i", first, second), self.count).astype(float)


def graded_edges(width: Floats, span: Floats | float) -> Floats:
    """Offsets that resolve a corner of the given width, growing threefold until they cover `span`."""
    ratio = float(np.nanmax(np.clip(span / width, 1, 1e24), initial=1))
    steps = 1.5 * 3.0 ** np.arange(math.ceil(math.log(ratio, 3)) + 1)
    return np.asarray(width[:, None] * np.r_[-steps, 0, steps])
