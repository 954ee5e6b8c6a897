"""`svmcurves predict`."""

from dataclasses import asdict
from pathlib import Path

from svmcurves._cli.options import FileFlags
from svmcurves._cli.output import Output, note


def predict(
    model: Path,
    table: Path,
    /,
    *,
    label: str | None = None,
    file: FileFlags = FileFlags(),
    output: Output = Output(),
) -> None:
    """Predict the class of each row of a table, and report the accuracy if it has labels.

    Args:
        model: A file from `svmcurves fit` or `save_model`.
        table: The rows. Columns are matched by name, or without a header by position.
        label: The labels' column, if its name is not the training table's.
    """
    from svmcurves._estimator.evaluation import count_right
    from svmcurves._estimator.persistence import load_model
    from svmcurves._tables.matching import expected_columns, match_columns
    from svmcurves._tables.reader import read_cells

    output.check(model, table)
    fitted = load_model(model)
    expected = expected_columns(fitted)
    rows = read_cells(table, known_names=expected.layout, **asdict(file))
    features, label_place = match_columns(rows, expected, label, note)
    predictions = fitted.predict(features).tolist()
    accuracy = None
    if label_place is not None:
        right, labelled, strangers = count_right(rows.labels(label_place), predictions, fitted.classes_)
        if labelled:
            accuracy = right / labelled
            note(f"Accuracy: {accuracy:.4f} ({right:,} of {labelled:,} labelled rows).")
        if strangers:
            note(f"The model has never seen the labels {strangers[:5]}; their rows count as errors.")
    output.emit({"prediction": predictions}, {"accuracy": accuracy})
