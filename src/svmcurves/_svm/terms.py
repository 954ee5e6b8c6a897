"""A polynomial model's coefficients, in the user's units."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
from scipy import sparse

from svmcurves._core.errors import DataError
from svmcurves._core.rows import Matrix
from svmcurves._core.types import Floats
from svmcurves._solver.monomials import count_up_to, monomials
from svmcurves._svm.machines import Machines

MAX_NAMED_MONOMIALS = 2_000_000


def named_weights(
    machines: Machines, given: Sequence[str] | None, width: int, joint: str = " ", units: Floats | None = None
) -> tuple[list[str], Floats]:
    """Names, and [monomial, pair]: the coefficients of the decision functions, for columns in `units`."""
    kernel, pairs = machines.kernel.series, len(machines.intercepts)
    if kernel is None:
        raise DataError("Only a model with a polynomial kernel has monomials.")
    columns = range(width) if machines.columns is None else machines.columns.tolist()
    names = [f"x{column}" if given is None else given[column] for column in columns]
    count = count_up_to(len(names), kernel.degree)
    if count * pairs > MAX_NAMED_MONOMIALS:
        raise DataError(
            f"This model has {count * pairs:,} monomial weights, and at most "
            f"{MAX_NAMED_MONOMIALS:,} can be listed. Use fewer columns or a lower degree."
        )
    listed, labels = monomials(len(names), kernel.degree), []
    for index in range(count):
        powers = [(names[column], len(list(run))) for column, run in groupby(listed.inputs_of(index))]
        labels.append(joint.join(name if power == 1 else f"{name}^{power}" for name, power in powers) or "1")
    weights = machines.monomial_weights.copy()
    weights[:, 0] += machines.intercepts
    for pair, function in machines.precise.items():
        weights[pair] = function.monomial_weights()
    if units is not None:
        used = units[list(columns)]
        weights *= [used[list(listed.inputs_of(index))].prod() for index in range(count)]
    return labels, np.ldexp(weights.T, -kernel.input_exponent * listed.degrees[:, None])


def linear_weights(machines: Machines, width: int) -> Matrix:
    """[pair, column] for a kernel of degree 1, as a sparse matrix."""
    kernel = machines.kernel.as_series()
    weights = sparse.csr_array(machines.pair_weights() @ machines.rows * kernel.coefficients[1])
    if machines.precise:
        rows = [weights[[pair]] for pair in range(weights.shape[0])]
        for pair, function in machines.precise.items():
            rows[pair] = sparse.csr_array(function.monomial_weights()[None, 1:])
        weights = sparse.vstack(rows, format="csr")
    columns = weights.indices if machines.columns is None else machines.columns[weights.indices]
    values = np.ldexp(weights.data, -kernel.input_exponent)
    return sparse.csr_array((values, columns, weights.indptr), shape=(weights.shape[0], width))
