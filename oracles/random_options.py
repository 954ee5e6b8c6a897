"""Seeded combinations of every option of a task and a learner."""

import math
import warnings

import numpy as np

from svmcurves import Task, kernels, labels, losses

LOSSES = ("hinge", "squared_hinge", "logistic", "square")
TABLE_ROWS = 400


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
    rbf, wide = (kernels.RBF(10 ** rng.uniform(*decades) / n) for decades in ((-1, 0.6), (-2.5, -1)))
    laplace = kernels.Laplace(10 ** rng.uniform(-1, 0.5) / math.sqrt(n))
    networks = kernels.NeuralTangent(depth), kernels.ArcCosine(depth)
    return [rbf, rbf, wide, laplace, *networks, kernels.PowerSeries(series)][rng.integers(7)]


def _learner(rng, names, squared_length, decades):
    options = {"learner": names[rng.integers(len(names))], "fit_intercept": bool(rng.random() < 0.5)}
    if options["learner"] in LOSSES:
        options["C"] = 10 ** rng.uniform(*decades) / squared_length
    return options


def radial_case(seed):
    """N from 8 to 1,000, and M up to a million."""
    rng = np.random.default_rng([12, seed])
    task, squared_length = _polynomial(rng, round(8 * 125 ** rng.random()), int(rng.integers(1, 5)))
    options = _learner(rng, ("hard_margin", "hinge", "hard_margin", *LOSSES), squared_length, (-3, 5))
    return task, 10 ** rng.uniform(0, 6), options


class LogCosh(losses.Loss):
    def value(self, z):
        return np.logaddexp(z, -z) - math.log(2)

    def slope(self, z):
        return np.tanh(z)

    def curvature(self, z):
        return 1 - np.tanh(z) ** 2


class Pinball(losses.Loss):
    """The loss of a quantile, which is lopsided."""

    knots = (0,)

    def __init__(self, level):
        self.level = level

    def value(self, z):
        return z * self.slope(z)

    def slope(self, z):
        return np.where(z > 0, 1 - self.level, -self.level)


class Exponential(losses.Loss):
    def value(self, z):
        return np.exp(-z)

    def slope(self, z):
        return -np.exp(-z)

    curvature = value


def _real_learner(rng, squared_length, decades):
    own = [LogCosh(), Pinball(rng.uniform(0.2, 0.8))][rng.integers(2)]
    tube = losses.EpsilonInsensitive(10 ** rng.uniform(-2, 0.3) * (rng.random() < 0.9))
    choices = ["square", tube, losses.Huber(10 ** rng.uniform(-1, 0.3)), own]
    learner = choices[rng.choice(4, p=[0.4, 0.3, 0.2, 0.1])]
    is_ridgeless = learner == "square" and rng.random() < 0.3
    C = math.inf if is_ridgeless else 10 ** rng.uniform(*decades) / squared_length
    return {"learner": learner, "C": C, "fit_intercept": bool(rng.random() < 0.5)}


def _class_learner(rng, names, squared_length, decades):
    options = _learner(rng, names, squared_length, decades)
    if options["learner"] == "logistic" and rng.random() < 0.2:
        options["learner"] = Exponential()
    if "C" in options and rng.random() < 0.35:
        options["class_weight"] = "balanced" if rng.random() < 0.4 else {1: 10 ** rng.uniform(-1, 1)}
    return options


def _labels(rng):
    """None keeps the teacher's sign."""
    threshold = rng.uniform(-1.5, 1.5) * (rng.random() < 0.5)
    outliers = (rng.uniform(0, 0.2), rng.uniform(1, 5)) if rng.random() < 0.3 else ()
    real = labels.Real(10 ** rng.uniform(-2, -0.2) * (rng.random() < 0.8), *outliers)
    gap = labels.Gap(rng.uniform(0.05, 0.8), threshold, rng.uniform(0, 0.2) * (rng.random() < 0.3))
    return [None, real, labels.Logit(10 ** rng.uniform(0, 1.3), threshold), gap][
        rng.choice(4, p=[0.4, 0.34, 0.13, 0.13])
    ]


