"""`Machines` as a model file's record, and back. Shapes are checked, because the compiled loops do not."""

from collections.abc import Mapping
from itertools import combinations, pairwise
from typing import Any

import numpy as np
from scipy import sparse

from svmcurves._core import checks
from svmcurves._core.rows import Matrix, scale_rows
from svmcurves._core.types import Indices
from svmcurves._solver.gram.precomputed import PrecomputedKernel
from svmcurves._solver.gram.scaled import GeometricKernel, ScaledKernel, ScaledSeries
from svmcurves._solver.monomials import count_up_to
from svmcurves._solver.precise.features import PreciseFunction
from svmcurves._svm.machines import Machines
from svmcurves.kernels._stored import kernel_from_record

_MOST_BITS = 100_000  # of an exponent; degree 20 on the longest rows gives about 60,000


def machines_to_record(machines: Machines) -> dict[str, Any]:
    return {
        "kernel": machines.kernel.record(),
        "support": machines.support,
        "counts": machines.counts,
        "weights": machines.weights,
        "intercepts": machines.intercepts,
        "precise": [
            {"pair": pair, "weights": one.weights, "intercept": one.intercept, "rows": one.rows}
            for pair, one in machines.precise.items()
        ],
        "columns": machines.columns,
        "stays_sparse": machines.stays_sparse,
    }


