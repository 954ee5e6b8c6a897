"""Many classes, small fits, the RBF kernel, sparse rows and a million rows, against the fastest peer."""

import warnings

import numpy as np
from libsvm import svmutil
from scipy import sparse
from sklearn import datasets, svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import PolynomialFeatures
from threadpoolctl import threadpool_limits

from benchmarks.classifier import CACHE_MB, IntelSVC
from benchmarks.harness import Row, best_time, best_warm_time, geometric_mean
from benchmarks.workloads import fashion_mnist, noisy_problem, one_hot_problem, standardized, tables
from svmcurves import SVC, PolynomialSVC

CUBIC = {"degree": 3, "gamma": "scale", "coef0": 1, "C": 1}


def peers(options):
    yield svm.SVC(cache_size=CACHE_MB, **options)
    if IntelSVC is not None:
        yield IntelSVC(cache_size=CACHE_MB, n_jobs=1, **options)


def speed_up(ours, X, y, options):
    """Every fit starts from the same arrays.

    LIBSVM's own package is `SVC` with sparse rows, so it is timed only where `SVC` wins and is quick.
    """
    times = [best_time(lambda peer=peer: peer.fit(X, y), 1)[0] for peer in peers(options)]
    if min(times) == times[0] < 0.2:
        gamma = 1 / (X.shape[1] * X.var())
        kind = f"-t 1 -d {options['degree']} -r 1" if options["kernel"] == "poly" else "-t 2"
        flags = f"-q {kind} -g {gamma} -c {options['C']} -m {CACHE_MB}"
        times.append(best_time(lambda: svmutil.svm_train(y, X, flags), 0.4)[0])
    return min(times) / best_warm_time(lambda: ours.fit(X, y), 1)[0]


def summary_rows(title, ratios, mean_target, worst_target):
    worst, values = min(ratios, key=ratios.get), list(ratios.values())
    listed = ", ".join(f"{name} {ratio:.2g}" for name, ratio in ratios.items()) * (len(ratios) < 8)
    yield Row(
        f"{title}: speed-up, geometric mean",
        geometric_mean(values),
        mean_target,
        None,
        listed,
        (title, values),
    )
    yield Row(f"{title}: speed-up, worst", ratios[worst], worst_target, note=worst)


def many_class_rows(folders):
    def cubic(X, y):
        return speed_up(PolynomialSVC(**CUBIC), standardized(X), y, CUBIC | {"kernel": "poly"})

    ratios = {name: cubic(X, y) for name, X, y in tables(folders, many_classes=True)}
    yield from summary_rows("Many-class tables, degree 3", ratios, 3.5, 2)
    ratios = {
        name: cubic(*getattr(datasets, f"load_{name}")(return_X_y=True))
        for name in ("iris", "wine", "digits")
    }
    ratios["100 classes"] = cubic(*datasets.make_blobs(3000, n_features=20, centers=100, random_state=0))
    yield from summary_rows("Iris, wine, digits, 100 classes", ratios, None, 1)
    yield Row("Digits: speed-up", ratios["digits"], 1.5)
    yield Row("100 classes: speed-up", ratios["100 classes"], 1.8)
    for name, X, y in tables(folders, many_classes=True):
        if name == "nursery5":  # most of its rows lie on the margin, so the last digits are dear
            options = CUBIC | {"kernel": "poly"}
            ratio = speed_up(SVC(cache_size=CACHE_MB, **options), standardized(X), y, options)
            yield Row("nursery5 with SVC, which may settle: speed-up", ratio, 1.5)


def rbf_rows(folders):
    ratios = {
        f"{name}, C = {C}": speed_up(
            SVC(C=C, cache_size=CACHE_MB), standardized(X[:4000]), y[:4000], {"kernel": "rbf", "C": C}
        )
        for name, X, y in tables(folders)
        for C in (1, 100)
    }
    yield from summary_rows("Two-class tables, RBF", ratios, 3, 1)


def fashion_rows():
    if (images := fashion_mnist()) is None:
        return
    ((X, y), (fresh, _)), options = images, CUBIC | {"degree": 4}
    ours, theirs = PolynomialSVC(**options), list(peers(options | {"kernel": "poly"}))
    fitting = [
        best_time(lambda model=model: model.fit(X[:10_000], y[:10_000]), 4)[0] for model in (ours, *theirs)
    ]
    predicting = [
        best_time(lambda model=model: model.predict(fresh[:2000]), 2)[0] for model in (ours, *theirs)
    ]
    for name, (own, *others), target in (("fitting", fitting, 4), ("predicting", predicting, 3)):
        title, ratio = f"Fashion-MNIST, 10,000 rows, {name}", min(others) / own
        yield Row(f"{title}: speed-up", ratio, target, None, f"{own:.2f} s", (title, [ratio]))


def liblinear(X, y):
    """On the same kernel's monomials, but for their weights.

    It penalizes the intercept, and certifies nothing.
    """
    listed = PolynomialFeatures(2, include_bias=False).fit_transform(X)
    used, columns = np.unique(listed.indices, return_inverse=True)
    listed = sparse.csr_matrix((listed.data, columns.astype(np.int32), listed.indptr), (len(y), len(used)))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        svm.LinearSVC(loss="hinge", tol=1e-3, random_state=0).fit(listed, y)


def sparse_rows():
    ratios, options = {}, {"degree": 2, "gamma": 1, "coef0": 1}
    PolynomialSVC(**options).fit(*one_hot_problem(2000))  # warms up
    for size in (10_000, 100_000):
        X, y = one_hot_problem(size)
        theirs, rough, exact = (
            best_time(lambda X=X, y=y, fit=fit: fit(X, y), 2)[0]
            for fit in (liblinear, PolynomialSVC(tol=1e-4, **options).fit, PolynomialSVC(**options).fit)
        )
        ratios[f"{size:,} rows"] = theirs / rough
        yield Row(f"Sparse, {size:,} rows, to a gap of 1e-8: speed-up", theirs / exact, note=f"{exact:.1f} s")
    yield from summary_rows("Sparse rows, degree 2, gap 1e-4", ratios, None, 1)


def million_row():
    model = PolynomialSVC(degree=2, gamma=0.05, coef0=1)
    tenth, million = noisy_problem(100_000), noisy_problem(1_000_000)
    small, large = (
        best_warm_time(lambda: model.fit(*tenth), 2)[0],
        best_time(lambda: model.fit(*million))[0],
    )
    return Row(
        "Noisy, degree 2: time at a million rows over 100,000", large / small, None, 15, f"{large:.1f} s"
    )


def second_core_rows(folders):
    letters = next(table[1:] for table in tables(folders, many_classes=True) if table[0] == "letter26")
    for name, (X, y), target in (
        ("26 classes", letters, 1.7),
        ("d = 100, degree 3, n = 10,000", noisy_problem(10_000, 100), 1.6),
    ):
        X = standardized(X)
        (one, first), (two, second) = (
            best_time(lambda X=X, y=y, jobs=jobs: PolynomialSVC(n_jobs=jobs, **CUBIC).fit(X, y), 3)
            for jobs in (1, 2)
        )
        if not np.array_equal(first.dual_coef_, second.dual_coef_):
            raise AssertionError(f"two threads gave another model for {name}")
        yield Row(f"The second core on {name}: speed-up", one / two, target)


def run(options):
    warnings.simplefilter("error", category=ConvergenceWarning)
    with threadpool_limits(1):
        yield from many_class_rows(options.tables)
        if options.quick:
            return
        yield from second_core_rows(options.tables)
        yield from sparse_rows()
        yield million_row()
        yield from fashion_rows()
        yield from rbf_rows(options.tables)
