"""`learning_curve` against adaptive quadrature with `fsolve`, and its cost on long spectra."""

import math
import time
import warnings
from functools import partial

import numpy as np
from scipy.optimize import fsolve
from threadpoolctl import threadpool_limits

from benchmarks.harness import Row, best_time
from oracles.replica import Problem
from svmcurves import Task, kernels, labels, learning_curve, losses
from svmcurves._curves.curve import theory_curve

VARIANCES, COUNTS, WEIGHTS = np.array([1, 2 / 51]), np.array([50.0, 1275]), np.array([0.5, 0.5])
ALPHAS = np.geomspace(0.1, 100, 200)


def plain_curve(learner, C, alphas):
    """Each point starts from the one before. The unknowns are log κ̃, log R/s and log z Σ n e."""
    problem = Problem(VARIANCES, COUNTS, WEIGHTS, learner, C)

    def misses(state, size):
        kappa, tangent, susceptibility = np.exp(state)
        overlap, sine = tangent / math.hypot(1, tangent), 1 / math.hypot(1, tangent)
        averages = problem.averages(kappa, overlap, sine, (C or 1) * susceptibility, careful=False)
        return problem.misses(size, overlap, sine, susceptibility, averages)

    state, errors = np.log([6, 0.25, 100]), []
    for alpha in alphas:
        state = fsolve(misses, state, args=(50 * alpha,), xtol=1e-9)
        errors.append(math.atan(math.exp(-state[1])) / math.pi)
    return np.array(errors)


def curve_row(learner, C):
    task = Task.two_block(n_inputs=50)
    ours, curve = best_time(lambda: learning_curve(task, ALPHAS, learner=learner, C=C, theory="gaussian"))
    theirs, errors = best_time(lambda: plain_curve(learner, C, ALPHAS))
    if np.abs(errors - curve["error"]).max() > 1e-6:
        raise AssertionError(f"the two {learner} curves differ by {np.abs(errors - curve['error']).max()}")
    note = f"{ours * 1e3:.0f} ms against {theirs:.1f} s"
    return Row(f"200 points, {learner}: speed-up", theirs / ours, at_least=50, note=note)


def radial_row(title, task, **options):
    gaussian, radial = (
        best_time(lambda theory=theory: learning_curve(task, ALPHAS, theory=theory, **options), 2)[0]
        for theory in ("gaussian", "radial")
    )
    return Row(f"200 points, {title}: radial over Gaussian", radial / gaussian, None, 20, f"{radial:.2f} s")


def new_kind_rows():
    """Each beside the hinge on the same features."""

    def seconds(task, **options):
        return best_time(lambda: theory_curve(task, ALPHAS, **{"learner": "hinge", "C": 0.1} | options))[0]

    for theory, task in (("Gaussian", Task.two_block(n_inputs=50)), ("radial", Task.polynomial(50))):
        real, hinge = task.with_labels(labels.Real(0.1, 0.05, 3)), seconds(task)
        ratios = {
            "ridge": seconds(real, learner="square") / hinge,
            "ridgeless": seconds(real, learner="square", C=math.inf) / hinge,
            "SVR": seconds(real, learner=losses.EpsilonInsensitive()) / hinge,
            "Huber": seconds(real, learner=losses.Huber()) / hinge,
            "logit": seconds(task.with_labels(labels.Logit(4))) / hinge,
            "gap": seconds(task.with_labels(labels.Gap(0.3))) / hinge,
            "class weights": seconds(task, class_weight={1: 3}) / hinge,
        }
        if theory == "Gaussian":
            mixture = Task.mixture([0.1, 0.01], VARIANCES, COUNTS, positive_share=0.3)
            ratios["mixture"] = seconds(mixture) / hinge
            ratios["random features"] = seconds(task.with_random_features(500)) / hinge
            shifted = Task.from_spectrum(VARIANCES, [1, 1], COUNTS, test_variances=[0.5, 0.5])
            ratios["test variances"] = seconds(shifted) / hinge
        else:
            kernel = task.with_kernel(kernels.ArcCosine())
            ratios["random features"] = seconds(kernel.with_random_features(500)) / seconds(kernel)
            ratios["test scale"] = seconds(Task.polynomial(50, test_scale=1.5)) / hinge
        note = ", ".join(f"{name} {ratio:.1f}" for name, ratio in ratios.items())
        yield Row(
            f"200 points, {theory}: slowest other kind over the hinge", max(ratios.values()), None, 3, note
        )


def many_class_row():
    tasks = {}
    for count in (3, 10):
        tasks[f"{count} clouds"] = Task.mixture(
            3 * np.eye(count, count + 1), np.ones(count + 1), [1] * count + [50]
        )
        tasks[f"argmax of {count}"] = Task.from_spectrum([1], [1], [50]).with_labels(labels.Argmax(count))
    options = {"n_samples": 400, "C": 0.1, "fit_intercept": True, "theory": "gaussian"}
    seconds = {
        f"{name}, {loss}": best_time(partial(learning_curve, task, learner=loss, **options))[0]
        for name, task in tasks.items()
        for loss in ("hinge", "logistic")
    }
    note = ", ".join(f"{name} {value:.2f}" for name, value in seconds.items())
    return Row("Many classes: seconds for a point, worst", max(seconds.values()), None, 2, note)


def seconds_for(count):
    modes = np.arange(1.0, count + 1)
    start = time.perf_counter()
    learning_curve(
        Task.from_spectrum(modes**-1.5, modes**-0.25),
        n_samples=[100, 1000],
        learner="hinge",
        C=1,
        theory="gaussian",
    )
    return time.perf_counter() - start


def run(options):
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=UserWarning):
        yield curve_row("hard_margin", None)
        for loss in ("hinge", "squared_hinge", "logistic", "square"):
            yield curve_row(loss, 0.1)
        yield radial_row("hard margin", Task.polynomial(50))
        yield radial_row(
            "hinge with a threshold",
            Task.polynomial(50, threshold=1),
            learner="hinge",
            C=0.1,
            fit_intercept=True,
        )
        yield radial_row("degree 3", Task.polynomial(20, (0.01, 0.12, 0.87)))
        yield radial_row("degree 3 on the axis", Task.polynomial(20, (1, 0, 0), "unnormalized"))
        yield from new_kind_rows()
        yield many_class_row()
        times = [min(seconds_for(10**power) for _ in range(2)) for power in (4, 5, 6)]
    note = "10⁴, 10⁵ and 10⁶ take " + ", ".join(f"{seconds:.2g}" for seconds in times) + " s"
    yield Row(
        "Distinct variances: exponent of the cost", math.log10(times[2] / times[0]) / 2, None, 1.1, note
    )
