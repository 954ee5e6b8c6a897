"""`SVC` and `SVR` against scikit-learn's on seeded random problems, as a grid search would meet them.

Each fit runs in a forked process on one thread, and is stopped after `MOST_SECONDS` of CPU time. A ratio that
involves such a fit is a bound, and is 1 if both were stopped.
"""

import multiprocessing
import signal
import time
import warnings

import numpy as np
import pandas as pd
import sklearn.svm
from scipy import sparse
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

import svmcurves
from benchmarks.harness import Row, geometric_mean
from benchmarks.workloads import one_hot_problem, standardized, table_paths

MOST_SECONDS = 6.0
SEEDS = range(2000, 2100)  # the solver was tuned on seeds below 200
VOCABULARY = 5000


def log_uniform(rng, low, high):
    return int(np.exp(rng.uniform(np.log(low), np.log(high))))


def words(rng, size, length=20):
    """Texts of unit length, whose words follow Zipf's law."""
    chosen = (VOCABULARY ** rng.random((size, length))).astype(int) - 1
    places = np.repeat(np.arange(size), length), chosen.ravel()
    return normalize(sparse.csr_matrix((np.ones(chosen.size), places), (size, VOCABULARY)))


def draw_rows(rng, paths):
    """A description, the rows, and a noisy field or a table's own last column."""
    size = log_uniform(rng, 150, 10_000)
    source = rng.choice(["table", "raw table", "dense", "words"], p=[0.4, 0.15, 0.3, 0.15])
    if "table" in source:
        path = paths[rng.integers(len(paths))]
        table = rng.permutation(pd.read_csv(path).to_numpy(float))[:size]
        X = table[:, :-1] if source == "raw table" else standardized(table[:, :-1])
        return f"{source} {path.name.split('.')[0]}", X, table[:, -1]
    if source == "words":
        X = words(rng, size)
    else:
        X = rng.standard_normal((size, log_uniform(rng, 2, min(1000, 1e6 / size))))
    field = X @ rng.standard_normal(X.shape[1])
    return source, X, field / field.std() + rng.choice([0, 0.3, 2]) * rng.standard_normal(size)


def draw(seed, paths, is_regression):
    """A description, X, y and the estimator's arguments."""
    rng = np.random.default_rng(seed)
    name, X, y = draw_rows(rng, paths)
    options = {"kernel": str(rng.choice(["rbf", "linear", "poly"], p=[0.6, 0.2, 0.2]))}
    options["C"] = float(rng.choice([0.1, 1, 1, 10, 100, 1000]))
    if options["kernel"] == "rbf" and rng.random() < 0.5:
        variance = X.multiply(X).mean() if sparse.issparse(X) else X.var()
        options["gamma"] = float(rng.choice([0.01, 0.1, 10]) / (X.shape[1] * variance))
    if rng.random() < 0.1:
        options["max_iter"] = 10**8
    if is_regression:
        y, options["epsilon"] = standardized(y), float(rng.choice([0.01, 0.1, 0.1, 0.5]))
    elif "table" not in name:
        cuts = [[0.5], [0.5], [0.9], [0.99], np.arange(1, 5) / 5, np.arange(1, 30) / 30][rng.integers(6)]
        y = np.searchsorted(np.quantile(y, cuts), y)
    classes = "" if is_regression else f", {len(set(y))} classes"
    return f"seed {seed}, {name} {X.shape}{classes}, {options}", X, y, options


def seconds_and_gap(model, X, y, most_seconds=MOST_SECONDS):
    """The shortest of up to three fits."""

    def fit():
        signal.setitimer(signal.ITIMER_PROF, most_seconds)  # its signal ends the process
        times = []
        while len(times) < 3 and sum(times) < 0.3:
            start = time.thread_time()  # the timer makes process_time coarse
            model.fit(X, y)
            times.append(time.thread_time() - start)
        sent.send((min(times), float(np.max(getattr(model, "duality_gap_", 0)))))

    context = multiprocessing.get_context("fork")
    received, sent = context.Pipe(False)
    child = context.Process(target=fit)
    child.start()
    child.join()
    if child.exitcode not in (0, -signal.SIGPROF):
        raise RuntimeError(f"{model} failed.")
    return received.recv() if received.poll() else (most_seconds, np.inf)


def speed_up(kind, X, y, options):
    """scikit-learn's time over ours, and our gap."""
    ours, peer = getattr(svmcurves, kind), getattr(sklearn.svm, kind)
    seconds, gap = seconds_and_gap(ours(**options), X, y)
    return seconds_and_gap(peer(**options), X, y)[0] / seconds, gap


def load_every_path():
    """A forked fit would otherwise load its code on its own clock."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((6000, 30))
    y = X[:, 0] + rng.standard_normal(6000) > 0
    svmcurves.SVC().fit(X, y)
    svmcurves.SVC(kernel="linear", C=10).fit(X, y)
    svmcurves.SVC(kernel="poly").fit(X[:, :5], y).predict(X[:, :5])
    svmcurves.SVC(kernel="linear").fit(*one_hot_problem(20_000))
    for options in ({"kernel": "linear"}, {"kernel": "poly"}, {"gamma": 1e-12, "C": 1e15}):
        svmcurves.SVC(tol=1e-8, **options).fit(X[:60] + 1e7, y[:60])


def random_rows(kind, paths, seeds, target):
    ratios, gaps = {}, []
    for seed in seeds:
        name, X, y, options = draw(seed, paths, kind == "SVR")
        ratios[name], gap = speed_up(kind, X, y, options)
        gaps.append(gap)
    values, worst = np.array(list(ratios.values())), sorted(ratios, key=ratios.get)
    yield Row(f"{kind}: speed-up, geometric mean", geometric_mean(values), target)
    yield Row(f"{kind}: speed-up, worst", values.min(), 1, note=worst[0])
    following = "; ".join(f"{ratios[name]:.2f} on {name.split(',')[0]}" for name in worst[1:5])
    yield Row(f"{kind}: share on which it is slower", np.mean(values < 1), at_most=0.05, note=following)
    yield Row(f"{kind}: share with a gap of 1e-8", np.mean(np.less_equal(gaps, 1e-8)), 0.9)


def regression_table_rows(paths):
    for path in paths:
        table = standardized(pd.read_csv(path).to_numpy(float))
        X, y = table[:, :-1], table[:, -1]
        ours, theirs = (module.SVR().fit(X, y).predict(X[:500]) for module in (svmcurves, sklearn.svm))
        ratio, gap = speed_up("SVR", X, y, {})
        note = f"gap {gap:.0e}; predictions differ by up to {np.abs(ours - theirs).max():.0e}"
        yield Row(f"SVR on {path.name.split('.')[0]}: speed-up", ratio, 1, note=note)


def run(options):
    seeds = SEEDS[:30] if options.quick else SEEDS
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        load_every_path()
        if paths := table_paths(options.tables):
            yield from random_rows("SVC", paths, seeds, 4.5)
        if paths := table_paths(options.tables, has_classes=False):
            yield from random_rows("SVR", paths, seeds, 3)
            yield from regression_table_rows(paths)
