"""Harmonics on the sphere and on the hypercube, and the quadrature rules of an input's length."""

import math

import numpy as np
from scipy.linalg import eigh_tridiagonal
from scipy.special import gammaln

from svmcurves._core.types import Floats

INPUTS = ("gaussian", "sphere", "binary")
_FINE_NODES, _FINE_WEIGHTS = np.polynomial.legendre.leggauss(300)
_COSINE_NODES = 200


def harmonic_count(n: int, level: int, inputs: str) -> int:
    if inputs == "binary":
        return math.comb(n, level)
    return math.comb(n + level - 1, level) - (math.comb(n + level - 3, level - 2) if level > 1 else 0)


def step_down(n: int, level: int, inputs: str) -> float:
    """d in c P_l = d P_(l−1) + (1 − d) P_(l+1): Krawtchouk's recurrence or Gegenbauer's, with P_l(1) = 1."""
    if level == 0:
        return 0.0
    return min(level / n if inputs == "binary" else level / (2 * level + n - 2), 1.0)


def projections(n: int, degree: int, inputs: str) -> Floats:
    """μ[k, l] = E[c^k P_l(c)] over the cosine c. A walk on the levels gives it without cancellation."""
    down = np.array([step_down(n, level, inputs) for level in range(degree + 1)])
    walk = np.zeros((degree + 1, degree + 1))
    walk[0, 0] = 1
    for k in range(degree):
        walk[k + 1, 1:] += (walk[k] * (1 - down))[:-1]
        walk[k + 1, :-1] += (walk[k] * down)[1:]
    return np.asarray(
        walk / np.array([float(max(harmonic_count(n, level, inputs), 1)) for level in range(degree + 1)])
    )


def cosines(n: int, inputs: str) -> tuple[Floats, Floats]:
    """Values of the cosine of two random directions, and their probabilities."""
    if n == 1 or (inputs == "binary" and n < 2 * _COSINE_NODES):
        agreeing = np.arange(n + 1)
        logs = gammaln(n + 1) - gammaln(agreeing + 1) - gammaln(n - agreeing + 1) - n * math.log(2)
        return 2 * agreeing / n - 1, np.exp(logs)
    down = np.array([step_down(n, level, inputs) for level in range(_COSINE_NODES)])
    links = np.sqrt((1 - down[:-1]) * down[1:])
    nodes = eigh_tridiagonal(np.zeros(_COSINE_NODES), links, eigvals_only=True)  # Golub and Welsch
    # Christoffel's formula keeps the digits of tiny weights, which high levels multiply by huge values.
    before, value, total = np.zeros(len(nodes)), np.ones(len(nodes)), np.ones(len(nodes))
    for behind, ahead in zip(np.r_[0, links[:-1]], links, strict=True):
        before, value = value, (nodes * value - behind * before) / ahead
        total += value**2
    return nodes, 1 / total


def radii(n: int, inputs: str, count: int) -> tuple[Floats, Floats]:
    """Values of |x| and their probabilities.

    The rule is Gauss's in √|x|. One in |x|² would miss the rare short rows, which set the margin.
    """
    if inputs != "gaussian":
        return np.array([math.sqrt(n)]), np.ones(1)
    low, high = max(math.sqrt(n) - 12, 0), math.sqrt(n) + 14
    r = low + (high - low) * (_FINE_NODES + 1) / 2
    density = np.exp((n - 1) * np.log(r / math.sqrt(n)) - (r * r - n) / 2)
    roots, weights = _gauss_rule(np.sqrt(r), _FINE_WEIGHTS * density, count)
    return roots**2, weights


def heights(n: int, inputs: str, count: int, boundary: float, side: int) -> tuple[Floats, Floats]:
    """Values of x₁ on one side of the teacher's boundary, and their relative probabilities.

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
    """Of a finely sampled measure, by Lanczos's method."""
    centre = float(np.average(values, weights=weights))
    values, basis = values - centre, np.empty((count, len(values)))
    basis[0] = np.sqrt(weights / weights.sum())
    for k in range(1, count):
        vector = values * basis[k - 1]
        for _ in range(2):
            vector -= basis[:k].T @ (basis[:k] @ vector)
        basis[k] = vector / np.linalg.norm(vector)
    nodes, vectors = np.linalg.eigh(basis * values @ basis.T)
    return centre + nodes, vectors[0] ** 2
