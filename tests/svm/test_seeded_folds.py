"""Seeded folds against scikit-learn's own, solved tightly and independently."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.base import clone
from sklearn.datasets import make_classification, make_friedman1
from sklearn.metrics import get_scorer, make_scorer, matthews_corrcoef
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneOut,
    ShuffleSplit,
    StratifiedKFold,
    TimeSeriesSplit,
    cross_val_predict,
    cross_val_score,
)

from svmcurves import SVC, SVCCV, SVR, SVRCV
from svmcurves._svm import seeded_folds, tuner


@pytest.fixture
def tight(monkeypatch):
    """With the tolerance out of the way, every score must be scikit-learn's."""
    monkeypatch.setattr(tuner, "TIGHTEST", 2e-5)
    monkeypatch.setattr(tuner, "usual_tolerance", lambda training: 0.0)


def classes(count, size=240, seed=0):
    shares = np.arange(1, count + 1) / np.arange(1, count + 1).sum()
    return make_classification(
        size,
        6,
        n_informative=5,
        n_redundant=0,
        n_classes=count,
        weights=list(shares),
        flip_y=0.1,
        random_state=seed,
    )


def split_scores(model):
    return np.array([model.cv_results_[f"split{k}_test_score"][0] for k in range(model.n_splits_)])


def independent(peer, X, y, splits, scoring, weights=None):
    scores = []
    for train, test in splits:
        fitted = clone(peer).fit(X[train], y[train], None if weights is None else weights[train])
        weighted = {} if weights is None else {"sample_weight": weights[test]}
        scores.append(get_scorer(scoring)(fitted, X[test], y[test], **weighted))
    return np.array(scores)


@pytest.mark.parametrize(
    ("count", "scoring"),
    [
        *((2, name) for name in ("accuracy", "balanced_accuracy", "roc_auc", "f1", "average_precision")),
        *(
            (5, name)
            for name in ("accuracy", "balanced_accuracy", "f1_macro", make_scorer(matthews_corrcoef))
        ),
    ],
)
def test_each_score_is_scikit_learns(tight, count, scoring):
    X, y = classes(count)
    splits = list(StratifiedKFold(4).split(X, y))
    model = SVCCV([3], [0.1], cv=splits, scoring=scoring).fit(X, y)
    peer = svm.SVC(C=3, gamma=0.1, tol=1e-7)
    assert split_scores(model) == pytest.approx(independent(peer, X, y, splits, scoring), abs=1e-9)
    assert model.score(X + 0.3, y) == pytest.approx(get_scorer(scoring)(peer.fit(X, y), X + 0.3, y), abs=1e-9)


@pytest.mark.parametrize(
    "scoring", ["r2", "neg_mean_absolute_error", "neg_root_mean_squared_error", "neg_median_absolute_error"]
)
def test_each_score_of_numbers_is_scikit_learns(tight, scoring):
    X, y = make_friedman1(200, noise=1, random_state=0)
    splits = list(KFold(4).split(X))
    model = SVRCV([30], [0.5], epsilons=[0.4], cv=splits, scoring=scoring).fit(X, y + 1e6)
    expected = independent(svm.SVR(C=30, gamma=0.5, epsilon=0.4, tol=1e-7), X, y, splits, scoring)
    assert split_scores(model) == pytest.approx(expected, abs=3e-4)


@pytest.mark.parametrize("seed", range(40))
def test_random_combinations_of_options(tight, monkeypatch, seed):
    rng = np.random.default_rng(seed)
    count, kernel = [0, 2, 4][seed % 3], str(rng.choice(["rbf", "rbf", "linear", "poly"]))
    X, y = classes(count, 150, seed) if count else make_friedman1(150, 6, noise=1, random_state=seed)
    X[:10], y[:6] = X[10:20], y[10:16]  # twins, which a user's splits may part
    X *= rng.random(X.shape) < 0.8
    weights = rng.integers(1, 4, len(y)).astype(float) if rng.random() < 0.5 else None
    splitter = [
        KFold(3),
        ShuffleSplit(2, train_size=0.5, test_size=0.3, random_state=seed),
        TimeSeriesSplit(2),
    ]
    splits = list(splitter[rng.integers(3)].split(X))
    splits[0] = np.r_[splits[0][0], splits[0][0][:9]], splits[0][1]  # a bootstrap repeats rows
    options, C = {"kernel": kernel, "coef0": 1, "degree": 2}, float(rng.choice([0.3, 5]))
    if count:
        options["class_weight"] = [None, {1: 3.0}, "balanced" if weights is None else None][rng.integers(3)]
    if seed % 4 == 3:  # as when SMO finds a problem too slow
        monkeypatch.setattr(seeded_folds, "solve_folds", lambda *_: None)
        monkeypatch.setattr(seeded_folds, "_REFIT_GAP", 1e-8)
    model = SVCCV(**options) if count else SVRCV(epsilons=[0.1], **options)
    model.set_params(Cs=[C], gammas=None if kernel == "linear" else [0.2], cv=splits, n_jobs=seed % 2 + 1)
    model.set_params(cache_size=float(rng.choice([0.01, 100])))
    model.fit(sparse.csr_array(X) if rng.random() < 0.4 else X, y, weights)
    peer = (svm.SVC if count else svm.SVR)(C=C, gamma=0.2, tol=1e-5, **options)  # tighter, it can cycle
    expected = independent(peer, X, y, splits, "accuracy" if count else "r2", weights)
    assert split_scores(model) == pytest.approx(expected, abs=3e-4)


