"""`SVCCV` and `SVRCV` against `GridSearchCV` over scikit-learn's estimators, and against liquidSVM.

Times are CPU times on one thread, for five folds and the refit. Both sides get the same folds. Regret is our
test error less that of the grid search's choice.
"""

import sysconfig
import time
import warnings
from dataclasses import dataclass
from unittest.mock import patch

import numpy as np
import pandas as pd
import sklearn.svm
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from benchmarks.harness import Row, geometric_mean
from benchmarks.random_fits import seconds_and_gap
from benchmarks.workloads import noisy_problem, standardized, table_paths
from svmcurves import SVC, SVCCV, SVRCV

SEED = 201  # of the splits; the search was tuned on seeds below 10
FOLDS = 5
TEST_ROWS = 4000
LIBSVM_GRID = {"C": 2.0 ** np.arange(-5, 16, 2), "gamma": 2.0 ** np.arange(-15, 4, 2)}
LIBSVM_TABLES = "pendigits10", "spambase"  # the grid search takes minutes on each
MOST_SECONDS = 20.0  # for one of scikit-learn's large fits, which makes those speed-ups lower bounds


def usual_grid(X):
    return {"C": np.logspace(-1, 3, 5), "gamma": np.logspace(-2, 1, 4) / X.shape[1]}


@dataclass(frozen=True)
class Job:
    name: str
    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray
    folds: list

    @classmethod
    def of(cls, path, rows):
        frame = pd.read_csv(path)
        table = np.random.default_rng(SEED).permutation(frame.to_numpy(float))[: rows + TEST_ROWS]
        X, y = StandardScaler().fit(table[:rows, :-1]).transform(table[:, :-1]), table[:, -1]
        splitter, y = (StratifiedKFold, y.astype(int)) if "label" in frame else (KFold, standardized(y))
        folds = list(splitter(FOLDS, shuffle=True, random_state=SEED).split(X[:rows], y[:rows]))
        return cls(path.name.split(".")[0], X[:rows], y[:rows], X[rows:], y[rows:], folds)

    def run(self, model):
        """The shortest of up to three fits within a second, and the model's test and held-out scores."""
        times = []
        while len(times) < 3 and sum(times) < 1:
            start = time.process_time()
            model.fit(self.X, self.y)
            times.append(time.process_time() - start)
        test = model.score(self.X_test, self.y_test)
        return pd.Series({"seconds": min(times), "test": test, "best": getattr(model, "best_score_", np.nan)})


def race(jobs, tuned, peer, grid_for, searches=("walk",)):
    """A frame with a row for each job, and a column for each tuner's time and scores."""
    found = []
    for job in jobs:
        grid = grid_for(job.X)
        models = {"peer": GridSearchCV(peer, grid, cv=job.folds), "default": type(tuned)(cv=job.folds)}
        for search in searches:
            settings = {"Cs": grid["C"], "gammas": grid["gamma"], "cv": job.folds, "search": search}
            models[search] = sklearn.clone(tuned).set_params(**settings)
        found.append(pd.concat({name: job.run(model) for name, model in models.items()}))
    return pd.DataFrame(found, index=[job.name for job in jobs])


def speed_rows(label, results, ours, target, worst_target=None, peer="peer"):
    ratios = results[peer, "seconds"] / results[ours, "seconds"]
    own, theirs = (geometric_mean(results[name, "seconds"]) for name in (ours, peer))
    note = f"{own:.2f} s against {theirs:.1f}"
    yield Row(f"{label}: speed-up, geometric mean", geometric_mean(ratios), target, note=note)
    yield Row(f"{label}: speed-up, worst", ratios.min(), worst_target, note=ratios.idxmin())


def regret_row(label, results, ours, target, unit=100, peer="peer"):
    regret = unit * (results[peer, "test"] - results[ours, "test"])
    note = f"± {regret.sem():.2g}; at worst {regret.max():.2g}, on {regret.idxmax()}"
    return Row(f"{label}: mean regret", regret.mean(), at_most=target, note=note)


def classification_rows(jobs):
    results = race(jobs, SVCCV(), sklearn.svm.SVC(), usual_grid, ("walk", "all"))
    yield from speed_rows("Tuning SVC, 20 points", results, "walk", 60, 25)
    yield regret_row("Tuning SVC, 20 points", results, "walk", 0.1)
    yield from speed_rows("No grid given", results, "default", None)
    yield regret_row("No grid given", results, "default", 0.1)
    yield from speed_rows('search="all"', results, "all", 20)
    differences = (results["all", "best"] - results["peer", "best"]).abs()
    label = 'search="all": largest difference in the best score'
    yield Row(label, differences.max(), at_most=0.01, note=differences.idxmax())


