"""Theory beside simulation, at one input dimension or extrapolated over several."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from svmcurves._core import checks
from svmcurves._core.display import Displayed
from svmcurves._core.errors import DataError
from svmcurves._curves.curve import LearningCurve, theory_curve
from svmcurves._simulate.sweep import simulate, simulated_sizes
from svmcurves._tasks.spectrum import COUNTLESS
from svmcurves._tasks.task import Task, check_task, kind_of

_LEARNER_OPTIONS = ("learner", "C", "margin", "fit_intercept", "class_weight")


def compare(
    task: Task,
    alpha: ArrayLike | None = None,
    *,
    n_samples: ArrayLike | None = None,
    theory: str = "auto",
    past_capacity: str = "raise",
    **options: Any,
) -> pd.DataFrame:
    """A simulation's summary with the prediction for each quantity beside it, in `<name>_theory`.

    `theory` and `past_capacity` are `learning_curve`'s, and the other options `simulate`'s. The prediction
    is always a theory's: "auto" only chooses which. It is solved first, so its errors come before the long
    work.

    Example:
        >>> table = compare(Task.polynomial(n_inputs=20), alpha=[10], trials=20)
        >>> table[["error", "error_theory"]].round(2)
           error  error_theory
        0   0.15          0.15
    """
    learner = {name: options[name] for name in _LEARNER_OPTIONS if name in options}
    sizes = simulated_sizes(check_task(task), alpha, n_samples)
    curve = theory_curve(task, n_samples=sizes, theory=theory, past_capacity=past_capacity, **learner)
    return beside_theory(simulate(task, n_samples=sizes, **options).summary(), curve)


def beside_theory(summary: pd.DataFrame, curve: LearningCurve) -> pd.DataFrame:
    """Put the curve, which is at the summary's sizes, beside each of its means."""
    table = summary.copy()
    for name in curve:
        last = name if name == "error_sd" else f"{name}_se"
        if last in table:
            table.insert(table.columns.get_loc(last) + 1, f"{name}_theory", curve[name])
    return table


@dataclass(frozen=True, eq=False, repr=False)
class Scaling(Displayed):
    """One setting at several input dimensions."""

    _table: pd.DataFrame = field(repr=False)

    def to_frame(self) -> pd.DataFrame:
        """`compare`'s row for each `n_inputs`."""
        return self._table.copy()

    def summary(self) -> pd.DataFrame:
        """For each `quantity`, the weighted fit: simulation − theory = `limit` + `slope`/N.

        `limit_se` is the standard error, widened by √`chi2_per_dof` where the line fits badly. A limit
        within about two of it from zero is a pure finite-size effect.
        """
        table = self._table
        fits = []
        for name in (name for name in table if f"{name}_theory" in table and f"{name}_se" in table):
            gaps = (table[name] - table[f"{name}_theory"]).to_numpy()
            errors = table[f"{name}_se"].to_numpy()
            if not (np.isfinite(gaps).all() and (errors > 1e-12).all()):
                continue  # undefined, or the same in every trial
            design = np.column_stack([np.ones(len(table)), 1 / table["n_inputs"]]) / errors[:, None]
            covariance = np.linalg.inv(design.T @ design)
            line = covariance @ design.T @ (gaps / errors)
            residuals = design @ line - gaps / errors
            chi2 = np.sum(residuals**2) / (len(table) - 2) if len(table) > 2 else np.nan
            limit, slope = line
            limit_se = np.sqrt(covariance[0, 0] * np.fmax(chi2, 1))
            fits.append((name, limit, limit_se, slope, chi2))
        return pd.DataFrame(fits, columns=["quantity", "limit", "limit_se", "slope", "chi2_per_dof"])

    def _shown(self) -> tuple[str, pd.DataFrame]:
        return (
            f"Simulation − theory = limit + slope/N, at N = {self._table['n_inputs'].tolist()}",
            self.summary(),
        )


def finite_size_scaling(
    task: Task,
    n_inputs: Sequence[int],
    *,
    alpha: float | None = None,
    per_feature: float | None = None,
    **options: Any,
) -> Scaling:
    """Simulate a task at several N, and extrapolate its distance from the theory in 1/N.

    Args:
        task: A polynomial or two-block task. Its own `n_inputs` is replaced.
        n_inputs: At least two input dimensions.
        alpha: Training examples per input, held fixed.
        per_feature: Or training examples per feature (the paper's α̃), held fixed.
        options: Those of `compare`.
    """
    if not kind_of(check_task(task)).is_resizable:
        raise DataError("task must come from Task.polynomial or Task.two_block, whose n_inputs can vary.")
    dimensions = sorted({checks.integer("n_inputs", n, 1) for n in np.atleast_1d(n_inputs).tolist()})
    if len(dimensions) < 2:
        raise DataError("n_inputs must hold at least two different values.")
    if (alpha is None) == (per_feature is None):
        raise DataError("Give the training size as either alpha or per_feature, and not both.")
    load = checks.positive("per_feature", per_feature) if alpha is None else checks.positive("alpha", alpha)
    rows = []
    for n in reversed(dimensions):  # the largest first, so that a refusal comes at once
        sized = replace(task, n_inputs=n)
        unit = kind_of(sized).spectrum().multiplicities.sum() if alpha is None else n
        if unit >= COUNTLESS:
            raise DataError("per_feature needs a kernel with finitely many features. Give alpha.")
        rows.append(compare(sized, n_samples=load * unit, **options))
    table = pd.concat(rows[::-1], ignore_index=True)
    table.insert(0, "n_inputs", dimensions)
    return Scaling(table)
