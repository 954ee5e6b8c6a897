"""Random combinations of every option: the default curve beside a simulation with other seeds."""

import time
import warnings
from collections import Counter
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed

from benchmarks.harness import Row
from oracles.random_options import any_case, large_case, radial_case
from svmcurves import ConvergenceError, DataError, NotSeparableError, learning_curve, simulate
from svmcurves._curves.curve import theory_curve

FIRST_SEED = 500_000  # the doubts' constants were fitted on lower ones
MOST_GAP, MOST_RELATIVE_GAP = 0.03, 0.1  # in the error, and in a mean squared error
NOISE = 1 / 4  # of either: the standard error that the check aims for


class Verdict(NamedTuple):
    source: str
    seconds: float
    gap: float = 0.0  # over the most that is allowed
    noise: float = 0.0  # its standard error


def judge(seed):
    task, size, options = any_case(seed)
    start = time.process_time()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        curve = learning_curve(task, n_samples=size, **options, past_capacity="nan")
        seconds = time.process_time() - start
        predicted, source = curve["error"][0], "warned" if caught else str(curve["source"][0])
        allowed = MOST_RELATIVE_GAP * predicted if "mse" in curve else MOST_GAP
        running = {"trials": 12, "target_se": NOISE * allowed, "max_trials": 400, "n_jobs": 1, "seed": 1}
        row = simulate(task, n_samples=size, **options, **running).summary().iloc[0]
    if not predicted >= 0:  # at the capacity itself, half of the training sets are separable
        return Verdict("past the capacity", seconds, 0.0 if row["failed"] >= row["trials"] / 3 else 2.0)
    if row["trials"] < 2:
        return Verdict(source, seconds, 2.0)
    if "mse" in curve:
        allowed = MOST_RELATIVE_GAP * row["error"] + 1e-9  # an exact fit leaves only rounding
    noise = np.hypot(row["error_se"], curve["error_se"][0])
    return Verdict(source, seconds, abs(predicted - row["error"]) / allowed, noise / allowed)


def answer_rows(count):
    seeds = range(FIRST_SEED, FIRST_SEED + count)
    verdicts = dict(zip(seeds, Parallel(n_jobs=-1)(map(delayed(judge), seeds)), strict=True))
    far = {seed: one for seed, one in verdicts.items() if one.gap > 1}
    listed = [
        f"{seed} ({one.source}): {one.gap:.2f} ± {one.noise:.2f} of the limit" for seed, one in far.items()
    ]
    wrong = sum(one.gap - 2 * one.noise > 1 for one in far.values())
    yield Row(f"{count} random tasks: far off beyond two standard errors", wrong, None, 0, "; ".join(listed))
    seconds = [one.seconds for one in verdicts.values() if one.source == "simulation"]
    sources = Counter(one.source for one in verdicts.values())
    yield Row("Of those tasks, % simulated", 100 * len(seconds) / count, None, 20, str(dict(sources)))
    note = f"{np.quantile(seconds, 0.9):.1f} s at the 90th percentile, and {max(seconds):.1f} s at most"
    yield Row("Seconds of a simulated point, median", np.median(seconds), None, 0.5, note)


def converges(draw, seed):
    task, size, options = draw(seed)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        try:
            theory_curve(task, n_samples=size, **options)
        except ConvergenceError:
            return False
        except (NotSeparableError, DataError):  # refused, with a reason
            pass
    return True


def convergence_row(title, draw, count):
    seeds = range(FIRST_SEED, FIRST_SEED + count)
    found = Parallel(n_jobs=-1)(delayed(converges)(draw, seed) for seed in seeds)
    failed = [seed for seed, has_converged in zip(seeds, found, strict=True) if not has_converged]
    share = 100 - 100 * len(failed) / count
    return Row(f"{count:,} {title}: % converged or refused", share, 99.5, note=f"failed: {failed}")


def run(options):
    yield from answer_rows(100 if options.quick else 500)
    count = 200 if options.quick else 1000
    yield convergence_row("random tasks of all kinds", large_case, count)
    yield convergence_row("random radial tasks with up to a million examples", radial_case, count // 2)
