"""The forecast's time against the pow2 baseline on `SVC`, and its memory on a large pilot."""

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.forecast_baselines import own_curve, power_law
from benchmarks.harness import Row, best_time, geometric_mean, in_new_process
from benchmarks.workloads import tables
from svmcurves import forecast

LARGE_PILOT = """
import time
from benchmarks.workloads import noisy_problem
from svmcurves import forecast
start = time.perf_counter()
forecast(*noisy_problem(20_000, {inputs}))
result = time.perf_counter() - start
"""


def relative_time(X, y):
    sizes = np.array([800, 3200])
    theirs = best_time(lambda: power_law(own_curve(X, y, 0)["error"], sizes), 2, 3)[0]
    return best_time(lambda: forecast(X, y, sizes), 3, 3)[0] / theirs


def run(options):
    for many_classes, words in ((False, "two classes"), (True, "many classes")):
        with threadpool_limits(1):
            found = tables(options.tables, many_classes=many_classes)
            ratios = {name: relative_time(X[:200], y[:200]) for name, X, y in found}
        worst = max(ratios, key=ratios.get)
        note = f"{worst}; geometric mean {geometric_mean(list(ratios.values())):.2f}"
        yield Row(f"200 rows of {words}: time over pow2's, worst", ratios[worst], at_most=5, note=note)
    for inputs in () if options.quick else (20, 60):
        seconds, peak = in_new_process(LARGE_PILOT.format(inputs=inputs))
        yield Row(f"20,000 rows of {inputs} columns: peak MB", peak, at_most=2000, note=f"{seconds:.0f} s")
