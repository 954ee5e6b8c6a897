import gc
import hashlib
import io
from collections import defaultdict
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

import svmcurves
from svmcurves._cli import main

matplotlib.use("Agg")
gc.set_threshold(50_000)  # with scikit-learn and pandas loaded, frequent collections slow every test
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# Unless told, pandas 2 can parse a number's last digit wrongly.
EXACT = {"float_precision": "round_trip"} if pd.__version__.startswith("2.") else {}


def pytest_addoption(parser):
    parser.addoption("--validate", action="store_true", help="run all cases of the tests marked validation")


def pytest_collection_modifyitems(config, items):
    """Without --validate, a test marked validation(every=n) runs every nth case, and a bare one none."""
    places = defaultdict(count)

    def is_wanted(item):
        mark = item.get_closest_marker("validation")
        if mark is None or config.getoption("validate"):
            return True
        return bool(mark.kwargs) and next(places[item.function]) % mark.kwargs["every"] == 0

    items[:] = filter(is_wanted, items)


def pytest_sessionstart():
    solver = Path(svmcurves.__file__).parent / "_solver"
    sources = b"".join(path.read_bytes() for path in sorted(solver.glob("native/*.*")))
    stamp = solver / "built.sha256"  # a wheel has none
    if stamp.exists() and hashlib.sha256(sources).hexdigest() not in stamp.read_text():
        pytest.exit("The compiled core is older than its sources. Run `python hatch_build.py`.")


@pytest.fixture(scope="session", autouse=True)
def _one_thread():
    """The tests run in one process a core, where BLAS's own threads would only fight."""
    import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that it is limited too)

    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def data():
    return Path(__file__).parent / "data"


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def table(self):
        assert self.status == 0, self.err
        return pd.read_csv(io.StringIO(self.out), **EXACT)


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a command line in an empty folder. Further arguments are added whole, spaces and all."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more):
        status = main([*line.split(), *map(str, more)])
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture
def noisy():
    """Makes rows with a quadratic boundary and overlapping classes."""

    def noisy(size, width=4, seed=0, noise=0.4):
        rng = np.random.default_rng(seed)
        X = rng.standard_normal((size, width))
        field = X[:, 0] + X[:, 1] * X[:, -1] + 0.3 + noise * rng.standard_normal(size)
        return X, np.where(field > 0, 1, -1)

    return noisy
