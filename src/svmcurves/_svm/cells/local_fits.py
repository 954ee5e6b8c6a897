"""An exact least-squares SVM in each cell of the mapped rows, on what one rough fit to all of them leaves."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import cho_factor, cho_solve, lapack, solve_triangular

from svmcurves._core.types import Floats, Indices
from svmcurves._svm.cells.matern import distances, kernel_sums, matern
from svmcurves._svm.cells.partition import Partition

Each = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]  # as `map`, perhaps on several threads

_CELL_ROWS = 1200  # at most, and so at least half of that
_ROUGH_LANDMARKS = 256
_ROUGH_ROWS = 40_000
_ROUGH_RIDGE = 0.3
_SCALES = 2.0 ** np.arange(-1, 4)  # of the mapped rows
_RIDGES = 4.0 ** np.arange(-4, 6)  # 1 / C
_START = 2, 5
_LEAST_GAIN = 5e-4  # of the loss; a step that gains less is not worth its time
_CHOOSING_ROWS = 1500  # that judge the scale and the ridge
_MOST_CHOOSING_CELLS = 24
_LEAST_RIDGE = 1e-3  # less would be lost in single precision
_WILDEST = 4.0  # times the residuals' 99th percentile; beyond that an outcome counts as if it lay there


class Use(IntEnum):
    """What a row is for. Every row is in the final fit."""

    FITS = 0
    CHOOSES = 1  # the scale and the ridge, when only the rows that fit are used
    JUDGES = 2  # the model of all other rows


@dataclass(frozen=True, eq=False)
class LocalFits:
    landmarks: Floats  # of the rough fit
    rough_weights: Floats  # [landmark, target]
    intercepts: Floats
    partition: Partition
    starts: Indices  # of each cell's rows, and the end of the last
    rows: Floats  # distinct and mapped, in half precision
    weights: Floats  # [row, target]
    scale: float
    ridge: float

    def __call__(self, U: Floats) -> Floats:
        """Return [row, target]."""
        values = kernel_sums(U, self.landmarks, self.rough_weights) + self.intercepts
        for cell, asked in pd.Series(cells := self.partition.cells_of(U)).groupby(cells).indices.items():
            own = slice(self.starts[cell], self.starts[cell + 1])
            values[asked] += kernel_sums(
                self.scale * U[asked],
                self.scale * self.rows[own].astype(float),
                self.weights[own].astype(float),
            )
        return values


@dataclass(frozen=True, eq=False)
class _Cell:
    """Distinct rows in the order of their `uses`, each with its number of copies and their mean residual."""

    rows: Floats
    counts: Floats
    residuals: Floats
    uses: Indices

    def kernel(self, scale: float, end: int | None = None) -> Floats:
        rows = self.rows[:end].astype(np.float32)
        rows = np.float32(scale) * (rows - rows.mean(axis=0))  # centred, so that distances lose no digits
        K = np.zeros((len(rows), len(rows)), np.float32)
        for at in range(0, len(rows), 128):  # only the lower triangle, in blocks that stay in the cache
            K[at : at + 128, : at + 128] = matern(distances(rows[at : at + 128], rows[: at + 128]))[0]
        return K

    def factor(self, K: Floats, ridge: float) -> Floats:
        """Return Cholesky's upper factor. Its leading block is that of the leading rows alone."""
        noise = np.maximum(ridge / self.counts[: len(K)], _LEAST_RIDGE)
        while True:
            system = K.copy()
            system.flat[:: len(K) + 1] += noise
            factor, failure = lapack.spotrf(system.T, overwrite_a=True, clean=False)
            if not failure:
                return np.asarray(factor)
            noise = 10 * noise

    def end_of(self, use: Use) -> int:
        return int(np.searchsorted(self.uses, use, "right"))

    def solve(self, scale: float, ridge: float) -> tuple[Floats, Floats]:
        """Return the weights without the rows that judge, and with all rows, from one factor."""
        factor = self.factor(self.kernel(scale), ridge)
        halfway = solve_triangular(factor, self.residuals, trans="T", check_finite=False)
        leading = halfway * (self.uses < Use.JUDGES)[:, None]
        weights = solve_triangular(factor, np.hstack([leading, halfway]), check_finite=False)
        return weights[:, : halfway.shape[1]], weights[:, halfway.shape[1] :]


