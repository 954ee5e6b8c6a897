"""One trial: draw a teacher and examples, train a student, and measure it."""

import math
from collections.abc import Sequence

from svmcurves._core.blas_threads import one_blas_thread
from svmcurves._core.errors import ConvergenceError, DataError, NotSeparableError
from svmcurves._simulate.memory import factor_bytes
from svmcurves._simulate.samplers import draw_sampler
from svmcurves._simulate.setting import Setting
from svmcurves._simulate.store import Trial
from svmcurves._simulate.students.train import train
from svmcurves._tasks.learner import Rule
from svmcurves._tasks.task import is_regression

_FAILURES = NotSeparableError, ConvergenceError, DataError, MemoryError


def run_batch(setting: Setting, n_samples: int, trials: Sequence[int]) -> list[Trial]:
    """What a worker runs. One BLAS thread avoids oversubscription, and makes results repeat to the bit."""
    setting.check_worker()
    with one_blas_thread():
        return [run_trial(setting, n_samples, trial) for trial in trials]


def run_trial(setting: Setting, n_samples: int, trial: int) -> Trial:
    """A trial that fails still gives a row, with the cause."""
    row: Trial = {"n_samples": n_samples, "trial": trial, "failure": ""}
    random = setting.random(n_samples, trial)
    try:
        sampler = draw_sampler(setting.task, random)
        X, labels = sampler.examples(n_samples, random)
        training_random, test_random = random.spawn(2)
        student, trained = train(
            setting.learner, factor_bytes(setting, n_samples), sampler, X, labels, training_random
        )
        measured = sampler.measure(student, test_random)
    except _FAILURES as error:
        kind = next(kind for kind in _FAILURES if isinstance(error, kind))  # never a private subclass
        return row | {"failure": f"{kind.__name__}: {error}"}
    if is_regression(setting.task):
        return row | measured | trained
    # The student's margins are scaled to 1, or for Gibbs learning its norm is.
    target = setting.learner.margin if setting.learner.rule is Rule.GIBBS else 1.0
    norm, spread = student.norm, measured.pop("spread")
    margins = {"margin": target / norm, "kappa_tilde": target / spread} if norm else {}
    return row | measured | {"margin": math.inf, "kappa_tilde": math.inf} | margins | trained
