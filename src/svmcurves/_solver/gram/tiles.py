"""Exact kernel values for compiled code, one tile at a time, and their weighted sums."""

from typing import Any

import numpy as np

from svmcurves._core.types import Floats, Indices
from svmcurves._solver import blas
from svmcurves._solver.blas import add_multiple, copy, dot
from svmcurves._solver.intrinsics import Struct, call_python, mutable
from svmcurves._solver.jit import entry, inner, inner_fused, inner_view, read_only
from svmcurves._solver.meter import Meter, spend

_ROUNDER = 1.5 * 2.0**52 + 1023  # adding it rounds to a whole number, and leaves an exponent's bits


@inner
def horner(products: Floats, coefficients: Floats) -> None:
    """In place. Up to degree 4 the loop is unrolled, so that it vectorizes."""
    degree, zero = len(coefficients) - 1, coefficients[0] - coefficients[0]
    if degree <= 4:
        c0, c1 = coefficients[0], coefficients[1]
        c2 = coefficients[2] if degree >= 2 else zero
        c3 = coefficients[3] if degree >= 3 else zero
        c4 = coefficients[4] if degree >= 4 else zero
        for i in range(len(products)):
            t = products[i]
            products[i] = c0 + t * (c1 + t * (c2 + t * (c3 + t * c4)))
        return
    for i in range(len(products)):
        value = zero
        for k in range(degree, -1, -1):
            value = value * products[i] + coefficients[k]
        products[i] = value


@inner
def rough_decay(values: Floats, factor: float) -> None:
    """values ← exp(−factor × values) in single precision, with a floor at 2e-22.

    The library's exp would not vectorize.
    """
    f = np.float32
    to_bits = f(-1.442695 * factor)
    for i in range(len(values)):
        bits = min(max(to_bits * values[i], f(-72)), f(0))
        whole = np.floor(bits + f(0.5))
        r = (bits - whole) * f(0.6931472)
        rest = f(1) + r * (
            f(1) + r * (f(1 / 2) + r * (f(1 / 6) + r * (f(1 / 24) + r * (f(1 / 120) + r * f(1 / 720)))))
        )
        values[i] = rest * np.int32((np.int32(whole) + np.int32(127)) << np.int32(23)).view(np.float32)


@inner_fused
def decay(values: Floats) -> None:
    """values ← exp(−values) in double precision, with a floor at 5e-131."""
    for i in range(len(values)):
        exponent = max(-values[i], -300.0)
        rounded = np.float64(exponent * 1.4426950408889634 + _ROUNDER)
        whole = rounded - _ROUNDER
        r = (exponent - whole * 0.6931471803691238) - whole * 1.9082149292705877e-10  # log 2, in two parts
        square = r * r
        even = 1 / 2 + square * (
            1 / 24
            + square * (1 / 720 + square * (1 / 40320 + square * (1 / 3628800 + square * (1 / 479001600))))
        )
        odd = 1 / 6 + square * (
            1 / 120
            + square
            * (1 / 5040 + square * (1 / 362880 + square * (1 / 39916800 + square * (1 / 6227020800))))
        )
        power = np.int64(rounded.view(np.int64) << 52).view(np.float64)
        values[i] = (1 + (r + square * (even + r * odd))) * power


# Where kernel values come from. The first two are for polynomials and the RBF kernel. An enum in a struct
# would cost numba milliseconds in each call.
DENSE, SPARSE, MATRIX, PYTHON = range(4)
LINK = np.dtype([("place", np.uint32), ("value", np.float64)], align=True)
# As in `RowPairs`: a distance that cancels between two rows far from the centre is computed again.
_FAR, _CANCELLED = 4, 16


class Source(Struct):
    """The Gram operator as compiled code sees it. Arrays that its form does not use are empty."""

    form: int
    cost: float  # the work of one exact value
    lengths: Floats  # √K(x, x)
    rounding: float  # of a value, relative to its two rows' lengths
    dimension: float  # of feature space
    X: Floats = np.empty((0, 0))
    entries: Floats = np.empty(0)  # of sparse rows, as CSR lists them
    columns: Indices = np.empty(0, np.uint32)
    starts: Indices = np.empty(0, np.int64)
    matrix: Floats = read_only(np.empty((0, 0)))  # K[i, j] is unit × matrix[places[i], places[j]]
    places: Indices = np.empty(0, np.int64)
    unit: float = 1.0
    coefficients: Floats = np.empty(0)  # of a polynomial; none for the RBF kernel
    moment_count: float = np.inf  # the products that a row adds to a sum through moments, if there is one
    gamma: float = 1.0  # of the RBF kernel
    centre: Floats = np.empty(0)  # of dense rows for the RBF kernel, or zeros
    squares: Floats = np.empty(0)  # gamma times each row's squared distance from there


class RoughSource(Struct):
    """How dense rows give kernel values in single precision. Without a `centre`, exact ones are rounded."""

    centre: Floats
    coefficients: Floats
    diagonal: Floats  # for each row of the Gram operator
    errors: Floats  # likewise: a bound on the error of its values, over the other row's length
    shifts: Floats  # likewise, if a linear kernel's rows are centred: what that takes from each of its values
    matrix: Floats  # if they are held: all products, or the RBF kernel's distances over `factor`
    batch: int  # the most rows that are computed at once
    factor: float = 1.0


