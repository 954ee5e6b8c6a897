"""Any kernel's features on the nodes, by projecting it on the harmonics of each level."""

import math

import numpy as np

from svmcurves._core.types import Floats
from svmcurves._tasks import harmonics
from svmcurves._tasks.radial_model import Nodes
from svmcurves.kernels._kernel import Kernel
from svmcurves.kernels._pairs import PolarPairs

MOST_EXAMPLES = 1e8
_MOST_HARMONICS = 10 * MOST_EXAMPLES  # a level with ten times as many harmonics as examples is hardly learned
_MOST_LEVELS = 40
_NEAREST = 1e-3
_ROUNDING = 1e-14  # of a projection, relative to K(x, x)


def project(kernel: Kernel, nodes: Nodes, taught: int) -> tuple[dict[tuple[int, int], Floats], Floats]:
    """ψ by level and parity, and the tail: the rest of K(x, x), which acts as a ridge.

    Levels up to `taught`, the teacher's degree, are always kept.
    """
    cosines, masses = harmonics.cosines(nodes.dimension, nodes.inputs)
    lengths = np.hypot(nodes.heights, nodes.radii)
    diagonal = kernel.values(PolarPairs(lengths, lengths, 0 * lengths, nodes.n_inputs))

    def table(side: int) -> Floats:
        """[node, node, cosine], over √(K(x, x) K(y, y)). A `side` of −1 mirrors the second node's height."""
        along, across = side * np.outer(nodes.heights, nodes.heights), np.outer(nodes.radii, nodes.radii)
        whole = (along[..., None] + across[..., None] * cosines) / np.outer(lengths, lengths)[..., None]
        pairs = PolarPairs(
            lengths[:, None, None], lengths[:, None], np.arccos(np.clip(whole, -1, 1)), nodes.n_inputs
        )
        return np.asarray(kernel.values(pairs) / np.sqrt(np.outer(diagonal, diagonal))[..., None])

    tables = {0: table(1)}
    if nodes.is_folded:
        mirrored = table(-1)
        tables = {1: (tables[0] - mirrored) / 2, 0: (tables[0] + mirrored) / 2}
    features: dict[tuple[int, int], Floats] = {}
    tail = diagonal.copy()
    before, zonal = np.zeros(len(cosines)), np.ones(len(cosines))
    for level in range(_MOST_LEVELS):
        count = nodes.harmonic_count(level)
        if count == 0:  # a hypercube has no more
            return features, 0 * tail
        if count > _MOST_HARMONICS and level > taught:
            break
        for parity, values in tables.items():
            powers, vectors = np.linalg.eigh(values @ (masses * zonal))
            if (kept := powers > _ROUNDING / math.sqrt(count)).any():
                features[level, parity] = (
                    np.sqrt(diagonal)[:, None] * vectors[:, kept] * np.sqrt(powers[kept])
                )
                tail -= count * np.sum(features[level, parity] ** 2, axis=1)
        if (down := harmonics.step_down(nodes.dimension, level, nodes.inputs)) < 1:
            before, zonal = zonal, (cosines * zonal - down * before) / (1 - down)
    return features, np.maximum(tail, _ROUNDING * diagonal)


def neighbour_share(kernel: Kernel, nodes: Nodes) -> float:
    """For inputs of a typical length: the share of the variance of K(x, y) that the nearest 0.1% of pairs
    cause.

    Where it is large, a few neighbours decide each field, which is then far from Gaussian.
    """
    cosines, masses = harmonics.cosines(nodes.n_inputs, nodes.inputs)
    length = np.array(math.sqrt(nodes.n_inputs))
    values = kernel.values(PolarPairs(length, length, np.arccos(np.clip(cosines, -1, 1)), nodes.n_inputs))
    squares = masses * (values - masses @ values) ** 2
    nearest = np.clip((_NEAREST - np.cumsum(masses[::-1])[::-1]) / np.maximum(masses, 1e-300) + 1, 0, 1)
    return float(nearest @ squares / (squares.sum() or 1))
