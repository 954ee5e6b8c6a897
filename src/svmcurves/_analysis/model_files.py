"""Saving and loading fitted models. docs/formats.md describes the file."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from svmcurves._analysis.archive import damaged, pack, read_archive, unpack, write_archive
from svmcurves._core.errors import DataError
from svmcurves._core.files import StrPath
from svmcurves._core.migrations import upgrade_model_kernels
from svmcurves._svm.base import Estimator
from svmcurves._svm.classifier import Classifier
from svmcurves._svm.libsvm_face import LibsvmFace
from svmcurves._svm.polynomial_svc import PolynomialSVC
from svmcurves._svm.splits import is_count
from svmcurves._svm.stored_machines import (
    check_floats,
    from_version_1,
    machines_from_record,
    machines_to_record,
    require,
)
from svmcurves._svm.svc import SVC
from svmcurves._svm.svccv import SVCCV
from svmcurves._svm.svr import SVR
from svmcurves._svm.svrcv import SVRCV
from svmcurves._svm.tuned import Tuned
from svmcurves._tables.prepare.preparer import (
    TablePreparer,
    feature_sources,
    preparer_record,
    restore_preparer,
)
from svmcurves.kernels._kernel import Kernel
from svmcurves.kernels._stored import KERNELS, kernel_from_record, model_record

_SHARED = ("n_features_in_", "feature_names_in_")
_ESTIMATOR = (
    *_SHARED, "support_", "support_vectors_", "n_support_", "dual_coef_", "intercept_", "objective_",
    "duality_gap_", "n_iter_", "gamma_",
)  # fmt: skip
_CLASSIFIER = ("classes_", "class_weight_", "C_", "margin_")
_LIBSVM = ("fit_status_", "shape_fit_")
_SEARCH = ("C_", "best_params_", "best_score_", "best_index_", "n_splits_", "cv_results_")
_ATTRIBUTES = {
    "PolynomialSVC": (*_ESTIMATOR, *_CLASSIFIER),
    "SVC": (*_ESTIMATOR, *_CLASSIFIER, *_LIBSVM),
    "SVR": (*_ESTIMATOR, *_LIBSVM),
    "SVCCV": (*_ESTIMATOR, *_CLASSIFIER, *_LIBSVM, *_SEARCH),
    "SVRCV": (*_ESTIMATOR, *_LIBSVM, *_SEARCH, "epsilon_"),
    "StandardScaler": (*_SHARED, "mean_", "var_", "scale_", "n_samples_seen_"),
    "TablePreparer": ("notes_", "n_features_in_"),
}
_CLASSES = {
    cls.__name__: cls for cls in (PolynomialSVC, SVC, SVR, SVCCV, SVRCV, StandardScaler, TablePreparer)
}


def save_model(model: Any, path: StrPath) -> None:
    """Write a fitted model to a file, atomically and without pickle.

    Args:
        model: One of this package's estimators, alone or in a `Pipeline` after a `StandardScaler` or a
            `TablePreparer`. Its kernel must not be a function of your own.
        path: Where to write. The name is used as given.

    Example:
        >>> save_model(SVC().fit([[0], [1]], ["low", "high"]), "tiny.model")
        >>> load_model("tiny.model").predict([[0.9]]).tolist()
        ['high']
    """
    steps = model.steps if isinstance(model, Pipeline) else [(None, model)]
    last = steps[-1][1]
    if not isinstance(last, Estimator) or any(type(step) not in _CLASSES.values() for _, step in steps):
        raise DataError(
            "model must be an svmcurves estimator, such as SVC, alone or in a Pipeline after a "
            "StandardScaler or a TablePreparer."
        )
    if isinstance(last, LibsvmFace) and last._is_callable:
        raise DataError(
            "A model with a callable kernel cannot be saved, because a model file holds no code. "
            "Use one of svmcurves.kernels, or kernel='precomputed'."
        )
    if not last.__sklearn_is_fitted__():
        raise DataError("model is not fitted. Call fit first.")
    arrays: dict[str, Any] = {}
    write_archive(path, {"steps": [pack(_describe(name, step), arrays) for name, step in steps]}, arrays)


def load_model(path: StrPath) -> Any:
    """Read a model that predicts exactly as it did when it was saved.

    One from `svmcurves fit` is a `Pipeline` that takes a DataFrame with the training table's columns.
    """
    header, arrays = read_archive(path)
    try:
        records = [unpack(record, arrays) for record in header["steps"]]
        steps = [(record["name"], _rebuild(record, header["version"])) for record in records]
        require(isinstance(steps[-1][1], Estimator), "it holds no estimator")
        for name, step in steps[:-1]:
            require(isinstance(name, str) and isinstance(steps[-1][0], str), "its steps have no names")
            _check_preparation(step, steps[-1][1].n_features_in_)
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError) as error:
        raise damaged(path, error) from None
    return steps[0][1] if len(steps) == 1 and steps[0][0] is None else Pipeline(steps)


def _describe(name: str | None, step: Any) -> dict[str, Any]:
    kind = type(step).__name__
    fitted = {
        attribute: getattr(step, attribute) for attribute in _ATTRIBUTES[kind] if hasattr(step, attribute)
    }
    record: dict[str, Any] = {"name": name, "kind": kind, "parameters": _parameters(step), "fitted": fitted}
    if isinstance(step, TablePreparer):
        record |= preparer_record(step)
    if isinstance(step, Estimator):
        record["machines"] = machines_to_record(step._machines)
    if isinstance(step, Classifier):
        record |= {"present": step._present, "sigmoids": step._sigmoids, "old_ties": step._has_old_ties}
        record["rarer"] = step._rarer_class
    return record


def _parameters(step: Any) -> dict[str, Any]:
    parameters = dict(step.get_params())
    if isinstance(parameters.get("kernel"), Kernel):
        parameters["kernel"] = model_record(parameters["kernel"])
    if isinstance(parameters.get("random_state"), np.random.RandomState):  # it plays no part in predicting
        parameters["random_state"] = None
    if isinstance(step, Tuned):  # nor do splitters and scorers, which are code
        parameters["cv"] = step.cv if is_count(step.cv) else step.n_splits_
        parameters["scoring"] = None if callable(step.scoring) else step.scoring
        for name in {"Cs", "gammas", "epsilons"}.intersection(parameters):
            if np.iterable(parameters[name]) and not isinstance(parameters[name], str):
                parameters[name] = list(parameters[name])
    return parameters


def _rebuild(record: Mapping[str, Any], version: int) -> Any:
    upgrade_model_kernels(record, version, KERNELS)
    parameters = dict(record["parameters"])
    if isinstance(parameters.get("kernel"), Mapping):
        parameters["kernel"] = kernel_from_record(parameters["kernel"])
    step = _CLASSES[record["kind"]](**parameters)
    for attribute in _ATTRIBUTES[record["kind"]]:
        if attribute in record["fitted"]:
            setattr(step, attribute, record["fitted"][attribute])
    if hasattr(step, "feature_names_in_"):
        require(step.feature_names_in_.shape == (step.n_features_in_,), "its columns disagree")
    if isinstance(step, TablePreparer):
        restore_preparer(step, record)
    if isinstance(step, Classifier):
        _restore_classifier(step, from_version_1(record) if version == 1 else record)
    elif isinstance(step, Estimator):
        step._machines = machines_from_record(record["machines"], step.n_features_in_, 1)
    if isinstance(step, Estimator):
        step._options()
        step.gamma_ = record["fitted"].get("gamma_") or step._used_gamma()  # files before version 3 lack it
    if isinstance(step, Tuned):
        step.cv_results_["params"] = list(step.cv_results_["params"])
    if isinstance(step, LibsvmFace) and sparse.issparse(step.dual_coef_):
        step.dual_coef_ = sparse.csr_matrix(step.dual_coef_)
        step.support_vectors_ = sparse.csr_matrix(step.support_vectors_)
    return step


def _check_preparation(step: Any, width: int) -> None:
    if isinstance(step, TablePreparer):
        require(len(step.get_feature_names_out()) == width, "its columns disagree")
        require(set(feature_sources(step)) <= set(step.schema_.needed), "its columns disagree")
        parts = list(vars(step.standardizer_).values()) if hasattr(step, "standardizer_") else []
    else:
        parts = [step.mean_] * bool(step.with_mean) + [step.scale_] * bool(step.with_std)
        require(step.n_features_in_ == width, "its columns disagree")
    for part in parts:
        check_floats(part.astype(float), (width,), "columns")


def _restore_classifier(model: Classifier, record: Mapping[str, Any]) -> None:
    present, sigmoids = record["present"], record["sigmoids"]
    known = (
        present.ndim == 1 and present.dtype.kind == "i" and np.isin(present, range(len(model.classes_))).all()
    )
    require(bool(known) and len(present) > 1 and model.classes_.ndim == 1, "its classes disagree")
    machines = machines_from_record(record["machines"], model.n_features_in_, len(present))
    if sigmoids is not None:
        check_floats(sigmoids, (2, len(machines.intercepts)), "probabilities")
    model._rarer_class = record.get("rarer")
    require(model._rarer_class in (None, *range(len(model.classes_))), "its classes disagree")
    model._has_old_ties = record.get("old_ties") is True
    model._machines, model._present, model._sigmoids = machines, present, sigmoids
