"""`SVC` beside scikit-learn's."""

import inspect

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn import svm
from sklearn.datasets import load_digits, load_iris, make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import RFE
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel
from sklearn.model_selection import GridSearchCV, cross_val_score

from svmcurves import SVC, DataError, PolynomialSVC, kernels
from svmcurves._solver.builds import core
from svmcurves._svm.probabilities import couple

X, Y = load_iris(return_X_y=True)
X = X + 0.01 * np.random.default_rng(0).standard_normal(X.shape)  # twins share a dual value only here


def test_the_arguments_and_defaults_are_scikit_learns():
    ours, theirs = (inspect.signature(cls).parameters for cls in (SVC, svm.SVC))
    assert all(ours[name].default == one.default for name, one in theirs.items() if name != "probability")


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"gamma": "auto", "C": 20, "decision_function_shape": "ovo", "class_weight": {1: 3}},
        {"kernel": "linear", "shrinking": False},
        {"kernel": "poly", "coef0": 1, "degree": 2, "break_ties": True},
        {"kernel": laplacian_kernel},
    ],
)
def test_it_replaces_scikit_learns(options, classes):
    y, fresh = Y % classes, X[::-1] + np.random.default_rng(1).standard_normal(X.shape)
    ours, theirs = SVC(**options).fit(X, y), svm.SVC(tol=1e-9, **options).fit(X, y)
    assert np.array_equal(ours.predict(fresh), theirs.predict(fresh))
    np.testing.assert_allclose(ours.decision_function(fresh), theirs.decision_function(fresh), 5e-3, 5e-3)
    names = [
        "support_",
        "support_vectors_",
        "n_support_",
        "dual_coef_",
        "intercept_",
        "shape_fit_",
        "fit_status_",
    ]
    for name in names + ["coef_"] * (options.get("kernel") == "linear"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), 5e-3, 5e-3, err_msg=name)


@pytest.mark.parametrize("tol", [1, 1e-3, 1e-6])
def test_no_tolerance_is_less_accurate_than_scikit_learns(noisy, tol):
    rows, y = noisy(2000, 10)
    matrix, exact = rbf_kernel(rows, gamma=0.1), SVC(gamma=0.1, tol=1e-11).fit(rows, y)

    def misses(model):
        dual, decisions = model.dual_coef_[0], model.decision_function(rows)
        norm = dual @ matrix[np.ix_(model.support_, model.support_)] @ dual
        excess = norm / 2 + np.maximum(1 - y * decisions, 0).sum() - exact.objective_
        return np.array([excess, np.abs(decisions - exact.decision_function(rows)).max()])

    assert np.all(
        misses(SVC(gamma=0.1, tol=tol).fit(rows, y)) <= misses(svm.SVC(gamma=0.1, tol=tol).fit(rows, y))
    )


def test_ties_and_zeros_go_where_scikit_learn_sends_them():
    expected = svm.SVC(kernel="linear").fit([[-1], [1]], ["a", "b"]).predict([[0]])
    for model in (SVC(kernel="linear"), SVC(), PolynomialSVC(degree=1)):
        assert model.fit([[-1], [1]], ["a", "b"]).decision_function([[0]]) == 0
        assert model.predict([[0]]) == expected
    rows, y = make_blobs(random_state=27)
    grid = np.random.default_rng(0).uniform(rows.min(axis=0), rows.max(axis=0), (20_000, 2))
    plain, broken = (
        SVC(kernel="linear", break_ties=flag).fit(rows, y).predict(grid) for flag in (False, True)
    )
    assert np.any(plain != broken)
    assert np.array_equal(
        broken, svm.SVC(kernel="linear", break_ties=True, tol=1e-9).fit(rows, y).predict(grid)
    )
    with pytest.raises(DataError, match="break_ties"):
        SVC(break_ties=True, decision_function_shape="ovo").fit(rows, y).predict(rows)


