"""Many classes as `SVC` learns them: a student for each pair, and the most votes win."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from svmcurves._core.types import Floats, Indices
from svmcurves._simulate.scores import Scores
from svmcurves._simulate.students import (
    FeatureSpace,
    KernelSpace,
    PolynomialSpace,
    certified_fits,
    train,
    uses_svm_solver,
)
from svmcurves._solver.formulations import Classification, pair_classes
from svmcurves._tasks.columns import confusion_name, most_voted
from svmcurves._tasks.learner import Learner
from svmcurves.kernels._kernel import Kernel


def score_the_vote(
    learner: Learner,
    space: FeatureSpace[Any],
    trained: tuple[Floats, Floats],
    tested: tuple[Floats, Floats],
    random: np.random.Generator,
    memory: float,
) -> Scores:
    """Train on rows with their classes' numbers, and score on others. A class without rows is never named."""
    X, labels = trained
    test_X, test_labels = tested
    present, codes, counts = np.unique(labels.astype(int), return_inverse=True, return_counts=True)
    given = learner.class_weights
    weights = np.take(given, present) if isinstance(given, tuple) else learner.weights_for(counts)
    pairs = pair_classes(len(present))
    decisions = None
    if len(pairs) and uses_svm_solver(learner) and isinstance(space, KernelSpace | PolynomialSpace):
        decisions = _decide_together(learner, space.kernel, X, codes, weights[codes], test_X, memory)
    if decisions is None:
        decisions = np.empty((len(test_X), len(pairs)))
        for place, (earlier, later) in enumerate(pairs):
            own = (codes == earlier) | (codes == later)
            signs = np.where(codes[own] == later, 1.0, -1.0)
            rule = replace(learner, class_weights=(weights[later], weights[earlier]))
            student, _ = train(rule, space, X[own], signs, random, is_real=False, memory=memory)
            decisions[:, place] = student.field(test_X) + student.intercept

    true = test_labels.astype(int)
    named = present[most_voted(decisions > 0, pairs)]
    is_wrong = named != true
    totals = np.bincount(true)
    cells, counts = np.unique(np.column_stack([true, named]), axis=0, return_counts=True)
    return {
        "error": float(is_wrong.mean()),
        "balanced_error": float(np.mean(np.bincount(true, is_wrong)[totals > 0] / totals[totals > 0])),
        **{
            confusion_name(*cell): count / len(true)
            for cell, count in zip(cells.tolist(), counts.tolist(), strict=True)
        },
    }


def _decide_together(
    learner: Learner,
    kernel: Kernel,
    X: Floats,
    codes: Indices,
    weights: Floats,
    test_X: Floats,
    memory: float,
) -> Floats | None:
    """Return [test row, pair] from one fit, in which the pairs share their kernel values.

    None says that some pair's sum cancels too much for that.
    """
    count = int(codes.max()) + 1
    C = learner.C or math.inf
    training = Classification(
        X,
        codes,
        np.ones(len(X)),
        weights,
        count,
        kernel=kernel,
        C=C,
        fit_intercept=learner.fit_intercept,
        memory=memory,
    )
    fits = certified_fits(training, memory)
    if fits.precise:
        return None
    scaled = training.gram.kernel
    rows = scaled.standard_form(test_X)
    classes = codes[fits.support]
    sums = np.array(  # [class, test row, rival]
        [
            scaled.weighted_sum(
                rows, training.rows[fits.support[classes == own]], fits.weights[:, classes == own].T
            )
            for own in range(count)
        ]
    )
    earlier, later = pair_classes(count).T
    return np.asarray((sums[earlier, :, later - 1] + sums[later, :, earlier]).T + fits.intercepts)
