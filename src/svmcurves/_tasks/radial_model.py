"""Features as functions of a few exact coordinates, the nodes, times harmonics of the direction.

A polynomial kernel's features follow from its series. Any other kernel is projected on each level's
harmonics.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag, eigh_tridiagonal
from scipy.special import binom, gammaln

from svmcurves._core.types import Floats, Indices
from svmcurves._tasks.spectrum import COUNTLESS, Parts, Spectrum, monomial_count
from svmcurves.kernels._kernel import Kernel
from svmcurves.kernels._pairs import PolarPairs

INPUTS = ("gaussian", "sphere", "binary")
_FINE_NODES, _FINE_WEIGHTS = np.polynomial.legendre.leggauss(300)  # they sample a density for `_gauss_rule`
_COSINE_NODES = 200  # five for each level that a kernel can be projected on

_RADII = 16  # they leave 3e-5 in the error up to degree 4; each further degree gets two more
_RESOLVED = 1e-13  # of a level's singular values, relative to the largest
# The numbers of heights on a side and of radii, with an axis. They leave about 1e-3 in the error.
_FOLDED_GRID = 12, 6
_UNFOLDED_GRID = 8, 5

MOST_EXAMPLES = 1e8  # up to which a projected kernel keeps all levels that are learned
_MOST_HARMONICS = 10 * MOST_EXAMPLES  # a level with ten times as many harmonics as examples is hardly learned
_MOST_LEVELS = 40  # with few inputs, the harmonics would never become too many
_NEAREST = 1e-3  # the share of all pairs of inputs that count as neighbours
_ROUNDING = 1e-14  # of a projection, relative to K(x, x)


@dataclass(frozen=True, eq=False)
class Nodes:
    """An input is a height along the teacher's linear part, and a radius times a direction across it.

    Without an axis the heights are zero. With one and classes that are alike, only positive heights are
    listed: x → −x maps the problem to itself, so features that are even and odd in the height do not mix.
    """

    heights: Floats
    radii: Floats
    weights: Floats
    n_inputs: int
    inputs: str

    @classmethod
    def radial(cls, n: int, inputs: str, degree: int) -> "Nodes":
        radii, weights = _radius_rule(n, inputs, _RADII + 2 * max(degree - 4, 0))
        return cls(np.zeros(len(radii)), radii, weights, n, inputs)

    @classmethod
    def axial(cls, n: int, inputs: str, boundary: float, *, is_folded: bool) -> "Nodes":
        """`boundary` is the height at which the teacher's linear part meets its threshold."""
        sides = (1,) if is_folded else (1, -1)
        counts = _FOLDED_GRID if is_folded else _UNFOLDED_GRID
        along, along_weights = np.hstack(
            [_height_rule(n, inputs, counts[0], boundary, side) for side in sides]
        )
        across, across_weights = _radius_rule(n - 1, inputs, counts[1])
        heights = np.repeat(along, len(across))
        weights = np.outer(along_weights, across_weights).ravel()
        radii = np.tile(across, len(along)) if inputs == "gaussian" else np.sqrt(n - heights**2)
        return cls(heights, radii, weights / weights.sum(), n, inputs)

    def scaled(self, scale: float) -> "Nodes":
        return replace(self, heights=scale * self.heights, radii=scale * self.radii)

    def after(self, other: "Nodes") -> "Nodes":
        """Return both sets of nodes, with the other's first and without their probability."""
        return replace(
            self,
            heights=np.r_[other.heights, self.heights],
            radii=np.r_[other.radii, self.radii],
            weights=np.r_[0 * other.weights, self.weights],
        )

    @property
    def has_axis(self) -> bool:
        return bool(self.heights.any())

    @property
    def dimension(self) -> int:
        """The dimension of the directions."""
        return self.n_inputs - 1 if self.has_axis else self.n_inputs

    def harmonic_count(self, level: int) -> float:
        return float(_harmonic_count(self.dimension, level, self.inputs))

    @property
    def is_folded(self) -> bool:
        return bool(self.heights.min() > 0)

    @property
    def parities(self) -> tuple[int, ...]:
        """The parities in the height that are kept apart. The mean field is odd, and comes first."""
        return (1, 0) if self.is_folded else (0,)


