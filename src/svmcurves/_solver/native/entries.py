"""The functions that Python calls, as a compiled module offers them."""

from svmcurves._solver.native.billiard import bounce
from svmcurves._solver.native.double_double import (
    add_combination,
    monomial_values,
    precise_kernel_values,
    precise_sum,
)
from svmcurves._solver.native.folds import solve_each_fold
from svmcurves._solver.native.hashing import hash_rows
from svmcurves._solver.native.judge import certify, objective_of, relative_gap
from svmcurves._solver.native.pivoting import (
    eliminate,
    reflect,
    scale_and_centre,
    to_pivot_weights,
    unreflect,
)
from svmcurves._solver.native.sigmoids import fit_sigmoid, fit_sigmoids
from svmcurves._solver.native.solver import solve_each
from svmcurves._solver.native.sweeps import (
    admm_iterations,
    dense_sweeps,
    number_monomials,
    pack_monomials,
    sparse_sweep,
)
from svmcurves._solver.native.tiles import add_part
from svmcurves._solver.native.variables import balance, violations
from svmcurves._solver.native.vectors import exponentials

__all__ = [
    "add_combination",
    "add_part",
    "admm_iterations",
    "balance",
    "bounce",
    "certify",
    "dense_sweeps",
    "eliminate",
    "exponentials",
    "fit_sigmoid",
    "fit_sigmoids",
    "hash_rows",
    "monomial_values",
    "number_monomials",
    "objective_of",
    "pack_monomials",
    "precise_kernel_values",
    "precise_sum",
    "reflect",
    "relative_gap",
    "scale_and_centre",
    "solve_each",
    "solve_each_fold",
    "sparse_sweep",
    "to_pivot_weights",
    "unreflect",
    "violations",
]
