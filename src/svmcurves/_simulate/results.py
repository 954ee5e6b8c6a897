"""A sweep's trials and their summary, fresh or from a store."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from svmcurves._core.display import Displayed
from svmcurves._core.errors import DataError
from svmcurves._core.files import StrPath
from svmcurves._simulate.samplers.data import FIRST_SIGN
from svmcurves._simulate.setting import Setting
from svmcurves._simulate.store import DamagedSweepError, Trial, TrialStore
from svmcurves._tasks.columns import in_order, unshown
from svmcurves._tasks.learner import Learner
from svmcurves._tasks.task import Task, is_regression, kind_of
from svmcurves.losses import Loss


@dataclass(frozen=True, eq=False, repr=False)
class Sweep(Displayed):
    """Simulated trials of one task and learner. `key` names the sweep in a store."""

    task: Task
    learner: str | Loss
    C: float | None
    seed: int
    key: str
    _trials: pd.DataFrame
    margin: float = 0.0
    fit_intercept: bool = False
    class_weight: Mapping[int, float] | str | None = None
    _rule: Learner | None = None

    def to_frame(self) -> pd.DataFrame:
        """One row for each trial. `failure` gives the cause of a failed one, and is empty otherwise."""
        return self._trials.copy()

    def summary(self) -> pd.DataFrame:
        """One row for each size: means and standard errors over the `trials` that did not fail."""
        trials = self._trials
        measured = trials.columns.drop(["alpha", "n_samples", "trial", "failure", "duality_gap"])
        sizes = trials.groupby(["alpha", "n_samples"], sort=False)
        with np.errstate(invalid="ignore"):  # the margin of a student without weights is infinite
            means, errors = sizes[measured].mean(), sizes[measured].sem()
        columns = {
            key: table[name] for name in measured for key, table in ((name, means), (f"{name}_se", errors))
        }
        succeeded = sizes["error"].count()
        return pd.DataFrame(columns | {"trials": succeeded, "failed": sizes.size() - succeeded}).reset_index()

    def _shown(self) -> tuple[str, pd.DataFrame]:
        assert self._rule is not None
        hidden = unshown(self.task, self._rule)
        error, *others = (
            name for name in in_order([], has_real_labels=is_regression(self.task)) if name not in hidden
        )
        names = ["alpha", "n_samples", error, f"{error}_se", *others, "trials", "failed"]
        text = f"Means of simulated trials of {self._rule}; summary() has more columns\n{self.task!r}"
        return text, self.summary()[names].dropna(axis=1, how="all")


def make_sweep(setting: Setting, rows: Iterable[Trial]) -> Sweep:
    frame, task, rule = pd.DataFrame(list(rows)), setting.task, setting.learner
    if FIRST_SIGN in frame:
        # A task from a store may have been recorded before its classes were told apart.
        first = (
            frame[FIRST_SIGN].dropna().iloc[-1] if kind_of(task).payload is None else kind_of(task).first_sign
        )
        swapped, names = frame[FIRST_SIGN] == -first, ["error_positive", "error_negative"]
        frame.loc[swapped, names] = frame.loc[swapped, names[::-1]].to_numpy(copy=True)
    parts = [name for prefix in ("norm_", "overlap_") for name in frame.columns if name.startswith(prefix)]
    names = in_order([*parts, "duality_gap", "failure"], has_real_labels=is_regression(task))
    frame = frame.reindex(columns=["n_samples", "trial", *names])
    frame.insert(0, "alpha", frame["n_samples"] / task.n_inputs)
    options = rule.margin, rule.fit_intercept, rule.class_weight
    return Sweep(task, rule.given, rule.C, setting.seed, setting.key, frame, *options, rule)


def list_sweeps(store: StrPath) -> pd.DataFrame:
    """One row for each sweep in a trial store, with the `key` that `load_sweep` takes.

    A damaged sweep is left out, with a warning.
    """
    listed = []
    with TrialStore(store, create=False) as opened:
        for key in opened.all_keys():
            try:
                setting, rows = Setting.from_record(opened.setting(key), key), opened.load(key)
            except DamagedSweepError as damage:
                warnings.warn(f"{damage} It is left out of the list.", stacklevel=2)
                continue
            rule, failed = setting.learner, sum(bool(row["failure"]) for row in rows)
            learner = str(rule.given), rule.C, rule.margin, rule.fit_intercept
            counts = len({row["n_samples"] for row in rows}), len(rows) - failed, failed
            listed.append(
                (key, repr(setting.task), *learner, setting.seed, *counts, str(rule.class_weight or ""))
            )
    columns = ["key", "task", "learner", "C", "margin", "fit_intercept", "seed", "sizes", "trials", "failed"]
    return pd.DataFrame(listed, columns=[*columns, "class_weight"])


def load_sweep(store: StrPath, key: str | None = None) -> Sweep:
    """All stored trials of one sweep, without running any. The start of a key is enough.

    `key` may be left out if the store holds a single sweep.
    """
    with TrialStore(store, create=False) as opened:
        keys = opened.all_keys()
        matches = [candidate for candidate in keys if candidate.startswith(key or "")]
        if len(matches) != 1:
            raise DataError(
                f"key {key!r} matches {len(matches)} sweeps in {store}. Its keys are: "
                f"{', '.join(keys) or 'none'}."
            )
        return make_sweep(
            Setting.from_record(opened.setting(matches[0]), matches[0]), opened.load(matches[0])
        )
