"""`svmcurves predict`."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from svmcurves._cli.options import FileFlags
from svmcurves._cli.output import Output, note, notes_last
from svmcurves._core.errors import DataError
from svmcurves._tables.messages import TableWarning, excerpt


def predict(
    model: Path,
    table: Path,
    /,
    *,
    keep: tuple[str, ...] = (),
    scores: bool = False,
    threshold: float | None = None,
    positive: str | None = None,
    label: str | None = None,
    file: FileFlags = FileFlags(),
    output: Output = Output(),
) -> None:
    """Predict the class or the number of each row of a table, and say how well if it has labels.

    Args:
        model: A file from `svmcurves fit` or `save_model`.
        table: The rows. Columns are matched by name, or without a header by position.
        keep: Columns to copy to the result as they are typed, such as an identifier.
        scores: Add the scores, and the probabilities of a model from `--tune` or `--probability`.
        threshold: Of two classes, predict the positive one if its probability is at least this.
        positive: That class. The default is the one that was rarer in training.
        label: The labels' column, if its name is not the training table's.
    """
    from svmcurves._analysis.model_files import load_model
    from svmcurves._analysis.scoring import score_classes, score_quantities
    from svmcurves._tables.prepare.matching import Expected, match_columns, match_sparse
    from svmcurves._tables.read.libsvm import SparseRows
    from svmcurves._tables.read.reader import as_table, read_file

    output.check(model, table)
    fitted = load_model(model)
    has_classes = hasattr(fitted, "classes_")
    if scores and not has_classes:
        raise DataError(f"--scores is for a classifier, and {model} holds a regression.")
    rule = _rule(fitted, threshold, positive)
    expected = Expected.of(fitted)
    reading = replace(file.reading(), exact_text=file.exact_text or expected.schema.exact_text)
    with notes_last() as remarks:
        remark = remarks.append
        found = read_file(table, reading, remark, expected.layout)
        rows = as_table(found, remark, labels_only=True)
        kept = rows.places(keep, "keep")
        label_place: int | None = 0
        if isinstance(found, SparseRows):
            features = match_sparse(found, expected, remark)
        else:
            features, label_place = match_columns(rows, expected, label, kept)
        predictions = rule(features).tolist()
        if expected.is_from_file and has_classes:  # where labels are text
            predictions = list(map(str, predictions))
        result = {"prediction": predictions} | (_scores(fitted, features, remark) if scores else {})
        copies = {rows.names[j]: rows.columns[j].typed for j in kept}
        if clashes := copies.keys() & result.keys():
            raise DataError(f"--keep: the result has its own column {excerpt(clashes.pop())}. Rename yours.")

        details: dict[str, Any] = {}
        sentences: list[str] = []
        if label_place is not None and has_classes:
            labels = rows.labels(label_place)
            details, sentences = score_classes(labels, predictions, fitted.classes_, exact=reading.exact_text)
        elif label_place is not None:
            details, sentences = score_quantities(rows, label_place, predictions)
        output.emit(copies | result, {"accuracy": None} | details)
        for sentence in sentences:
            note(sentence)


def _rule(model: Any, threshold: float | None, positive: str | None) -> Callable[[Any], Any]:
    """From the rows to their predictions."""
    import numpy as np

    from svmcurves._core import checks

    if threshold is None:
        if positive is not None:
            raise DataError("--positive names the class for --threshold, which is missing.")
        return cast(Callable[[Any], Any], model.predict)
    least, classes = checks.number("--threshold", threshold, 0, 1), getattr(model, "classes_", None)
    if classes is None or len(classes) != 2:
        found = "is a regression" if classes is None else f"has {len(classes)}"
        raise DataError(f"--threshold needs two classes, and the model {found}.")
    if not hasattr(model, "predict_proba"):
        raise DataError("--threshold needs probabilities. Fit the model with --tune or --probability.")
    place = _positive_place(model, positive)
    note(f"A row is called {excerpt(classes[place])} if that has a probability of {least:g} or more.")
    return lambda rows: classes[np.where(model.predict_proba(rows)[:, place] >= least, place, 1 - place)]


def _positive_place(model: Any, positive: str | None) -> int:
    from svmcurves._analysis.scoring import class_finder

    svm = model[-1] if hasattr(model, "steps") else model
    names = [str(name) for name in svm.classes_]
    listed = " or ".join(map(excerpt, names))
    if positive is None and svm._rarer_class is None:
        raise DataError(
            f"This older model file does not say which class was rarer. Pass --positive {listed}."
        )
    if positive is None:
        return int(svm._rarer_class)
    if (name := class_finder(names, exact=False)(positive)) is None:
        raise DataError(f"--positive must be {listed}; got {excerpt(positive)}.")
    return names.index(name)


def _scores(model: Any, features: Any, remark: Callable[[str], None]) -> dict[str, Any]:
    classes = model.classes_.tolist()
    svm = model[-1] if hasattr(model, "steps") else model
    svm.set_params(decision_function_shape="ovr")
    with warnings.catch_warnings(action="ignore", category=TableWarning):  # predicting gave them
        values = model.decision_function(features)
        chances = model.predict_proba(features).T if hasattr(model, "predict_proba") else ()
    if len(classes) == 2:
        remark(f"A positive score means {excerpt(classes[1])}.")
    else:
        remark("A score counts the pairs that its class wins, so probabilities rank the rows more finely.")
    if len(chances) and svm.class_weight is not None:
        remark("The class weights favour rare classes, so a prediction may not be the likeliest class.")
    names = ["score"] if len(classes) == 2 else [f"score_{name}" for name in classes]
    columns = dict(zip(names, values.reshape(len(values), -1).T, strict=True))
    return columns | {f"probability_{name}": column for name, column in zip(classes, chances, strict=False)}
