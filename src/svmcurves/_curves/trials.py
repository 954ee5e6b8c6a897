"""Trials in place of a theory: how many to run at a size, and what they come to.

Every decision follows from estimated costs and from the results, never from the clock, so a seed repeats.
"""

import math
from collections.abc import Sequence

import numpy as np

from svmcurves._core.errors import DataError
from svmcurves._simulate.samplers import FIRST_SIGN
from svmcurves._simulate.scores import TEST_VARIANCE
from svmcurves._simulate.store import Trial
from svmcurves._simulate.trial import Batch, Setting, error_spread, trial_bytes, trial_seconds
from svmcurves._tasks.learner import Learner
from svmcurves._tasks.task import Task, is_regression, kind_of
from svmcurves._theory.doubts import MOST_MISS, MOST_RELATIVE_MISS

BUDGET = 15.0  # estimated seconds at one size
_MOST_BYTES = 2e9  # of one trial
_FEWEST_TRIALS = 6  # costly trials are large, and then differ little
_FEWEST_ON_A_TABLE = 3  # whose large training sets share most of their rows besides
_FIRST_TRIALS = 24  # where they are cheap; fewer can miss a rare outcome, and so understate their spread
_MOST_TRIALS = 400
_FIRST_SECONDS = 0.6  # for the first trials
_SPARE_SECONDS = 0.25  # for trials beyond those that are needed
_NEEDED = 1 / 6  # the standard error, as a share of the miss that counts as wrong
_WANTED = 1 / 15  # the same, where it costs little
_USUAL_ROW_VARIANCE = 0.1  # of one test row's miss, at an error of 11%
_SPREAD_SECONDS = 1.0
_SPREAD_TRIALS = 12, 100  # the fewest and the most; they give a standard deviation to 20% and to 7%
_FEWEST_TESTED = 150  # rows of a table; with fewer, their own noise drowns the spread
_MOST_INSEPARABLE = 2 / 3  # half at the capacity itself, and this much more by chance

_NOT_IN_CURVES = ("n_samples", "trial", "failure", "duality_gap", FIRST_SIGN, TEST_VARIANCE)


class Trials:
    """The trials that `simulate` would run with this seed."""

    def __init__(self, task: Task, learner: Learner, seed: int) -> None:
        self.setting = Setting(task, learner, seed)

    def seconds(self, size: int) -> float:
        """Estimate the time of the first trials. It is infinite if they are impossible or over budget."""
        try:
            self.setting.check()
        except DataError:  # a bound such as "bayes", or fractions of a feature
            return math.inf
        if size < 1 or trial_bytes(self.setting, size) > _MOST_BYTES:
            return math.inf
        seconds = self._first_count(size) * trial_seconds(self.setting, size)
        return seconds if seconds <= BUDGET else math.inf

    def usual_seconds(self, size: int) -> float:
        """Estimate the time of all trials. Near a table's own size, few test rows make those many."""
        first = self.seconds(size)
        if math.isinf(first):
            return first
        count = _USUAL_ROW_VARIANCE / self._test_rows(size) / (_NEEDED * MOST_MISS) ** 2
        return max(first, min(count, _MOST_TRIALS) * trial_seconds(self.setting, size))

    def means(self, size: int) -> dict[str, float] | None:
        """Return the mean of each measurement, with `error_se` and `error_sd`.

        The `error` is NaN past the capacity. None says that the trials failed for another reason.
        """
        trials = self._run(size, range(self._first_count(size)))
        while (count := self._wanted_count(size, trials)) > len(trials):
            trials += self._run(size, range(len(trials), count))
        inseparable = sum(trial["failure"].startswith("NotSeparableError") for trial in trials)
        if inseparable > _MOST_INSEPARABLE * len(trials):
            return {"error": math.nan}
        done = _succeeded(trials)
        if len(done) < 2:
            return None
        names = {name: None for trial in done for name in trial if name not in _NOT_IN_CURVES}
        means = {name: _mean([trial.get(name, 0.0) for trial in done]) for name in names}
        spread = error_spread(done) if self._test_rows(size) >= _FEWEST_TESTED else math.nan
        return means | {"error_se": _standard_error(done), "error_sd": spread}

    def spread(self, size: int) -> float:
        """Return the error's standard deviation, or NaN if trials cannot tell it soon."""
        fewest, most = _SPREAD_TRIALS
        if math.isinf(self.seconds(size)) or self._test_rows(size) < _FEWEST_TESTED:
            return math.nan
        count = min(int(_SPREAD_SECONDS / trial_seconds(self.setting, size)), most)
        return error_spread(_succeeded(self._run(size, range(count)))) if count >= fewest else math.nan

    def _test_rows(self, size: int) -> float:
        """A teacher has any number, but a table only those that training leaves."""
        rows = kind_of(self.setting.task).labelled_rows()
        return math.inf if rows is None else len(rows.X) - rows.count or max(rows.count - size, 1)

    def _first_count(self, size: int) -> int:
        fewest = _FEWEST_TRIALS if kind_of(self.setting.task).labelled_rows() is None else _FEWEST_ON_A_TABLE
        return int(np.clip(_FIRST_SECONDS / trial_seconds(self.setting, size), fewest, _FIRST_TRIALS))

    def _wanted_count(self, size: int, trials: Sequence[Trial]) -> int:
        done = _succeeded(trials)
        if len(done) < 2:
            return len(trials)
        wrong = MOST_MISS
        if is_regression(self.setting.task):
            wrong = MOST_RELATIVE_MISS * _mean([trial["error"] for trial in done]) + 1e-12
        count = len(trials) * (_standard_error(done) / wrong) ** 2  # for a standard error of a whole miss
        seconds = trial_seconds(self.setting, size)
        needed = min(count / _NEEDED**2, BUDGET / seconds)
        wanted = min(count / _WANTED**2, _SPARE_SECONDS / seconds)
        return math.ceil(min(max(needed, wanted), _MOST_TRIALS))

    def _run(self, size: int, numbers: range) -> list[Trial]:
        return Batch(self.setting, size, tuple(numbers), 0.0).run()


def _succeeded(trials: Sequence[Trial]) -> list[Trial]:
    return [trial for trial in trials if not trial["failure"]]


def _mean(values: Sequence[float]) -> float:
    """Leave out NaN, which stands for a score that a test set lacks the class for."""
    known = [value for value in values if not math.isnan(value)]
    return float(np.mean(known)) if known else math.nan


def _standard_error(trials: Sequence[Trial]) -> float:
    return float(np.std([trial["error"] for trial in trials], ddof=1)) / math.sqrt(len(trials))