@dataclass(frozen=True, eq=False)
class Level:
    """`count` harmonics of one `order`, each multiplied by the same functions of the node."""

    order: int
    count: float
    student: Floats  # [node, feature]: ψ
    teacher: Floats  # [node, feature]: ψ*, whose weights are independent with unit variance
    degrees: Indices | None = None  # of each feature, where teacher and student share them


@dataclass(frozen=True, eq=False)
class RadialModel:
    """The first level holds the mean field, and `levels[constant_level]` the constant function."""

    weights: Floats  # [node]
    levels: tuple[Level, ...]
    teacher_mean: Floats  # [node]: m*
    tail: Floats  # [node]: the part of K(x, x) that the levels leave out
    constant_level: int = 0
    shares: tuple[float, ...] | None = None  # the teacher's, where results report each degree
    tested: "RadialModel | None" = None  # for other test inputs, whose nodes come after these

    @property
    def teacher_variance(self) -> Floats:
        """The variance of the teacher's field at each node, before noise."""
        return np.asarray(
            np.sum([level.count * np.sum(level.teacher**2, axis=1) for level in self.levels], axis=0)
        )

    def spectrum(self, *, centred: bool) -> Spectrum:
        """Return the spectrum of a model without an axis."""
        root = np.sqrt(self.weights)[:, None]
        blocks = []
        loadings = []
        moments = []
        power = 0.0
        for place, level in enumerate(self.levels):
            student = level.student
            teacher = level.teacher
            floor = _RESOLVED * np.linalg.norm(root * student)
            if centred and place == self.constant_level:
                student = student - self.weights @ student
                teacher = teacher - self.weights @ teacher
            power += level.count * np.sum((root * teacher) ** 2)
            left, values, right = np.linalg.svd(root * student, full_matrices=False)
            kept = values > floor
            taught = left[:, kept].T @ (root * teacher) / values[kept, None]  # the teacher's weights
            moments.append(level.count * taught @ taught.T)
            blocks.append([values[kept] ** 2, np.full(kept.sum(), level.count), moments[-1].diagonal()])
            if self.shares is not None and level.degrees is not None:
                loadings.append(np.eye(len(self.shares))[:, level.degrees - 1] @ right[kept].T)
        if self.tail.any():
            blocks.append([self.weights @ self.tail[:, None] / COUNTLESS, np.array([COUNTLESS]), np.zeros(1)])
        variances, counts, weights = np.hstack([np.array(block) for block in blocks])
        parts = Parts(np.hstack(loadings), block_diag(*moments)) if loadings else None
        missed = 1 - float(variances @ weights) / (power or 1)
        return Spectrum(variances, counts, weights, parts, missed if missed > 1e-12 else 0.0)


def series_levels(nodes: Nodes, series: Sequence[float]) -> dict[tuple[int, int], tuple[Floats, Indices]]:
    """Return the features of Σ series[k] (x·y)^k and their degrees, by level and parity."""
    degree = len(series) - 1
    found = {}
    shares = _power_projections(nodes.dimension, degree, nodes.inputs)
    for level in range(degree + 1):
        for parity in nodes.parities:
            powers = [
                (i, j)
                for j in range(level, degree + 1, 2)
                for i in range(parity, degree + 1 - j if nodes.has_axis else 1, len(nodes.parities))
                if series[i + j] > 0
            ]
            if powers and nodes.harmonic_count(level):
                i, j = np.transpose(powers)
                amplitudes = np.sqrt(np.take(series, i + j)) * np.sqrt(binom(i + j, j) * shares[j, level])
                found[level, parity] = (
                    amplitudes * nodes.heights[:, None] ** i * nodes.radii[:, None] ** j,
                    i + j,
                )
    return found


