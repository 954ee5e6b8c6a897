"""Seeded small problems of the kinds that break SVM solvers."""

import math

import numpy as np

KINDS = ("offset", "unscaled", "gamma", "cost", "huge", "thin", "grid", "zero_rows", "outlier", "wide")


def awkward_problem(seed):
    rng = np.random.default_rng([7, seed])
    kind = KINDS[seed % len(KINDS)]
    size, width = int(rng.integers(8, 22)), 30 if kind == "wide" else int(rng.integers(1, 4))
    X = rng.standard_normal((size, width))
    field = X[:, 0] + 0.5 * X[:, -1] ** 2 + rng.choice([0, 0.7]) * rng.standard_normal(size)
    signs = np.where(field > np.median(field), 1, -1)
    options = {
        "degree": int(rng.integers(1, 5)),
        "gamma": 1.0,
        "coef0": float(rng.choice([0, 1])),
        "C": float(rng.choice([0.1, 1, 100, math.inf])),
        "fit_intercept": bool(rng.random() < 0.75),
    }
    if kind == "offset":
        X += 10 ** rng.uniform(1, 4.5, width) * (rng.random(width) < 0.7)
    elif kind == "unscaled":
        X *= 10 ** rng.uniform(-4, 6, width)
    elif kind == "gamma":
        options["gamma"] = 10 ** rng.uniform(-8, 6)
    elif kind == "cost":
        options["C"] = 10 ** rng.uniform(-6, 15)
    elif kind == "huge":
        X *= 10 ** rng.uniform(-10, 15)
    elif kind == "thin":
        X[1], signs[1] = X[0] + 10 ** rng.uniform(-10, -4) * rng.standard_normal(width), -signs[0]
        options["C"] = float(rng.choice([1e12, math.inf]))
    elif kind == "grid":
        X = np.round(X)
        options["C"] = 10 ** rng.uniform(0, 10)
    elif kind == "zero_rows":
        X[: rng.integers(1, 4)] = 0
    elif kind == "outlier":
        X[0] *= 10 ** rng.uniform(2, 7)
    else:
        offset = 10 ** rng.uniform(3, 7)
        X += offset
        options |= {"gamma": 1 / (width * offset**2), "C": math.inf, "degree": int(rng.integers(3, 7))}
    return X, signs, options


def awkward_rbf_problem(seed):
    """Each trouble is drawn on its own, so that they also occur together."""
    rng = np.random.default_rng([8, seed])
    size, width = int(rng.integers(8, 18)), int(rng.integers(1, 5))
    X = rng.standard_normal((size, width))
    field = X[:, 0] + 0.5 * X[:, -1] ** 2 + rng.choice([0, 0.7]) * rng.standard_normal(size)
    signs = np.where(field > np.median(field), 1, -1)
    if rng.random() < 0.4:  # near duplicates, of either class
        X[:3] = X[3:6] + 10 ** rng.uniform(-7, -3) * rng.standard_normal((3, width))
    if rng.random() < 0.4:
        X += 10 ** rng.uniform(2, 8, width)
    if rng.random() < 0.3:  # two clusters, so that no centre suits both
        X[::3, 0] += 10 ** rng.uniform(2, 7)
    options = {
        "kernel": "rbf",
        "gamma": 10.0 ** (seed % 17 - 8),
        "C": float(rng.choice([0.01, 1, 1e3, 1e8, 1e12, 1e15, math.inf])),
        "fit_intercept": bool(rng.random() < 0.8),
    }
    return X, signs, options
