"""Applying a model to a new table: the result's columns, its score if it has labels, and notes on it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline

from svmcurves._analysis.drift import drift_notes
from svmcurves._analysis.findings import Findings
from svmcurves._analysis.predictor import Predictor, plain_outputs
from svmcurves._analysis.reasons import reason_columns
from svmcurves._analysis.scoring import Metric, class_finder, score_classes, score_quantities
from svmcurves._analysis.training.interval import COVERAGE
from svmcurves._analysis.training.learner import Outputs
from svmcurves._analysis.training.recipe import predictions
from svmcurves._core import checks
from svmcurves._core.errors import DataError
from svmcurves._core.options import option
from svmcurves._core.types import Floats
from svmcurves._tables.kinds.quantity import Quantity
from svmcurves._tables.libsvm import SparseRows
from svmcurves._tables.matching import Expected, match_columns, match_sparse
from svmcurves._tables.messages import excerpt, lines_named
from svmcurves._tables.preparation import Cells
from svmcurves._tables.reader import as_table, read_source
from svmcurves._tables.reading import Reading
from svmcurves._tables.table import Table

_LUCK = 2.0  # standard errors
_FEWEST_TO_JUDGE = 30  # labelled rows; fewer do not show their own scatter


class Applied(NamedTuple):
    columns: dict[str, Any]
    scores: dict[str, Any]  # on the table's own labels
    sentences: list[str]  # the same for people


def apply_model(
    model: Any,
    source: Any,
    reading: Reading,
    note: Callable[[str], None],
    *,
    keep: Sequence[str] = (),
    scores: bool = True,
    threshold: float | None = None,
    positive: object = None,
    label: str | None = None,
    explain: int = 0,
) -> Applied:
    """Predict each row of a file or a frame, with any model that `load_model` gives."""
    predictor: Predictor | None = getattr(model, "_predictor", None)
    classes = getattr(model, "classes_", None)
    if scores and classes is None and predictor is None:
        raise DataError(
            "Scores are for a classifier or a model of `svmcurves fit`, and this file holds a regression."
        )
    legend: list[str] = []  # how to read the result, which is no cause for a warning
    positive_place = _positive_place(model, threshold, positive, legend.append)
    expected = Expected.of(model)
    reading = replace(reading, exact_text=reading.exact_text or expected.is_exact)
    found = read_source(source, reading, note, expected.hints)
    table = as_table(found, note, labels_only=True)
    kept = table.places(keep, "keep")
    label_place: int | None = 0
    if isinstance(found, SparseRows):
        named, cells = table, match_sparse(found, expected, note)
    else:
        named, cells, label_place = match_columns(table, expected, label, kept)
    if predictor is None:
        outputs = plain_outputs(expected, cells, with_scores=scores or threshold is not None)
    else:
        cells = predictor.with_subjects(cells, named)
        outputs = predictor(cells)
        for sentence in drift_notes(model._findings.profile, expected.preparation, cells):
            note(sentence)
    if isinstance(cells, Cells):
        _note_outside(expected, cells, table)

    predicted = outputs.predicted
    if positive_place is not None:
        predicted = np.where(
            outputs.chances[:, positive_place] >= threshold, positive_place, 1 - positive_place
        )
    result = {"prediction": predicted if classes is None else classes[predicted]}
    if scores and classes is not None:
        result |= _score_columns(model, outputs, legend.append)
    if scores and outputs.bounds.size:
        result |= {"low": outputs.bounds[:, 0], "high": outputs.bounds[:, 1]}
    if explain != 0:
        result |= reason_columns(predictor, cells, named, explain, classes, predicted)
    copies = {table.names[j]: table.columns[j].typed for j in kept}
    if clashes := copies.keys() & result.keys():
        raise DataError(
            f"{option('keep')}: the result has its own column {excerpt(clashes.pop())}. Rename yours."
        )

    if label_place is None:
        return Applied(copies | result, {} if classes is None else {"accuracy": None}, legend)
    if classes is None:
        truth, measured, sentences = score_quantities(table, label_place, predicted)
    else:
        labels = table.labels(label_place)
        truth, measured, sentences = score_classes(
            labels, result["prediction"], classes, exact=reading.exact_text
        )
    applied = Applied(copies | result, measured, [*sentences, *legend])
    if predictor is not None and not np.isnan(truth).all():
        _compare_with_promise(model._findings, outputs._replace(predicted=predicted), truth, applied)
    return applied


def _compare_with_promise(findings: Findings, outputs: Outputs, truth: Floats, applied: Applied) -> None:
    """Add the model's leading metric on the labelled rows, beside that of its held-out rows."""
    is_known = ~np.isnan(truth)
    outputs = Outputs(*(values[is_known] for values in outputs))
    truth = truth[is_known]
    metric = Metric(findings.metric)
    found = predictions(outputs, truth.astype(np.intp) if metric.has_classes else truth)
    value = metric.measure(found)
    promised = findings.scores[f"cv_{metric}"]
    if math.isnan(value):  # the AUC of one class
        return
    applied.scores.update({metric.value: value, f"promised_{metric}": promised})
    # Both figures scatter, each by its own number of rows.
    luck = metric.standard_error(found, np.arange(len(truth)))
    luck *= math.sqrt(1 + len(truth) / findings.scores["held_out_rows"])
    loss = promised - value if metric is Metric.AUC else value - promised
    is_worse = loss > _LUCK * luck and len(truth) >= _FEWEST_TO_JUDGE
    applied.sentences.append(
        f"The {metric.noun} is {metric.show(value)} here, and was {metric.show(promised)} on the held-out "
        "rows." + (" That is worse beyond luck, so consider fitting again." if is_worse else "")
    )
    if outputs.bounds.size:
        covered = float(np.mean((outputs.bounds[:, 0] <= truth) & (truth <= outputs.bounds[:, 1])))
        applied.scores["coverage"] = covered
        applied.sentences.append(f"The {COVERAGE:.0%} intervals hold {covered:.0%} of the true values.")


