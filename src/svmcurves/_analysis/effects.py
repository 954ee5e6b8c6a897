"""How the prediction follows each leading column, on average over real rows: its partial dependence."""

from collections.abc import Mapping
from itertools import islice
from typing import Any

import numpy as np

from svmcurves._analysis.training.dataset import Dataset
from svmcurves._analysis.training.learner import Learner
from svmcurves._tables.preparation import Cells

_COLUMNS = 4
_ROWS = 60  # over which each point is a mean
_CLASSES = 4  # of many, those that the column moves most


def effect_curves(learner: Learner, whole: Dataset, importances: Mapping[str, float]) -> tuple[Any, ...]:
    """Return for each column its name, its points, the classes shown, and the means as [point, class]."""
    if not isinstance(whole.rows, Cells):
        return ()
    kinds = {kind.name: kind for kind in learner.preparation.kinds if kind.is_used}
    leading = (kinds[name] for name, rise in importances.items() if rise > 0 and name in kinds)
    grids = ((kind.name, kind.grid(whole.rows.columns[kind.name])) for kind in leading)
    sample = whole.sample(_ROWS)
    curves = []
    for name, (values, shown) in islice(((name, grid) for name, grid in grids if grid), _COLUMNS):
        rows = whole.rows[np.tile(sample, len(values))]
        outputs = learner(Cells({**rows.columns, name: values.repeat(len(sample))}, len(rows)))
        found = outputs.chances
        if not found.size:
            found = (
                np.eye(learner.class_count)[outputs.predicted] if learner.class_count else outputs.predicted
            )
        means = found.reshape(len(values), len(sample), -1).mean(axis=1)
        classes = np.argsort(-np.ptp(means, axis=0), kind="stable")[:_CLASSES]
        if learner.class_count == 2:
            classes = np.array([learner.machine._rarer_class])
        curves.append((name, shown, classes, means[:, classes]))
    return tuple(curves)
