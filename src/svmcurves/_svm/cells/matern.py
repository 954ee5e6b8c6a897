"""Matérn's kernel of order 3/2, (1 + r) exp(−r). Unlike Laplace's, its slope by r² is finite at 0."""

import numpy as np

from svmcurves._core.types import Floats

FARTHEST = 400  # a squared distance; the cap keeps subnormal numbers out of single precision


def distances(U: Floats, Z: Floats) -> Floats:
    """Return [row of U, row of Z], by one product."""
    left = np.column_stack([U, np.einsum("ij,ij->i", U, U), np.ones(len(U), U.dtype)])
    right = np.column_stack([-2 * Z, np.ones(len(Z), Z.dtype), np.einsum("ij,ij->i", Z, Z)])
    squares = left @ right.T
    return np.asarray(np.sqrt(squares.clip(0, FARTHEST, out=squares), out=squares))


def matern(r: Floats) -> tuple[Floats, Floats]:
    """Return the values, which overwrite the distances, and exp(−r), which is −2 times their slope."""
    decay = np.negative(r)
    np.exp(decay, out=decay)
    r += 1
    r *= decay
    return r, decay


def kernel_sums(U: Floats, Z: Floats, weights: Floats) -> Floats:
    """Return K(U, Z) @ weights, by blocks that stay in the processor's cache."""
    step = max(100_000 // len(Z), 1)
    return np.vstack([matern(distances(U[at : at + step], Z))[0] @ weights for at in range(0, len(U), step)])
