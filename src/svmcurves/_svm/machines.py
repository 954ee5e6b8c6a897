"""An estimator's fitted functions: one for a regression, or one for each pair of classes."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, lru_cache
from itertools import groupby
from typing import Any

import numpy as np
from scipy import sparse

from svmcurves._core.errors import DataError
from svmcurves._core.rows import Matrix, canonical, dense, take_columns
from svmcurves._core.types import Floats, Indices
from svmcurves._solver import strategy
from svmcurves._solver.formulations import pair_classes
from svmcurves._solver.gram.scaled import ScaledKernel, Tiler
from svmcurves._solver.monomials import TILE_CELLS, MonomialSum, count_up_to, monomials
from svmcurves._solver.precise.features import PreciseFunction
from svmcurves._solver.training import Fits, TrainingSet

_BLOCK_BYTES = 1 << 24  # larger blocks of rows are no faster
_SUPPORT_AT_ONCE = 2048  # so that a tile of kernel values stays in the processor's cache
MAX_NAMED_MONOMIALS = 2_000_000


class Renumbering:
    """Where each class, pair and support vector comes from, once the classes have new numbers."""

    def __init__(self, numbers: Indices, row_classes: Indices) -> None:
        self.classes = np.argsort(numbers)
        self.rows = np.argsort(numbers[row_classes], kind="stable")
        first, second = self.classes[pair_classes(len(numbers)).T]
        self.pairs = pairs_of(len(numbers))[first, second - (second > first)]
        self.signs = np.where(second > first, 1.0, -1.0)  # a pair whose classes swap changes its sign
        self._own = numbers[row_classes][self.rows]

    def by_rival(self, weights: Floats) -> Floats:
        """Rearrange an array of the shape [rival, support vector]."""
        places = np.arange(len(weights))[:, None]
        rivals = self.classes[places + (places >= self._own)]
        old_places = rivals - (rivals > self.classes[self._own])
        signs = self.signs[pairs_of(len(self.classes))[self._own].T]
        return np.asarray(signs * weights[old_places, self.rows])


@dataclass(frozen=True, eq=False)
class Machines:
    """Pairs come in the order of `combinations`, and each function is positive for the later class."""

    kernel: ScaledKernel
    support: Matrix  # the support vectors as the user gave them, sorted by class
    counts: Indices  # of support vectors in each class
    weights: Floats  # [rival, support vector], as in `Fits`
    intercepts: Floats
    precise: Mapping[int, PreciseFunction]  # the pairs whose sums cancel too much for double precision
    columns: Indices | None = None  # the columns in use, if sparse training rows left some empty
    stays_sparse: bool = False

    @classmethod
    def of(cls, training: TrainingSet, fits: Fits) -> "Machines":
        codes = training.codes[training.origin[fits.support]]
        is_matrix = training.kernel is None
        return cls(
            kernel=training.gram.kernel.without_data(),
            support=training.rows[fits.support] if is_matrix else training.user_rows(fits.support),
            counts=np.bincount(codes, minlength=training.class_count),
            weights=fits.weights,
            intercepts=fits.intercepts,
            precise=fits.precise,
            columns=training.columns,
            stays_sparse=sparse.issparse(training.rows),
        )

    def __post_init__(self) -> None:
        # BLAS rounds by an array's layout, which a model file does not keep.
        object.__setattr__(self, "weights", np.ascontiguousarray(self.weights))

    def __getstate__(self) -> dict[str, Any]:
        """Without what was cached for predicting."""
        return {one.name: getattr(self, one.name) for one in fields(self)}

    @cached_property
    def pairs(self) -> tuple[Indices, Indices]:
        earlier, later = pair_classes(len(self.counts)).T
        return earlier, later

    def decide(self, X: Matrix, memory: float = math.inf) -> Iterator[tuple[slice, Floats]]:
        """Blocks of rows that fit the memory budget, each with its decision values as [pair, row]."""
        width = X.shape[1] if self.columns is None else len(self.columns)
        if self.stays_sparse and sparse.issparse(X):
            width = 1 + X.nnz // X.shape[0]
        step = max(int(min(memory / 8, _BLOCK_BYTES) / (8 * (width + len(self.intercepts)))), 1)
        for at in range(0, X.shape[0], step):
            with np.errstate(over="ignore", invalid="ignore"):
                values = self._decide(self._in_use(X if step >= X.shape[0] else X[at : at + step]))
            if not np.isfinite(values).all():
                row = at + int(np.argmin(np.isfinite(values).all(axis=0)))
                raise DataError(
                    f"The decision value of row {row} overflows: it lies too far from the training rows."
                )
            yield slice(at, at + step), values

    def winners(self, decisions: Floats, *, break_ties: bool) -> Indices:
        """The class with the most votes. As in LIBSVM, a zero is a vote for the later class of its pair."""
        if len(decisions) == 1:
            return np.asarray(decisions[0] >= 0, np.intp)
        if break_ties:
            return np.asarray(self.scores(decisions).argmax(axis=1))
        return np.asarray(self._by_class(decisions >= 0, of_earlier=decisions < 0).argmax(axis=1))

    def scores(self, decisions: Floats) -> Floats:
        """[row, class]: votes, with the summed decision values squeezed into ±1/3 to order the ties."""
        later = decisions > 0
        votes = self._by_class(later, of_earlier=~later)
        sums = self._by_class(decisions, of_earlier=-decisions)
        return np.asarray(votes + sums / (3 * (np.abs(sums) + 1)))

    def _by_class(self, values: Floats, *, of_earlier: Floats) -> Floats:
        """[row, class]: each class's total over its pairs, of `values` where it is the later."""
        later, earlier = _memberships(len(self.counts))
        return np.asarray((later @ values + earlier @ of_earlier).T)

    def renumbered(self, numbers: Indices) -> tuple["Machines", "Renumbering"]:
        """Return the same functions, with class k numbered `numbers[k]`."""
        change = Renumbering(numbers, np.repeat(np.arange(len(numbers)), self.counts))
        precise = {}
        for pair, (old, sign) in enumerate(zip(change.pairs.tolist(), change.signs, strict=True)):
            if (one := self.precise.get(old)) is not None:
                precise[pair] = replace(one, weights=sign * one.weights, intercept=sign * one.intercept)
        renumbered = replace(
            self,
            support=self.support[change.rows],
            counts=self.counts[change.classes],
            weights=change.by_rival(self.weights),
            intercepts=change.signs * self.intercepts[change.pairs],
            precise=precise,
        )
        return renumbered, change

    def pair_weights(self) -> Matrix:
        """[pair, support vector], sparse."""
        rival, row = np.nonzero(self.weights)
        own = np.repeat(np.arange(len(self.counts)), self.counts)[row]
        shape = len(self.intercepts), self.weights.shape[1]
        return sparse.csr_array(
            (self.weights[rival, row], (pairs_of(len(self.counts))[own, rival], row)), shape=shape
        )

    @cached_property
    def monomial_weights(self) -> Floats:
        """[pair, monomial] for a polynomial kernel, on rows in its standard form and without intercepts."""
        weights, coefficients = self.pair_weights(), self.kernel.as_series().coefficients
        found = []
        for pair in range(len(self.intercepts)):
            own = slice(*weights.indptr[pair : pair + 2])
            rows = dense(self.rows[weights.indices[own]])
            found.append(
                MonomialSum.from_kernel_sum(rows, weights.data[own], coefficients).monomial_weights()
            )
        return np.array(found)

    def named_weights(
        self, given: Sequence[str] | None, width: int, joint: str = " ", units: Floats | None = None
    ) -> tuple[list[str], Floats]:
        """Names, and [monomial, pair]: the coefficients of the decision functions, for columns in `units`."""
        series = self.kernel.series
        if series is None:
            raise DataError("Only a model with a polynomial kernel has monomials.")
        columns = list(range(width)) if self.columns is None else self.columns.tolist()
        names = [f"x{column}" if given is None else given[column] for column in columns]
        count = count_up_to(len(names), series.degree)
        if (total := count * len(self.intercepts)) > MAX_NAMED_MONOMIALS:
            raise DataError(
                f"This model has {total:,} monomial weights, and at most {MAX_NAMED_MONOMIALS:,} can be "
                "listed. Use fewer columns or a lower degree."
            )
        listed = monomials(len(names), series.degree)
        factors = [list(listed.inputs_of(index)) for index in range(count)]
        weights = self.monomial_weights.copy()
        weights[:, 0] += self.intercepts
        for pair, function in self.precise.items():
            weights[pair] = function.monomial_weights()
        if units is not None:
            used_units = units[columns]
            weights *= [used_units[own].prod() for own in factors]
        labels = [_monomial_name(own, names, joint) for own in factors]
        return labels, np.ldexp(weights.T, -series.input_exponent * listed.degrees[:, None])

    def linear_weights(self, width: int) -> Matrix:
        """[pair, column] for a kernel of degree 1, as a sparse matrix."""
        series = self.kernel.as_series()
        weights = sparse.csr_array(self.pair_weights() @ self.rows * series.coefficients[1])
        if self.precise:
            rows = [weights[[pair]] for pair in range(weights.shape[0])]
            for pair, function in self.precise.items():
                rows[pair] = sparse.csr_array(function.monomial_weights()[None, 1:])
            weights = sparse.vstack(rows, format="csr")
        columns = weights.indices if self.columns is None else self.columns[weights.indices]
        values = np.ldexp(weights.data, -series.input_exponent)
        return sparse.csr_array((values, columns, weights.indptr), shape=(weights.shape[0], width))

    @cached_property
    def rows(self) -> Matrix:
        """The support vectors in the kernel's standard form."""
        return self.kernel.standard_form(self._in_use(self.support))

    def _in_use(self, X: Matrix) -> Matrix:
        """The columns in use. If the kernel needs the others' length too, a last column has it."""
        if self.columns is None:
            return canonical(dense(X))
        if not (sparse.issparse(X) and X.has_canonical_format and X.dtype == np.float64):
            X = canonical(sparse.csr_array(X))
        used = take_columns(X, self.columns, with_rest=self.kernel.needs_lengths)
        return used if self.stays_sparse else used.toarray()

    def _decide(self, X: Matrix) -> Floats:
        kernel, X = self.kernel.on_new_rows(X)
        values = np.zeros((len(self.intercepts), X.shape[0]))
        if len(self.precise) < len(values):
            self._add_sums(kernel, X, values)
        values += self.intercepts[:, None]
        for pair, function in self.precise.items():
            values[pair] = function(X)
        return values

    def _add_sums(self, kernel: ScaledKernel, X: Matrix, values: Floats) -> None:
        # No choice here depends on how many rows are asked for, so a row's value does not either.
        rows, degree = self.rows, kernel.series.degree if kernel.series else 0
        if len(values) == 1 and degree and strategy.prefers_moments(rows, degree, 10 * rows.shape[0]):
            values[0] = self._polynomial(X)
        elif (
            len(values) > 1
            and degree
            and strategy.prefers_listed_weights(rows, degree, len(self.counts), len(values))
        ):
            listed = monomials(X.shape[1], degree)
            step = 4 * TILE_CELLS // len(listed) + 1
            for at in range(0, len(X), step):
                values[:, at : at + step] = self.monomial_weights @ listed.by_monomial(X[at : at + step])
        else:
            for first in range(0, rows.shape[0], _SUPPORT_AT_ONCE):
                self._add_kernel_sums(self._tiler(kernel, first), X, first, values)

    def _tiler(self, kernel: ScaledKernel, first: int) -> Tiler:
        """Preparing the support vectors costs more than predicting a row, so it is done once."""
        if kernel is not self.kernel or first not in self._tilers:
            tiler = kernel.against(self.rows[first : first + _SUPPORT_AT_ONCE])
            return self._tilers.setdefault(first, tiler) if kernel is self.kernel else tiler
        return self._tilers[first]

    @cached_property
    def _tilers(self) -> dict[int, Tiler]:
        return {}

    def _add_kernel_sums(self, tile: Tiler, X: Matrix, first: int, values: Floats) -> None:
        """One kernel block against the support vectors from `first` on, then a product for each class."""
        weights, ends = self.weights[:, first : first + _SUPPORT_AT_ONCE], self.counts.cumsum() - first
        spans = zip((ends - self.counts).tolist(), ends.tolist(), strict=True)
        parts = {
            own: slice(max(start, 0), end)
            for own, (start, end) in enumerate(spans)
            if end > 0 and start < weights.shape[1]
        }
        step, pairs = max(2 * TILE_CELLS // weights.shape[1], 128), pairs_of(len(self.counts))
        for at in range(0, X.shape[0], step):
            block = tile(X if step >= X.shape[0] else X[at : at + step])
            for own, part in parts.items():
                values[pairs[own], at : at + step] += weights[:, part] @ block[:, part].T

    @cached_property
    def _polynomial(self) -> MonomialSum:
        return MonomialSum.from_kernel_sum(self.rows, self.weights[0], self.kernel.as_series().coefficients)


def _monomial_name(factors: list[int], names: list[str], joint: str) -> str:
    powers = [(names[column], len(list(run))) for column, run in groupby(factors)]
    return joint.join(name if power == 1 else f"{name}^{power}" for name, power in powers) or "1"


def least_margins(own_values: Floats, codes: Indices) -> Floats:
    """From the values of the pairs of each row's own class, as [rival, row]."""
    is_later = np.arange(len(own_values))[:, None] < codes
    return np.asarray(np.where(is_later, own_values, -own_values).min(axis=0))


@lru_cache(maxsize=4)
def pairs_of(classes: int) -> Indices:
    """[class, rival]: the place of their pair. A regression counts as one class."""
    first, second = pair_classes(classes).T
    places = np.zeros((classes, max(classes - 1, 1)), np.int64)
    places[first, second - 1] = places[second, first] = np.arange(len(first))
    return places


@lru_cache(maxsize=4)
def _memberships(classes: int) -> tuple[Matrix, Matrix]:
    """[class, pair]: whether it is the pair's later class, and whether its earlier."""
    pairs = pair_classes(classes)
    places, shape = np.arange(len(pairs)), (classes, len(pairs))
    earlier, later = (
        sparse.csr_array((np.ones(len(pairs)), (side, places)), shape=shape) for side in pairs.T
    )
    return later, earlier