def libsvm_grid_rows(jobs):
    results = race(jobs, SVCCV(), sklearn.svm.SVC(), lambda _: LIBSVM_GRID)
    yield from speed_rows("Tuning SVC, 110 points", results, "walk", 300)
    yield regret_row("Tuning SVC, 110 points", results, "walk", 0.1)


def regression_rows(jobs):
    results = race(jobs, SVRCV(epsilons=[0.1]), sklearn.svm.SVR(), usual_grid)
    yield from speed_rows("Tuning SVR, 20 points", results, "walk", 25)
    yield regret_row("Tuning SVR, 20 points", results, "walk", 0.01, unit=1)
    yield from speed_rows("SVRCV with no grid given", results, "default", None)
    yield regret_row("SVRCV with no grid given", results, "default", 0.01, unit=1)


def large_rows(size, target):
    """The grid search's time is estimated from one fold at five points, among which each value occurs."""
    X, y = noisy_problem(size + TEST_ROWS, seed=SEED)
    job, grid = Job("noisy", X[:size], y[:size], X[size:], y[size:], []), usual_grid(X)
    ours = job.run(SVCCV(grid["C"], grid["gamma"]))
    fold, sample = size - size // FOLDS, zip(grid["C"], grid["gamma"][[3, 1, 2, 0, 1]], strict=True)
    times = [
        seconds_and_gap(sklearn.svm.SVC(C=C, gamma=gamma), X[:fold], y[:fold], MOST_SECONDS)[0]
        for C, gamma in sample
    ]
    peer = np.mean(times) * FOLDS * len(grid["C"]) * len(grid["gamma"])
    note = (
        f"{ours.seconds:.1f} s; {times.count(MOST_SECONDS)} of the peer's fits were stopped; test error "
        f"{1 - ours.test:.3f}, and {1 - job.run(SVC()).test:.3f} untuned"
    )
    yield Row(f"{size:,} rows: speed-up", peer / ours.seconds, target, note=note)


class LiquidSVM:
    """With its default grid and folds. It is under the AGPL, so only this benchmark may import it."""

    def __init__(self):
        variable = sysconfig.get_config_var
        with patch("sysconfig.get_config_var", lambda name: variable("EXT_SUFFIX" if name == "SO" else name)):
            import liquidSVM
        self.train = liquidSVM.mcSVM

    def fit(self, X, y):
        self.model = self.train(X, y.astype(float), threads=1, display=0)

    def score(self, X, y):
        return np.mean(np.reshape(self.model.predict(X), (len(y), -1))[:, 0] == y)


def liquid_rows(jobs):
    try:
        models = {"liquid": LiquidSVM(), "default": SVCCV()}
    except ImportError:
        yield Row("liquidSVM", np.nan, note="skipped: it is not installed")
        return
    found = [pd.concat({name: job.run(model) for name, model in models.items()}) for job in jobs]
    results = pd.DataFrame(found, index=[job.name for job in jobs])
    yield from speed_rows("Against liquidSVM", results, "default", 1, 1, peer="liquid")
    yield regret_row("Against liquidSVM", results, "default", 0.1, peer="liquid")


def probability_rows(jobs):
    added, losses = {}, []
    for job in jobs:
        model, peer = SVC(probability=True), sklearn.svm.SVC(probability=True, random_state=0)
        added[job.name] = job.run(model).seconds / job.run(SVC()).seconds - 1
        is_known = np.isin(job.y_test, model.classes_)
        X, y = job.X_test[is_known], job.y_test[is_known]
        ours, theirs = model.predict_proba(X), peer.fit(job.X, job.y).predict_proba(X)
        losses.append(log_loss(y, ours, labels=model.classes_) / log_loss(y, theirs, labels=model.classes_))
    added = pd.Series(added)
    yield Row("Probabilities: fits added, mean", added.mean(), at_most=1)
    yield Row("Probabilities: fits added, worst", added.max(), at_most=1, note=added.idxmax())
    note = f"at worst {max(losses):.3f}"
    yield Row("Probabilities: log loss over scikit-learn's", geometric_mean(losses), at_most=1.01, note=note)


def run(options):
    step = 5 if options.quick else 1
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        SVCCV(probability=True).fit(*noisy_problem(6000))  # warms up
        if paths := table_paths(options.tables)[::step]:
            jobs = [Job.of(path, 1500) for path in paths]
            yield from classification_rows(jobs)
            yield from probability_rows(jobs)
            yield from liquid_rows(jobs)
            if chosen := [job for job in jobs if job.name in LIBSVM_TABLES]:
                yield from libsvm_grid_rows(chosen)
        if paths := table_paths(options.tables, has_classes=False)[::step]:
            yield from regression_rows([Job.of(path, 1000) for path in paths])
        if not options.quick:
            yield from large_rows(10_000, 30)
            yield from large_rows(30_000, 5)
