"""Where the compiled solver gets its kernel values."""

from typing import NamedTuple

import numpy as np

from svmcurves._core.types import Floats, Indices
from svmcurves._solver.gram.loops import decay, horner, rough_decay
from svmcurves._solver.jit import compiled, inner
from svmcurves._solver.small.space import PADDING

# As in `RowPairs`: a distance that cancels between two rows far from the centre is computed again.
_FAR, _CANCELLED = 4, 16


class Source(NamedTuple):
    """The rows of all classes. An array that is not in use is empty."""

    X: Floats
    single: Floats  # X transposed, in single precision; for the RBF kernel, centred and times √gamma
    coefficients: Floats  # of a polynomial
    rough_coefficients: Floats
    gamma: float  # of the RBF kernel, or 0
    centre: Floats  # of the rows for the RBF kernel, or zeros
    squares: Floats  # gamma times each row's squared distance from there
    rough_matrix: Floats  # the whole kernel matrix, for rows so wide that only BLAS is fast enough
    matrix: Floats  # the same in double precision, for any other kernel
    diagonal: Floats
    rounding: float
    rough_rounding: float  # a bound on a single-precision value's error, relative to the diagonal


@inner
def rough_row(source: Source, row: int, spans: Indices, out: Floats) -> None:
    """out ← K[row, the rows of both spans] in single precision. It may write `PADDING` values more."""
    at = 0
    for span in range(2):
        first, last = spans[2 * span], spans[2 * span + 1]
        part = out[at : at + last - first]
        if len(source.rough_matrix):
            known = source.rough_matrix[row, first:last]
            for j in range(len(part)):
                part[j] = known[j]
        elif len(source.matrix):
            exact = source.matrix[row, first:last]
            for j in range(len(part)):
                part[j] = exact[j]
        else:
            padded = (len(part) + PADDING - 1) // PADDING * PADDING
            _rough_values(source, row, first, first + padded, out[at : at + padded])
        at += len(part)


@inner
def _rough_values(source: Source, row: int, first: int, last: int, out: Floats) -> None:
    """Four columns at a time, which `single` is padded to."""
    columns = source.single
    for j in range(len(out)):
        out[j] = 0
    for k in range(0, len(columns), 4):
        a, b, c, d = columns[k, row], columns[k + 1, row], columns[k + 2, row], columns[k + 3, row]
        A, B, C, D = (
            columns[k, first:last],
            columns[k + 1, first:last],
            columns[k + 2, first:last],
            columns[k + 3, first:last],
        )
        if source.gamma:
            for j in range(len(out)):
                p, q, r, s = A[j] - a, B[j] - b, C[j] - c, D[j] - d
                out[j] += p * p + q * q + r * r + s * s
        else:
            for j in range(len(out)):
                out[j] += a * A[j] + b * B[j] + c * C[j] + d * D[j]
    if source.gamma:
        rough_decay(out)
    else:
        horner(out, source.rough_coefficients)


@inner
def gather(source: Source, rows: Indices, out: Floats) -> None:
    for i in range(len(rows)):
        own, copy = source.X[rows[i]], out[i]
        for k in range(len(own)):
            copy[k] = own[k] - source.centre[k]


@inner
def exact_block(source: Source, rows: Indices, first: int, gathered: Floats, out: Floats) -> None:
    """out ← K[rows[first : first + len(out)], rows]. `gathered` holds those rows' centred inputs."""
    if not len(source.matrix):
        _products(gathered[first : first + len(out)], gathered, out)
    for i in range(len(out)):
        values, own = out[i], rows[first + i]
        if len(source.matrix):
            for j in range(len(values)):
                values[j] = source.matrix[own, rows[j]]
        elif source.gamma:
            square = source.squares[own]
            for j in range(len(values)):
                values[j] = square + source.squares[rows[j]] - 2 * source.gamma * values[j]
            for j in range(len(values) if square > _FAR else 0):
                if not _CANCELLED * values[j] > square + source.squares[rows[j]]:
                    values[j] = source.gamma * _squared_distance(source.X[own], source.X[rows[j]])
            decay(values)
        else:
            horner(values, source.coefficients)


@inner
def _squared_distance(first: Floats, second: Floats) -> float:
    total = 0.0
    for k in range(len(first)):
        total += (first[k] - second[k]) ** 2
    return total


@compiled
def _products(left: Floats, right: Floats, out: Floats) -> None:
    np.dot(left, right.T, out)
