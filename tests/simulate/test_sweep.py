import math
import pickle

import pytest
from pandas.testing import assert_frame_equal

from svmcurves import DataError, Task, simulate
from svmcurves._simulate import local
from svmcurves._simulate.trial import PROCESS_BYTES, Batch, Setting
from svmcurves._tasks.learner import Learner

TASK = Task.polynomial(8)


@pytest.mark.parametrize("n_jobs", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_a_trial_does_not_depend_on_scheduling_or_on_its_company(n_jobs):
    alone = simulate(TASK, 5, trials=3, n_jobs=1).to_frame()
    crowd = simulate(TASK, [9, 5, 1], trials=6, n_jobs=n_jobs).to_frame()
    assert_frame_equal(
        crowd.query("alpha == 5 and trial < 3").reset_index(drop=True), alone, check_exact=True
    )
    assert crowd["margin"].is_unique
    assert not alone["margin"].isin(simulate(TASK, 5, trials=3, seed=1).to_frame()["margin"]).any()


def test_the_summary_holds_means_and_standard_errors():
    sweep = simulate(TASK, 3, trials=2)
    (first, second), summary = sweep.to_frame()["norm_2"], sweep.summary().iloc[0]
    assert summary["norm_2"] == pytest.approx((first + second) / 2)
    assert summary["norm_2_se"] == pytest.approx(abs(first - second) / 2)
    assert (summary["n_samples"], summary["trials"]) == (24, 2)
    assert sweep.to_frame()["duality_gap"].max() <= 1e-8


def test_failed_trials_stay_as_rows():
    with pytest.warns(UserWarning, match="trials failed"):
        sweep = simulate(Task.from_spectrum([1], [1], [10], label_flip=0.5), [2, 9], trials=30)
    causes, summary = sweep.to_frame()["failure"], sweep.summary()
    assert set(causes.str.partition(":")[0]) == {"", "NotSeparableError"}
    assert 5 < summary["failed"][0] < 25  # Cover: half of all labellings at two examples a feature
    assert summary["failed"][1] == 30
    assert math.isnan(summary["error"][1])
    assert (summary["trials"] + summary["failed"]).tolist() == [30, 30]


def test_running_to_a_precision():
    summary = simulate(TASK, [1, 30], trials=10, target_se=0.008, n_jobs=1).summary()
    assert summary["error_se"].max() < 0.008
    assert summary["trials"][0] > summary["trials"][1]
    with pytest.warns(UserWarning, match="max_trials"):
        assert simulate(TASK, 1, trials=10, target_se=1e-6, max_trials=25).summary()["trials"][0] == 25


def test_a_trial_too_large_for_the_machine_is_refused_with_its_size():
    with pytest.raises(DataError, match=r"needs about .* GB"):
        simulate(Task.polynomial(2000), 1e4)


def test_fewer_trials_run_at_once_when_memory_is_short(monkeypatch):
    monkeypatch.setattr(local, "available_bytes", lambda: 2 * PROCESS_BYTES)
    monkeypatch.setattr(local, "Parallel", None)  # starting workers would fail
    assert simulate(TASK, 1, trials=8, n_jobs=2).summary()["trials"][0] == 8


def test_workers_get_seeds_not_data():
    setting = Setting(Task.polynomial(200), Learner.of("hard_margin"), 0)
    assert len(pickle.dumps(Batch(setting, 10**5, (0,), 1))) < 1000


@pytest.mark.parametrize(
    "options",
    [{"trials": 0}, {"seed": -1}, {"n_jobs": 0}, {"target_se": 0}, {"learner": "bayes"}, {"scheduler": 8786}],
)
def test_bad_options_are_named(options):
    with pytest.raises(DataError, match=next(iter(options))):
        simulate(TASK, 1, **options)
