"""`svmcurves forecast`: what more labels will buy."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from svmcurves._cli.options import ColumnFlags, FileFlags, flag, number_or_word, whole_numbers
from svmcurves._cli.output import Output, check_output, note, notes_last, print_table, say, warn, with_flags
from svmcurves._core.errors import DataError
from svmcurves._core.files import to_records, write_text

if TYPE_CHECKING:
    from svmcurves._analysis.forecast.result import Forecast

_EXAMPLE_PILOT = 200


def forecast(
    table: Path | None = None,
    /,
    *,
    sizes: str | None = None,
    metric: str | None = None,
    regression: bool = False,
    target_error: float | None = None,
    tune: bool = False,
    balanced: bool = False,
    positive: str | None = None,
    kernel: Literal["polynomial", "linear", "rbf"] | None = None,
    degree: int | None = None,
    C: Annotated[str, flag("The SVM's C: a number, or `auto`.", "--C")] = "auto",
    compare_kernels: bool = False,
    report: Path | None = None,
    example: Literal["digits"] | None = None,
    seed: int = 0,
    columns: ColumnFlags = ColumnFlags(),
    group: str | None = None,
    file: FileFlags = FileFlags(),
    output: Output = Output(),
) -> None:
    """Forecast what more labels will buy, from a labelled pilot.

    Args:
        table: A table as for `fit`. Rows with an empty label are left out.
        sizes: Numbers of labelled rows, such as 800,3200. The default is 2 to 16 times the pilot.
        metric: `error`, `balanced_error` or `auc`. For a label that is a quantity, `mae` or `rmse`.
        regression: The label is a quantity, as in `fit`. The default metric is then `mae`.
        target_error: Also say how many labels this value of the metric needs; 0.05 means 5%.
        tune: Forecast the model of `fit --tune`.
        balanced: Weight each class by the inverse of its share.
        positive: One class to tell from the rest.
        kernel: The SVM's kernel. With `--tune`, `mae` or `rmse` the default is `rbf`.
        degree: The polynomial's degree.
        compare_kernels: Also compare degrees 1 to 3, both mappings and RBF.
        report: Write a self-contained HTML page.
        example: In place of a table: 200 of scikit-learn's digits, 0-4 against 5-9.
        seed: For the random splits.
        group: A column, such as a patient's number, whose rows stay in one fold. It is no feature.
    """
    if (table is None) == (example is None):
        raise DataError("Give either a table or --example digits.")
    if table is None and group is not None:
        raise DataError("--group names a column of a table, and the example has none.")
    check_output("--report", report, table)
    output.check(table, report)
    asked = None if sizes is None else whole_numbers("--sizes", sizes)

    from svmcurves._analysis.forecast import forecast as forecasting
    from svmcurves._analysis.forecast import kernels as comparing
    from svmcurves._analysis.forecast.result import of_table, report_page
    from svmcurves._analysis.scoring import Metric
    from svmcurves._tables.kinds import Level
    from svmcurves._tables.labelled import read_labelled

    if metric is None:
        metric = "mae" if regression else "error"
    is_quantity = not Metric.of(metric).has_classes
    if regression and not is_quantity:
        raise DataError(f"--metric {metric} is for classes. With --regression, use mae or rmse.")
    if table is None and is_quantity:
        raise DataError(f"--metric {metric} is for a quantity, and the example has classes.")
    model: dict[str, Any] = {"tune": tune, "kernel": kernel, "degree": degree}
    shared: dict[str, Any] = {"C": number_or_word(C), "metric": metric, "positive": positive, "seed": seed}
    shared["class_weight"] = "balanced" if balanced else None
    with notes_last() as remarks:
        if table is None:
            subject = "digits 0-4 against 5-9"
            X, y = _digits()
        else:
            named = replace(columns, drop=(*columns.drop, *filter(None, [group])))
            kind = "regression" if is_quantity else "classes"
            data = read_labelled(table, file.reading(), remarks.append, **asdict(named), kind=kind)
            X = data.frame
            y = data.labels
            subject = f"{data.label}{'' if positive is None else f' = {positive}'} in {table.name}"
            if group is not None:
                place = data.table.column(group, "group")
                shared["groups"] = (
                    Level.of(data.table, place, None).read(data.table, place).codes[data.has_label]
                )
        result = forecasting.forecast(X, y, asked, target_error=target_error, **model, **shared)
        if table is not None:
            reading_flags = _flags(asdict(columns) | {"group": group} | asdict(file))
            result = of_table(result, [str(table), *reading_flags])
        kernels = comparing.compare_kernels(X, y, **shared) if compare_kernels else None
        remarks += result.notes
        _show(result, kernels, output)
        if report is not None:
            with_remarks = replace(result, notes=tuple(remarks))
            write_text(report, report_page(subject, with_remarks, kernels, with_flags))


def _show(result: "Forecast", kernels: Any, output: Output) -> None:
    from svmcurves._analysis.forecast.kernels import describe_kernels
    from svmcurves._analysis.forecast.result import forecast_table, kernel_table, sentences_of
    from svmcurves._analysis.scoring import Metric

    said = sentences_of(result)
    tell = say if output.is_terminal else note
    tell(said.verdict)
    for warning in result.warnings:
        warn(warning)
    if said.target:
        tell(said.target)
    if output.is_terminal:
        print()
        print_table(forecast_table(result))
        print()
    else:
        details = {name: value for name, value in vars(result).items() if not name.startswith("_")}
        details |= {name: list(map(with_flags, details[name])) for name in ("warnings", "notes")}
        details |= {
            "backtest": to_records(result.backtest()),
            "kernels": None if kernels is None else to_records(kernels),
        }
        output.emit(result.to_frame(), details)
    tell("\n".join(said.details))
    if kernels is not None:
        tell(describe_kernels(kernels))
        if output.is_terminal:
            print()
            print_table(kernel_table(kernels, Metric(result.metric)))


def _flags(settings: dict[str, Any]) -> Iterator[str]:
    """Yield the words that give these settings again. Those at their defaults need none."""
    for name, value in settings.items():
        flag = "--" + name.replace("_", "-")
        if value is True:
            yield flag
        elif value is False and name == "header":
            yield "--no-header"
        elif value is not None and value is not False:
            for one in value if isinstance(value, tuple) else [value]:
                yield from [f"{flag}={one}"] if one.startswith("-") else [flag, one]


def _digits() -> tuple[Any, Any]:
    import numpy as np
    from sklearn.datasets import load_digits

    X, digit = load_digits(return_X_y=True)
    pilot = np.random.default_rng(0).permutation(len(X))[:_EXAMPLE_PILOT]
    return X[pilot], np.where(digit[pilot] < 5, "0-4", "5-9")
