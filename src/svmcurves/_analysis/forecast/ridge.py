"""Kernel ridge regression, whose held-out predictions need no refit.

With A = (K + penalty/weights)⁻¹, the residuals of a fold F that was left out are A_FF⁻¹ (A y)_F.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import lapack

from svmcurves._core.types import Floats, Indices

_INTERCEPT = 100.0  # added to a kernel whose diagonal is about 1, it leaves the intercept all but free


def held_out_values(
    kernel: Floats, targets: Floats, penalties: Floats, repeats: Sequence[Sequence[Indices]]
) -> Floats:
    """[repeat, row, target]: each row's prediction by the fit without its fold.

    `penalties` has one for each row, and each of the `repeats` lists the rows of its folds.
    """
    factor = lapack.dpotrf(kernel + _INTERCEPT + np.diag(penalties), lower=True)[0]
    inverse = lapack.dpotri(factor, lower=True)[0]
    inverse += np.tril(inverse, -1).T
    duals, values = inverse @ targets, np.empty((len(repeats), *targets.shape))
    for repeat, folds in enumerate(repeats):
        for rows in filter(len, folds):
            values[repeat, rows] = targets[rows] - lapack.dposv(inverse[rows[:, None], rows], duals[rows])[1]
    return values
