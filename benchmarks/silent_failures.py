"""Random combinations of every option: the default theory beside simulation, and its convergence."""

import warnings
from collections import Counter

from joblib import Parallel, delayed

from benchmarks.harness import Row
from oracles.random_options import radial_case, small_case
from svmcurves import ConvergenceError, NotSeparableError, learning_curve, simulate

MOST_GAP = 0.03


def judge(seed):
    """The verdict, and the gap in the error."""
    task, size, options = small_case(seed)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            predicted = learning_curve(task, n_samples=size, **options)["error"][0]
        except NotSeparableError:
            predicted = None
        except ConvergenceError:
            return "did not converge", 0.0
        if caught:
            return "warned", 0.0
        running = {"trials": 10, "target_se": 0.005, "max_trials": 300, "n_jobs": 1}
        row = simulate(task, n_samples=size, **options, **running).summary().iloc[0]
    if predicted is None:  # at the capacity itself, half of the training sets are separable
        return "refused", 0.0 if row["failed"] >= row["trials"] / 3 else 1.0
    return "answered", abs(predicted - row["error"]) if row["trials"] else 1.0


def converge(seed):
    task, size, options = radial_case(seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        try:
            curve = learning_curve(task, n_samples=size, **options)
        except NotSeparableError:
            return "past the capacity"
        except ConvergenceError:
            return "failed"
    return "w = 0" if curve["margin"][0] == float("inf") else "converged"


def run(options):
    count = 60 if options.quick else 300
    verdicts, gaps = zip(*Parallel(n_jobs=-1)(delayed(judge)(seed) for seed in range(count)), strict=True)
    silent = [seed for seed, gap in enumerate(gaps) if gap > MOST_GAP]
    note = f"{dict(Counter(verdicts))}; largest gap {max(gaps):.3f}; seeds {silent}"
    yield Row(
        f"{count} random combinations: off by over {MOST_GAP} without a warning", len(silent), None, 0, note
    )
    count = 200 if options.quick else 2000
    verdicts = Parallel(n_jobs=-1)(delayed(converge)(seed) for seed in range(count))
    failed = [seed for seed, verdict in enumerate(verdicts) if verdict == "failed"]
    note = f"{dict(Counter(verdicts))}; seeds that failed: {failed}"
    yield Row(
        f"{count:,} random radial tasks: % converged or refused",
        100 - 100 * len(failed) / count,
        99.5,
        note=note,
    )
