"""A fitted machine's part of an ONNX graph. It takes the features, and mirrors the machine's `_outputs`."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from svmcurves._core.errors import DataError
from svmcurves._core.graph import Graph, Tensor, check_size
from svmcurves._core.rows import dense, squared_norms
from svmcurves._core.types import Floats
from svmcurves._solver.gram.scaled import GeometricKernel
from svmcurves._svm.cells.local_fits import LocalFits
from svmcurves._svm.cells.machine import CellSVM, chances_of
from svmcurves._svm.cells.matern import FARTHEST
from svmcurves._svm.machines import Machines
from svmcurves._svm.probabilities import LEAST_CHANCE
from svmcurves.kernels._pairs import Pairs

_CHECKED_ROWS = 100
_AGREEMENT = 1e-6  # of the decision values' deviation, or of the margin
_ROUNDING = 1e-14  # of |x|² + |y|²; a smaller squared distance is that of equal rows


class Answer(NamedTuple):
    predicted: Tensor  # [row, 1]: a place in `classes_`, or a quantity
    chances: Tensor | None = None
    bounds: Tensor | None = None  # [row, 2]


def estimator_graph(model: Any) -> Any:
    graph = Graph()
    return finished(graph, machine_graph(model, graph.input("X", width=model.n_features_in_)), model)


def finished(graph: Graph, answer: Answer, model: Any) -> Any:
    """Return the `onnx.ModelProto`, with the model's own labels."""
    outputs: dict[str, Any] = {"prediction": (answer.predicted, float, ())}
    if hasattr(model, "classes_"):
        labels = pd.Series(model.classes_).infer_objects().to_numpy()
        if labels.dtype.kind not in "biuf":
            labels = np.array(list(map(str, model.classes_)), object)
        outputs["prediction"] = answer.predicted.look_up(labels), labels.dtype, ()
    if answer.chances is not None:
        outputs["probabilities"] = answer.chances, float, (len(model.classes_),)
    if answer.bounds is not None:
        outputs["low"] = answer.bounds.take([0], axis=1), float, ()
        outputs["high"] = answer.bounds.take([1], axis=1), float, ()
    return graph.model(outputs)


def machine_graph(model: Any, X: Tensor) -> Answer:
    if isinstance(model, CellSVM):
        return _cells(model, X)
    machines: Machines = model._machines
    if machines.kernel.given_matrix is not None:
        raise DataError(
            "A precomputed or callable kernel cannot be exported to ONNX. Use one of svmcurves.kernels."
        )
    check_size(8 * np.prod(machines.support.shape, dtype=float))
    decisions = _decisions(machines, X)
    _check_digits(machines)
    if not hasattr(model, "classes_"):
        return Answer(decisions)
    present = model._present
    winners = _winners(machines, decisions, break_ties=getattr(model, "break_ties", False))
    predicted = winners.look_up(present[:, None].astype(float))
    if model._sigmoids is None:
        return Answer(predicted)
    return Answer(
        predicted, _coupled(machines, decisions, model._sigmoids) @ np.eye(len(model.classes_))[present]
    )


# The exact machines


@dataclass(frozen=True, eq=False)
class _Pairs(Pairs):
    """Each row of X, which is a tensor or an array, with each of the `sources`."""

    X: Tensor
    sources: Floats
    width: int

    def products(self) -> Tensor:
        return self.X @ self.sources.T

    def lengths(self) -> Tensor:
        return np.sqrt(_squares(self.X) * squared_norms(self.sources))

    def angles(self) -> Tensor:
        raise DataError(
            "A kernel of angles, such as ArcCosine or NeuralTangent, cannot be exported: ONNX runtimes have "
            "no arccosine in double precision."
        )

    def squared_distances(self, factor: float = 1.0, *, floor: float = 0.0) -> Tensor:
        centre = np.median(self.sources, axis=0)  # an offset would cancel
        X = self.X - centre
        sources = self.sources - centre
        terms = _squares(X) + squared_norms(sources)
        squares = terms + X @ (-2 * sources.T)
        return factor * np.where(squares < _ROUNDING * terms, 0.0, squares)


def _squares(X: Tensor) -> Tensor:
    return np.square(X).sum(axis=1, keepdims=True)


def _decisions(machines: Machines, X: Tensor) -> Tensor:
    """Return [row, pair], from a tensor or an array."""
    kernel = machines.kernel
    support = dense(machines.support)
    width = support.shape[1]
    if kernel.series is not None and kernel.series.degree == 1:
        # From the middle of the rows, since a column such as the year cancels against the intercept.
        centre = support.mean(axis=0, keepdims=True) if len(support) else np.zeros((1, width))
        ((_, at_centre),) = machines.decide(centre)
        return (X - centre) @ dense(machines.linear_weights(width)).T + at_centre.T
    if not len(support):
        return X @ np.zeros((width, 1)) + machines.intercepts
    if isinstance(kernel, GeometricKernel):
        values = kernel.kernel.values(_Pairs(X, support, width)) * 2.0**-kernel.exponent
    else:
        series = kernel.as_series()
        products = X * 2.0**-series.input_exponent @ series.standard_form(support).T
        values = np.polynomial.polynomial.polyval(products, series.coefficients)
    return _pair_sums(machines, values) + machines.intercepts


