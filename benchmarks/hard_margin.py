"""The paper's hard margin at N = 50, against the faster of piqp and liblinear, on one thread."""

import math
import warnings

import numpy as np
import piqp
from scipy.linalg import lapack
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from benchmarks.harness import Row, best_time, best_warm_time, geometric_mean, in_new_process
from benchmarks.workloads import paper_problem

SETTINGS = [(factor, q_star) for factor in (1 / math.sqrt(50), 1.0) for q_star in (0.0, 0.5, 1.0)]


def explicit_features(X, factor):
    first, second = np.triu_indices(X.shape[1])
    return np.hstack([X, factor * X[:, first] * X[:, second] * np.where(first == second, 1, math.sqrt(2))])


def piqp_objective(X, y, factor):
    """The dual where it is the smaller problem, else the primal."""
    solver = piqp.DenseSolver()
    size = len(X)
    if size <= 2500:
        dots = X @ X.T
        hessian = np.asfortranarray((dots + factor**2 * dots**2) * np.outer(y, y))
        solver.setup(hessian, -np.ones(size), x_l=np.zeros(size))
    else:
        signed = np.asfortranarray(explicit_features(X, factor) * y[:, None])
        width = signed.shape[1]
        solver.setup(np.eye(width, order="F"), np.zeros(width), G=signed, h_l=np.ones(size))
    solver.solve()
    return abs(solver.result.info.primal_obj)


def liblinear_objective(X, y, factor, sweeps):
    model = LinearSVC(loss="hinge", C=1e6, tol=1e-8, fit_intercept=False, max_iter=sweeps, random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model.fit(explicit_features(X, factor), y)
    return float(np.sum(model.coef_**2) / 2) if model.n_iter_ < sweeps else None


def peer(X, y, factor):
    """Time and objective. liblinear gets more sweeps until it converges or has lost to piqp."""
    seconds, objective = best_time(lambda: piqp_objective(X, y, factor), budget=0.3)
    sweeps = max(int(seconds / 1.2e-3), 1000)  # a sweep over the support takes about a millisecond
    while True:
        spent, found = best_time(lambda s=sweeps: liblinear_objective(X, y, factor, s), budget=0.3)
        if found is not None and spent < seconds:
            return spent, found, "liblinear"
        if spent >= seconds:
            return seconds, objective, "piqp"
        sweeps = int(sweeps * 1.2 * seconds / spent)


def floor_time(support, factor):
    """One Gram product and one Cholesky factorization on the final support."""

    def factorize():
        gram = support @ support.T
        gram *= 1 + factor**2 * gram
        lapack.dpotrf(gram.T, lower=1, overwrite_a=1, clean=0)

    return best_time(factorize)[0]


def fit(X, y, factor):
    from svmcurves import PolynomialSVC

    return PolynomialSVC(degree=2, mapping=factor, C=math.inf, fit_intercept=False).fit(X, y)


def timed_fit(size, factor, q_star):
    """The problem, our seconds and model, and those seconds over the floor."""
    X, y = paper_problem(size, q_star, factor)
    seconds, model = best_warm_time(lambda: fit(X, y, factor), budget=1)
    return (X, y), seconds, model, seconds / floor_time(X[model.support_], factor)


def floor_row(size, floors, target):
    note = f"{min(floors):.2g} to {max(floors):.2g}"
    return Row(
        f"M = {size:,}: time over the floor, geometric mean", geometric_mean(floors), None, target, note
    )


def race_rows(size, worst_target, mean_target=None, floor_target=None):
    ratios, floors, winners = [], [], set()
    for factor, q_star in SETTINGS:
        (X, y), ours, model, over_floor = timed_fit(size, factor, q_star)
        theirs, objective, winner = peer(X, y, factor)
        if abs(model.objective_ / objective - 1) > 1e-5:
            raise AssertionError(f"{winner} found {objective}, and svmcurves {model.objective_}")
        ratios.append(theirs / ours)
        floors.append(over_floor)
        winners.add(winner)
    yield Row(f"M = {size:,}: speed-up, geometric mean", geometric_mean(ratios), mean_target)
    note = f"peer: {', '.join(sorted(winners))}"
    yield Row(f"M = {size:,}: speed-up, worst of six settings", min(ratios), worst_target, note=note)
    yield floor_row(size, floors, floor_target)


def run(options):
    with threadpool_limits(1):
        yield from race_rows(500, worst_target=6)
        yield from race_rows(2000, worst_target=15, mean_target=45, floor_target=4)
        if options.quick:
            return
        # At this size the peers would take minutes for each setting.
        yield floor_row(20_000, [timed_fit(20_000, *setting)[-1] for setting in SETTINGS], 8)
    _, peak = in_new_process(
        "from benchmarks.hard_margin import *\nfit(*paper_problem(20_000, 1.0, 1.0), 1.0)",
    )
    yield Row("M = 20,000: peak memory of the process, MB", peak, at_most=500)