@pytest.mark.parametrize("offset", [0, 1e7])
def test_linear_weights(offset):
    rows = np.column_stack([np.zeros(len(X)), X + offset])
    for given in (rows, sparse.csr_array(rows)):
        model = SVC(kernel="linear", decision_function_shape="ovo").fit(given, Y)
        assert sparse.issparse(model.coef_) == sparse.issparse(given)
        assert rows @ model.coef_.T + model.intercept_ == pytest.approx(
            model.decision_function(given), abs=1e-6
        )
    assert RFE(SVC(kernel="linear"), n_features_to_select=2).fit(rows, Y).support_.nonzero()[0].tolist() == [
        3,
        4,
    ]
    assert not hasattr(SVC().fit(X, Y), "coef_")


def test_precomputed_matrices_split_and_functions_take_any_rows():
    scores = cross_val_score(SVC(kernel="precomputed"), rbf_kernel(X), Y)
    assert np.array_equal(scores, cross_val_score(SVC(gamma="auto"), X, Y))

    def shared_letters(first, second):
        return np.array([[len(set(a) & set(b)) for b in second] for a in first])

    model = SVC(kernel=shared_letters).fit(["ab", "abc", "xy", "xyz"], [0, 0, 1, 1])
    assert model.predict(["cab", "zy"]).tolist() == [0, 1]


def test_a_class_without_weight_is_never_predicted():
    model = SVC(probability=True).fit(X, Y, Y != 1)
    expected = SVC().fit(X[Y != 1], Y[Y != 1])
    assert np.array_equal(model.predict(X), expected.predict(X))
    assert model.dual_coef_[:, 0] == pytest.approx([0, -expected.dual_coef_[0, 0]])
    assert not model.predict_proba(X)[:, 1].any()


def test_probabilities_are_near_the_true_ones():
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((3000, 2))
    truth = expit(2 * rows[:, 0] - 1)
    y = rng.random(3000) < truth
    for model in (SVC(kernel="linear", class_weight="balanced"), PolynomialSVC(degree=1)):
        found = model.set_params(probability=True).fit(rows, y).predict_proba(rows)[:, 1]
        assert np.abs(found - truth).mean() < 0.02
    overfitted = SVC(gamma=30, C=100, probability=True).fit(rows[:300], rng.random(300) < 0.5)
    assert np.abs(overfitted.predict_proba(rows) - 0.5).mean() < 0.08


def test_probabilities_of_many_classes():
    rows, y = load_digits(return_X_y=True)
    model = SVC(probability=True, random_state=0).fit(rows[:1200:2], y[:1200:2])
    found = model.predict_proba(rows[1:1200:2])
    assert log_loss(y[1:1200:2], found) < 0.3
    assert np.mean(found.argmax(axis=1) == model.predict(rows[1:1200:2])) > 0.98
    first, again, other = (
        SVC(probability=True, random_state=seed).fit(X, Y).predict_proba(X) for seed in (1, 1, 2)
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    assert SVC(probability=True).fit([[0], [1], [5]], [0, 1, 2]).predict_proba([[5]]).argmax() == 2
    assert not hasattr(SVC(), "predict_proba")


def test_the_sigmoid_and_the_coupling():
    rng = np.random.default_rng(0)
    values, weights = rng.standard_normal(200) + 5, rng.random(200)
    labels = rng.random(200) < expit(values - 5)
    peer = LogisticRegression(C=1e12, tol=1e-12).fit(values[:, None], labels, weights)
    assert core.fit_sigmoid(values, 1.0 * labels, weights) == pytest.approx(
        [peer.coef_[0, 0], peer.intercept_[0]], 1e-5
    )
    shares, (first, second) = np.array([0.1, 0.2, 0.3, 0.4]), np.triu_indices(4, 1)
    odds = np.log(shares[second] / shares[first])[:, None]
    assert couple(odds, np.array([np.ones(6), np.zeros(6)]), 4)[0] == pytest.approx(shares)


def test_verbose_reports_and_silence_is_the_default(capsys):
    SVC().fit(X, Y)
    assert capsys.readouterr() == ("", "")
    SVC(verbose=True).fit(X, Y)
    assert "gap" in capsys.readouterr().out


def test_a_kernels_settings_can_be_searched():
    search = GridSearchCV(SVC(kernel=kernels.RBF()), {"kernel__gamma": [1e4, 0.1]}, cv=2).fit(X, Y)
    assert search.best_estimator_.kernel == kernels.RBF(0.1)
    with pytest.raises(DataError, match="kernel__gamma"):
        SVC(kernel=kernels.RBF(), gamma=3).fit(X, Y)


@pytest.mark.parametrize(
    ("limit", "cause"), [({"max_time": 1e-6}, "are not calibrated"), ({"max_iter": 1}, "unfinished fits")]
)
def test_probabilities_from_unfinished_folds_get_a_warning(noisy, limit, cause):
    with pytest.warns(ConvergenceWarning) as found:
        SVC(probability=True, **limit).fit(*noisy(3000, 5))
    assert any(cause in str(one.message) for one in found)
    assert {one.filename for one in found} == {__file__}


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["a", np.nan, "b"], object),
        ["a", np.nan, "b"],
        ["a", None, "b"],
        np.array([0, np.nan, 1]),
        pd.Series(["a", None, "b"], dtype="string"),
        pd.Series(["a", None, "b"], dtype="category"),
        pd.Series([True, None, False], dtype="boolean"),
    ],
)
@pytest.mark.parametrize("kernel", ["rbf", rbf_kernel])
def test_missing_labels_are_named(labels, kernel):
    with pytest.raises(DataError, match=r"y has missing labels.* row 1"):
        SVC(kernel=kernel).fit(np.eye(3), labels)


