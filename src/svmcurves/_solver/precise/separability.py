"""Telling rows that cannot be separated from rows whose margin is merely tiny."""

import numpy as np

from svmcurves._core.rows import Matrix, dense
from svmcurves._core.types import Floats
from svmcurves._solver.gram.scaled import ScaledKernel
from svmcurves._solver.monomials import count_up_to, monomials

_MOST_WORK = 2e11  # about ten seconds
_ZERO = 1e-13  # singular values below this are exact dependencies
_CLEAR = 1e-7  # and those above this are real


def proves_inseparable(
    X: Matrix, kernel: ScaledKernel, dual: Floats, fit_intercept: bool, memory: float
) -> bool:
    """Whether dual values near these, with the same signs, give w = 0 exactly (Gordan's alternative).

    The test is on features scaled to one size, so a small margin in the user's units cannot pass it.
    """
    support = np.flatnonzero(np.abs(dual) > 1e-7 * np.abs(dual).max())
    if not kernel.series or len(support) < 2:
        return False
    kernel = kernel.series
    count = count_up_to(X.shape[1], kernel.degree)
    if (
        len(support) * count * min(len(support), count) > _MOST_WORK / 10
        or 40 * len(support) * count > memory
    ):
        return False
    listed = monomials(X.shape[1], kernel.degree)
    features = listed.of(dense(X[support]))[:, np.array(kernel.amplitudes)[listed.degrees] > 0]
    if fit_intercept:
        features = np.column_stack([features, np.ones(len(support))])
    # Each row is weighted by its dual value, so the combination to be cancelled is a vector of ones.
    features *= (dual[support] / np.abs(dual).max())[:, None]
    features /= np.abs(features).max(axis=0) + 1e-300
    lengths = np.linalg.norm(features, axis=1) + 1e-300
    vectors, values, _ = np.linalg.svd(features / lengths[:, None], full_matrices=False)
    is_real = values > _ZERO * values[0]
    if values[is_real].min() < _CLEAR * values[0]:
        return False
    change = vectors[:, is_real] @ (lengths @ vectors[:, is_real])
    return bool(np.all(change < 0.9 * lengths))
