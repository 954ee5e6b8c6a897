"""Saving and loading fitted models. docs/formats.md describes the file."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from svmcurves._analysis.archive import damaged, pack, read_archive, unpack, write_archive
from svmcurves._analysis.findings import Findings
from svmcurves._analysis.model import TableModel
from svmcurves._analysis.predictor import Predictor
from svmcurves._analysis.training.calibration import Calibration
from svmcurves._analysis.training.continuation import Continuation
from svmcurves._analysis.training.interval import Interval
from svmcurves._analysis.training.learner import Learner
from svmcurves._core import checks
from svmcurves._core.errors import DataError
from svmcurves._core.files import StrPath
from svmcurves._core.migrations import upgrade_model_step
from svmcurves._core.rows import Matrix
from svmcurves._solver.gram.precomputed import PrecomputedKernel
from svmcurves._solver.gram.scaled import GeometricKernel, ScaledKernel, ScaledSeries
from svmcurves._solver.monomials import count_up_to
from svmcurves._solver.precise.features import PreciseFunction
from svmcurves._svm.cells.embedding import Embedding
from svmcurves._svm.cells.local_fits import LocalFits
from svmcurves._svm.cells.machine import CellSVM
from svmcurves._svm.cells.partition import Partition
from svmcurves._svm.estimator import Estimator
from svmcurves._svm.machines import Machines
from svmcurves._svm.polynomial_svc import PolynomialSVC
from svmcurves._svm.splits import is_count
from svmcurves._svm.svc import SVC
from svmcurves._svm.svr import SVR
from svmcurves._svm.tuned import SVCCV, SVRCV, Tuned
from svmcurves._tables.preparation import Preparation
from svmcurves._tables.preparer import TablePreparer
from svmcurves.kernels._kernel import Kernel
from svmcurves.kernels._stored import KERNELS, kernel_from_record, model_record

_SHARED = ("n_features_in_", "feature_names_in_")
_ESTIMATOR = (
    *_SHARED, "support_", "support_vectors_", "n_support_", "dual_coef_", "intercept_", "objective_",
    "duality_gap_", "n_iter_", "gamma_", "fit_status_", "shape_fit_",
)  # fmt: skip
_CLASSIFIER = ("classes_", "class_weight_", "C_", "margin_")
_SEARCH = ("C_", "best_params_", "best_score_", "best_index_", "n_splits_", "cv_results_")
_ATTRIBUTES = {
    "PolynomialSVC": (*_ESTIMATOR, *_CLASSIFIER),
    "SVC": (*_ESTIMATOR, *_CLASSIFIER),
    "SVR": _ESTIMATOR,
    "SVCCV": (*_ESTIMATOR, *_CLASSIFIER, *_SEARCH),
    "SVRCV": (*_ESTIMATOR, *_SEARCH, "epsilon_"),
    "CellSVM": (*_SHARED, "classes_", "_scale", "_shares", "_order", "_rarer_class"),
    "StandardScaler": (*_SHARED, "mean_", "var_", "scale_", "n_samples_seen_"),
    "TablePreparer": ("notes_", "n_features_in_"),
}
_CLASSES = {
    cls.__name__: cls
    for cls in (PolynomialSVC, SVC, SVR, SVCCV, SVRCV, CellSVM, StandardScaler, TablePreparer)
}


def save_model(model: Any, path: StrPath) -> None:
    """Write a fitted model to a file, atomically and without pickle.

    Args:
        model: A `TableModel`. Or one of this package's estimators, alone or in a `Pipeline` after a
            `StandardScaler` or a `TablePreparer`. Its kernel must not be a function of your own.
        path: Where to write. The name is used as given.

    Example:
        >>> save_model(SVC().fit([[0], [1]], ["low", "high"]), "tiny.model")
        >>> load_model("tiny.model").predict([[0.9]]).tolist()
        ['high']
    """
    steps = model.steps if isinstance(model, Pipeline) else [(None, model)]
    last = steps[-1][1]
    if not isinstance(last, Estimator | CellSVM) or any(
        type(step) not in _CLASSES.values() for _, step in steps
    ):
        raise DataError(
            "model must be an svmcurves estimator, such as SVC, alone or in a Pipeline after a "
            "StandardScaler or a TablePreparer."
        )
    if isinstance(last, Estimator) and last._is_callable:
        raise DataError(
            "A model with a callable kernel cannot be saved, because a model file holds no code. "
            "Use one of svmcurves.kernels, or kernel='precomputed'."
        )
    if not last.__sklearn_is_fitted__():
        raise DataError("model is not fitted. Call fit first.")
    arrays: dict[str, Any] = {}
    header = {"steps": [pack(_describe(name, step), arrays) for name, step in steps]}
    if isinstance(model, TableModel):
        header["table"] = pack(_table_record(model), arrays)
    write_archive(path, header, arrays)


def load_model(path: StrPath) -> Any:
    """Read a model that predicts exactly as it did when it was saved.

    One from `fit` or `svmcurves fit` is a `TableModel`.
    """
    header, arrays = read_archive(path)
    try:
        records = [
            upgrade_model_step(unpack(record, arrays), header["version"], KERNELS)
            for record in header["steps"]
        ]
        steps = [(record["name"], _rebuild(record)) for record in records]
        _require(isinstance(steps[-1][1], Estimator | CellSVM), "it holds no estimator")
        for name, step in steps[:-1]:
            _require(isinstance(name, str) and isinstance(steps[-1][0], str), "its steps have no names")
            _check_preparation(step, steps[-1][1].n_features_in_)
        if "table" in header:
            return _table_model(unpack(header["table"], arrays), *(step for _, step in steps))
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError) as error:
        raise damaged(path, error) from None
    return steps[0][1] if len(steps) == 1 and steps[0][0] is None else Pipeline(steps)


def _table_record(model: TableModel) -> dict[str, Any]:
    """What a table's model has beyond its two steps."""
    predictor = model._predictor
    learners = [_learner_record(predictor.new)]
    if (known := predictor.known) is not None:
        own_steps = {"preparation": known.preparation.record(), "machine": _describe(None, known.machine)}
        learners.append(_learner_record(known) | own_steps)
    record = {"options": _parameters(model), "findings": vars(model._findings), "learners": learners}
    return record | {"subject": predictor.subject}