@pytest.mark.parametrize(("labels", "key"), [(Y.astype(str), 1), (Y, "1")])
def test_a_weight_whose_key_has_another_type_is_named(labels, key):
    with pytest.raises(DataError, match=r"of type (int|text)\), but the labels are .* \(of type (text|int)"):
        SVC(class_weight={key: 4}).fit(X, labels)


def test_platts_targets_keep_separable_rows_from_certainty():
    rows, y = np.r_[-np.ones(8), np.ones(8)][:, None] + 1e-3 * X[:16, :1], np.arange(16) > 7
    found = SVC(kernel="linear", probability=True).fit(rows, y).predict_proba(rows)[:, 1]
    assert found == pytest.approx(np.where(y, 0.9, 0.1), abs=0.01)  # (8 + 1) / (8 + 2)


def test_the_sigmoid_has_no_offset_unless_the_rows_demand_one():
    rng = np.random.default_rng(0)
    values = rng.standard_normal(200)
    slope, offset = core.fit_sigmoid(values, 1.0 * (rng.random(200) < expit(2 * values)), np.ones(200))
    assert (slope, offset) == (pytest.approx(2, abs=0.6), 0)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("labels", ["ba", "ab", "cadb"])
def test_a_renamed_model_is_the_one_fitted_to_those_names(noisy, labels, form):
    X, codes = form(noisy(80)[0]), np.arange(80) % len(labels)
    labels = np.array(list(labels))
    renamed = SVC(probability=True).fit(X, codes)
    chances = renamed.predict_proba(X)
    renamed._rename(labels)
    direct = SVC().fit(X, labels[codes])
    assert renamed.decision_function(X) == pytest.approx(direct.decision_function(X), abs=1e-4)
    assert renamed.predict_proba(X) == pytest.approx(chances[:, np.argsort(labels)])
    assert renamed.to_sklearn().predict(X).tolist() == direct.predict(X).tolist()
    for name in ("support_", "n_support_", "intercept_", "objective_", "margin_"):
        assert getattr(renamed, name) == pytest.approx(getattr(direct, name), abs=1e-4)


@pytest.mark.parametrize(("classes", "seed"), [(2, 0), (2, 1), (2, 2), (3, 0)])
def test_probabilities_stay_sharp_where_any_intercept_is_optimal(classes, seed):
    random = np.random.default_rng(seed)
    y = random.choice(classes, 4000, p=[0.93, 0.07] if classes == 2 else [0.8, 0.13, 0.07])
    rows = 2 * np.eye(3)[y] + random.normal(size=(4000, 3))
    model = SVC(C=0.01, gamma=0.003, class_weight="balanced", probability=True).fit(rows[:803], y[:803])
    best = LogisticRegression().fit(rows[:803], y[:803])  # the true form of these probabilities
    ours, theirs = (log_loss(y[803:], one.predict_proba(rows[803:])) for one in (model, best))
    assert ours < 1.1 * theirs
