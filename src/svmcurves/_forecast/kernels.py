"""Comparing degrees and mappings on the user's own table."""

import math
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from svmcurves._core import checks
from svmcurves._core.progress import progress_bar
from svmcurves._forecast.forecast import classifier_options
from svmcurves._forecast.pilot import Pilot

_KERNELS = ((1, "normalized"), (2, "normalized"), (2, "unnormalized"), (3, "normalized"), (3, "unnormalized"))
# In standard errors. They leave out the scatter of the training sets, and there are four comparisons.
_DECISIVE = 2.8


def compare_kernels(
    X: Any,
    y: ArrayLike,
    *,
    C: float | str = "auto",
    positive: object = None,
    seed: int = 0,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Cross-validate degrees 1 to 3 with both mappings, on the same folds. The options are `forecast`'s.

    Returns `degree`, `mapping`, `error`, `error_se` and a `verdict`: "worse" for a kernel clearly behind
    the leader, "best" for a leader clearly ahead of all others, and otherwise "undecided". At degree 1
    the two mappings are the same.
    """
    seed, pilot = checks.integer("seed", seed, 0), Pilot.of(X, y, None, positive)
    with progress_bar("Comparing kernels", len(_KERNELS), progress) as advance:
        misses = np.array(
            [
                pilot.cross_validate(classifier_options(degree, C) | {"mapping": mapping}, seed, advance)
                for degree, mapping in _KERNELS
            ]
        )
    errors, distinct = misses.mean(axis=1), pilot.folds.distinct
    gaps = misses - misses[errors.argmin()]
    # Half a row added to the standard error keeps a handful of disagreements from deciding.
    behind = gaps.mean(axis=1) > _DECISIVE * np.hypot(gaps.std(axis=1) / math.sqrt(distinct), 0.5 / distinct)
    table = pd.DataFrame(_KERNELS, columns=["degree", "mapping"])
    return table.assign(
        error=errors,
        error_se=misses.std(axis=1) / math.sqrt(distinct),
        verdict=np.where(behind, "worse", "best" if behind.sum() == len(_KERNELS) - 1 else "undecided"),
    )


def describe_kernels(table: pd.DataFrame) -> str:
    names = table["degree"].map("degree {}".format) + (" " + table["mapping"]).where(table["degree"] > 1, "")
    if (table["verdict"] == "best").any():
        return f"The best kernel on this pilot is {names[table['verdict'] == 'best'].iloc[0]}."
    worse = ", ".join(names[table["verdict"] == "worse"])
    return "The pilot does not single out a best kernel." + f" Clearly behind: {worse}." * bool(worse)
