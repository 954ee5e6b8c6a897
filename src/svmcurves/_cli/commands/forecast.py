"""`svmcurves forecast`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

from svmcurves._cli.options import ColumnFlags, FileFlags, flag, number_or_word, whole_numbers
from svmcurves._cli.output import Output, check_output, note, print_table, printable
from svmcurves._core.errors import DataError
from svmcurves._storage.atomic import write_text
from svmcurves._tables.writer import to_records

_EXAMPLE_PILOT = 200


def forecast(
    table: Path | None = None,
    /,
    *,
    sizes: str | None = None,
    target_error: float | None = None,
    positive: str | None = None,
    degree: int = 2,
    C: Annotated[str, flag("The classifier's C: a number, or `auto`.", "--C")] = "auto",
    compare_kernels: bool = False,
    report: Path | None = None,
    example: Literal["digits"] | None = None,
    seed: int = 0,
    columns: ColumnFlags = ColumnFlags(),
    file: FileFlags = FileFlags(),
    output: Output = Output(),
) -> None:
    """Forecast what more labels will buy, from a labelled pilot.

    Args:
        table: A CSV, TSV, xlsx or LIBSVM file. Rows with an empty label are used as unlabelled rows.
        sizes: Numbers of labelled rows, such as 800,3200. The default is 2 to 16 times the pilot.
        target_error: Also say how many labels this error needs; 0.05 means 5%.
        positive: With more than two classes, the one to tell from the rest.
        degree: The classifier's degree.
        compare_kernels: Also compare degrees 1 to 3 and both mappings.
        report: Write a self-contained HTML page.
        example: In place of a table: 200 of scikit-learn's digits, 0-4 against 5-9.
        seed: For the random splits.
    """
    if (table is None) == (example is None):
        raise DataError("Give either a table or --example digits.")
    check_output("--report", report, table)
    output.check(table, report)
    asked = None if sizes is None else whole_numbers("--sizes", sizes)

    from svmcurves._forecast import forecast as forecasting
    from svmcurves._forecast import kernels as comparing
    from svmcurves._forecast.report import percent_table, report_page
    from svmcurves._forecast.result import sentences_of
    from svmcurves._tables.labelled import read_labelled

    if table is None:
        subject, (X, y, unlabelled) = "digits 0-4 against 5-9", _digits()
    else:
        data = read_labelled(table, file.reading(), note, **asdict(columns))
        X, y, unlabelled = data.features[data.has_label], data.labels, data.features[~data.has_label]
        subject = f"{data.label}{'' if positive is None else f' = {positive}'} in {table.name}"
    shared: dict[str, Any] = {"C": number_or_word(C), "positive": positive, "seed": seed}
    result = forecasting.forecast(
        X, y, asked, degree=degree, unlabelled=unlabelled, target_error=target_error, **shared
    )
    kernels = comparing.compare_kernels(X, y, **shared) if compare_kernels else None
    verdict = None if kernels is None else comparing.describe_kernels(kernels)

    for remark in result.notes:
        note(remark)
    if output.is_terminal:
        print(printable("\n".join(sentences_of(result))), end="\n\n")
        print_table(percent_table(result.to_frame()))
        if kernels is not None:
            print(f"\n{verdict}\n")
            print_table(percent_table(kernels))
    else:
        details = {name: value for name, value in vars(result).items() if not name.startswith("_")}
        details |= {
            "backtest": to_records(result.backtest()),
            "kernels": None if kernels is None else to_records(kernels),
        }
        output.emit(result.to_frame(), details)
        note("\n".join([*sentences_of(result), *filter(None, [verdict])]))
    for warning in result.warnings:
        note(f"Warning: {warning}")
    if report is not None:
        write_text(report, report_page(subject, result, kernels))


def _digits() -> tuple[Any, Any, Any]:
    import numpy as np
    from sklearn.datasets import load_digits

    X, digit = load_digits(return_X_y=True)
    pilot, rest = np.split(np.random.default_rng(0).permutation(len(X)), [_EXAMPLE_PILOT])
    return X[pilot], np.where(digit[pilot] < 5, "0-4", "5-9"), X[rest]
