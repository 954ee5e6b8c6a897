"""Many classes as `SVC` learns them: a student for each pair, and the most votes win."""

from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from svmcurves._core.types import Floats
from svmcurves._simulate.scores import Scores
from svmcurves._simulate.students import FeatureSpace, train
from svmcurves._tasks.columns import confusion_name, most_voted
from svmcurves._tasks.learner import Learner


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
    pairs = np.array(list(combinations(range(len(present)), 2)), int).reshape(-1, 2)
    later_wins = np.empty((len(test_X), len(pairs)), bool)
    for place, (earlier, later) in enumerate(pairs):
        own = (codes == earlier) | (codes == later)
        signs = np.where(codes[own] == later, 1.0, -1.0)
        rule = replace(learner, class_weights=(weights[later], weights[earlier]))
        student, _ = train(rule, space, X[own], signs, random, is_real=False, memory=memory)
        later_wins[:, place] = student.field(test_X) + student.intercept > 0

    true = test_labels.astype(int)
    named = present[most_voted(later_wins, pairs)]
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
