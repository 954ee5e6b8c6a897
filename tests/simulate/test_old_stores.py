"""The stores of earlier releases give the trials that they gave, keep their keys, and resume."""

import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from svmcurves import DataError, Task, kernels, list_sweeps, load_sweep, simulate
from svmcurves._core.migrations import STORE_VERSION
from svmcurves._core.records import checksum, digest

pytestmark = pytest.mark.filterwarnings("ignore:.*trials failed")
TASK = Task.polynomial(6)
CLASS_COLUMNS = ["error_positive", "error_negative", "balanced_error", "auc"]


@dataclass(frozen=True)
class Laplace(kernels.Kernel):
    """A user's kernel, with the name and the setting that one of the package's took in release 1.2."""

    gamma: float

    def values(self, pairs):
        return np.exp(-np.sqrt(self.gamma * pairs.squared_distances()))


@pytest.fixture(params=[*range(1, STORE_VERSION + 1), "3_settings"])
def released(request, data, store):
    """Copies a release's store, and gives the trials that the release read from it, by key."""
    shutil.copy(data / "formats" / f"store_v{request.param}.db", store)
    trials = pd.read_csv(data / "formats" / f"store_v{request.param}.csv", dtype={"key": str, "failure": str})
    return dict(list(trials.fillna({"failure": ""}).groupby("key", sort=False)))


def assert_holds(store, released):
    assert list_sweeps(store)["key"].tolist() == list(released)
    for key, trials in released.items():
        loaded = load_sweep(store, key).to_frame()
        expected = trials.reindex(columns=loaded.columns).reset_index(drop=True)
        assert_frame_equal(loaded, expected, check_dtype=False)


def test_a_store_is_read_without_being_written(store, released):
    before = store.read_bytes()
    store.chmod(0o444)
    assert_holds(store, released)
    assert [path.read_bytes() for path in store.parent.iterdir()] == [before]


def test_each_sweep_resumes_without_redoing_a_trial(store, released, ran):
    resumed = 0
    for key, trials in released.items():
        old = load_sweep(store, key)
        if "rows with hash" in repr(old.task):  # a store does not hold a table's rows
            continue
        names = "learner", "C", "margin", "fit_intercept", "class_weight", "seed"
        options = {name: getattr(old, name) for name in names}
        for size, count in trials["n_samples"].value_counts().items():
            assert simulate(old.task, n_samples=size, trials=count, store=store, **options).key == key
        resumed += 1
    assert resumed >= 3
    assert ran == []
    assert_holds(store, released)  # now from the converted file


def test_todays_trials_are_those_that_the_first_release_drew(data, store, ran):
    """If this fails, what a seed draws has changed: raise SAMPLING_VERSION."""
    shutil.copy(data / "formats" / "store_v1.db", store)
    resumed = simulate(TASK, [2, 5], trials=4, store=store, n_jobs=1).to_frame()
    assert sorted(ran) == [(12, 3), (30, 3)]
    fresh = simulate(TASK, [2, 5], trials=4, n_jobs=1).to_frame()
    fresh.loc[fresh["trial"] < 3, ["train_error", "train_loss", *CLASS_COLUMNS]] = np.nan  # not yet measured
    assert_frame_equal(fresh, resumed, rtol=1e-6, atol=1e-8)


def test_converting_keeps_a_damaged_row_and_still_reports_it(data, store):
    shutil.copy(data / "formats" / "store_v1.db", store)
    key = list_sweeps(store)["key"][0]
    query = "SELECT n_samples, trial, failure, measurements FROM trials WHERE sweep = ?"
    with closing(sqlite3.connect(store, isolation_level=None)) as other:
        other.execute("UPDATE trials SET measurements = '{}' WHERE sweep = ? AND trial = 1", (key,))
        before = other.execute(query, (key,)).fetchall()
        simulate(TASK, 1, trials=1, seed=9, store=store)
        assert other.execute(query, (key,)).fetchall() == before
    with pytest.raises(DataError, match="trial 1 at size 12"):
        load_sweep(store, key)


def rewrite_as_version_2(store, kernel_record):
    """Make the store's one sweep look as an earlier release left it. Returns the key that it then has."""
    with closing(sqlite3.connect(store)) as connection, connection:
        setting = json.loads(connection.execute("SELECT setting FROM sweeps").fetchone()[0])
        setting["task"]["kernel"] = kernel_record
        key = digest({name: setting[name] for name in ("task", "learner", "seed", "sampling")})[:16]
        text = json.dumps(setting)
        connection.create_function("sum_of", -1, checksum)
        connection.execute("UPDATE sweeps SET key = ?1, setting = ?2, checksum = sum_of(?1, ?2)", (key, text))
        connection.execute(
            "UPDATE trials SET sweep = ?1, checksum = sum_of(?1, n_samples, trial, failure, measurements)",
            (key,),
        )
        connection.execute("PRAGMA user_version = 2")
    return key


def sweep(kernel, store, trials=2):
    return simulate(TASK.with_kernel(kernel), 3, trials=trials, n_jobs=1, store=store)


def test_a_users_kernel_that_was_stored_by_its_name_resumes_and_is_not_taken_for_ours(store, ran):
    sweep(Laplace(0.1), store)
    key = rewrite_as_version_2(store, {"name": "Laplace", "gamma": 0.1})
    assert load_sweep(store).task == TASK.with_kernel(Laplace(0.1))
    with pytest.warns(UserWarning, match="only by its name"):
        assert sweep(Laplace(0.1), store, trials=3).key == key
    assert len(ran) == 3
    ours = sweep(kernels.Laplace(0.1), store)
    assert sweep(kernels.Laplace(0.1), store).key == ours.key != key
    assert len(ran) == 5
    assert list_sweeps(store)["trials"].tolist() == [3, 2]


@pytest.mark.parametrize(
    ("kernel", "record"),
    [
        (kernels.RBF(0.1), {"name": "RBF", "gamma": 0.1}),
        (kernels.Laplace(0.1), {"name": "Laplace", "gamma": 0.1, "fingerprint": "938140027a891c49"}),
        (Laplace(0.1), {"name": "Laplace", "gamma": 0.1, "fingerprint": "cdd9b80a14ceec65"}),
    ],
)
def test_a_kernel_as_release_1_2_stored_it_resumes(store, ran, kernel, record):
    sweep(kernel, store)
    key = rewrite_as_version_2(store, record)
    assert load_sweep(store).task == TASK.with_kernel(kernel)
    assert sweep(kernel, store, trials=3).key == key
    assert len(ran) == 3
