"""A whole model as an ONNX graph, from a table's columns to its predictions. docs/deploy.md describes it."""

from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from svmcurves._analysis.predictor import Predictor
from svmcurves._analysis.training.learner import Learner
from svmcurves._core.graph import Graph, Tensor
from svmcurves._svm.graph import Answer, estimator_graph, finished, machine_graph
from svmcurves._tables.kinds.quantity import Quantity
from svmcurves._tables.preparer import TablePreparer


def to_onnx(model: Any) -> Any:
    """Return the `onnx.ModelProto` of any model that `load_model` gives."""
    if not isinstance(model, Pipeline):
        return estimator_graph(model)
    graph = Graph()
    if hasattr(model, "_predictor"):
        return finished(graph, _routed(model._predictor, graph), model)
    X = None if isinstance(model[0], TablePreparer) else graph.input("X", width=model.n_features_in_)
    for _, step in model.steps[:-1]:
        X = step._preparation.exported(graph) if X is None else _standardized(step, X)
    return finished(graph, machine_graph(model[-1], X), model)


def _standardized(scaler: Any, X: Tensor) -> Tensor:
    return (X - (scaler.mean_ if scaler.with_mean else 0)) / (scaler.scale_ if scaler.with_std else 1)


def _routed(predictor: Predictor, graph: Graph) -> Answer:
    new = _answer(predictor.new, graph)
    if predictor.known is None:
        return new
    subjects = predictor.subject_kind
    is_known = subjects.exported_places(graph, sorted(subjects.known - {""})) >= 0
    pairs = zip(_answer(predictor.known, graph), new, strict=True)
    return Answer(*(None if other is None else np.where(is_known, own, other) for own, other in pairs))


def _answer(learner: Learner, graph: Graph) -> Answer:
    predicted, chances, _ = machine_graph(learner.machine, learner.preparation.exported(graph))
    if not learner.class_count:
        kinds = {kind.name: kind for kind in learner.preparation.kinds if isinstance(kind, Quantity)}
        for line in learner.continuations:
            predicted = predicted + line(kinds[line.column].exported_values(graph))
        predicted = np.maximum(predicted, learner.floor)
        return Answer(predicted, bounds=learner.bounds(predicted))
    if chances is not None and learner.calibration is not None:
        chances = learner.calibration(chances)
    if learner.predicts_likeliest:
        predicted = learner.favoured(chances).argmax(axis=1, keepdims=True)
    return Answer(predicted, chances)