class Tiles(Struct):
    """One thread's means of computing kernel values."""

    source: Source
    meter: Meter
    side: int  # the most rows or columns of a tile
    values: Floats  # the last tile, flat
    left: Floats  # its rows' inputs
    right: Floats  # its columns' inputs
    spread: Floats  # a sparse row made dense, and zeros between uses
    spans: Indices  # for each column of sparse rows, where its `links` start and end; zeros between uses
    links: Any  # a tile's sparse entries sorted by column, as records of `LINK`
    asked: Indices  # [rows or columns, place]: what Python is asked for


@inner_view
def tile(tiles: Tiles, rows: Indices, columns: Indices) -> Floats:
    """K[rows, columns], which lasts until the next tile."""
    source = tiles.source
    flat = tiles.values[: len(rows) * len(columns)]
    out = flat.reshape(len(rows), len(columns))
    spend(tiles.meter, source.cost * len(flat))
    if source.form == MATRIX:
        _look_up(source, rows, columns, tiles.asked[1], out)
        return out
    if source.form == PYTHON:
        copy(rows, tiles.asked[0])
        copy(columns, tiles.asked[1])
        call_python(tiles.meter.host, "fill_tile", (len(rows), len(columns)))
        return out
    if source.form == DENSE:
        width = len(source.centre)
        _gather(source, rows, tiles.left)
        _gather(source, columns, tiles.right)
        blas.inner_products(tiles.left, len(rows), tiles.right, len(columns), width, flat)
    else:
        _sparse_products(tiles, rows, columns, out)
    if len(source.coefficients):
        horner(flat, source.coefficients)
    else:
        _to_distances(tiles, rows, columns, out)
        decay(flat)
    return out


@inner
def _look_up(source: Source, rows: Indices, columns: Indices, places: Indices, out: Floats) -> None:
    unit = source.unit
    for j in range(len(columns)):
        places[j] = source.places[columns[j]]
    for i in range(len(rows)):
        known, values = source.matrix[source.places[rows[i]]], out[i]
        for j in range(len(values)):
            values[j] = unit * known[np.uint64(places[j])]


@inner
def _gather(source: Source, rows: Indices, out: Floats) -> None:
    centre = source.centre
    for i in range(len(rows)):
        own, gathered = source.X[rows[i]], out[i * len(centre) :]
        for k in range(len(centre)):
            gathered[k] = own[k] - centre[k]


@inner
def add_sparse_row(source: Source, row: int, factor: float, dense: Floats) -> None:
    for at in range(source.starts[row], source.starts[row + 1]):
        dense[source.columns[at]] += factor * source.entries[at]


@inner
def clear_sparse_row(source: Source, row: int, dense: Floats) -> float:
    """Zero the row's columns, and return the sum of their squares."""
    total = 0.0
    for at in range(source.starts[row], source.starts[row + 1]):
        total += dense[source.columns[at]] * dense[source.columns[at]]
        dense[source.columns[at]] = 0
    return total


@inner
def _sparse_products(tiles: Tiles, rows: Indices, others: Indices, out: Floats) -> None:
    """The `others`' entries are first sorted by column, so that only entries that meet cost anything."""
    source = tiles.source
    spans = tiles.spans
    links = tiles.links
    taken = 1
    entries = source.entries
    columns = source.columns
    starts = source.starts
    for row in others:
        for column in columns[starts[row] : starts[row + 1]]:
            spans[column, 1] += 1
    for j in range(len(others)):
        for at in range(starts[others[j]], starts[others[j] + 1]):
            column = columns[at]
            if not spans[column, 0]:  # its first entry, so the end still holds the count
                spans[column, 0] = taken
                taken += spans[column, 1]
                spans[column, 1] = spans[column, 0]
            link = links[spans[column, 1]]
            link.place, link.value = j, entries[at]
            spans[column, 1] += 1
    for i in range(len(rows)):
        products = out[i]
        for j in range(len(products)):
            products[j] = 0
        for at in range(starts[rows[i]], starts[rows[i] + 1]):
            entry, met = entries[at], links[spans[columns[at], 0] : spans[columns[at], 1]]
            for k in range(len(met)):
                products[met[k].place] += entry * met[k].value
    for row in others:
        for column in columns[starts[row] : starts[row + 1]]:
            spans[column, 0] = spans[column, 1] = 0


