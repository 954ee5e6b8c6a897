"""Saving and loading fitted models. docs/formats.md describes the file."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from svmcurves._core import checks
from svmcurves._core.errors import DataError
from svmcurves._core.kernel import Kernel
from svmcurves._estimator.classifier import PolynomialSVC
from svmcurves._estimator.machines import Machines
from svmcurves._estimator.preparer import Encoding, TablePreparer
from svmcurves._estimator.standardizer import Standardizer
from svmcurves._io.archive import damaged, read_archive, write_archive
from svmcurves._io.atomic import StrPath
from svmcurves._solver.monomials import count_up_to
from svmcurves._solver.precise.features import PreciseFunction
from svmcurves._solver.solution import DecisionFunction, KernelSum

_SHARED = ("n_features_in_", "feature_names_in_")
_ATTRIBUTES = {
    "PolynomialSVC": (
        *_SHARED, "classes_", "class_weight_", "C_", "support_", "support_vectors_", "n_support_",
        "dual_coef_", "intercept_", "objective_", "duality_gap_", "margin_", "n_iter_",
    ),
    "StandardScaler": (*_SHARED, "mean_", "var_", "scale_", "n_samples_seen_"),
    "TablePreparer": (),
}  # fmt: skip
_CLASSES = {cls.__name__: cls for cls in (PolynomialSVC, StandardScaler, TablePreparer)}


def save_model(model: Any, path: StrPath) -> None:
    """Write a fitted model to a file, atomically and without pickle.

    Args:
        model: A `PolynomialSVC`, a `Pipeline` of a `StandardScaler` and one, or what `load_model` gave.
        path: Where to write. The name is used as given.
    """
    steps = model.steps if isinstance(model, Pipeline) else [(None, model)]
    if type(steps[-1][1]) is not PolynomialSVC or any(
        type(step) not in _CLASSES.values() for _, step in steps
    ):
        raise DataError(
            "model must be a PolynomialSVC, or a Pipeline of a StandardScaler and a PolynomialSVC."
        )
    if not steps[-1][1].__sklearn_is_fitted__():
        raise DataError("model is not fitted. Call fit first.")
    arrays: dict[str, Any] = {}
    write_archive(path, {"steps": [_pack(_describe(name, step), arrays) for name, step in steps]}, arrays)


def load_model(path: StrPath) -> Any:
    """Read a model that predicts exactly as it did when it was saved.

    One from `svmcurves fit` is a `Pipeline` that takes a DataFrame with the training table's columns.
    """
    header, arrays = read_archive(path)
    try:
        records = [_unpack(record, arrays) for record in header["steps"]]
        steps = [(record["name"], _rebuild(record)) for record in records]
        _require(isinstance(steps[-1][1], PolynomialSVC), "it holds no classifier")
    except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        raise damaged(path, error) from None
    return steps[0][1] if steps[0][0] is None else Pipeline(steps)


def _describe(name: str | None, step: Any) -> dict[str, Any]:
    kind = type(step).__name__
    fitted = {
        attribute: getattr(step, attribute) for attribute in _ATTRIBUTES[kind] if hasattr(step, attribute)
    }
    record = {"name": name, "kind": kind, "parameters": step.get_params(), "fitted": fitted}
    if isinstance(step, TablePreparer):
        encoding, standardizer = step.encoding_, step.standardizer_
        record |= {"numeric": encoding.numeric, "levels": encoding.levels}
        record |= {"means": standardizer.means, "inverse_spreads": standardizer.inverse_spreads}
    if isinstance(step, PolynomialSVC):
        machines = step._machines
        record |= {"kernel": vars(machines.kernel), "pairs": machines.pairs, "columns": machines.columns}
        record["functions"] = [
            {
                "precise": isinstance(one, PreciseFunction),
                "weights": one.weights,
                "intercept": one.intercept,
                "rows": one.rows,
            }
            for one in machines.functions
        ]
    return record


def _rebuild(record: Mapping[str, Any]) -> Any:
    step = _CLASSES[record["kind"]](**record["parameters"])
    for attribute in _ATTRIBUTES[record["kind"]]:
        if attribute in record["fitted"]:
            setattr(step, attribute, record["fitted"][attribute])
    if isinstance(step, TablePreparer):
        step.encoding_ = Encoding(record["numeric"], record["levels"])
        step.standardizer_ = Standardizer(record["means"], record["inverse_spreads"])
        _require(
            record["means"].shape == record["inverse_spreads"].shape == (len(step.encoding_.names),),
            "its columns disagree",
        )
    if isinstance(step, PolynomialSVC):
        kernel, columns = Kernel(**record["kernel"]), record["columns"]
        checks.integer("degree", kernel.degree, 1, checks.MAX_DEGREE)
        width = step.n_features_in_ if columns is None else len(columns)
        functions = tuple(_function(entry, kernel, width) for entry in record["functions"])
        pairs, known = record["pairs"], range(len(step.classes_))
        _require(
            0 < len(pairs) == len(functions) and all(a in known and b in known for a, b in pairs),
            "its classes disagree",
        )
        step._machines = Machines(kernel, functions, pairs, columns)
    return step


def _function(entry: Mapping[str, Any], kernel: Kernel, width: int) -> DecisionFunction:
    """Shapes are checked here, because the compiled loops do not check them."""
    rows, weights = entry["rows"], entry["weights"]
    terms = count_up_to(width, kernel.degree) if rows is None else rows.shape[0]
    _require(
        weights.shape == (2,) * entry["precise"] + (terms,) and weights.dtype == float,
        "its weights have the wrong shape",
    )
    _require(
        entry["precise"] if rows is None else rows.shape == (terms, width) and rows.dtype == float,
        "its rows have the wrong shape",
    )
    if entry["precise"]:
        _require(entry["intercept"].shape == (2,), "its intercept has the wrong shape")
        return PreciseFunction(kernel.coefficients, weights, entry["intercept"], rows)
    return KernelSum(kernel.coefficients, weights, float(entry["intercept"]), rows)


def _require(condition: bool, cause: str) -> None:
    if not condition:
        raise ValueError(cause)


def _pack(value: Any, arrays: dict[str, Any]) -> Any:
    """JSON for `value`. What JSON lacks becomes an object with one key that starts with "$"."""
    if sparse.issparse(value):
        return {"$csr": _pack((value.data, value.indices, value.indptr, value.shape), arrays)}
    if isinstance(value, np.ndarray):
        if value.dtype.kind in "OT":
            return {"$objects": _pack(value.tolist(), arrays)}
        arrays[name := f"array{len(arrays)}"] = value
        return {"$array": name}
    if isinstance(value, np.generic):
        return _pack(value.item(), arrays)
    if isinstance(value, Mapping):
        if all(isinstance(name, str) and not name.startswith("$") for name in value):
            return {name: _pack(entry, arrays) for name, entry in value.items()}
        return {"$pairs": _pack(list(value.items()), arrays)}
    if isinstance(value, list | tuple):
        return [_pack(entry, arrays) for entry in value]
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": str(value)}
    if value is not None and not isinstance(value, str | int | float):
        raise DataError(
            f"A model file holds only numbers and text, and the model has a {type(value).__name__}."
        )
    return value


def _unpack(value: Any, arrays: Mapping[str, Any]) -> Any:
    if isinstance(value, list):
        return tuple(_unpack(entry, arrays) for entry in value)
    if not isinstance(value, dict):
        return value
    match {name: _unpack(entry, arrays) for name, entry in value.items()}:
        case {"$array": name}:
            return arrays[name]
        case {"$objects": entries}:
            return np.array(entries, dtype=object)
        case {"$pairs": pairs}:
            return dict(pairs)
        case {"$float": text}:
            return float(text)
        case {"$csr": (*parts, shape)}:
            matrix = sparse.csr_array(tuple(parts), shape=shape)
            matrix.check_format()
            return matrix
        case plain:
            return plain
