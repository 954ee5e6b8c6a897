"""What the compiled core is told of a Gram operator. All arrays are contiguous."""

from typing import NamedTuple

import numpy as np

from svmcurves._core.types import Floats, Indices


class Source(NamedTuple):
    """The Gram operator as compiled code sees it. Arrays that its form does not use are empty."""

    form: int
    cost: float  # the work of one exact value
    lengths: Floats  # √K(x, x)
    rounding: float  # of a value, relative to its two rows' lengths
    dimension: float  # of feature space
    X: Floats = np.empty((0, 0))
    entries: Floats = np.empty(0)  # of sparse rows, as CSR lists them
    columns: Indices = np.empty(0, np.int32)
    starts: Indices = np.empty(0, np.int64)
    matrix: Floats = np.empty((0, 0))  # K[i, j] is unit × matrix[places[i], places[j]]
    places: Indices = np.empty(0, np.int64)
    unit: float = 1.0
    coefficients: Floats = np.empty(0)  # of a polynomial; none for the RBF kernel
    moment_count: float = np.inf  # the products that a row adds to a sum through moments, if there is one
    gamma: float = 1.0  # of the RBF kernel
    centre: Floats = np.empty(0)  # of dense rows for the RBF kernel, or zeros
    squares: Floats = np.empty(0)  # gamma times each row's squared distance from there


class RoughSource(NamedTuple):
    """How dense rows give kernel values in single precision. Without a `centre`, exact ones are rounded."""

    centre: Floats
    diagonal: Floats  # for each row of the Gram operator
    errors: Floats  # likewise: a bound on the error of its values, over the other row's length
    shifts: Floats  # likewise, if a linear kernel's rows are centred: what that takes from each of its values
    matrix: Floats  # if they are held: all products, or the RBF kernel's distances over `factor`
    batch: int  # the most rows that are computed at once
    factor: float = 1.0
