"""Seeded combinations of every option of a task and a learner."""

import math

import numpy as np

from svmcurves import Task, kernels

LOSSES = ("hinge", "squared_hinge", "logistic", "square")


def _noise(rng):
    return {
        "label_flip": rng.uniform(0, 0.25) * (rng.random() < 0.3),
        "label_noise": 10 ** rng.uniform(-2, -0.2) * (rng.random() < 0.3),
        "threshold": rng.uniform(-2, 2) * (rng.random() < 0.45),
    }


def _polynomial(rng, n, degree, inputs="gaussian"):
    counts = np.array([math.comb(n + k - 1, k) for k in range(1, degree + 1)], float)
    shares = [np.eye(degree)[0], counts, np.eye(degree)[rng.integers(degree)], rng.dirichlet(np.ones(degree))]
    teacher = shares[rng.choice(4, p=[0.25, 0.2, 0.15, 0.4])]
    mapping = ["normalized", "unnormalized", 10 ** rng.uniform(-1, 0.5) / math.sqrt(n)][rng.integers(3)]
    task = Task.polynomial(n, teacher / teacher.sum(), mapping, inputs=inputs, **_noise(rng))
    squared = {"normalized": 1 / n, "unnormalized": 1.0}.get(mapping) or mapping**2
    return task, sum(n * (n * squared) ** k for k in range(degree))


def _kernel(rng, n):
    depth, series = int(rng.integers(1, 4)), rng.dirichlet(np.ones(4)) / float(n) ** np.arange(4)
    rbf = kernels.RBF(10 ** rng.uniform(-1, 0.6) / n)
    return [rbf, rbf, kernels.NeuralTangent(depth), kernels.ArcCosine(depth), kernels.PowerSeries(series)][
        rng.integers(5)
    ]


def _learner(rng, names, squared_length, decades):
    options = {"learner": names[rng.integers(len(names))], "fit_intercept": bool(rng.random() < 0.5)}
    if options["learner"] in LOSSES:
        options["C"] = 10 ** rng.uniform(*decades) / squared_length
    return options


def small_case(seed):
    """A task, a size and a learner's options that are cheap to simulate."""
    rng = np.random.default_rng([13, seed])
    names = ("hard_margin", "hard_margin", "hinge", *LOSSES, "gibbs")
    if rng.random() < 0.15:
        blocks = int(rng.integers(1, 5))
        variances, counts = 10 ** rng.uniform(-3, 1, blocks), np.ceil(10 ** rng.uniform(0, 2, blocks))
        task = Task.from_spectrum(variances, rng.standard_normal(blocks), counts, **_noise(rng))
        squared_length = variances @ counts
    else:
        degree = int(rng.choice([1, 2, 2, 2, 2, 3, 3, 3, 4, 5]))
        largest = {1: 60, 2: 40, 3: 20, 4: 14, 5: 7}[degree]
        n, inputs = (
            max(round(largest * rng.random() ** 0.5), 2),
            rng.choice(["gaussian", "gaussian", "sphere", "binary"]),
        )
        task, squared_length = _polynomial(rng, n, degree, str(inputs))
        if rng.random() < 0.3:
            task, squared_length, names = task.with_kernel(_kernel(rng, n)), 1.0, names[:-1]
    options = _learner(rng, names, squared_length, (-2, 3))
    most = 120 if options["learner"] == "gibbs" else 600
    return task, round(10 * (most / 10) ** rng.random() ** 0.7), options


def radial_case(seed):
    """N from 8 to 1,000, and M up to a million."""
    rng = np.random.default_rng([12, seed])
    task, squared_length = _polynomial(rng, round(8 * 125 ** rng.random()), int(rng.integers(1, 5)))
    options = _learner(rng, ("hard_margin", "hinge", "hard_margin", *LOSSES), squared_length, (-3, 5))
    return task, 10 ** rng.uniform(0, 6), options