@inner
def fill_rows(tiles: Tiles, rows: Indices, columns: Indices, out: Floats, is_symmetric: bool) -> bool:
    """out ← K[rows, columns]. If it `is_symmetric`, the columns begin with the rows. False if late."""
    side = min(tiles.side, len(rows) // 4 + 32) if is_symmetric else tiles.side
    for top in range(0, len(rows), side):
        if top and tiles.meter.is_late:
            return False
        for left in range(top if is_symmetric else 0, len(columns), side):
            block = tile(tiles, rows[top : top + side], columns[left : left + side])
            for i in range(len(block)):
                copy(block[i], out[top + i, left:])
            for j in range(min(side, len(rows) - left) if is_symmetric and left > top else 0):
                mirrored = out[left + j, top:]
                for i in range(len(block)):
                    mirrored[i] = block[i, j]
    return True


@inner
def _to_distances(tiles: Tiles, rows: Indices, columns: Indices, out: Floats) -> None:
    """Replace each product of centred rows with gamma times their squared distance."""
    source, squares = tiles.source, tiles.right
    gamma = source.gamma
    for j in range(len(columns)):
        squares[j] = source.squares[columns[j]]
    for i in range(len(rows)):
        values, own = out[i], source.squares[rows[i]]
        for j in range(len(values)):
            values[j] = own + squares[j] - 2 * gamma * values[j]
        for j in range(len(values) if own > _FAR else 0):
            if not _CANCELLED * values[j] > own + squares[j]:
                values[j] = gamma * _squared_distance(source, rows[i], columns[j], tiles.spread)


@inner
def _squared_distance(source: Source, first: int, second: int, spread: Floats) -> float:
    if source.form == SPARSE:
        add_sparse_row(source, first, 1.0, spread)
        add_sparse_row(source, second, -1.0, spread)
        return clear_sparse_row(source, first, spread) + clear_sparse_row(source, second, spread)
    x = source.X[first]
    y = source.X[second]
    total = 0.0
    for k in range(len(x)):
        total += (x[k] - y[k]) * (x[k] - y[k])
    return total


_WORTH_MOMENTS = 3e5  # work; below it, Python's overhead eats what the moments save
_WORTH_THREADS = 2e7
_MOMENT_COST = 0.15  # the work of one product in a sum through moments


class Sum(Struct):
    """values += K[targets, sources] · weights, on the first cells of each array."""

    sources: Indices
    weights: Floats
    targets: Indices
    values: Floats


@inner
def add_sum(tiles: Tiles, terms: Sum, sources: int, targets: int, is_symmetric: bool) -> None:
    """If the sum `is_symmetric`, the targets are the sources, and each value is computed once for both."""
    source = tiles.source
    work = source.cost * sources * targets / (2 if is_symmetric else 1)
    by_moments = _MOMENT_COST * source.moment_count * (sources + targets)
    if source.form <= SPARSE and len(source.coefficients) == 2:
        _add_linear_sum(tiles, terms, sources, targets)
    elif by_moments + _WORTH_MOMENTS < work:
        call_python(tiles.meter.host, "add_by_moments", (sources, targets))
        spend(tiles.meter, by_moments + _WORTH_MOMENTS)
    elif work > _WORTH_THREADS and source.form != MATRIX:
        call_python(tiles.meter.host, "add_in_parts", (sources, targets, int(is_symmetric)))
        spend(tiles.meter, work)
    else:
        _add_strips(tiles, terms, sources, targets, is_symmetric, 0, 1)


@entry
def add_part(
    tiles: Tiles, terms: Sum, sources: int, targets: int, is_symmetric: bool, part: int, parts: int
) -> None:
    _add_strips(mutable(tiles), mutable(terms), sources, targets, is_symmetric, part, parts)


@inner
def _add_strips(
    tiles: Tiles, terms: Sum, sources: int, targets: int, is_symmetric: bool, part: int, parts: int
) -> None:
    """One in every `parts` strips of targets."""
    side = tiles.side
    for top in range(part * side, targets, parts * side):
        rows = terms.targets[top : min(top + side, targets)]
        for left in range(top if is_symmetric else 0, sources, side):
            right = min(left + side, sources)
            block, weights = tile(tiles, rows, terms.sources[left:right]), terms.weights[left:right]
            for i in range(len(rows)):
                terms.values[top + i] += dot(block[i], weights)
                if is_symmetric and left > top:
                    add_multiple(terms.weights[top + i], block[i], terms.values[left:right])


@inner
def _add_linear_sum(tiles: Tiles, terms: Sum, sources: int, targets: int) -> None:
    """Through the weight of each column."""
    source, constant = tiles.source, 0.0
    is_dense, combined = source.form == DENSE, tiles.left[: len(source.centre)]
    for k in range(len(combined)):
        combined[k] = 0
    for k in range(sources):
        constant += source.coefficients[0] * terms.weights[k]
        if is_dense:
            add_multiple(terms.weights[k], source.X[terms.sources[k]], combined)
        else:
            add_sparse_row(source, terms.sources[k], terms.weights[k], tiles.spread)
    for k in range(targets):
        row = terms.targets[k]
        product = dot(source.X[row], combined) if is_dense else 0.0
        for at in range(0 if is_dense else source.starts[row], 0 if is_dense else source.starts[row + 1]):
            product += source.entries[at] * tiles.spread[source.columns[at]]
        terms.values[k] += constant + source.coefficients[1] * product
    for k in range(0 if is_dense else sources):
        clear_sparse_row(source, terms.sources[k], tiles.spread)
    spend(tiles.meter, 4 * source.cost * (sources + targets))
