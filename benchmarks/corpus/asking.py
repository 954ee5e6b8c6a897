"""Forecasts through the public function, by this version or by release 1.1 from the git history."""

import multiprocessing
import os
import pickle
import subprocess
import sys
import time
import warnings
from pathlib import Path

from threadpoolctl import threadpool_limits

from svmcurves import DataError, forecast

RELEASE = "fb8e87d"


def ask(X, y, options):
    """The table, the warnings and the CPU seconds. It is None for a pilot that is refused."""
    start = time.process_time()
    try:
        with warnings.catch_warnings(action="ignore"):
            result = forecast(X, y, **options)
    except DataError:
        return None
    return result.to_frame(), result.warnings, time.process_time() - start


def ask_all(questions):
    """A few are asked before the workers are forked, so that no loading of machine code is timed."""
    with threadpool_limits(1):  # each worker has one core, and OpenMP's threads do not survive a fork
        for question in questions[:: len(questions) // 4 + 1]:
            ask(*question)
        with multiprocessing.get_context("fork").Pool() as pool:
            return pool.starmap(ask, questions, chunksize=1)


def ask_the_release(questions):
    folder = Path("build/release").absolute()
    if not folder.exists():
        subprocess.run(["git", "clone", "-q", "--no-checkout", ".", folder], check=True)
        subprocess.run(["git", "-C", folder, "checkout", "-q", RELEASE, "--", "src"], check=True)
    code = (
        "import pickle, sys; from benchmarks.corpus.asking import ask_all; "
        "pickle.dump(ask_all(pickle.load(sys.stdin.buffer)), sys.stdout.buffer)"
    )
    done = subprocess.run(
        [sys.executable, "-c", code],
        input=pickle.dumps(questions),
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": str(folder / "src")},
        check=True,
    )
    return pickle.loads(done.stdout)
