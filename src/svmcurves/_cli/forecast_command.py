"""`svmcurves forecast`: what more labels will buy."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from svmcurves._cli.options import ColumnFlags, FileFlags, RoleFlags, flag, number_or_word, whole_numbers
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
    target_error: float | None = None,
    tune: Annotated[
        bool | None,
        flag(
            "Forecast a tuned model. That is the default, unless you give --kernel, --degree or --C.",
            negative="--no-tune",
        ),
    ] = None,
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
    roles: RoleFlags = RoleFlags(),
    file: FileFlags = FileFlags(),
    output: Output = Output(),
) -> None:
    """Forecast what more labels will buy for the model of `fit`, from a labelled pilot.

    Args:
        table: A table as for `fit`. Rows with an empty label are left out.
        sizes: Numbers of labelled rows, such as 800,3200. The default is 2 to 16 times the pilot.
        metric: `error`, `balanced_error` or `auc`. For a label that is a quantity, `mae` or `rmse`. The
            default is the one that `fit` leads with.
        target_error: Also say how many labels this value of the metric needs; 0.05 means 5%.
        balanced: Weight each class by the inverse of its share.
        positive: One class to tell from the rest.
        kernel: The SVM's kernel. The default is `rbf`, but of degree 2 for an untuned classifier.
        degree: The polynomial's degree.
        compare_kernels: Also compare degrees 1 to 3, both mappings and RBF.
        report: Write a self-contained HTML page.
        example: In place of a table: 200 of scikit-learn's digits, 0-4 against 5-9.
        seed: For the random splits.
    """
    if (table is None) == (example is None):
        raise DataError("Give either a table or --example digits.")
    if table is None and roles.group is not None:
        raise DataError("--group names a column of a table, and the example has none.")
    check_output("--report", report, table)
    output.check(table, report)
    asked = None if sizes is None else whole_numbers("--sizes", sizes)

    from svmcurves._analysis import forecasting
    from svmcurves._analysis.forecast import kernels as comparing
    from svmcurves._analysis.forecast.forecast import forecast_of
    from svmcurves._analysis.forecast.pilot import Pilot
    from svmcurves._analysis.forecast.result import of_table, report_page
    from svmcurves._analysis.forecast.typed_model import options_of

    named = asdict(columns) | roles.keywords()
    if metric is not None:
        if named["kind"] not in (None, kind := forecasting.kind_for(metric)):
            raise DataError(f"--metric {metric} does not fit. With --regression, use mae or rmse.")
        named["kind"] = kind
    has_classes = named["kind"] != "regression"
    if table is None and not has_classes:
        raise DataError("The example has classes, and no quantity.")
    model: dict[str, Any] = {"C": number_or_word(C), "class_weight": "balanced" if balanced else None}
    options = options_of(degree=degree, kernel=kernel, tune=tune, **model, has_classes=has_classes)
    source = _digits() if table is None else table
    with notes_last() as remarks:
        if options.is_tuned:
            pilot = forecasting.tuned_pilot(options, named, source, file.reading(), positive)
        else:
            forecasting.refuse_roles(roles.time, roles.use)
            X, y, groups = _rows(source, file, columns, roles.group, has_classes, remarks.append)
            pilot = Pilot.of(X, y, options, positive, groups, has_classes=has_classes)
            metric = metric or ("error" if has_classes else "mae")
        result = forecast_of(pilot, asked, metric, target_error, seed, None, forecasting.flags_for(pilot))
        if table is not None:
            given = asdict(columns) | asdict(replace(roles, regression=False, classes=False)) | asdict(file)
            result = of_table(result, [str(table), *_flags(given)])
        kernels = None
        if compare_kernels:
            X, y, groups = _rows(source, file, columns, roles.group, bool(pilot.names), lambda _: None)
            shared: dict[str, Any] = model | {
                "metric": result.metric,
                "groups": groups,
                "positive": positive,
                "seed": seed,
            }
            kernels = comparing.compare_kernels(X, y, **shared)
        remarks += result.notes
        _show(result, kernels, output)
        if report is not None:
            subject = "digits 0-4 against 5-9" if table is None else table.name
            with_remarks = replace(result, notes=tuple(remarks))
            write_text(report, report_page(subject, with_remarks, kernels, with_flags))


def _rows(
    source: Any,
    file: FileFlags,
    columns: ColumnFlags,
    group: str | None,
    has_classes: bool,
    note: Callable[[str], None],
) -> tuple[Any, Any, Any]:
    """Return the features, the labels and any groups, for an untuned SVM."""
    from svmcurves._tables.kinds import Level
    from svmcurves._tables.labelled import read_labelled

    named = replace(columns, drop=(*columns.drop, *filter(None, [group])))
    kind = "classes" if has_classes else "regression"
    data = read_labelled(source, file.reading(), note, **asdict(named), kind=kind)
    if group is None:
        return data.frame, data.labels, None
    place = data.table.column(group, "group")
    return (
        data.frame,
        data.labels,
        Level.of(data.table, place, None).read(data.table, place).codes[data.has_label],
    )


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
        details["kernels"] = None if kernels is None else to_records(kernels)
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


def _digits() -> Any:
    import numpy as np
    from sklearn.datasets import load_digits

    X, digit = load_digits(return_X_y=True, as_frame=True)
    pilot = np.random.default_rng(0).permutation(len(X))[:_EXAMPLE_PILOT]
    return X.assign(label=np.where(digit < 5, "0-4", "5-9")).iloc[pilot]
