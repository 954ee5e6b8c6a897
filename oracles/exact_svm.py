"""Independent SVM solvers: Clarabel for ordinary problems, and 400-digit arithmetic for extreme ones."""

import itertools
import math

import clarabel
import mpmath
import numpy as np
from scipy import sparse


def series(X, degree, mapping="normalized", gamma=None, coef0=0.0, **_):
    """The kernel's coefficients of (x·y)^k."""
    if gamma is not None:
        return [math.comb(degree, k) * gamma**k * coef0 ** (degree - k) for k in range(degree + 1)]
    squared = {"normalized": 1 / np.mean(np.sum(X**2, axis=1)), "unnormalized": 1.0}.get(
        mapping
    ) or mapping**2
    return [0.0] + [squared**k for k in range(degree)]


def explicit_features(X, coefficients):
    columns = []
    for degree, coefficient in enumerate(coefficients):
        for inputs in itertools.combinations_with_replacement(range(X.shape[1]), degree):
            orderings = math.factorial(degree) / math.prod(
                math.factorial(inputs.count(i)) for i in set(inputs)
            )
            columns.append(math.sqrt(coefficient * orderings) * np.prod(X[:, list(inputs)], axis=1))
    return np.column_stack(columns)


def clarabel_svm(features, signs, costs, fit_intercept):
    """The primal's optimum and decision values, or None if the hard margin is infeasible."""
    size, width = features.shape
    soft = np.isfinite(costs).all()
    signed = np.column_stack([features, np.full(size, float(fit_intercept))]) * signs[:, None]
    slack = sparse.eye(size, size * soft)
    constraints = -sparse.bmat([[sparse.csc_matrix(signed), slack], [None, slack]], "csc")[
        : size * (1 + soft)
    ]
    penalty = sparse.diags(
        np.r_[np.ones(width), float(not fit_intercept), np.zeros(size * soft)], format="csc"
    )
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.tol_gap_abs, settings.tol_gap_rel, settings.tol_feas = 1e-13, 1e-11, 1e-11
    linear, bounds = (
        np.r_[np.zeros(width + 1), costs[: size * soft]],
        np.r_[-np.ones(size), np.zeros(size * soft)],
    )
    cones = [clarabel.NonnegativeConeT(len(bounds))]
    result = clarabel.DefaultSolver(penalty, linear, constraints, bounds, cones, settings).solve()
    if "Infeasible" in str(result.status):
        return None
    return result.obj_val, signs * (signed @ np.array(result.x)[: width + 1])


@mpmath.workdps(400)
def exact_svm(X, signs, C, fit_intercept, gamma, degree=3, coef0=0.0, kernel="poly"):
    """A textbook dual active-set method. Returns the optimum and decision values, or None if inseparable."""
    size, mpf = len(X), mpmath.mpf
    formula = {
        "poly": lambda a, b: (mpf(gamma) * mpmath.fdot(a, b) + coef0) ** degree,
        "rbf": lambda a, b: mpmath.exp(
            -mpf(gamma) * sum((mpf(u) - v) ** 2 for u, v in zip(a, b, strict=True))
        ),
    }[kernel]
    kernel = [[formula(a, b) for b in X.tolist()] for a in X.tolist()]
    ridge, bound = mpf(10) ** -180 * max(kernel[i][i] for i in range(size)), mpf(C)
    low, high = (
        [min(0, sign * bound) for sign in signs.tolist()],
        [max(0, sign * bound) for sign in signs.tolist()],
    )
    dual, free, intercept = [mpf(0)] * size, [0] if fit_intercept else [], mpf(0)
    while True:
        while free:
            system = [[kernel[i][j] + ridge * (i == j) for j in free] + [1] * fit_intercept for i in free]
            system += [[1] * len(free) + [0]] * fit_intercept
            right = [signs[i] - mpmath.fdot(kernel[i], dual) - ridge * dual[i] for i in free] + [
                0
            ] * fit_intercept
            step = list(mpmath.lu_solve(mpmath.matrix(system), mpmath.matrix(right)))
            intercept = step.pop() if fit_intercept else 0
            moving = [(i, s) for i, s in zip(free, step, strict=True) if s and len(free) > fit_intercept]
            share, blocker, end = min(
                [(1, -1, 0)]
                + [((end - dual[i]) / s, i, end) for i, s in moving for end in [high[i] if s > 0 else low[i]]]
            )
            for i, s in moving:
                dual[i] += share * s
            if blocker < 0:
                break
            dual[blocker] = end
            free.remove(blocker)
        fields = [mpmath.fdot(row, dual) for row in kernel]
        slopes = [fields[i] + ridge * dual[i] + intercept - signs[i] for i in range(size)]
        pulls = [(-slopes[i] if dual[i] == low[i] else slopes[i], i) for i in range(size) if i not in free]
        pull, entrant = max(pulls, default=(0, 0))
        if pull < mpf(10) ** -60:
            break
        free.append(entrant)
    if max(map(abs, dual)) * ridge > mpf(10) ** -30:
        return None
    optimum = mpmath.fdot(signs.tolist(), dual) - mpmath.fdot(fields, dual) / 2
    return float(optimum), np.array([float(field + intercept) for field in fields])


def clarabel_svr(features, targets, costs, epsilon, fit_intercept):
    """The optimal objective and the fitted values, from the primal with one slack for each row."""
    size, width = features.shape
    design = sparse.csc_matrix(np.column_stack([features, np.ones((size, int(fit_intercept)))]))
    slacks = -sparse.identity(size)
    constraints = sparse.bmat([[design, slacks], [-design, slacks], [None, slacks]], format="csc")
    penalty = sparse.diags(np.r_[np.ones(width), np.zeros(fit_intercept + size)], format="csc")
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.tol_gap_rel, settings.tol_gap_abs, settings.tol_feas = (
        False,
        1e-11,
        1e-13,
        1e-11,
    )
    linear = np.r_[np.zeros(design.shape[1]), costs]
    limits = np.r_[epsilon + targets, epsilon - targets, np.zeros(size)]
    cones = [clarabel.NonnegativeConeT(3 * size)]
    found = clarabel.DefaultSolver(penalty, linear, constraints, limits, cones, settings).solve()
    return found.obj_val, design @ np.array(found.x[: design.shape[1]])
