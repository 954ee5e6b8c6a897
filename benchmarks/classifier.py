"""`PolynomialSVC` against the fastest of SVC, LIBSVM and scikit-learn-intelex, on one thread."""

import signal
import time
import warnings

import numpy as np
from libsvm import svmutil
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks.harness import Row, best_time, best_warm_time, geometric_mean, in_new_process
from benchmarks.workloads import noisy_problem, standardized, tables
from svmcurves import PolynomialSVC

try:
    from sklearnex.svm import SVC as IntelSVC
except ImportError:
    IntelSVC = None

CACHE_MB = 1000
# By degree, rows and C. With 10,000 rows at C = 100, the peers would take minutes.
NOISY_TARGETS = {
    (2, 2000, 1): 10, (2, 2000, 100): 80, (2, 10_000, 1): 10,
    (3, 2000, 1): 3, (3, 2000, 100): 3, (3, 10_000, 1): 5,
}  # fmt: skip


def options_for(X, degree, C):
    return {"degree": degree, "gamma": 1 / X.shape[1], "coef0": 1.0, "C": C}


def primal_objective(X, y, rows, dual, intercept, options):
    def fields(targets):
        blocks = np.array_split(targets, len(targets) // 500 + 1)
        return np.concatenate(
            [(options["gamma"] * block @ rows.T + 1) ** options["degree"] @ dual for block in blocks]
        )

    losses = np.maximum(1 - y * (fields(X) + intercept), 0)
    return dual @ fields(rows) / 2 + options["C"] * losses.sum()


def fastest_peer(X, y, options):
    """Time, objective and name. A peer is spared a run that its twin has shown it would lose."""
    found = []

    def run(name, make):
        seconds, model = best_time(
            lambda: make(kernel="poly", cache_size=CACHE_MB, **options).fit(X, y), 0.4, 3
        )
        found.append((seconds, name, model.support_vectors_, model.dual_coef_[0], model.intercept_[0]))

    if IntelSVC is not None:
        run("intelex", lambda **arguments: IntelSVC(n_jobs=1, **arguments))
    if not found or found[0][0] < 10:  # past that, SVC and LIBSVM take several times as long
        run("SVC", SVC)
        if found[-1][0] < 2 * found[0][0]:  # SVC is LIBSVM with dense rows
            problem = svmutil.svm_problem(y, X)
            flags = "-q -t 1 -d {degree} -g {gamma!r} -r 1 -c {C} -m ".format(**options) + str(CACHE_MB)
            seconds, model = best_time(lambda: svmutil.svm_train(problem, flags), 0.4, 3)
            sign, rows = model.get_labels()[0], X[np.array(model.get_sv_indices()) - 1]
            found.append(
                (seconds, "LIBSVM", rows, sign * np.ravel(model.get_sv_coef()), -sign * model.rho[0])
            )
    seconds, name, *model = min(found, key=lambda entry: entry[0])
    return seconds, primal_objective(X, y, *model, options), name


def speed_up(X, y, options, peer=None, **ours):
    theirs, objective, name = peer or fastest_peer(X, y, options)
    seconds, model = best_warm_time(lambda: PolynomialSVC(**options, **ours).fit(X, y), 2)
    if model.objective_ > objective * (1 + 1e-8):
        raise AssertionError(f"objective {model.objective_} is worse than {name}'s {objective}")
    return theirs / seconds, f"{seconds * 1e3:.0f} ms against {name}'s {theirs * 1e3:.0f} ms"


def noisy_rows(quick):
    for (degree, size, C), target in NOISY_TARGETS.items():
        if size == 2000 or not quick:
            X, y = noisy_problem(size)
            ratio, note = speed_up(X, y, options_for(X, degree, C))
            yield Row(
                f"Noisy, degree {degree}, n = {size:,}, C = {C}: speed-up", ratio, at_least=target, note=note
            )


def wide_rows():
    X, y = noisy_problem(10_000, inputs=100)
    options = options_for(X, 3, 1)
    peer = fastest_peer(X, y, options)
    ratio, note = speed_up(X, y, options, peer)
    yield Row("d = 100, degree 3, n = 10,000, to a gap of 1e-8: speed-up", ratio, note=note)
    accuracy = peer[1] / PolynomialSVC(**options).fit(X, y).objective_ - 1
    ratio, note = speed_up(X, y, options, peer, tol=accuracy)
    yield Row(f"The same at the peer's accuracy ({accuracy:.0e}): speed-up", ratio, at_least=3, note=note)


def table_rows(folders):
    ratios = {}
    for name, X, y in tables(folders):
        X, y = standardized(X[:4000]), 2.0 * y[:4000] - 1
        for degree, C in ((2, 1), (3, 100)):
            ratios[f"{name}, degree {degree}, C = {C}"] = speed_up(X, y, options_for(X, degree, C))[0]
    worst, values = min(ratios, key=ratios.get), list(ratios.values())
    yield Row(
        "Real tables: speed-up, geometric mean",
        geometric_mean(values),
        5,
    )
    yield Row("Real tables: speed-up, worst", ratios[worst], at_least=1, note=worst)


def prediction_row():
    X, y = noisy_problem(2000)
    fresh, options = noisy_problem(100_000)[0], options_for(X, 2, 1)
    peers = [SVC(kernel="poly", **options)] + (
        [IntelSVC(kernel="poly", n_jobs=1, **options)] if IntelSVC else []
    )
    ours, *theirs = (
        best_time(lambda model=model: model.predict(fresh))[0]
        for model in [model.fit(X, y) for model in [PolynomialSVC(**options), *peers]]
    )
    return Row(
        "Predicting 100,000 rows at degree 2: speed-up",
        min(theirs) / ours,
        at_least=20,
        note=f"{ours * 1e3:.0f} ms",
    )


def noisy_fit_time(size, inputs=20, degree=2):
    X, y = noisy_problem(size, inputs)
    return best_warm_time(lambda: PolynomialSVC(**options_for(X, degree, 1)).fit(X, y), 3, 3)[0]


def warm_path_row():
    X, y = noisy_problem(2000)

    def path(warm):
        model, start = PolynomialSVC(**options_for(X, 3, 1), warm_start=warm), time.perf_counter()
        for C in np.geomspace(0.1, 100, 20):
            model.set_params(C=C).fit(X, y)
        return time.perf_counter() - start

    return Row("Twenty values of C, warm against cold: speed-up", path(False) / path(True))


def interrupt_row():
    """Python handles a signal only between compiled calls, so a timer's longest silence is Ctrl-C's delay."""
    waits, beats = {}, []
    signal.signal(signal.SIGALRM, lambda *_: beats.append(time.perf_counter()))
    wide, tall, raw = noisy_problem(10_000, 100), noisy_problem(100_000), noisy_problem(3000, 10)
    for name, (X, y), options in (
        ("d = 100, degree 3", wide, options_for(wide[0], 3, 100)),
        ("hard margin, d = 100", wide, {"C": np.inf, "fit_intercept": False}),
        ("n = 100,000, degree 3", tall, options_for(tall[0], 3, 100)),
        ("offset columns", (raw[0] + 2000, raw[1]), options_for(raw[0], 3, 1)),
    ):
        PolynomialSVC(**options).fit(X[:400], y[:400])  # warms up
        beats[:] = [time.perf_counter()]
        signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
        PolynomialSVC(**options).fit(X, y)
        signal.setitimer(signal.ITIMER_REAL, 0)
        waits[name] = np.diff([*beats, time.perf_counter()]).max()
    worst = max(waits, key=waits.get)
    return Row("Longest wait for Ctrl-C in four large fits, seconds", waits[worst], at_most=1, note=worst)


def run(options):
    warnings.simplefilter("error", category=ConvergenceWarning)
    with threadpool_limits(1):
        yield from noisy_rows(options.quick)
        yield prediction_row()
        yield warm_path_row()
        if options.quick:
            return
        yield from wide_rows()
        yield interrupt_row()
        yield from table_rows(options.tables)
        large = noisy_fit_time(100_000)
        yield Row(
            "n = 100,000 over n = 10,000: time",
            large / noisy_fit_time(10_000),
            at_most=20,
            note=f"{large:.2f} s",
        )
        one_core = noisy_fit_time(10_000, 100, 3)
    with threadpool_limits(2):
        yield Row(
            "Two cores on d = 100, degree 3, n = 10,000: speed-up", one_core / noisy_fit_time(10_000, 100, 3)
        )
    code = "from benchmarks.workloads import *\nfrom svmcurves import PolynomialSVC\n"
    _, peak = in_new_process(
        code + "PolynomialSVC(degree=2, gamma=0.05, coef0=1).fit(*noisy_problem(100_000))"
    )
    yield Row("n = 100,000: peak memory of the process, MB", peak, at_most=1000)
