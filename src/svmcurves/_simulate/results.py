"""A sweep's trials and their summary, fresh or from a store."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from svmcurves._core.display import Displayed, describe_learner
from svmcurves._core.errors import DataError
from svmcurves._simulate.setting import Setting
from svmcurves._storage.atomic import StrPath
from svmcurves._storage.store import Row, TrialStore
from svmcurves._tasks.task import Task

_LEADING = ["error", "overlap", "margin", "kappa_tilde", "sv_fraction", "train_error", "train_loss"]


@dataclass(frozen=True, eq=False, repr=False)
class Sweep(Displayed):
    """Simulated trials of one task and learner. `key` names the sweep in a store."""

    task: Task
    learner: str
    C: float | None
    seed: int
    key: str
    _trials: pd.DataFrame
    margin: float = 0.0
    fit_intercept: bool = False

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
        rule = describe_learner(self.learner, self.C, self.margin, self.fit_intercept)
        names = ["alpha", "n_samples", "error", "error_se", *_LEADING[1:], "trials", "failed"]
        text = f"Means of simulated trials of {rule}; summary() has more columns\n{self.task!r}"
        return text, self.summary()[names].dropna(axis=1, how="all")


def make_sweep(setting: Setting, rows: Iterable[Row]) -> Sweep:
    frame = pd.DataFrame(list(rows))
    parts = [name for prefix in ("norm_", "overlap_") for name in frame.columns if name.startswith(prefix)]
    frame = frame.reindex(columns=["n_samples", "trial", *_LEADING, *parts, "duality_gap", "failure"])
    frame.insert(0, "alpha", frame["n_samples"] / setting.task.n_inputs)
    rule = setting.learner
    return Sweep(
        setting.task, rule.name, rule.C, setting.seed, setting.key, frame, rule.margin, rule.fit_intercept
    )


def list_sweeps(store: StrPath) -> pd.DataFrame:
    """One row for each sweep in a trial store, with the `key` that `load_sweep` takes."""
    listed = []
    with TrialStore(store, create=False) as opened:
        for key, record in opened.settings().items():
            setting, rows = Setting.from_record(record), opened.load(key)
            rule, failed = setting.learner, sum(bool(row["failure"]) for row in rows)
            counts = len({row["n_samples"] for row in rows}), len(rows) - failed, failed
            listed.append(
                (
                    key,
                    repr(setting.task),
                    rule.name,
                    rule.C,
                    rule.margin,
                    rule.fit_intercept,
                    setting.seed,
                    *counts,
                )
            )
    columns = ["key", "task", "learner", "C", "margin", "fit_intercept", "seed", "sizes", "trials", "failed"]
    return pd.DataFrame(listed, columns=columns)


def load_sweep(store: StrPath, key: str | None = None) -> Sweep:
    """All stored trials of one sweep, without running any. The start of a key is enough.

    `key` may be left out if the store holds a single sweep.
    """
    with TrialStore(store, create=False) as opened:
        settings = opened.settings()
        matches = [candidate for candidate in settings if candidate.startswith(key or "")]
        if len(matches) != 1:
            raise DataError(
                f"key {key!r} matches {len(matches)} sweeps in {store}. Its keys are: "
                f"{', '.join(settings) or 'none'}."
            )
        return make_sweep(Setting.from_record(settings[matches[0]]), opened.load(matches[0]))
