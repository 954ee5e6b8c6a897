"""The duality gap: a proof of how far a solution's objective can be from the optimum."""

from typing import NamedTuple

from svmcurves._core.types import Floats
from svmcurves._solver.builds import core
from svmcurves._solver.problem import DualProblem


class Certificate(NamedTuple):
    intercept: float
    squared_norm: float
    objective: float
    bound: float  # the dual objective
    gap: float  # relative; infinite if a hard margin's constraints cannot be met by scaling
    violation: float  # of the optimality conditions, as LIBSVM's `tol` measures it
    rounding: float  # of the field of a typical support vector
    worst_rounding: float  # of any field, relative to that field if it is above 1


def certify(
    problem: DualProblem, dual: Floats, fields: Floats, lengths: Floats, rounding: float
) -> Certificate:
    """Judge a feasible dual point, given K·dual computed afresh and each row's √K(x, x)."""
    return Certificate(*core.certify(problem, dual, fields, lengths, rounding))
