"""A sweep's trials and their summary, fresh or from a store."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from svmcurves._core.display import Displayed
from svmcurves._core.errors import DataError
from svmcurves._core.files import StrPath
from svmcurves._simulate.samplers import FIRST_SIGN
from svmcurves._simulate.store import DamagedSweepError, Trial, TrialStore
from svmcurves._simulate.trial import Setting, error_spread
from svmcurves._tasks.columns import confusion_frame, in_order, unshown
from svmcurves._tasks.learner import Learner
from svmcurves._tasks.task import Task, kind_of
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
        return self._trials.filter(regex="^[^_]").copy()

    def summary(self) -> pd.DataFrame:
        """One row for each size: means and standard errors over the `trials` that did not fail.

        `error_sd` is the error's standard deviation between training sets, without the test sets' noise.
        """
        trials = self._trials
        measured = self.to_frame().columns.drop(["alpha", "n_samples", "trial", "failure", "duality_gap"])
        sizes = trials.groupby(["alpha", "n_samples"], sort=False)
        with np.errstate(invalid="ignore"):  # the margin of a student without weights is infinite
            means = sizes[measured].mean()
            errors = sizes[measured].sem()
        columns = {}
        for name in measured:
            columns[name] = means[name]
            columns[f"{name}_se"] = errors[name]
            if name == "error":
                spreads = [error_spread(own[own["failure"] == ""].to_dict("records")) for _, own in sizes]
                columns["error_sd"] = pd.Series(spreads, means.index)
        succeeded = sizes["error"].count()
        return pd.DataFrame(columns | {"trials": succeeded, "failed": sizes.size() - succeeded}).reset_index()

    def confusion(self) -> pd.DataFrame:
        """The mean confusion matrix at each size, as `LearningCurve.confusion` gives it."""
        trials = self._trials[self._trials["failure"] == ""]
        cells = trials.filter(regex="^_confusion")
        cells = cells[cells.notna().any(axis=1)].fillna(0)  # a trial leaves out its empty cells
        means = cells.assign(error=0.0).groupby(trials["n_samples"], sort=False).mean().reset_index()
        return confusion_frame({name: means[name].to_numpy() for name in means}, self.task)

    def _shown(self) -> tuple[str, pd.DataFrame]:
        assert self._rule is not None
        hidden = unshown(self.task, self._rule)
        error, *others = (name for name in in_order([], self.task) if name not in hidden)
        names = ["alpha", "n_samples", error, f"{error}_se", *others, "trials", "failed"]
        text = f"Means of simulated trials of {self._rule}; summary() has more columns\n{self.task!r}"
        return text, self.summary()[names].dropna(axis=1, how="all")


def make_sweep(setting: Setting, trials: Iterable[Trial]) -> Sweep:
    task = setting.task
    learner = setting.learner
    frame = pd.DataFrame(list(trials))
    if FIRST_SIGN in frame:
        _align_classes(frame, task)
    parts = [
        name for prefix in ("norm_", "overlap_", "_") for name in frame.columns if name.startswith(prefix)
    ]
    names = in_order([*parts, "duality_gap", "failure"], task)
    frame = frame.reindex(columns=["n_samples", "trial", *names])
    frame.insert(0, "alpha", frame["n_samples"] / task.n_inputs)
    return Sweep(
        task=task,
        learner=learner.given,
        C=learner.C,
        seed=setting.seed,
        key=setting.key,
        _trials=frame,
        margin=learner.margin,
        fit_intercept=learner.fit_intercept,
        class_weight=learner.class_weight,
        _rule=learner,
    )


def _align_classes(frame: pd.DataFrame, task: Task) -> None:
    """Swap the classes' errors in the trials that ran on the table's copy with swapped labels."""
    kind = kind_of(task)
    # A task from a store has no rows, and its record need not say which class is positive.
    first_sign = frame[FIRST_SIGN].dropna().iloc[-1] if kind.payload is None else kind.first_sign
    swapped = frame[FIRST_SIGN] == -first_sign
    for names in (["error_positive", "error_negative"], sorted(frame.filter(regex="^_confusion"))):
        frame.loc[swapped, names] = frame.loc[swapped, names[::-1]].to_numpy(copy=True)


def list_sweeps(store: StrPath) -> pd.DataFrame:
    """One row for each sweep in a trial store, with the `key` that `load_sweep` takes.

    A damaged sweep is left out, with a warning.
    """
    listed = []
    with TrialStore(store, create=False) as opened:
        for key in opened.all_keys():
            try:
                setting, trials = _read(opened, key)
            except DamagedSweepError as damage:
                warnings.warn(f"{damage} It is left out of the list.", stacklevel=2)
                continue
            learner = setting.learner
            failed = sum(bool(trial["failure"]) for trial in trials)
            listed.append(
                {
                    "key": key,
                    "task": repr(setting.task),
                    "learner": str(learner.given),
                    "C": learner.C,
                    "margin": learner.margin,
                    "fit_intercept": learner.fit_intercept,
                    "seed": setting.seed,
                    "sizes": len({trial["n_samples"] for trial in trials}),
                    "trials": len(trials) - failed,
                    "failed": failed,
                    "class_weight": str(learner.class_weight or ""),
                }
            )
    columns = ["key", "task", "learner", "C", "margin", "fit_intercept", "seed", "sizes", "trials", "failed"]
    return pd.DataFrame(listed, columns=[*columns, "class_weight"])  # named even if there is no sweep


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
        return make_sweep(*_read(opened, matches[0]))


def _read(store: TrialStore, key: str) -> tuple[Setting, list[Trial]]:
    return Setting.from_record(store.setting(key), key), store.load(key)
