"""Comparing kernels on the user's own table."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from svmcurves._analysis.forecast.measuring import draw_partitions, validate
from svmcurves._analysis.forecast.pilot import Pilot
from svmcurves._analysis.forecast.typed_model import options_of
from svmcurves._analysis.scoring import Metric
from svmcurves._core import checks
from svmcurves._core.display import progress_bar
from svmcurves._core.types import Floats
from svmcurves.kernels import RBF, Polynomial

_POLYNOMIALS = (
    (1, "normalized"),
    (2, "normalized"),
    (2, "unnormalized"),
    (3, "normalized"),
    (3, "unnormalized"),
)
# In standard errors. They leave out the scatter of the training sets, and there are five comparisons.
_DECISIVE = 2.8


def compare_kernels(
    X: Any,
    y: ArrayLike,
    *,
    C: float | str = "auto",
    class_weight: str | None = None,
    metric: str = "error",
    groups: ArrayLike | None = None,
    positive: object = None,
    seed: int = 0,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Cross-validate degrees 1 to 3 with both mappings, and RBF, on the same folds. Options are `forecast`'s.

    Returns `degree` (0 for RBF), `mapping`, the metric and its standard error (`error` and `error_se`), a
    `verdict` and the `kernel`. The verdict is "worse" for a kernel clearly behind the leader, "best" for a
    leader clearly ahead of all others, and otherwise "undecided". At degree 1 the two mappings are the same.
    """
    seed = checks.integer("seed", seed, 0)
    measure = Metric.of(metric)
    kernels = *(Polynomial(*one) for one in _POLYNOMIALS), RBF()
    settings = [
        options_of(None, C, one, class_weight, False, has_classes=measure.has_classes) for one in kernels
    ]
    pilot = Pilot.of(X, y, settings[0], positive, groups, has_classes=measure.has_classes)
    partitions = draw_partitions(pilot, seed)
    with progress_bar("Comparing kernels", len(settings), progress) as advance:
        repeats = [validate(pilot, setting, partitions, advance).held_out for setting in settings]
    values = np.array([np.mean([measure.measure(one) for one in splits]) for splits in repeats])
    parts = np.array([np.mean([measure.influence(one) for one in splits], 0) for splits in repeats])

    def standard_errors(influences: Floats) -> Floats:
        return np.array([np.linalg.norm(np.bincount(pilot.groups, row)) for row in influences]) / len(pilot.X)

    leader = measure.to_error(values).argmin()
    # Half a row added to the standard error keeps a handful of disagreements from deciding.
    half_row = 0.5 / pilot.distinct * (1 if measure.has_classes else measure.baseline(pilot.outcomes))
    noise = np.hypot(standard_errors(parts - parts[leader]), half_row)
    behind = np.abs(values - values[leader]) > _DECISIVE * noise
    return pd.DataFrame([*_POLYNOMIALS, (0, "")], columns=["degree", "mapping"]).assign(
        **{measure.value: values, f"{measure.value}_se": standard_errors(parts)},
        verdict=np.where(behind, "worse", "best" if behind.sum() == len(settings) - 1 else "undecided"),
        kernel=["polynomial"] * len(_POLYNOMIALS) + ["rbf"],
    )


def kernel_names(table: pd.DataFrame) -> pd.Series:
    mappings = (" " + table["mapping"]).where(table["degree"] > 1, "")
    names = table["degree"].map("degree {}".format) + mappings
    return names.where(table["kernel"] != "rbf", "RBF")


def describe_kernels(table: pd.DataFrame) -> str:
    names = kernel_names(table)
    if (table["verdict"] == "best").any():
        return f"The best kernel on this pilot is {names[table['verdict'] == 'best'].iloc[0]}."
    worse = ", ".join(names[table["verdict"] == "worse"])
    sentence = "The pilot does not single out a best kernel."
    return f"{sentence} Clearly behind: {worse}." if worse else sentence