def _pair_sums(machines: Machines, values: Tensor) -> Tensor:
    """Sum by class first. One matrix for all pairs would be mostly zeros."""
    starts = np.cumsum([0, *machines.counts])
    rivals = len(machines.weights)
    sums = np.column_stack(
        [values.take(own, axis=1) @ machines.weights[:, own].T for own in map(np.arange, starts, starts[1:])]
    )
    if len(machines.counts) == 1:
        return sums
    earlier, later = machines.pairs
    return sums.take(rivals * earlier + later - 1, axis=1) + sums.take(rivals * later + earlier, axis=1)


def _check_digits(machines: Machines) -> None:
    """Run the graph's own arithmetic on some support vectors. The model may sum with twice the digits."""
    rows = dense(machines.support[:: machines.support.shape[0] // _CHECKED_ROWS + 1])
    if not len(rows):
        return
    own = np.hstack([values for _, values in machines.decide(rows)]).T
    unit = max(own.std(), len(machines.counts) > 1, _AGREEMENT * np.abs(own).max())
    if not np.abs(_decisions(machines, rows) - own).max() <= _AGREEMENT * unit:
        raise DataError(
            "ONNX would not give this model's predictions, because its sums lose too many digits. "
            "Standardize the columns or lower C, and fit again."
        )


def _winners(machines: Machines, decisions: Tensor, *, break_ties: bool) -> Tensor:
    earlier, later = (np.eye(len(machines.counts))[side] for side in machines.pairs)
    votes = (decisions >= 0).astype(float) @ (later - earlier) + earlier.sum(axis=0)
    if break_ties:
        sums = decisions @ (later - earlier)
        votes = votes + sums / (3 * (np.abs(sums) + 1))
    return votes.argmax(axis=1, keepdims=True)


def _coupled(machines: Machines, decisions: Tensor, sigmoids: Floats) -> Tensor:
    """Return what `probabilities.couple` does."""
    later = (1 / (1 + np.exp(-(sigmoids[0] * decisions + sigmoids[1])))).clip(LEAST_CHANCE, 1 - LEAST_CHANCE)
    both = np.column_stack([1 - later, later])
    classes = len(machines.counts)
    if classes == 2:
        return both
    first, second = machines.pairs
    places = np.zeros((classes, classes), int)
    places[second, first] = np.arange(len(first))
    places[first, second] = len(first) + np.arange(len(first))
    identity = np.eye(classes)
    loses = both.take(places, axis=1) * (1 - identity)
    wins = both.take(places.T, axis=1)
    system = 1 - loses * wins + identity * np.square(loses).sum(axis=2, keepdims=True)
    found = np.maximum(_solved_for_ones(system, classes).reshape(-1, classes), LEAST_CHANCE**2)
    return found / found.sum(axis=1, keepdims=True)


def _solved_for_ones(system: Tensor, size: int) -> Tensor:
    """Gauss and Jordan's elimination, since ONNX has no solver. The system is definite, so no row moves."""
    system = system @ np.eye(size, size + 1) + np.eye(size + 1)[size]
    for place, unit in enumerate(np.eye(size)):
        row = system.take([place], axis=1)
        system = system - (system.take([place], axis=2) - unit[:, None]) * (row / row.take([place], axis=2))
    return system.take([size], axis=2)


# The cells of a long table


def _cells(model: CellSVM, X: Tensor) -> Answer:
    embedding = model._embedding
    widths = np.cumsum([model.n_features_in_, *map(len, embedding.knots)])
    plain, *bends = np.split(embedding.matrix, widths[:-1])
    U = X @ plain + embedding.offset
    for feature, knots, values in zip(embedding.bent, embedding.knots, bends, strict=True):
        U = U + np.interp(X.take([feature], axis=1), knots, values)
    fits = model._fits
    rough = _matern(_Pairs(U, fits.landmarks, 0).squared_distances()) @ fits.rough_weights
    values = rough + fits.intercepts + U.graph.each_row(lambda row: _local_sum(fits, row), U)
    if not model.has_classes:
        return Answer(model._scale[0] + model._scale[1] * values)
    if len(model.classes_) == 2:
        values = np.column_stack([values, 1 - values])
    values = values.take(model._order, axis=1)
    return Answer(values.argmax(axis=1, keepdims=True), chances_of(values, model._shares[model._order]))


def _local_sum(fits: LocalFits, row: Tensor) -> Tensor:
    """Walk down the tree of cuts to the row's cell, and sum over that."""
    tree = fits.partition
    node = 0 * row.take([0], axis=1)
    for _ in range(len(tree.cuts).bit_length()):
        along = (row * node.look_up(tree.normals)).sum(axis=1, keepdims=True)
        node = 2 * node + 1 + (along > node.look_up(tree.cuts)).astype(float)
    cell = node - len(tree.cuts)
    # Cells are padded to one size, with weights of zero.
    places = fits.starts[:-1, None] + np.arange(np.diff(fits.starts).max())
    is_own = places < fits.starts[1:, None]
    sources = cell.look_up(fits.rows[places * is_own]).astype(float)
    weights = cell.look_up(fits.weights[places * is_own] * is_own[..., None]).astype(float)
    return _matern(np.square(sources - row).sum(axis=2, keepdims=False) * fits.scale**2) @ weights


def _matern(squares: Tensor) -> Tensor:
    distances = np.sqrt(np.minimum(squares, FARTHEST))
    return (1 + distances) * np.exp(-distances)
