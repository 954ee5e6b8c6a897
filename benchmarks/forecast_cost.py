"""The forecast's time against the pow2 baseline on `SVC`, and its memory on a large pilot."""

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.forecast_baselines import own_curve, power_law
from benchmarks.harness import Row, best_time, geometric_mean, in_new_process
from benchmarks.workloads import noisy_problem, tables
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
    theirs = best_time(lambda: power_law(own_curve(X, y, 1, 0), sizes, floor=False), 2, 3)[0]
    return best_time(lambda: forecast(X, y, sizes), 3, 3)[0] / theirs


def run(options):
    problems = [("noisy", *noisy_problem(200)), *tables(options.tables)]
    with threadpool_limits(1):
        ratios = {name: relative_time(X[:200], y[:200]) for name, X, y in problems}
    worst = max(ratios, key=ratios.get)
    note = f"{worst}; geometric mean {geometric_mean(list(ratios.values())):.2f}"
    yield Row("200-row pilot: time over pow2's, worst", ratios[worst], at_most=5, note=note)
    for inputs in () if options.quick else (20, 60):
        seconds, peak = in_new_process(LARGE_PILOT.format(inputs=inputs))
        yield Row(f"20,000 rows of {inputs} columns: peak MB", peak, at_most=2000, note=f"{seconds:.0f} s")
