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
    from svmcurves._cli.matching import expected_columns, match_columns
    from svmcurves._estimator.persistence import load_model
    from svmcurves._io.cells import label_key
    from svmcurves._io.reader import read_table

    output.check(model, table)
    fitted = load_model(model)
    expected = expected_columns(fitted)
    rows = read_table(table, known_names=expected.layout, **asdict(file))
    features, label_place = match_columns(rows, expected, label)
    predictions = fitted.predict(features).tolist()
    accuracy = None
    if label_place is not None:
        pairs = [
            (truth, guess)
            for truth, guess in zip(rows.labels(label_place), predictions, strict=True)
            if truth is not None
        ]
        keys = {value: label_key(str(value)) for value in {value for pair in pairs for value in pair}}
        if pairs:
            right = sum(keys[truth] == keys[guess] for truth, guess in pairs)
            accuracy = right / len(pairs)
            note(f"Accuracy: {accuracy:.4f} ({right:,} of {len(pairs):,} labelled rows).")
        classes = {label_key(str(name)) for name in fitted.classes_}
        if strangers := sorted({truth for truth, _ in pairs if keys[truth] not in classes}):
            note(f"The model has never seen the labels {strangers[:5]}; their rows count as errors.")
    output.emit({"prediction": predictions}, {"accuracy": accuracy})
