"""A damaged store gives an error or the right trials, and its other sweeps stay readable."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

from svmcurves import DataError, Task, list_sweeps, load_sweep, simulate

TASK = Task.polynomial(6)


def sweep(store, seed=0, trials=3):
    return simulate(TASK, [2, 5], trials=trials, seed=seed, n_jobs=1, store=store)


@pytest.mark.slow
def test_no_changed_byte_changes_a_trial(store):
    sweeps, whole, refused = [sweep(store), sweep(store, 1)], store.read_bytes(), 0
    random = np.random.default_rng(0)
    for place in random.choice(np.flatnonzero(np.frombuffer(whole, np.uint8)), 400):
        store.write_bytes(
            whole[:place] + bytes([whole[place] ^ 1 << random.integers(8)]) + whole[place + 1 :]
        )
        for one in sweeps:
            try:
                assert load_sweep(store, one.key).to_frame().equals(one.to_frame()), place
            except DataError:
                refused += 1
    assert 300 < refused < 550  # most bytes belong to one sweep alone


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE trials SET measurements = replace(measurements, '0.', '8.') WHERE sweep = :key",
        "UPDATE trials SET measurements = replace(measurements, 'error', 'errnr') WHERE sweep = :key",
        "UPDATE trials SET measurements = x'ff00' WHERE sweep = :key",
        "UPDATE sweeps SET setting = replace(setting, 'seed', 'sead') WHERE key = :key",
        "UPDATE sweeps SET setting = replace(setting, '0.5', '0.6') WHERE key = :key",
    ],
)
@pytest.mark.parametrize("version", [1, pytest.param(2, marks=pytest.mark.slow), 3])
def test_one_damaged_sweep_leaves_the_others(data, store, change, version):
    shutil.copy(data / "formats" / f"store_v{version}.db", store)
    damaged, *others = list_sweeps(store)["key"]
    before = load_sweep(store, others[0]).to_frame()
    with closing(sqlite3.connect(store, isolation_level=None)) as other:
        other.execute(change, {"key": damaged})
    for use in (lambda: load_sweep(store, damaged), lambda: sweep(store)):
        with pytest.raises(DataError, match=f"sweep '{damaged}' .* is damaged"):
            use()
    with pytest.warns(UserWarning, match="left out of the list"):
        assert list_sweeps(store)["key"].tolist() == others
    assert_frame_equal(load_sweep(store, others[0]).to_frame(), before)
    assert_frame_equal(sweep(store, 2).to_frame(), sweep(None, 2).to_frame())


def test_a_lost_trial_is_noticed(store):
    sweep(store)
    with closing(sqlite3.connect(store, isolation_level=None)) as other:
        other.execute("DELETE FROM trials WHERE trial = 2")
    with pytest.raises(DataError, match="4 of its 6 trials"):
        load_sweep(store)