def test_without_an_intercept_and_from_a_matrix(tight):
    X, y = classes(3)
    matrix, folds = rbf_kernel(X, gamma=0.1), KFold(3)
    for options in ({"fit_intercept": False}, {"break_ties": True}):
        model = SVCCV([2], kernel="precomputed", cv=folds, **options).fit(matrix, y)
        assert split_scores(model) == pytest.approx(
            cross_val_score(SVC(C=2, gamma=0.1, **options), X, y, cv=folds)
        )


@pytest.mark.slow
@pytest.mark.parametrize("count", [0, 2, 6])
def test_the_usual_tolerance_changes_few_predictions(count):
    X, y = classes(count, 1200) if count else make_friedman1(1200, noise=1, random_state=0)
    folds = KFold(5)
    for C, gamma in ((0.01, 0.01), (1, 0.2), (300, 0.02), (100, 3)):
        model = SVCCV([C], [gamma]) if count else SVRCV([C], [gamma], epsilons=[0.1])
        expected = cross_val_score((SVC if count else SVR)(C=C, gamma=gamma), X, y, cv=folds).mean()
        assert model.set_params(cv=folds).fit(X, y).best_score_ == pytest.approx(expected, abs=0.008)


@pytest.mark.parametrize("offset", [0, 3, 1e4])
@pytest.mark.parametrize("scoring", ["accuracy", "top_k_accuracy"])
def test_a_linear_kernels_votes_do_not_depend_on_the_origin(scoring, offset):
    X, y = classes(4, 400)
    folds = StratifiedKFold(4)
    expected = cross_val_score(svm.SVC(C=0.05, kernel="linear"), X, y, cv=folds, scoring=scoring).mean()
    model = SVCCV([0.05], kernel="linear", cv=folds, scoring=scoring).fit(X + offset, y)
    assert model.best_score_ == pytest.approx(expected, abs=0.008)


def test_a_weak_model_does_not_remember_its_held_out_rows():
    """At a small C the values lie within the usual tolerance, where a seeded fold would hardly move."""
    X, y, folds = np.random.default_rng(0).standard_normal((1000, 30)), np.arange(1000) % 5 == 0, KFold(5)
    expected = cross_val_score(svm.SVC(C=0.1, gamma=0.03, tol=1e-7), X, y, cv=folds, scoring="roc_auc").mean()
    found = SVCCV([0.1], [0.03], cv=folds, scoring="roc_auc").fit(X, y).best_score_
    assert found == pytest.approx(expected, abs=0.02)


def test_a_class_that_a_fold_lacks_is_never_predicted(tight):
    X, y = classes(4)
    order = np.argsort(y, kind="stable")
    X, y, folds = X[order], y[order], KFold(5)
    expected = cross_val_score(svm.SVC(C=3, gamma=0.1, tol=1e-7), X, y, cv=folds)
    assert split_scores(SVCCV([3], [0.1], cv=folds).fit(X, y)) == pytest.approx(expected)


def test_single_held_out_rows_are_pooled(tight):
    X, y = make_friedman1(40, noise=1, random_state=0)
    predicted = cross_val_predict(svm.SVR(C=30, gamma=0.5, tol=1e-7), X, y, cv=LeaveOneOut())
    model = SVRCV([30], [0.5], epsilons=[0.1], cv=LeaveOneOut()).fit(X, y)
    assert model.best_score_ == pytest.approx(1 - np.mean((y - predicted) ** 2) / y.var(), abs=1e-4)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_copies_and_groups_stay_in_one_fold(form):
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((200, 5)).repeat(3, axis=0), rng.integers(2, size=200).repeat(3)
    near, groups = X + 1e-3 * rng.standard_normal(X.shape), [f"person {k // 3}" for k in range(600)]
    model = SVCCV([10], [3])
    assert model.fit(form(X), y).best_score_ < 0.6
    assert model.fit(form(near), y, groups=groups).best_score_ < 0.6
    assert model.fit(form(near), y).best_score_ > 0.9  # the leak that the groups prevent
    assert model.set_params(cv=GroupKFold(4)).fit(form(near), y, groups=groups).best_score_ < 0.6


def test_sparse_and_dense_rows_draw_the_same_folds(tight):
    X, y = classes(3)
    X = np.hstack([X * (np.abs(X) > 1), np.zeros((len(X), 300))])
    dense, thin = (
        SVCCV([3], [0.1], probability=True).fit(form(X), y) for form in (np.array, sparse.csr_array)
    )
    assert split_scores(dense).tolist() == split_scores(thin).tolist()
    assert dense.predict_proba(X) == pytest.approx(thin.predict_proba(X), abs=0.01)