def polynomial_levels(nodes: Nodes, factor: float, shares: tuple[float, ...]) -> dict[tuple[int, int], Level]:
    """Return the levels of the paper's kernel, with a teacher that is isotropic within each degree.

    Level 0 comes first.
    """
    degrees = range(1, len(shares) + 1)
    spreads = np.sqrt([0.0, *(shares[k - 1] / monomial_count(nodes.n_inputs, k) for k in degrees)])
    if nodes.has_axis:  # the axis is the teacher's linear part, which is then not random
        spreads[1] = 0
    features = series_levels(nodes, [0.0, *(factor ** (2 * k - 2) for k in degrees)])
    empty = (np.zeros((len(nodes.weights), 0)), np.zeros(0, int))
    levels = {}
    for key in dict.fromkeys([*((0, parity) for parity in nodes.parities), *features]):
        student, own = features.get(key, empty)
        levels[key] = Level(key[0], nodes.harmonic_count(key[0]), student, student * spreads[own], own)
    return levels


def project(kernel: Kernel, nodes: Nodes, taught: int) -> tuple[dict[tuple[int, int], Floats], Floats]:
    """Return ψ by level and parity, and the tail: the rest of K(x, x), which acts as a ridge.

    Levels up to `taught`, the teacher's degree, are always kept.
    """
    cosines, masses = _cosine_rule(nodes.dimension, nodes.inputs)
    lengths = np.hypot(nodes.heights, nodes.radii)
    diagonal = kernel.values(PolarPairs(lengths, lengths, 0 * lengths, nodes.n_inputs))

    def table(side: int) -> Floats:
        """[node, node, cosine], over √(K(x, x) K(y, y)). A `side` of −1 mirrors the second node's height."""
        along = side * np.outer(nodes.heights, nodes.heights)
        across = np.outer(nodes.radii, nodes.radii)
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
    before = np.zeros(len(cosines))
    zonal = np.ones(len(cosines))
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
        if (down := _step_down(nodes.dimension, level, nodes.inputs)) < 1:
            before, zonal = zonal, (cosines * zonal - down * before) / (1 - down)
    return features, np.maximum(tail, _ROUNDING * diagonal)


def neighbour_share(kernel: Kernel, nodes: Nodes) -> float:
    """Return the share of the variance of K(x, y) that the nearest 0.1% of pairs cause.

    The inputs have a typical length.

    Where it is large, a few neighbours decide each field, which is then far from Gaussian.
    """
    cosines, masses = _cosine_rule(nodes.n_inputs, nodes.inputs)
    length = np.array(math.sqrt(nodes.n_inputs))
    values = kernel.values(PolarPairs(length, length, np.arccos(np.clip(cosines, -1, 1)), nodes.n_inputs))
    squares = masses * (values - masses @ values) ** 2
    nearest = np.clip((_NEAREST - np.cumsum(masses[::-1])[::-1]) / np.maximum(masses, 1e-300) + 1, 0, 1)
    return float(nearest @ squares / (squares.sum() or 1))


def _harmonic_count(n: int, level: int, inputs: str) -> int:
    if inputs == "binary":
        return math.comb(n, level)
    return math.comb(n + level - 1, level) - (math.comb(n + level - 3, level - 2) if level > 1 else 0)


def _step_down(n: int, level: int, inputs: str) -> float:
    """Return d in c P_l = d P_(l−1) + (1 − d) P_(l+1), with P_l(1) = 1.

    That is Krawtchouk's recurrence on the hypercube, and Gegenbauer's elsewhere.
    """
    if level == 0:
        return 0.0
    return min(level / n if inputs == "binary" else level / (2 * level + n - 2), 1.0)


