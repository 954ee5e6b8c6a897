"""`to_sklearn` and `gamma_`. The exported model predicts with LIBSVM, so it checks our sums too."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.metrics.pairwise import laplacian_kernel

from svmcurves import SVC, SVCCV, SVR, SVRCV, DataError, PolynomialSVC, kernels, load_model, save_model

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning", "ignore:The best")
KERNELS = [
    {},
    {"kernel": "linear"},
    {"kernel": "poly", "degree": 2, "coef0": 1.5},
    {"kernel": "poly", "degree": 3},
    {"kernel": "sigmoid", "coef0": -0.5},
    {"kernel": kernels.RBF(0.3)},
    {"kernel": "precomputed"},
    {"kernel": laplacian_kernel},
]


def rows(classes, seed=0):
    rng = np.random.default_rng(seed)
    X = 3 * rng.standard_normal((120, 6)) * (rng.random((120, 6)) < 0.6) * [1, 1, 1, 1, 1, 0]
    field = X[:, 0] + X[:, 1] * X[:, 2] / 3 + rng.standard_normal(120)
    return X, np.array(list("abcde"))[
        field.argsort().argsort() * classes // 120
    ] if classes else 50 + 7 * field


def assert_agrees(model, X):
    peer = model.to_sklearn()
    assert type(peer) is (svm.SVC if is_classifier(model) else svm.SVR)
    assert b"svmcurves" not in pickle.dumps(peer)
    peer = pickle.loads(pickle.dumps(peer))
    if not is_classifier(model):
        np.testing.assert_allclose(peer.predict(X), model.predict(X), rtol=1e-8)
        return peer
    np.testing.assert_allclose(peer.decision_function(X), model.decision_function(X), rtol=1e-7, atol=1e-8)
    assert np.array_equal(peer.predict(X), model.predict(X))
    assert hasattr(peer, "predict_proba") == hasattr(model, "predict_proba")
    if hasattr(model, "predict_proba"):  # LIBSVM stops its coupling at 0.005
        np.testing.assert_allclose(peer.predict_proba(X), model.predict_proba(X), atol=0.01)
    return peer


@pytest.mark.parametrize("seed", range(64))
def test_any_model_leaves_with_its_predictions(seed, tmp_path):
    rng = np.random.default_rng(seed)
    classes, options = [0, 2, 3, 5][seed // 16], KERNELS[seed % 8] | {"fit_intercept": rng.random() < 0.8}
    (X, y), new, kernel = rows(classes), rows(classes, 1)[0] + 0.1, options.get("kernel")
    if kernel == "precomputed":
        X, new = laplacian_kernel(X), laplacian_kernel(new, X)
    elif not callable(kernel) or isinstance(kernel, kernels.Kernel):
        form = [np.asarray, sparse.csr_array, lambda X: pd.DataFrame(X).add_prefix("x")][rng.integers(3)]
        X, new = form(X), form(new)
    if classes:
        options |= {"probability": rng.random() < 0.5, "class_weight": rng.choice([None, "balanced"])}
        options |= [{}, {"break_ties": True}, {"decision_function_shape": "ovo"}][rng.integers(3)]
    plain, tuned = (SVC, SVCCV) if classes else (SVR, SVRCV)
    model = (tuned(Cs=[0.1, 1], **options) if seed % 16 > 7 else plain(**options)).fit(
        X, y, sample_weight=rng.integers(3, size=120)
    )
    assert_agrees(model, new)
    if kernel is not laplacian_kernel:
        save_model(model, tmp_path / "model")
        assert_agrees(load_model(tmp_path / "model"), new)


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_its_attributes_are_those_of_a_refit(classes, form):
    X, y = rows(classes)
    model = (SVC if classes else SVR)(kernel="linear", C=0.3, tol=1e-7).fit(form(X), y)
    peer = assert_agrees(model, form(X))
    again = clone(peer).fit(form(X), y)
    np.testing.assert_allclose(
        sparse.csr_array(peer.coef_).toarray(), sparse.csr_array(again.coef_).toarray(), atol=1e-4
    )
    np.testing.assert_allclose(peer.intercept_, again.intercept_, atol=1e-4)
    assert peer.n_support_.shape == again.n_support_.shape


def test_edge_cases_leave():
    X, y = rows(3)
    assert_agrees(PolynomialSVC(gamma="scale", coef0=1).fit(X, y), X)
    assert_agrees(PolynomialSVC(degree=1).fit(X, y), X)
    assert_agrees(SVC(C=np.inf).fit(X, X[:, 0] > 0), X)
    for form in np.asarray, sparse.csr_array:
        assert_agrees(SVR(epsilon=1e3).fit(form(X), X[:, 0]), form(X))
    weighted = SVC().fit(X, y, sample_weight=y != "b")
    assert np.array_equal(weighted.to_sklearn().predict(X), weighted.predict(X))


@pytest.mark.parametrize(
    "model", [PolynomialSVC(), SVC(kernel=kernels.Laplace()), SVR(kernel=kernels.ArcCosine())]
)
def test_another_kernel_is_refused_with_those_that_can_leave(model):
    with pytest.raises(NotFittedError):
        model.to_sklearn()
    with pytest.raises(DataError, match="'rbf', 'linear', 'poly'"):
        model.fit(rows(2)[0], np.arange(120) % 2).to_sklearn()


def test_a_model_that_needs_more_digits_is_refused():
    X, y = rows(2)
    model = SVC(kernel="poly", gamma=1, coef0=1, tol=1e-8).fit(X + 2000, y)
    with pytest.raises(DataError, match="lose too many digits"):
        model.to_sklearn()


@pytest.mark.parametrize("options", [{}, {"gamma": "auto"}, {"gamma": 0.2}])
@pytest.mark.parametrize("kernel", ["rbf", "poly", "sigmoid"])
def test_gamma_is_scikit_learns(kernel, options):
    X, y = rows(2)
    expected = svm.SVC(kernel=kernel, **options).fit(X, y)._gamma
    assert SVC(kernel=kernel, **options).fit(X, y).gamma_ == pytest.approx(expected, rel=1e-13)
    assert SVR(kernel=kernel, **options).fit(X, X[:, 0]).gamma_ == pytest.approx(expected, rel=1e-13)


def test_gamma_is_none_where_the_kernel_has_none():
    X, y = rows(2)
    assert [
        one.fit(X, y).gamma_ for one in (SVC(kernel="linear"), PolynomialSVC(), SVCCV(kernel="linear"))
    ] == [None] * 3


def test_old_files_have_gamma_and_leave_or_say_why_not(data):
    left = 0
    for path in (data / "formats").glob("model_v*/*.model"):
        model, X = load_model(path), json.loads((path.parent / "expected.json").read_text())[path.name]["X"]
        if hasattr(model, "steps"):
            continue
        assert model.gamma_ is None or model.gamma_ > 0
        try:
            assert_agrees(model, pd.DataFrame(X) if isinstance(X, dict) else np.array(X))
        except DataError:
            continue
        left += 1
    assert left >= 7


def test_probabilities_are_not_dropped_where_scikit_learn_has_none(monkeypatch):
    model = SVC(probability=True).fit(*rows(2))
    monkeypatch.setattr("sklearn.svm.SVC.get_params", lambda self, deep=True: {})
    with pytest.raises(DataError, match="to_onnx"):
        model.to_sklearn()