def _blocks(rng, most):
    """Among them are spectra with few modes, and with one dominant mode."""
    blocks = int(rng.integers(1, 5))
    variances, counts = 10 ** rng.uniform(-3, 1, blocks), np.ceil(most ** rng.random(blocks))
    if rng.random() < 0.25:
        variances, counts = (
            np.r_[variances @ counts * 10 ** rng.uniform(-1, 0.5), variances],
            np.r_[1, counts],
        )
    return variances, counts


def _mixture(rng, most):
    variances, counts = _blocks(rng, most)
    means = rng.standard_normal(len(counts)) * np.sqrt(variances)
    means *= rng.uniform(0.3, 2.5) / math.sqrt(counts @ (means**2 / variances))
    negative = variances * 10 ** rng.uniform(-0.5, 0.5, len(counts)) if rng.random() < 0.4 else None
    share = rng.uniform(0.05, 0.95) if rng.random() < 0.6 else 0.5
    task = Task.mixture(means, variances, counts, positive_share=share, negative_variances=negative)
    return task, counts @ (variances + means**2)


def _table(rng, rows):
    """Some have repeated measurements, heavy tails, a narrow kernel, or one very short or far row."""
    width, is_real = int(3 * 12 ** rng.random()), rng.random() < 0.4
    is_clustered = rng.random() < 0.3
    subjects = rng.integers(rows // int(rng.integers(2, 15)), size=rows) if is_clustered else np.arange(rows)
    X = rng.standard_t(rng.choice([4, 100, 100]), (rows, width)) * 10 ** rng.uniform(-0.5, 0, width)
    X /= math.sqrt(np.mean(X**2))
    field = X @ rng.standard_normal(width) / math.sqrt(width) + rng.random() * X[:, 0] * X[:, 1]
    field = (field / field.std() + 10 ** rng.uniform(-1, 0.3) * rng.standard_normal(rows))[subjects]
    X = X[subjects] + is_clustered * 10 ** rng.uniform(-1.3, -0.2) * rng.standard_normal(X.shape)
    y = field if is_real else field > np.quantile(field, rng.choice([0.5, 0.5, 0.7, 0.9]))
    kernel = kernels.Polynomial(int(rng.integers(1, 3))) if rng.random() < 0.4 else _kernel(rng, width)
    if rng.random() < 0.2:
        kernel = kernels.RBF(10 ** rng.uniform(0, 1.5) / width)
    X[0] *= 10 ** (rng.uniform(-3, 1.3) * (rng.random() < 0.15))
    task = Task.from_data(X, y, kernel=kernel, regression=bool(is_real))
    return task, np.mean(kernel(X).diagonal()), is_real


def _teacher(rng, most_inputs, most_modes):
    """A task, its mean K(x, x), and whether its features are few enough for Gibbs learning."""
    if rng.random() < 0.35:
        variances, counts = _blocks(rng, most_modes)
        task = Task.from_spectrum(variances, rng.standard_normal(len(counts)), counts, **_noise(rng))
        return task, variances @ counts, True
    degree = int(rng.choice([1, 2, 2, 2, 2, 3, 3, 3, 4]))
    n = max(round(most_inputs[degree] * rng.random() ** 0.5), 2)
    task, squared_length = _polynomial(
        rng, n, degree, str(rng.choice(["gaussian", "gaussian", "sphere", "binary"]))
    )
    if rng.random() < 0.4:
        return task.with_kernel(_kernel(rng, n)), 1.0, False
    return task, squared_length, True


def _case(rng, most_inputs, most_modes, decades):
    """A task of any kind, and a learner's options."""
    names, kind = ("hard_margin", "hard_margin", "hinge", *LOSSES), rng.random()
    if kind < 0.15:
        task, squared_length, is_real = _table(rng, TABLE_ROWS)
    elif kind < 0.27:
        (task, squared_length), is_real = _mixture(rng, most_modes), False
    else:
        (task, squared_length, allows_gibbs), own = _teacher(rng, most_inputs, most_modes), _labels(rng)
        is_real, names = isinstance(own, labels.Real), (*names, "gibbs") if allows_gibbs else names
        if own is not None:
            with warnings.catch_warnings(action="ignore"):  # that they replace the task's noise
                task = task.with_labels(own)
    if is_real:
        return task, _real_learner(rng, squared_length, decades), kind < 0.15
    return task, _class_learner(rng, names, squared_length, decades), kind < 0.15


def small_case(seed):
    """A task of any kind, a size and a learner's options that are cheap to simulate."""
    rng = np.random.default_rng([14, seed])
    task, options, is_table = _case(rng, {1: 60, 2: 40, 3: 20, 4: 14}, 150, (-2, 3))
    most = 120 if options["learner"] == "gibbs" else 0.6 * TABLE_ROWS if is_table else 600
    return task, round(10 * (most / 10) ** rng.random() ** 0.7), options


def large_case(seed):
    """A task of any kind with up to 500 inputs or 10,000 modes in a block, and up to 100,000 examples."""
    rng = np.random.default_rng([15, seed])
    task, options, is_table = _case(rng, {1: 500, 2: 200, 3: 100, 4: 50}, 10_000, (-3, 5))
    return task, (0.9 * TABLE_ROWS if is_table else 1e5) ** rng.uniform(0.1, 1), options


def _with_labels(rng, task):
    own = _labels(rng)
    with warnings.catch_warnings(action="ignore"):  # that they replace the task's noise
        return task if own is None else task.with_labels(own), isinstance(own, labels.Real)


def _random_features(rng):
    if rng.random() < 0.4:
        variances, counts = _blocks(rng, 300)
        task = Task.from_spectrum(variances, rng.standard_normal(len(counts)), counts, **_noise(rng))
        return task.with_random_features(round(10 * 50 ** rng.random())), variances @ counts
    n = round(8 * 6 ** rng.random())
    kernel = kernels.ArcCosine() if rng.random() < 0.5 else kernels.RBF(10 ** rng.uniform(-1, 0.4) / n)
    task = _polynomial(rng, n, int(rng.integers(1, 3)))[0].with_kernel(kernel)
    return task.with_random_features(round(10 * 50 ** rng.random())), 1.0


def _covariates(rng):
    """A student that sees a part of the inputs or mixtures of them, other test inputs, or both."""
    n = round(8 * 15 ** rng.random())
    apart = np.abs(np.arange(n) - np.arange(n)[:, None])
    seen = int(rng.integers(n // 3, n)) + 1
    student = [None, np.arange(seen), rng.standard_normal((n, seen)) / math.sqrt(n)][rng.integers(3)]
    shifted = 10 ** rng.uniform(-0.4, 0.4) * rng.uniform(-0.8, 0.9) ** apart
    task = Task.from_covariance(
        rng.uniform(0, 0.9) ** apart,
        rng.standard_normal(n) + rng.random(),
        student=student,
        test_covariance=shifted if student is None or rng.random() < 0.4 else None,
        **_noise(rng),
    )
    return task, n


def _shifted_teacher(rng):
    if rng.random() < 0.5:
        variances, counts = _blocks(rng, 150)
        shifted = variances * 10 ** rng.uniform(-1, 1, len(counts))
        teacher = rng.standard_normal(len(counts))
        return Task.from_spectrum(
            variances, teacher, counts, test_variances=shifted, **_noise(rng)
        ), variances @ counts
    n, degree = round(8 * 5 ** rng.random()), int(rng.choice([1, 2, 2, 2, 3]))
    n = min(n, 20) if degree == 3 else n
    task = Task.polynomial(
        n, rng.dirichlet(np.ones(degree)), test_scale=2 ** rng.uniform(-1, 1), **_noise(rng)
    )
    return (task.with_kernel(_kernel(rng, n)), 1.0) if rng.random() < 0.4 else (task, n * degree)


def _shifted_labels(rng):
    """A mixture with other shares, or a table whose test rows lie elsewhere."""
    if rng.random() < 0.5:
        variances, counts = _blocks(rng, 150)
        means = rng.standard_normal(len(counts)) * np.sqrt(variances)
        means *= rng.uniform(0.3, 2.5) / math.sqrt(counts @ (means**2 / variances))
        trained, tested = rng.uniform(0.1, 0.9, 2)
        task = Task.mixture(means, variances, counts, positive_share=trained, test_positive_share=tested)
        return task, counts @ (variances + means**2), False
    width, is_real = int(4 * 8 ** rng.random()), bool(rng.random() < 0.4)
    X = rng.standard_normal((TABLE_ROWS + 200, width))
    X[TABLE_ROWS:] += rng.uniform(0, 1.5) * rng.standard_normal(width) / math.sqrt(width)
    field = X[:, 0] + rng.random() * X[:, 1] * X[:, 2] + rng.uniform(0.1, 1) * rng.standard_normal(len(X))
    y = field if is_real else field > 0
    kernel = _kernel(rng, width)
    X, X_test = np.split(X, [TABLE_ROWS])
    task = Task.from_data(
        X, y[:TABLE_ROWS], kernel=kernel, regression=is_real, X_test=X_test, y_test=y[TABLE_ROWS:]
    )
    return task, np.mean(kernel(X).diagonal()), is_real


def _many_classes(rng):
    count, kind = int(rng.choice([3, 3, 4, 4, 5, 6, 8])), rng.random()
    n = count + round(5 * 25 ** rng.random())
    if kind < 0.4:
        return Task.from_spectrum([1], [1], [n]).with_labels(labels.Argmax(count)), n
    blocks = int(rng.integers(count - 1, count + 6))
    counts = np.ceil(rng.dirichlet(np.ones(blocks)) * n)
    variances = 10 ** rng.uniform(-1, 0, blocks) * 10 ** (
        rng.uniform(-0.3, 0.3, (count, 1)) * (rng.random() < 0.4)
    )
    means = rng.standard_normal((count, blocks)) * np.sqrt(variances / counts / blocks) * rng.uniform(1, 4)
    shares = rng.dirichlet(np.full(count, 4.0)) if rng.random() < 0.5 else np.full(count, 1 / count)
    squared_length = shares @ (variances + means**2) @ counts
    if kind < 0.9:
        return Task.mixture(means, variances, counts, shares=shares), squared_length
    y = rng.choice(count, TABLE_ROWS, p=shares)
    X = means[y] * np.sqrt(counts) + np.sqrt(variances[y]) * rng.standard_normal((TABLE_ROWS, blocks))
    return Task.from_data(X, y, kernel=kernels.RBF()), 1.0


def extended_case(seed):
    """A small case with random features, a partial student, other test inputs, or many classes."""
    rng = np.random.default_rng([16, seed])
    kind = rng.integers(5)
    if kind < 3:
        task, squared_length = (_random_features, _covariates, _shifted_teacher)[kind](rng)
        task, is_real = _with_labels(rng, task)
    elif kind == 3:
        task, squared_length, is_real = _shifted_labels(rng)
    else:
        (task, squared_length), is_real = _many_classes(rng), False
    names = ("hard_margin", "hinge", *LOSSES)
    options = (
        _real_learner(rng, squared_length, (-2, 3))
        if is_real
        else _class_learner(rng, names, squared_length, (-2, 3))
    )
    most = 0.6 * TABLE_ROWS if "rows" in repr(task) else 600
    fewest = 30 if kind == 4 else 10
    return task, round(fewest * (most / fewest) ** rng.random() ** 0.7), options


def any_case(seed):
    """Two in five are of the extended kinds."""
    return extended_case(seed) if seed % 5 < 2 else small_case(seed)
