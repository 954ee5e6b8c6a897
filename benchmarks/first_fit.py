"""What a new process pays for its first fit, beyond importing scikit-learn.

Nothing is cached between processes.
"""

import subprocess
import sys

from benchmarks.harness import Row

CODE = """
import time
import sklearn.svm
from sklearn.datasets import load_iris
X, y = load_iris(return_X_y=True)
start = time.perf_counter()
import svmcurves
svmcurves.{}().fit(X, y)
print(time.perf_counter() - start)
"""
REPEATS = 5


def run(options):
    for name, target in ("SVC", 0.3), ("SVCCV", None):
        times = [
            float(subprocess.check_output([sys.executable, "-c", CODE.format(name)])) for _ in range(REPEATS)
        ]
        yield Row(f"Importing and the first {name} fit: seconds, at worst", max(times), at_most=target)