def _power_projections(n: int, degree: int, inputs: str) -> Floats:
    """Return μ[k, l] = E[c^k P_l(c)] over the cosine c.

    A walk on the levels gives it without cancellation.
    """
    down = np.array([_step_down(n, level, inputs) for level in range(degree + 1)])
    walk = np.zeros((degree + 1, degree + 1))
    walk[0, 0] = 1
    for k in range(degree):
        walk[k + 1, 1:] += (walk[k] * (1 - down))[:-1]
        walk[k + 1, :-1] += (walk[k] * down)[1:]
    counts = [float(max(_harmonic_count(n, level, inputs), 1)) for level in range(degree + 1)]
    return np.asarray(walk / np.array(counts))


def _cosine_rule(n: int, inputs: str) -> tuple[Floats, Floats]:
    """Return values of the cosine of two random directions, and their probabilities."""
    if n == 1 or (inputs == "binary" and n < 2 * _COSINE_NODES):
        agreeing = np.arange(n + 1)
        logs = gammaln(n + 1) - gammaln(agreeing + 1) - gammaln(n - agreeing + 1) - n * math.log(2)
        return 2 * agreeing / n - 1, np.exp(logs)
    down = np.array([_step_down(n, level, inputs) for level in range(_COSINE_NODES)])
    links = np.sqrt((1 - down[:-1]) * down[1:])
    nodes = eigh_tridiagonal(np.zeros(_COSINE_NODES), links, eigvals_only=True)  # Golub and Welsch
    # Christoffel's formula keeps the digits of tiny weights, which high levels multiply by huge values.
    before = np.zeros(len(nodes))
    value = np.ones(len(nodes))
    total = np.ones(len(nodes))
    for behind, ahead in zip(np.r_[0, links[:-1]], links, strict=True):
        before, value = value, (nodes * value - behind * before) / ahead
        total += value**2
    return nodes, 1 / total


def _radius_rule(n: int, inputs: str, count: int) -> tuple[Floats, Floats]:
    """Return values of |x| and their probabilities.

    The rule is Gauss's in √|x|. One in |x|² would miss the rare short rows, which set the margin.
    """
    if inputs != "gaussian":
        return np.array([math.sqrt(n)]), np.ones(1)
    low = max(math.sqrt(n) - 12, 0)
    high = math.sqrt(n) + 14
    r = low + (high - low) * (_FINE_NODES + 1) / 2
    density = np.exp((n - 1) * np.log(r / math.sqrt(n)) - (r * r - n) / 2)
    roots, weights = _gauss_rule(np.sqrt(r), _FINE_WEIGHTS * density, count)
    return roots**2, weights


def _height_rule(n: int, inputs: str, count: int, boundary: float, side: int) -> tuple[Floats, Floats]:
    """Return values of x₁ on one side of the teacher's boundary, and their relative probabilities.

    A rule in the root of the distance from the boundary crowds them there.
    """
    reach = 9 if inputs == "gaussian" else min(9, math.sqrt(n))
    roots = math.sqrt(reach - side * boundary) * (_FINE_NODES + 1) / 2
    squares = (boundary + side * roots**2) ** 2
    logs = -squares / 2 if inputs == "gaussian" else (n - 3) / 2 * np.log1p(-squares / n)
    masses = _FINE_WEIGHTS * roots * np.exp(logs) * roots[-1]
    roots, weights = _gauss_rule(roots, masses, count)
    return boundary + side * roots**2, weights * masses.sum()


def _gauss_rule(values: Floats, weights: Floats, count: int) -> tuple[Floats, Floats]:
    """Return Gauss's rule for a finely sampled measure, by Lanczos's method."""
    centre = float(np.average(values, weights=weights))
    values = values - centre
    basis = np.empty((count, len(values)))
    basis[0] = np.sqrt(weights / weights.sum())
    for k in range(1, count):
        vector = values * basis[k - 1]
        for _ in range(2):
            vector -= basis[:k].T @ (basis[:k] @ vector)
        basis[k] = vector / np.linalg.norm(vector)
    nodes, vectors = np.linalg.eigh(basis * values @ basis.T)
    return centre + nodes, vectors[0] ** 2
