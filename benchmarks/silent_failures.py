"""Random combinations of every option: the default theory and its warnings beside simulation."""

import warnings
from collections import Counter
from typing import NamedTuple

from joblib import Parallel, delayed

from benchmarks.harness import Row
from oracles.random_options import large_case, radial_case, small_case
from svmcurves import ConvergenceError, DataError, NotSeparableError, learning_curve, simulate

FIRST_SEED = 200_000  # the warnings' constants were fitted on lower ones
MOST_GAP, MOST_RELATIVE_GAP = 0.03, 0.1  # in the error, and in a mean squared error
NOISE = 1 / 6  # of either: the standard error that a simulation aims for


class Verdict(NamedTuple):
    outcome: str
    gap: float = 0.0  # over the most that is allowed
    noise: float = 0.0  # its standard error


def judge(seed):
    task, size, options = small_case(seed)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            curve = learning_curve(task, n_samples=size, **options, past_capacity="nan")
        except ConvergenceError:
            return Verdict("did not converge")
        predicted, outcome = curve["error"][0], "warned" if caught else "answered"
        allowed = MOST_RELATIVE_GAP * predicted if "mse" in curve else MOST_GAP
        running = {"trials": 16, "target_se": NOISE * allowed, "max_trials": 400, "n_jobs": 1}
        row = simulate(task, n_samples=size, **options, **running).summary().iloc[0]
    if not predicted >= 0:  # at the capacity itself, half of the training sets are separable
        return Verdict("refused", 0.0 if row["failed"] >= row["trials"] / 3 else 2.0)
    if row["trials"] < 2:
        return Verdict(outcome, 2.0)
    if "mse" in curve:
        allowed = MOST_RELATIVE_GAP * row["error"] + 1e-9  # an exact fit leaves only rounding
    return Verdict(outcome, abs(predicted - row["error"]) / allowed, row["error_se"] / allowed)


def warning_rows(count):
    seeds = range(FIRST_SEED, FIRST_SEED + count)
    verdicts = dict(zip(seeds, Parallel(n_jobs=-1)(map(delayed(judge), seeds)), strict=True))
    silent = {seed: one for seed, one in verdicts.items() if one.gap > 1 and one.outcome != "warned"}
    listed = [f"{seed}: {one.gap:.2f} ± {one.noise:.2f} of the limit" for seed, one in silent.items()]
    note = f"{dict(Counter(one.outcome for one in verdicts.values()))}; {listed}"
    yield Row(f"{count} random combinations: far off without a warning", len(silent), None, 0, note)
    warned = [one.gap for one in verdicts.values() if one.outcome == "warned"]
    needless = 100 * sum(gap < 0.5 for gap in warned) / len(warned)
    note = f"{sum(gap > 1 for gap in warned)} of {len(warned)} are past the limit"
    yield Row("Of the warnings, % on cases within half of the limit", needless, None, 25, note)


def converges(draw, seed):
    task, size, options = draw(seed)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        try:
            learning_curve(task, n_samples=size, **options)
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
    yield from warning_rows(100 if options.quick else 300)
    count = 200 if options.quick else 1000
    yield convergence_row("random tasks of all kinds", large_case, count)
    yield convergence_row("random radial tasks with up to a million examples", radial_case, count // 2)