def machines_from_record(record: Mapping[str, Any], width: int, classes: int) -> Machines:
    """A regression counts as one class."""
    kernel, support, counts, columns = (
        _kernel(record["kernel"]),
        *(record[name] for name in ("support", "counts", "columns")),
    )
    require(
        counts.shape == (classes,) and counts.dtype.kind == "i" and counts.min() >= 0, "its classes disagree"
    )
    size, pairs = int(counts.sum()), max(classes * (classes - 1) // 2, 1)
    check_floats(record["weights"], (max(classes - 1, 1), size), "weights")
    check_floats(record["intercepts"], (pairs,), "intercepts", finite=False)
    if kernel.given_matrix is not None:
        check_floats(support, (size, 1), "support vectors")
        require(columns is None and bool(np.all((support >= 0) & (support < width))), "its rows disagree")
    else:
        check_floats(support, (size, width), "support vectors")
    if columns is not None:
        in_order = columns.ndim == 1 and columns.dtype.kind == "i" and bool(np.all(np.diff(columns) > 0))
        require(in_order and columns[0] >= 0 and columns[-1] < width, "its columns disagree")
        width = len(columns) + kernel.needs_lengths
    precise = {
        checks.integer("pair", entry["pair"], 0, pairs - 1): _precise_function(entry, kernel, width)
        for entry in record["precise"]
    }
    stays_sparse = checks.flag("stays_sparse", record["stays_sparse"]) and columns is not None
    return Machines(
        kernel, support, counts, record["weights"], record["intercepts"], precise, columns, stays_sparse
    )


def from_version_1(step: Mapping[str, Any]) -> dict[str, Any]:
    """Version 1 kept one function for each pair, each with its own scaled rows.

    Equal ones are merged here.
    """
    pairs, functions, columns = step["pairs"], step["functions"], step["columns"]
    present = sorted({number for pair in pairs for number in pair})
    require(len(functions) == len(pairs) and pairs == tuple(combinations(present, 2)), "its classes disagree")
    width = step["fitted"]["n_features_in_"]
    blocks, owners, rivals, values = [], [], [], []
    for (first, second), one in zip(combinations(range(len(present)), 2), functions, strict=True):
        if not one["precise"]:
            shape = len(one["weights"]), width if columns is None else len(columns)
            check_floats(one["rows"], shape, "rows")
            blocks.append(sparse.csr_array(one["rows"]))
            owners.append(np.where(one["weights"] > 0, second, first))
            rivals.append(np.where(one["weights"] > 0, first, second - 1))
            values.append(one["weights"])
    support, counts = sparse.csr_array((0, width)), np.zeros(len(present), np.int64)
    weights = np.zeros((len(present) - 1, 0))
    if blocks:
        rows, owner = sparse.vstack(blocks, format="csr"), np.concatenate(owners)
        identity = np.column_stack([owner, _distinct_rows(rows)])
        _, firsts, place = np.unique(identity, axis=0, return_index=True, return_inverse=True)
        weights = np.zeros((len(present) - 1, len(firsts)))
        np.add.at(weights, (np.concatenate(rivals), place.ravel()), np.concatenate(values))
        support = _widened(scale_rows(rows[firsts], -step["kernel"]["input_exponent"]), columns, width)
        counts = np.bincount(owner[firsts], minlength=len(present))
    machines = {
        "kernel": step["kernel"],
        "support": support.toarray() if columns is None else support,
        "counts": counts,
        "weights": weights,
        "intercepts": np.array([np.sum(one["intercept"]) for one in functions], float),
        "precise": [one | {"pair": pair} for pair, one in enumerate(functions) if one["precise"]],
        "columns": columns,
        "stays_sparse": any(sparse.issparse(one["rows"]) for one in functions),
    }
    return {**step, "machines": machines, "present": np.array(present), "sigmoids": None, "old_ties": True}


def require(condition: bool, cause: str) -> None:
    if not condition:
        raise ValueError(cause)


def check_floats(values: Matrix, shape: tuple[int, ...], name: str, *, finite: bool = True) -> None:
    require(values.shape == shape and values.dtype == float, f"its {name} have the wrong shape")
    cells = values.data if sparse.issparse(values) else values
    require(not finite or bool(np.isfinite(cells).all()), f"its {name} are not finite")


def _distinct_rows(rows: Matrix) -> Indices:
    """A number for each. The solver's own hash would have to be compiled."""
    numbers: dict[bytes, int] = {}
    spans = (slice(*ends) for ends in pairwise(rows.indptr))
    texts = (rows.indices[own].tobytes() + rows.data[own].tobytes() for own in spans)
    return np.array([numbers.setdefault(text, len(numbers)) for text in texts])


def _widened(rows: Matrix, columns: Indices | None, width: int) -> Matrix:
    if columns is None:
        return rows
    return sparse.csr_array((rows.data, columns[rows.indices], rows.indptr), shape=(rows.shape[0], width))


def _kernel(record: Mapping[str, Any]) -> ScaledKernel:
    exponent = checks.integer("exponent", record["exponent"], -_MOST_BITS, _MOST_BITS)
    if "amplitudes" in record:
        amplitudes = checks.positive_array("amplitudes", record["amplitudes"], allow_zero=True)
        checks.integer("degree", len(amplitudes) - 1, 1, checks.MAX_DEGREE)
        bits = checks.integer("input_exponent", record["input_exponent"], -_MOST_BITS, _MOST_BITS)
        return ScaledSeries(amplitudes=tuple(amplitudes.tolist()), input_exponent=bits, exponent=exponent)
    checks.integer("exponent", exponent, -1022, 1024)
    if "precomputed" in record:
        return PrecomputedKernel(exponent=exponent)
    width = checks.integer("width", record["width"], 1)
    return GeometricKernel(kernel=kernel_from_record(record["kernel"]), width=width, exponent=exponent)


def _precise_function(entry: Mapping[str, Any], kernel: ScaledKernel, width: int) -> PreciseFunction:
    rows = entry["rows"]
    require(kernel.has_precise_values, "its kernel has no precise form")
    if rows is None and kernel.series:
        terms = count_up_to(width, kernel.series.degree)
    else:
        terms = len(rows)
        check_floats(rows, (terms, width), "rows")
    check_floats(entry["weights"], (2, terms), "weights")
    check_floats(entry["intercept"], (2,), "intercepts")
    return PreciseFunction(kernel, entry["weights"], entry["intercept"], rows)
