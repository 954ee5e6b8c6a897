"""Telling rows that cannot be separated from rows whose margin is merely tiny."""

import numpy as np

from svmcurves._core.rows import dense
from svmcurves._core.types import Floats
from svmcurves._solver.gram.series import ScaledSeries
from svmcurves._solver.monomials import count_up_to, monomials
from svmcurves._solver.training_set import TrainingSet

_MOST_WORK = 2e11  # about ten seconds
_ZERO, _CLEAR = (
    1e-13,
    1e-7,
)  # singular values below the first are exact dependencies, and above the second real


def proves_inseparable(data: TrainingSet, dual: Floats, memory: float) -> bool:
    """Whether dual values near these, with the same signs, give w = 0 exactly (Gordan's alternative).

    The test is on features scaled to one size, so a small margin in the user's units cannot pass it.
    """
    kernel, support = data.kernel, np.flatnonzero(np.abs(dual) > 1e-7 * np.abs(dual).max())
    if not isinstance(kernel, ScaledSeries) or len(support) < 2:
        return False
    count = count_up_to(data.X.shape[1], kernel.degree)
    if (
        len(support) * count * min(len(support), count) > _MOST_WORK / 10
        or 40 * len(support) * count > memory
    ):
        return False
    listed = monomials(data.X.shape[1], kernel.degree)
    features = listed.of(dense(data.X[support]))[:, np.array(kernel.amplitudes)[listed.degrees] > 0]
    if data.fit_intercept:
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
