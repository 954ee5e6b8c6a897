"""The fitted two-class machines of a classifier, one for each pair of classes."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, groupby

import numpy as np
from scipy import sparse

from svmcurves._core.errors import DataError
from svmcurves._core.kernel import Kernel
from svmcurves._core.types import Floats, Indices
from svmcurves._estimator.inputs import canonical, take_columns
from svmcurves._solver.monomials import count_up_to, monomials
from svmcurves._solver.rows import Matrix, dense
from svmcurves._solver.solution import DecisionFunction
from svmcurves._solver.training_set import scale_rows

MAX_NAMED_MONOMIALS = 2_000_000


@dataclass(frozen=True, eq=False)
class Machines:
    """Each function is positive for the later class of its pair."""

    kernel: Kernel
    functions: tuple[DecisionFunction, ...]
    pairs: tuple[tuple[int, int], ...]
    columns: Indices | None  # the columns in use, if sparse training rows left some empty

    def decide(self, X: Matrix, memory: float) -> Floats:
        """[row, pair], in blocks of rows that fit the memory budget."""
        values = np.empty((X.shape[0], len(self.functions)))
        stays_sparse = any(sparse.issparse(function.rows) for function in self.functions)
        width = X.shape[1] if self.columns is None else len(self.columns)
        cells = 1 + X.nnz // X.shape[0] if sparse.issparse(X) and stays_sparse else width
        step = max(int(min(memory / 8, 2**21) / (8 * cells)), 16)
        for at in range(0, X.shape[0], step):
            block = canonical(X[at : at + step])
            if self.columns is not None:
                block = take_columns(block, self.columns)
            block = sparse.csr_array(block) if stays_sparse else dense(block)
            with np.errstate(over="ignore", invalid="ignore"):
                block = scale_rows(block, self.kernel.input_exponent)
                for pair, function in enumerate(self.functions):
                    values[at : at + step, pair] = function(block)
        if not np.isfinite(values).all():
            row = int(np.argmin(np.isfinite(values).all(axis=1)))
            raise DataError(
                f"The decision value of row {row} overflows: it lies too far from the training rows."
            )
        return values

    def votes(self, decisions: Floats, n_classes: int) -> tuple[Floats, Floats]:
        """Each class's votes and summed decision values. As in LIBSVM, a zero goes to the later class."""
        votes, sums = np.zeros((2, len(decisions), n_classes))
        for values, (first, second) in zip(decisions.T, self.pairs, strict=True):
            votes[:, first] += values < 0
            votes[:, second] += values >= 0
            sums[:, first] -= values
            sums[:, second] += values
        return votes, sums

    def monomial_weights(self, given: Sequence[str] | None, width: int) -> tuple[list[str], Floats]:
        """Names, and [monomial, pair]: the coefficients of the decision functions in the user's units."""
        columns = range(width) if self.columns is None else self.columns.tolist()
        names = [f"x{column}" if given is None else given[column] for column in columns]
        count = count_up_to(len(names), self.kernel.degree)
        if count * len(self.functions) > MAX_NAMED_MONOMIALS:
            raise DataError(
                f"This model has {count * len(self.functions):,} monomial weights, and at most "
                f"{MAX_NAMED_MONOMIALS:,} can be listed. Use fewer columns or a lower degree."
            )
        listed = monomials(len(names), self.kernel.degree)
        labels = []
        for index in range(count):
            powers = [(names[column], len(list(run))) for column, run in groupby(listed.inputs_of(index))]
            labels.append(
                " ".join(name if power == 1 else f"{name}^{power}" for name, power in powers) or "1"
            )
        weights = np.column_stack([function.monomial_weights() for function in self.functions])
        return labels, np.ldexp(weights, -self.kernel.input_exponent * listed.degrees[:, None])


def class_pairs(present: Indices) -> tuple[tuple[int, int], ...]:
    return tuple(combinations(present.tolist(), 2))