def _learner_record(learner: Learner) -> dict[str, Any]:
    record = {name: value for name, value in vars(learner).items() if name not in ("preparation", "machine")}
    return record | {"calibration": learner.calibration and vars(learner.calibration)}


def _table_model(record: Mapping[str, Any], preparer: TablePreparer, machine: Any) -> TableModel:
    new, *known = record["learners"]
    learners = [_learner(new, preparer._preparation, machine)]
    learners += [
        _learner(one, Preparation.from_record(one["preparation"]), _rebuild(one["machine"])) for one in known
    ]
    model = TableModel(**_arguments(record["options"]))
    model._findings = Findings(**record["findings"])
    model._preparer = preparer
    model._predictor = Predictor(*learners, subject=record["subject"])
    return model


def _learner(record: Mapping[str, Any], preparation: Preparation, machine: Any) -> Learner:
    calibration = record["calibration"] and Calibration(**record["calibration"])
    continuations = tuple(Continuation(*one) for one in record["continuations"])
    parts = {
        "preparation": preparation,
        "machine": machine,
        "calibration": calibration,
        "continuations": continuations,
        "interval": record.get("interval") and Interval(*record["interval"]),
    }
    learner = Learner(**{**record, **parts})
    learner.on_features(np.zeros((1, len(preparation.names))))  # a damaged record fails here
    return learner