def _last_step(model: Any) -> Any:
    return model[-1] if isinstance(model, Pipeline) else model


def _positive_place(
    model: Any, threshold: float | None, positive: object, note: Callable[[str], None]
) -> int | None:
    """Return the place of the class that the threshold is for, if there is one."""
    flag = option("threshold")
    if threshold is None:
        if positive is not None:
            raise DataError(f"{option('positive')} names the class for {flag}, which is missing.")
        if getattr(model, "catch", None):
            _note_threshold(model.classes_[model[-1]._rarer_class], model.scores_["threshold"], note)
        return None
    checks.number(flag, threshold, 0, 1)
    classes = getattr(model, "classes_", None)
    if classes is None or len(classes) != 2:
        found = "is a regression" if classes is None else f"has {len(classes)}"
        raise DataError(f"{flag} needs two classes, and the model {found}.")
    if not hasattr(model, "predict_proba"):
        raise DataError(f"{flag} needs probabilities. Fit the model with {option('probability', True)}.")
    names = [str(name) for name in classes]
    listed = " or ".join(map(excerpt, names))
    place = _last_step(model)._rarer_class
    if positive is not None:
        if (name := class_finder(names, exact=False)(str(positive))) is None:
            raise DataError(f"{option('positive')} must be {listed}; got {excerpt(positive)}.")
        place = names.index(name)
    if place is None:
        raise DataError(
            f"This older model file does not say which class was rarer. Pass {option('positive')} {listed}."
        )
    _note_threshold(classes[place], threshold, note)
    return int(place)


def _note_threshold(name: Any, threshold: float, note: Callable[[str], None]) -> None:
    note(f"A row is called {excerpt(name)} if that has a probability of {threshold:.3g} or more.")


def _score_columns(model: Any, outputs: Outputs, note: Callable[[str], None]) -> dict[str, Any]:
    classes = model.classes_.tolist()
    if (
        outputs.chances.size
        and np.any(outputs.chances.argmax(axis=1) != outputs.predicted)
        and _last_step(model).class_weight
        and not getattr(model, "catch", None)
    ):
        note("The class weights favour rare classes, so a prediction may not be the likeliest class.")
    if len(classes) == 2:
        note(f"A positive score means {excerpt(classes[1])}.")
        columns = {"score": outputs.scores[:, 1]}
    else:
        columns = {f"score_{name}": column for name, column in zip(classes, outputs.scores.T, strict=True)}
    return columns | {
        f"probability_{name}": one for name, one in zip(classes, outputs.chances.T, strict=False)
    }


def _note_outside(expected: Expected, cells: Cells, table: Table) -> None:
    for kind in expected.preparation.kinds:
        if (
            isinstance(kind, Quantity)
            and kind.is_used
            and (is_outside := kind.outside(cells.columns[kind.name])).any()
        ):
            table.note(
                f"Column {excerpt(kind.name)} lies outside what the model learned in {is_outside.sum():,} of "
                f"the rows, so their predictions are less sure: {lines_named(table.lines[is_outside])}."
            )
