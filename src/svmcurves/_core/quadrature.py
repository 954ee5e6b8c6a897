"""Gaussian integrals by Gauss-Legendre panels that end at every kink and change of scale."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import legendre

from svmcurves._core.types import Floats, Indices

_NODES, _WEIGHTS = legendre.leggauss(16)
_ONES = np.ones(len(_NODES))
_FEW_NODES, _FEW_WEIGHTS = legendre.leggauss(8)  # they leave about 1e-5 in an AUC
# [j, i]: the share of node j's mass that lies below node i, if a polynomial interpolates the density.
_BELOW = (
    legendre.legval(_FEW_NODES, legendre.legint(np.linalg.inv(legendre.legvander(_FEW_NODES, 7)), lbnd=-1))
    / _FEW_WEIGHTS[:, None]
)
_REACH = 10.0  # the density beyond is under 1e-22
_BELL = np.array([-_REACH, -5.5, -2.0, 2.0, 5.5, _REACH])
STEP_EDGES = np.array([-9.0, -3.5, 0.0, 3.5, 9.0])  # resolves Φ, in units of its width


def normal_density(x: Floats | float) -> Floats:
    """Return φ(x).

    It works in place, since fresh arrays cost more than the arithmetic. An underflow would be slow too.
    """
    logs = np.asarray(np.square(x), float)
    logs *= -0.5
    logs -= math.log(2 * math.pi) / 2
    np.maximum(logs, -700, out=logs)
    return np.asarray(np.exp(logs, out=logs))


def normal_rule(count: int, reach: float) -> tuple[Floats, Floats]:
    """Return evenly spaced values of a standard normal and their masses, for integrands with kinks."""
    nodes = np.linspace(-reach, reach, count)
    masses = normal_density(nodes)
    return nodes, masses / masses.sum()


@dataclass(frozen=True)
class Panels:
    """One rule for E[f(v)], v ~ N(0, 1), for each point of a batch. Empty panels are left out."""

    nodes: Floats  # [panel, node]
    weights: Floats  # the density included
    left: Floats  # [panel, 1]: where each begins
    owner: Indices  # the point that each panel belongs to
    count: int

    @classmethod
    def around(cls, breaks: Floats, upper: Floats | None = None) -> "Panels":
        """Return panels that end at `breaks[point]`, for an integrand that vanishes above `upper[point]`."""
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
        nodes = half * (1 + _NODES)
        nodes += left
        weights = normal_density(nodes)
        weights *= half * _WEIGHTS
        return cls(nodes, weights, left, owner, count)

    def spread(self, per_point: Floats) -> Floats:
        """Line up one value for each point with the nodes."""
        return np.asarray(per_point[self.owner, None])

    def total(self, first: Floats, second: Floats | None = None) -> Floats:
        """Return each point's sum of first × second over its nodes."""
        sums = first @ _ONES if second is None else np.einsum("ij,ij->i", first, second)
        return np.bincount(self.owner, sums, self.count).astype(float, copy=False)


def ranking_rule(edges: Floats) -> tuple[Floats, Floats, Callable[[Floats, Floats], Floats]]:
    """Return places and weights as [point, place], on the panels between the `edges`.

    The function takes two sets of masses on those places, and gives the chance that a draw from the first
    exceeds one from the second.
    """
    edges = np.sort(edges, axis=1)
    half = np.diff(edges, axis=1)[..., None] / 2
    places = edges[:, :-1, None] + half * (1 + _FEW_NODES)
    weights = half * _FEW_WEIGHTS

    def exceeds(first: Floats, second: Floats) -> Floats:
        first = first.reshape(places.shape)
        second = second.reshape(places.shape)
        panels = second.sum(axis=2, keepdims=True)
        below = panels.cumsum(axis=1) - panels + second @ _BELOW
        total = first.sum(axis=(1, 2)) * panels.sum(axis=(1, 2))
        return np.asarray(np.sum(first * below, axis=(1, 2)) / total)

    return places.reshape(len(edges), -1), weights.reshape(len(edges), -1), exceeds


def graded_edges(width: Floats, span: Floats | float) -> Floats:
    """Return offsets that resolve a corner of the given width, growing threefold until they cover `span`."""
    ratio = float(np.nanmax(np.clip(span / width, 1, 1e24), initial=1))
    steps = 1.5 * 3.0 ** np.arange(math.ceil(math.log(ratio, 3)) + 1)
    return np.asarray(width[:, None] * np.r_[-steps, 0, steps])
