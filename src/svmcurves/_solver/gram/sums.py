"""Weighted sums of exact kernel values, for compiled code."""

from svmcurves._core.types import Floats, Indices
from svmcurves._solver.blas import add_multiple, dot
from svmcurves._solver.gram.tiles import (
    DENSE,
    MATRIX,
    SPARSE,
    Tiles,
    add_sparse_row,
    clear_sparse_row,
    tile,
)
from svmcurves._solver.intrinsics import Struct, call_python, mutable
from svmcurves._solver.jit import entry, inner
from svmcurves._solver.meter import spend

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