def fit_cells(
    U: Floats,
    targets: Callable[[Indices], Floats],
    uses: Indices,
    each: Each,
    advance: Callable[[float], None],
) -> tuple[LocalFits, LocalFits]:
    """Return the model without the rows that judge, and that of all rows. The rows are in a random order."""
    rough_rows = np.flatnonzero(uses == Use.FITS)[:_ROUGH_ROWS]
    landmarks, rough_weights, intercepts, bound = _rough_fit(
        U[rough_rows].astype(np.float32), targets(rough_rows)
    )
    keys = pd.util.hash_pandas_object(pd.DataFrame(U.view(np.uint16)), index=False).to_numpy()
    distinct = pd.factorize(keys + uses.astype(np.uint64))[0]
    members = np.argsort(distinct, kind="stable")
    counts = np.bincount(distinct)
    ends = counts.cumsum()
    firsts = members[ends - counts]
    partition, parts = Partition.of(U[firsts], _CELL_ROWS)

    def cell_of(part: Indices) -> _Cell:
        part = part[np.argsort(uses[firsts[part]], kind="stable")]
        own = counts[part]
        starts = own.cumsum() - own
        copies = members[np.repeat(ends[part] - own - starts, own) + np.arange(own.sum())]
        rows = U[firsts[part]]
        rough = kernel_sums(rows.astype(np.float32), landmarks, rough_weights) + intercepts
        residuals = (targets(copies) - np.repeat(rough, own, axis=0)).clip(-bound, bound)
        means = np.add.reduceat(residuals, starts) / own[:, None]
        return _Cell(rows, own, means.astype(np.float32), uses[firsts[part]])

    shuffled = (parts[k] for k in np.random.default_rng(0).permutation(len(parts)))
    scale, ridge = _chosen_settings(map(cell_of, shuffled), each)

    def solved(part: Indices) -> tuple[Floats, Floats, Floats]:
        cell = cell_of(part)
        advance(1 / len(parts))
        return cell.rows, *cell.solve(scale, ridge)

    rows, partial_weights, weights = map(np.vstack, zip(*each(solved, parts), strict=True))
    starts = np.cumsum([0, *map(len, parts)])
    rough = landmarks.astype(float), rough_weights.astype(float), intercepts.astype(float)
    whole = LocalFits(*rough, partition, starts, rows, weights, scale, ridge)
    return replace(whole, weights=partial_weights), whole


def _rough_fit(U: Floats, Y: Floats) -> tuple[Floats, Floats, Floats, float]:
    """Return the landmarks, their weights, the intercepts, and the largest residual that counts in full."""
    landmarks = U[:_ROUGH_LANDMARKS]
    K = np.vstack([matern(distances(U[at : at + 512], landmarks))[0] for at in range(0, len(U), 512)])
    penalty = K[: len(landmarks)] + 1e-3 * np.eye(len(landmarks))
    means = K.mean(axis=0)
    K -= means
    products = K.T @ K
    rounding = 1e-5 * np.trace(products) / len(landmarks) * np.eye(len(landmarks))
    factor = cho_factor(products + _ROUGH_RIDGE * penalty + rounding)
    fitted = np.zeros_like(Y) + np.median(Y, axis=0)
    for _ in range(2):  # the second time, a wild outcome is measured from the fit
        sizes = np.abs(Y - fitted).max(axis=1)
        bound = max(_WILDEST * float(np.quantile(sizes[sizes > 0], 0.99)) if sizes.any() else 0, 1.0)
        tamed = fitted + (Y - fitted).clip(-bound, bound)
        centre = tamed.mean(axis=0)
        weights = cho_solve(factor, K.T @ (tamed - centre)).astype(np.float32)
        fitted = K @ weights + centre
    return landmarks, weights, centre - means @ weights, bound


def _chosen_settings(cells: Iterable[_Cell], each: Each) -> tuple[float, float]:
    """Walk to the scale and the ridge at which some cells best predict their rows that choose."""
    pilots: list[_Cell] = []
    choosing = 0
    for cell in cells:
        if 0 < cell.end_of(Use.FITS) < cell.end_of(Use.CHOOSES):
            pilots.append(cell)
            choosing += cell.end_of(Use.CHOOSES) - cell.end_of(Use.FITS)
        if choosing >= _CHOOSING_ROWS or len(pilots) == _MOST_CHOOSING_CELLS:
            break

    @cache
    def kernels(scale: float) -> list[Floats]:
        return list(each(lambda cell: cell.kernel(scale, cell.end_of(Use.CHOOSES)), pilots))

    def cell_loss(cell: _Cell, K: Floats, ridge: float) -> float:
        end = cell.end_of(Use.FITS)
        weights = cho_solve(
            (cell.factor(K[:end, :end], ridge), False), cell.residuals[:end], check_finite=False
        )
        misses = K[end:, :end] @ weights - cell.residuals[end : len(K)]
        return float(cell.counts[end : len(K)] @ np.sum(misses**2, axis=1))

    @cache
    def loss(point: tuple[int, int]) -> float:
        if not (0 <= point[0] < len(_SCALES) and 0 <= point[1] < len(_RIDGES)):
            return np.inf
        pairs = zip(pilots, kernels(_SCALES[point[0]]), strict=True)
        return sum(each(lambda pair: cell_loss(pair[0], pair[1], _RIDGES[point[1]]), pairs))

    best = _START
    while True:
        neighbours = ((best[0] + up, best[1] + right) for up, right in ((0, 1), (0, -1), (1, 0), (-1, 0)))
        enough = (1 - _LEAST_GAIN) * loss(best)
        if (better := next((point for point in neighbours if loss(point) < enough), None)) is None:
            break
        best = better
    return float(_SCALES[best[0]]), float(_RIDGES[best[1]])
