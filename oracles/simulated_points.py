"""The tasks of tests/data/simulated_points.json, which NumPy and scikit-learn alone simulated."""

import math

import numpy as np
from sklearn.datasets import load_breast_cancer

from svmcurves import Task, kernels, labels


def _spectrum(given):
    if "power_law" in given:
        count, exponent = given["power_law"]
        return Task.from_spectrum(np.arange(1.0, count + 1) ** -exponent, np.ones(count))
    teacher = given.get("teacher", np.ones(len(given["variances"])))
    return Task.from_spectrum(
        given["variances"], teacher, given["multiplicities"], test_variances=given.get("test_variances")
    )


def _covariance(given):
    places = np.arange(given["n_inputs"])
    apart = np.abs(places - places[:, None])
    return Task.from_covariance(
        given["correlation"] ** apart,
        1 + np.cos(places),
        student=places[: given["seen"]],
        test_covariance=given["test_correlation"] ** apart if "test_correlation" in given else None,
    )


def _polynomial(given):
    task = Task.polynomial(given["n_inputs"], given["teacher"])
    if "features" not in given:
        return task
    gamma = given["features"].get("gamma")
    return task.with_kernel(kernels.ArcCosine() if gamma is None else kernels.RBF(gamma))


def _mixture(given):
    if "simplex" not in given:
        return Task.mixture(
            given["means"][0],
            given["variances"][0],
            given["multiplicities"],
            positive_share=given["shares"][0],
            test_positive_share=given.get("test_shares", [None])[0],
        )
    count = len(given["shares"])
    variances = np.outer(given["variances"], np.ones(count + 1))
    multiplicities = np.r_[np.ones(count), given["n_inputs"] - count]
    return Task.mixture(
        given["simplex"] * np.eye(count, count + 1), variances, multiplicities, shares=given["shares"]
    )


def _argmax(given):
    return Task.from_spectrum([1], [1], [given["n_inputs"]]).with_labels(labels.Argmax(given["n_classes"]))


def _cancer(given):
    X, y = load_breast_cancer(return_X_y=True)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    smooth = X[:, 1] <= np.median(X[:, 1])
    kernel = kernels.RBF(given["gamma"])
    return Task.from_data(X[smooth], y[smooth], kernel=kernel, X_test=X[~smooth], y_test=y[~smooth])


def _clustered(given):
    random = np.random.default_rng(0)
    centres = random.standard_normal((40, 10))
    y = centres[:, 0] + 2 * random.standard_normal(40) > 0
    X = centres.repeat(10, 0) + 0.1 * random.standard_normal((400, 10))
    return Task.from_data(X, y.repeat(10), kernel=kernels.RBF(given["gamma"]))


_TASKS = {
    "spectrum": _spectrum,
    "covariance": _covariance,
    "polynomial": _polynomial,
    "mixture": _mixture,
    "argmax": _argmax,
    "cancer": _cancer,
    "clustered": _clustered,
}


def question(point):
    """The point's task, and the keywords of `learning_curve`."""
    task = _TASKS[point["task"]["kind"]](point["task"])
    if point["labels"]:
        settings = dict(point["labels"])
        task = task.with_labels(getattr(labels, settings.pop("kind").title())(**settings))
    if "features" in point["task"]:
        task = task.with_random_features(point["task"]["features"]["P"])
    options = dict(point["learner"], n_samples=point["n_samples"])
    options["learner"] = options.pop("loss")
    options["C"] = math.inf if options["C"] == "inf" else options["C"]
    return task, options
