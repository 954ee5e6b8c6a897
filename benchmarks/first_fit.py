"""What compiling costs: a job on digits after installation, beside the same job in a later process."""

import os
import resource
import subprocess
import sys
import tempfile

from benchmarks.harness import Row

PRELUDE = """
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV
from svmcurves import SVC, SVCCV
X, y = load_digits(return_X_y=True)
"""
# A job's name, its code, and the most CPU seconds that compiling should add.
JOBS = (
    ("SVC()", "SVC().fit(X, y)", 10),
    ("A grid search with two workers", "GridSearchCV(SVC(), {'C': [1, 10]}, n_jobs=2).fit(X, y)", 10),
    ("SVCCV()", "SVCCV().fit(X, y)", None),
)


def cpu_seconds(arguments, cache):
    """Of a new Python process and its workers."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    environment = os.environ | {"NUMBA_CACHE_DIR": cache}
    subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def run(options):
    for name, code, target in JOBS:
        with tempfile.TemporaryDirectory() as cache:
            first, later = (cpu_seconds(["-c", PRELUDE + code], cache) for _ in range(2))
        note = f"{first:.1f} s against {later:.1f}, with the imports"
        yield Row(f"{name}: CPU seconds added the first time", first - later, at_most=target, note=note)
    if not options.quick:
        with tempfile.TemporaryDirectory() as cache:
            yield Row("svmcurves compile: CPU seconds", cpu_seconds(["-m", "svmcurves", "compile"], cache))
