"""How much each block of features matters to the labels."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import cho_factor, cho_solve
from scipy.stats import rankdata
from sklearn.metrics.pairwise import rbf_kernel

from svmcurves._core.blas_threads import one_blas_thread
from svmcurves._core.types import Floats, Indices

MOST_ROWS = 2000  # the ridge fit takes cubic time, and more rows hardly change the weights
_MOST_CLASSES = 30  # numbers with more values are taken for a quantity
_MOST_TARGETS = 8  # each costs a pass over the kernel matrix, so more classes are mixed into this many
_LEAST_WEIGHT = 1e-3  # so that rows which differ stay different


def targets_of(y: Any) -> Floats:
    """[row, target], centred: the classes' indicators, or a quantity's ranks, which outliers cannot sway."""
    codes, values = pd.factorize(y, sort=True)
    is_numeric = pd.api.types.is_numeric_dtype(y)
    is_quantity = is_numeric and (len(values) > _MOST_CLASSES or np.any(np.asarray(values, float) % 1))
    return coded_targets(codes, has_classes=not is_quantity)


def coded_targets(outcomes: Any, *, has_classes: bool) -> Floats:
    """Return the targets of outcomes whose kind is known."""
    values, codes = np.unique(outcomes, return_inverse=True)
    if not has_classes and len(values) > 2:
        targets = rankdata(codes)[:, None] / len(codes)
    elif len(values) > _MOST_TARGETS:
        targets = np.random.default_rng(0).standard_normal((len(values), _MOST_TARGETS))[codes]
    else:
        targets = np.eye(len(values))[codes, int(len(values) == 2) :]
    return np.asarray(targets - targets.mean(axis=0))


@one_blas_thread()  # a search would magnify the last bits, which otherwise depend on the number of cores
def relevance(X: Floats, targets: Floats, blocks: Indices) -> Floats:
    """Each block's root mean square gradient in a kernel ridge regression, over the largest.

    `blocks` gives each feature's. The kernel's width is the rows' total variance, and the ridge is 1.
    """
    variances = X.var(axis=0)
    if not variances.any() or not targets.any():
        return np.ones(blocks.max() + 1)
    X = (X - X.mean(axis=0)).astype(np.float32)
    K = rbf_kernel(X, gamma=1 / variances.sum())
    duals = cho_solve(cho_factor(K + np.eye(len(X), dtype=np.float32)), targets.astype(np.float32))
    squares = np.zeros(X.shape[1])
    for dual in duals.T:
        gradients = K @ (dual[:, None] * X) - (K @ dual)[:, None] * X
        squares += np.mean(gradients**2, axis=0)
    pooled = np.bincount(blocks, squares * variances) / (np.bincount(blocks, variances) + 1e-300)
    return np.asarray(np.maximum(np.sqrt(pooled / (pooled.max() or 1)), _LEAST_WEIGHT))