def _describe(name: str | None, step: Any) -> dict[str, Any]:
    kind = type(step).__name__
    fitted = {
        attribute: getattr(step, attribute) for attribute in _ATTRIBUTES[kind] if hasattr(step, attribute)
    }
    record: dict[str, Any] = {"name": name, "kind": kind, "parameters": _parameters(step), "fitted": fitted}
    if isinstance(step, TablePreparer):
        record |= step._preparation.record()
        record |= {"label": step._label, "layout": step._layout, "exact_text": step._is_exact}
    if isinstance(step, Estimator):
        record["machines"] = _machines_to_record(step._machines)
    if isinstance(step, CellSVM):
        record |= {
            "embedding": vars(step._embedding),
            "fits": vars(step._fits) | {"partition": vars(step._fits.partition)},
        }
    if isinstance(step, SVC):
        record |= {"present": step._present, "sigmoids": step._sigmoids, "rarer": step._rarer_class}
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


def _arguments(stored: Mapping[str, Any]) -> dict[str, Any]:
    parameters = dict(stored)
    if isinstance(parameters.get("kernel"), Mapping):
        parameters["kernel"] = kernel_from_record(parameters["kernel"])
    return parameters


def _rebuild(record: Mapping[str, Any]) -> Any:
    step = _CLASSES[record["kind"]](**_arguments(record["parameters"]))
    for attribute in _ATTRIBUTES[record["kind"]]:
        if attribute in record["fitted"]:
            setattr(step, attribute, record["fitted"][attribute])
    if hasattr(step, "feature_names_in_"):
        _require(step.feature_names_in_.shape == (step.n_features_in_,), "its columns disagree")
    if isinstance(step, TablePreparer):
        step._preparation = Preparation.from_record(record)
        step._label = str(record["label"])
        step._layout = tuple(map(str, record["layout"]))
        step._is_exact = record["exact_text"] is True
    if isinstance(step, CellSVM):
        step._embedding = Embedding(**record["embedding"])
        step._fits = LocalFits(**record["fits"] | {"partition": Partition(**record["fits"]["partition"])})
        step._outputs(np.zeros((1, step.n_features_in_)))  # a damaged record fails here
    if isinstance(step, SVC):
        _restore_classifier(step, record)
    elif isinstance(step, Estimator):
        step._machines = _machines_from_record(record["machines"], step.n_features_in_, 1)
    if isinstance(step, Estimator):
        step._settings(step._budget())  # checks the arguments
        step._match_sparse_types()
    if isinstance(step, Tuned):
        step.cv_results_["params"] = list(step.cv_results_["params"])
    return step


def _check_preparation(step: Any, width: int) -> None:
    if isinstance(step, TablePreparer):
        _require(len(step.get_feature_names_out()) == width, "its columns disagree")
        parts = list(vars(step._preparation.scaling).values())
    else:
        parts = [step.mean_] if step.with_mean else []
        if step.with_std:
            parts.append(step.scale_)
        _require(step.n_features_in_ == width, "its columns disagree")
    for part in parts:
        _check_floats(part.astype(float), (width,), "columns")


def _restore_classifier(model: SVC, record: Mapping[str, Any]) -> None:
    present, sigmoids = record["present"], record["sigmoids"]
    are_numbers = present.ndim == 1 and present.dtype.kind == "i"
    are_known = are_numbers and bool(np.isin(present, range(len(model.classes_))).all())
    _require(are_known and len(present) > 1 and model.classes_.ndim == 1, "its classes disagree")
    machines = _machines_from_record(record["machines"], model.n_features_in_, len(present))
    if sigmoids is not None:
        _check_floats(sigmoids, (2, len(machines.intercepts)), "probabilities")
    model._rarer_class = record["rarer"]
    _require(model._rarer_class in (None, *range(len(model.classes_))), "its classes disagree")
    model._machines = machines
    model._present = present
    model._sigmoids = sigmoids


_MOST_BITS = 100_000  # of an exponent; degree 20 on the longest rows gives about 60,000


