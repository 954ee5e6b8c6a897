"""A fitted model as one of scikit-learn's own, which needs nothing from this package.

scikit-learn has no way to build a model from its coefficients. So one is fitted to two rows, which sets the
private attributes that its version has, and those that hold the model are then replaced.
"""

import math
import warnings
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import svm
from sklearn.base import is_classifier

from svmcurves._core.errors import DataError
from svmcurves._core.rows import Matrix, dense
from svmcurves._core.types import Floats
from svmcurves._svm.machines import Machines

_CHECKED_ROWS = 100
_AGREEMENT = 1e-6  # of the largest value, or of the margin
# They mean the same in scikit-learn, so that a clone can be fitted again.
_SHARED = ("class_weight", "decision_function_shape", "break_ties", "shrinking", "cache_size", "tol")


def to_sklearn(model: Any) -> Any:
    machines: Machines = model._machines
    has_classes = is_classifier(model)
    is_sparse = sparse.issparse(machines.support)
    has_probabilities = has_classes and model._sigmoids is not None
    peer = _blank(svm.SVC() if has_classes else svm.SVR(), is_sparse, has_probabilities)
    own = model.get_params(deep=False)
    peer.set_params(**{name: own[name] for name in _SHARED if name in own}, **_kernel_arguments(model))
    peer.C = model.C_ if hasattr(model, "C_") else model.C
    peer._gamma = model.gamma_ or 0.0
    _copy_machines(model, peer, is_sparse)
    if has_classes:
        _copy_classes(model, peer)
    else:
        peer.epsilon = model.epsilon_ if hasattr(model, "epsilon_") else model.epsilon
    for name in ("n_features_in_", "feature_names_in_", "shape_fit_", "n_iter_", "fit_status_"):
        vars(peer).pop(name, None)
        if hasattr(model, name):
            setattr(peer, name, getattr(model, name))
    if callable(peer.kernel):
        peer._BaseLibSVM__Xfit = model._training_rows
    elif peer.kernel != "precomputed":
        _check(machines, peer)
    return peer


def _blank(peer: Any, is_sparse: bool, has_probabilities: bool) -> Any:
    if has_probabilities:
        if "probability" not in peer.get_params():
            raise DataError(
                "From scikit-learn 1.11 on, its SVC cannot hold probabilities. Use to_onnx(), which keeps "
                "them, or fit with probability=False."
            )
        peer.probability = True
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # of the end of `probability`
        return peer.fit(sparse.csr_matrix(np.eye(2)) if is_sparse else np.eye(2), [0, 1])


def _kernel_arguments(model: Any) -> dict[str, Any]:
    kernel = model._checked_kernel()
    if kernel is None:
        return {"kernel": model.kernel}
    arguments: dict[str, Any] | None = kernel.libsvm_arguments()
    if arguments is None:
        raise DataError(
            f"scikit-learn has no kernel like {kernel!r}. These can be converted: 'rbf', 'linear', 'poly', "
            "'sigmoid', 'precomputed' and a function. For 'poly' from PolynomialSVC, give it a gamma."
        )
    return arguments if model.gamma_ is None else arguments | {"gamma": model.gamma_}


def _copy_machines(model: Any, peer: Any, is_sparse: bool) -> None:
    """LIBSVM's function for a pair of classes is positive for the earlier one, and ours for the later."""
    machines: Machines = model._machines
    sign = -1.0 if is_classifier(model) else 1.0
    with np.errstate(over="ignore"):
        duals = np.ldexp(sign * machines.weights, -machines.kernel.exponent)
    has_rows = peer.kernel != "precomputed" and not callable(peer.kernel)
    rows = machines.support if has_rows else np.empty((0, 0))
    if is_sparse:
        form = type(peer.support_vectors_)
        rows, duals = _with_short_indices(form(rows, copy=True)), _with_every_cell(duals, form)
    peer.support_vectors_ = rows if is_sparse else np.array(rows, float, order="C")
    peer.support_ = np.array(model.support_, np.int32)
    peer._n_support = np.resize(machines.counts, max(len(machines.counts), 2)).astype(np.int32)
    peer._dual_coef_, peer._intercept_ = duals, sign * machines.intercepts
    shown = -1.0 if len(machines.counts) == 2 else 1.0  # scikit-learn turns two classes' public signs back
    peer.dual_coef_, peer.intercept_ = shown * duals, shown * peer._intercept_


def _copy_classes(model: Any, peer: Any) -> None:
    """Classes that the weights left out are never predicted, so they are dropped."""
    peer.classes_, peer.class_weight_ = model.classes_[model._present], model.class_weight_[model._present]
    if model._sigmoids is not None:  # LIBSVM's P(earlier class) is 1/(1 + exp(A × its value + B))
        peer._probA, peer._probB = -model._sigmoids[0], model._sigmoids[1].copy()


def _with_every_cell(values: Floats, form: type) -> Matrix:
    """LIBSVM reads a sparse model's coefficients as a dense block, so zeros must be stored too."""
    rows, width = values.shape
    return form((values.ravel(), np.tile(np.arange(width), rows), width * np.arange(rows + 1)), values.shape)


def _with_short_indices(rows: Matrix) -> Matrix:
    rows.indices, rows.indptr = rows.indices.astype(np.int32), rows.indptr.astype(np.int32)
    return rows


def _check(machines: Machines, peer: Any) -> None:
    """On some support vectors, since LIBSVM sums in double precision and in the rows' own units."""
    if not machines.support.shape[0] and not machines.precise:
        return
    rows = peer.support_vectors_[:: machines.support.shape[0] // _CHECKED_ROWS + 1]
    miss = math.inf
    if rows.shape[0]:
        ours = np.hstack([values for _, values in machines.decide(rows)])
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # the rows have no names
            theirs = peer._decision_function(rows) if is_classifier(peer) else peer.predict(rows)
        theirs = dense(theirs).T * (-1 if len(ours) > 1 else 1)
        miss = np.abs(theirs - ours).max() / (max(np.abs(ours).max(), is_classifier(peer)) or 1)
    if not miss <= _AGREEMENT:
        raise DataError(
            "scikit-learn would not give this model's predictions, because its sums lose too many digits. "
            "Standardize the columns or lower C, and fit again."
        )
