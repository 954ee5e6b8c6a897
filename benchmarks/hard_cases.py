"""Problems that are easy for scikit-learn's `SVC` and could be hard for ours, and the limits on a fit."""

import time
import warnings

import numpy as np
import sklearn.svm
from sklearn.datasets import load_digits, make_blobs
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import OneHotEncoder
from threadpoolctl import threadpool_limits

from benchmarks.harness import Row, best_warm_time
from benchmarks.random_fits import load_every_path, speed_up, words
from benchmarks.workloads import noisy_problem
from svmcurves import SVC, kernels


def with_rare_class(X, rng):
    """1% of the rows, with a weak signal. The optimum has w near 0, and most rows on the margin."""
    field = 0.5 * (X @ np.eye(X.shape[1])[0]) + rng.standard_normal(X.shape[0])
    return X, field > np.quantile(field, 0.99)


def fits(rng):
    """A name, the rows with their labels, and the options."""
    yield "A 1% class, poly", with_rare_class(rng.standard_normal((10_000, 10)), rng), {"kernel": "poly"}
    yield "A 1% class, RBF", with_rare_class(rng.standard_normal((30_000, 2)), rng), {}
    one_hot = OneHotEncoder().fit_transform(rng.integers(0, 60, (10_000, 8)))
    yield "A 1% class, one-hot rows, linear", with_rare_class(one_hot, rng), {"kernel": "linear"}
    X, y = noisy_problem(5000)
    yield "Precomputed, 5,000 rows", (rbf_kernel(X), y), {"kernel": "precomputed"}
    yield "Sigmoid, 5,000 rows", (X, y), {"kernel": "sigmoid"}
    yield "RBF at gamma = 10/d and C = 1000", (X[:1500], y[:1500]), {"gamma": 0.5, "C": 1000}
    yield "Digits with max_iter", load_digits(return_X_y=True), {"max_iter": 100_000}
    blobs = make_blobs(3000, 20, centers=100, cluster_std=5, random_state=0)
    yield "100 classes with max_iter", blobs, {"max_iter": 100_000}
    amounts = rng.lognormal(7.8, 0.78, 1000).round()
    X = np.column_stack([amounts, rng.integers(4, 65, (1000, 2)), rng.random((1000, 55)) < 0.25])
    yield "Unscaled columns, RBF", (X, rng.random(1000) < 0.22 + amounts / 40_000), {}
    y = np.arange(250) % 12
    X = np.column_stack(
        [rng.integers(1980, 2005, 250), rng.normal(20 + 8 * y, 5), rng.normal(2 * (5 * y % 12))]
    )
    yield "12 classes and a column of years, linear", (X.round(), y), {"kernel": "linear"}
    for size in (3800, 4200):
        yield (
            f"Sparse RBF, 100 classes, {size:,} rows",
            (words(rng, size, 10), rng.integers(100, size=size)),
            {},
        )
    for size in (20_000, 50_000):
        yield f"Separable blobs, {size:,} rows", make_blobs(size, 10, centers=2, random_state=0), {}


def latency_rows(rng):
    y = np.arange(1200) % 10
    embeddings = rng.standard_normal((1200, 768)) + 0.1 * rng.standard_normal((10, 768))[y]
    for name, X in (("768 columns", embeddings), ("text", words(rng, 1200))):
        ours, theirs = (
            best_warm_time(lambda model=model, X=X: model.predict(X[:1]), repeats=200)[0]
            for model in (SVC().fit(X, y), sklearn.svm.SVC().fit(X, y))
        )
        yield Row(f"Predicting one row of {name}: speed-up", theirs / ours, 0.67)


def time_limit_rows(rng):
    for name, (X, y), options in (
        ("5,000 × 3,000", (rng.standard_normal((5000, 3000)), np.arange(5000) % 2), {}),
        (
            "the tangent kernel",
            make_blobs(3800, 20, centers=10, random_state=0),
            {"kernel": kernels.NeuralTangent(3)},
        ),
        (
            "100 classes",
            make_blobs(2000, 20, centers=100, cluster_std=5, random_state=0),
            {"fit_intercept": False},
        ),
    ):
        start = time.process_time()
        SVC(max_time=0.2, **options).fit(X, y)
        yield Row(f"Seconds with max_time=0.2, {name}", time.process_time() - start, at_most=1.5)


def run(options):
    rng = np.random.default_rng(0)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        load_every_path()
        for name, (X, y), arguments in fits(rng):
            ratio, gap = speed_up("SVC", X, y, arguments)
            yield Row(f"{name}: speed-up", ratio, 0.67, note=f"gap {gap:.0e}")
        yield from latency_rows(rng)
        yield from time_limit_rows(rng)