def _machines_to_record(machines: Machines) -> dict[str, Any]:
    return {
        "kernel": machines.kernel.record(),
        "support": machines.support,
        "counts": machines.counts,
        "weights": machines.weights,
        "intercepts": machines.intercepts,
        "precise": [
            {"pair": pair, "weights": one.weights, "intercept": one.intercept, "rows": one.rows}
            for pair, one in machines.precise.items()
        ],
        "columns": machines.columns,
        "stays_sparse": machines.stays_sparse,
    }


def _machines_from_record(record: Mapping[str, Any], width: int, classes: int) -> Machines:
    """A regression counts as one class. Shapes are checked here, since predicting does not check them."""
    kernel = _kernel(record["kernel"])
    support = record["support"]
    counts = record["counts"]
    columns = record["columns"]
    are_counts = counts.shape == (classes,) and counts.dtype.kind == "i" and counts.min() >= 0
    _require(are_counts, "its classes disagree")
    size = int(counts.sum())
    pairs = max(classes * (classes - 1) // 2, 1)
    _check_floats(record["weights"], (max(classes - 1, 1), size), "weights")
    _check_floats(record["intercepts"], (pairs,), "intercepts", finite=False)
    if kernel.given_matrix is not None:
        _check_floats(support, (size, 1), "support vectors")
        _require(columns is None and bool(np.all((support >= 0) & (support < width))), "its rows disagree")
    else:
        _check_floats(support, (size, width), "support vectors")
    if columns is not None:
        in_order = columns.ndim == 1 and columns.dtype.kind == "i" and bool(np.all(np.diff(columns) > 0))
        _require(in_order and columns[0] >= 0 and columns[-1] < width, "its columns disagree")
        width = len(columns) + kernel.needs_lengths
    precise = {
        checks.integer("pair", entry["pair"], 0, pairs - 1): _precise_function(entry, kernel, width)
        for entry in record["precise"]
    }
    stays_sparse = checks.flag("stays_sparse", record["stays_sparse"]) and columns is not None
    return Machines(
        kernel, support, counts, record["weights"], record["intercepts"], precise, columns, stays_sparse
    )


def _require(condition: bool, cause: str) -> None:
    if not condition:
        raise ValueError(cause)


def _check_floats(values: Matrix, shape: tuple[int, ...], name: str, *, finite: bool = True) -> None:
    _require(values.shape == shape and values.dtype == float, f"its {name} have the wrong shape")
    cells = values.data if sparse.issparse(values) else values
    _require(not finite or bool(np.isfinite(cells).all()), f"its {name} are not finite")


def _kernel(record: Mapping[str, Any]) -> ScaledKernel:
    exponent = checks.integer("exponent", record["exponent"], -_MOST_BITS, _MOST_BITS)
    if "amplitudes" in record:
        amplitudes = checks.positive_array("amplitudes", record["amplitudes"], allow_zero=True)
        checks.integer("degree", len(amplitudes) - 1, 1, checks.MAX_DEGREE)
        bits = checks.integer("input_exponent", record["input_exponent"], -_MOST_BITS, _MOST_BITS)
        return ScaledSeries(amplitudes=tuple(amplitudes.tolist()), input_exponent=bits, exponent=exponent)
    checks.integer("exponent", exponent, -1022, 1024)
    if "precomputed" in record:
        return PrecomputedKernel(exponent=exponent)
    width = checks.integer("width", record["width"], 1)
    return GeometricKernel(kernel=kernel_from_record(record["kernel"]), width=width, exponent=exponent)


def _precise_function(entry: Mapping[str, Any], kernel: ScaledKernel, width: int) -> PreciseFunction:
    rows = entry["rows"]
    _require(kernel.has_precise_values, "its kernel has no precise form")
    if rows is None and kernel.series:
        terms = count_up_to(width, kernel.series.degree)
    else:
        terms = len(rows)
        _check_floats(rows, (terms, width), "rows")
    _check_floats(entry["weights"], (2, terms), "weights")
    _check_floats(entry["intercept"], (2,), "intercepts")
    return PreciseFunction(kernel, entry["weights"], entry["intercept"], rows)
