"""Applying a model to a new table: the result's columns, its score if it has labels, and notes on it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline

from svmcurves._analysis.predictor import Predictor, plain_outputs
from svmcurves._analysis.scoring import class_finder, score_classes, score_quantities
from svmcurves._analysis.training.learner import Outputs
from svmcurves._core import checks
from svmcurves._core.errors import DataError
from svmcurves._core.options import option
from svmcurves._tables.kinds.quantity import Quantity
from svmcurves._tables.libsvm import SparseRows
from svmcurves._tables.matching import Expected, match_columns, match_sparse
from svmcurves._tables.messages import excerpt, lines_named
from svmcurves._tables.preparation import Cells
from svmcurves._tables.reader import as_table, read_source
from svmcurves._tables.reading import Reading
from svmcurves._tables.table import Table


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
) -> Applied:
    """Predict each row of a file or a frame, with any model that `load_model` gives."""
    predictor: Predictor | None = getattr(model, "_predictor", None)
    classes = getattr(model, "classes_", None)
    if scores and classes is None and predictor is None:
        raise DataError(
            "Scores are for a classifier or a model of `svmcurves fit`, and this file holds a regression."
        )
    positive_place = _positive_place(model, threshold, positive, note)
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
        outputs = predictor(predictor.with_subjects(cells, named))
    if isinstance(cells, Cells):
        _note_outside(expected, cells, table)

    predicted = outputs.predicted
    if positive_place is not None:
        predicted = np.where(
            outputs.chances[:, positive_place] >= threshold, positive_place, 1 - positive_place
        )
    result = {"prediction": predicted if classes is None else classes[predicted]}
    if scores and classes is not None:
        result |= _score_columns(model, outputs, note)
    copies = {table.names[j]: table.columns[j].typed for j in kept}
    if clashes := copies.keys() & result.keys():
        raise DataError(
            f"{option('keep')}: the result has its own column {excerpt(clashes.pop())}. Rename yours."
        )

    if label_place is None:
        return Applied(copies | result, {} if classes is None else {"accuracy": None}, [])
    if classes is None:
        return Applied(copies | result, *score_quantities(table, label_place, predicted))
    scored = score_classes(table.labels(label_place), result["prediction"], classes, exact=reading.exact_text)
    return Applied(copies | result, *scored)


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
    note(f"A row is called {excerpt(classes[place])} if that has a probability of {threshold:g} or more.")
    return int(place)


def _score_columns(model: Any, outputs: Outputs, note: Callable[[str], None]) -> dict[str, Any]:
    classes = model.classes_.tolist()
    if (
        outputs.chances.size
        and np.any(outputs.chances.argmax(axis=1) != outputs.predicted)
        and _last_step(model).class_weight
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
