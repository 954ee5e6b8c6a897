"""`svmcurves fit`."""

import warnings
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from svmcurves._cli.model_flags import ModelFlags
from svmcurves._cli.options import ColumnFlags, FileFlags, Group, flag
from svmcurves._cli.output import Output, check_output, note, notes_last, print_table, say, warn, with_flags
from svmcurves._core.errors import DataError
from svmcurves._core.files import write_text
from svmcurves._tables.messages import TableWarning

if TYPE_CHECKING:
    from svmcurves._analysis.result import Result


def fit(
    train: Path,
    /,
    *,
    model: Path | None = None,
    report: Path | None = None,
    cv: int | None = None,
    standardize: Annotated[
        bool, flag("Give each column mean 0 and variance 1.", negative="--no-standardize")
    ] = True,
    missing: Literal["fill", "refuse"] = "fill",
    classifier: ModelFlags = ModelFlags(),
    columns: ColumnFlags = ColumnFlags(),
    group: Group = None,
    file: FileFlags = FileFlags(),
    output: Output = Output(),
) -> None:
    """Fit an SVM to a table, say how good it is, and save it with its preparation. Begin with `--tune`.

    Args:
        train: A CSV, TSV, workbook, ARFF, Parquet or LIBSVM file, compressed or not.
        model: The model file to write. Without it the table is only assessed.
        report: Write a self-contained HTML page on the model.
        cv: Judge the model by this many folds of cross-validation. Every use but a plain fit to `--model`
            implies 5.
        missing: Fill missing cells (numbers with their column's mean), or refuse them.
    """
    from svmcurves._analysis.job import Job
    from svmcurves._analysis.model_files import save_model
    from svmcurves._analysis.report import report_page
    from svmcurves._core import checks
    from svmcurves._tables.labelled import read_labelled
    from svmcurves._tables.prepare.preparer import TablePreparer

    check_output("--model", model, train)
    check_output("--report", report, train, model)
    output.check(train, model, report)
    if classifier.tune and not standardize:
        raise DataError("--tune scales the columns in its own way. Drop --no-standardize.")
    svms, folds = classifier.candidates(), None if cv is None else checks.integer("--cv", cv, 2)
    is_plain = model and len(svms) == 1 and not (folds or report or classifier.tune or classifier.regression)
    with notes_last() as remarks, warnings.catch_warnings(action="ignore", category=TableWarning):
        data = read_labelled(
            train,
            file.reading(),
            remarks.append,
            **asdict(columns),
            group=group,
            keep_sparse=True,
            is_quantity=classifier.regression,
        )
        if missing == "refuse":
            data.refuse_missing()
        data.note_unlabelled()
        preparer = TablePreparer(
            method="learned" if classifier.tune else "standard",
            standardize=standardize,
            refuse_missing=missing == "refuse",
            label=data.label,
            columns=data.layout,
        )
        job = Job(data, preparer, svms, balanced=classifier.balanced)
        remarks += job.preparer.notes_
        result = job.run(job.study(folds, in_full=report is not None) if not is_plain else None, folds)
        doubts = [*result.weaknesses(), *job.doubts(is_judged=not is_plain)]
        if model is not None:
            save_model(result.model, model)
        if report is not None:
            write_text(report, report_page(train.name, result, doubts, remarks, with_flags))
        if output.is_terminal:
            _show(result, doubts, {"model": model, "report": report})
        else:
            _emit(result, doubts, output)


def _show(result: "Result", doubts: list[str], files: dict[str, Path | None]) -> None:
    say(result.verdict())
    for doubt in doubts:
        warn(doubt)
    details = [result.anatomy()]
    if result.study is not None:
        if result.has_classes:
            print()
            print_table(result.by_class())
        details = [*result.more_scores(), result.description(), *details]
    print()
    say(" ".join(details))
    say(
        " ".join(f"The {kind} is in {path}." for kind, path in files.items() if path)
        or "Keep it with --model FILE."
    )


def _emit(result: "Result", doubts: list[str], output: Output) -> None:
    if result.study is not None:
        note(" ".join([result.verdict(), *result.more_scores()]))
    for doubt in doubts:
        warn(doubt)
    note(result.description())
    output.emit({name: [value] for name, value in result.numbers.items()})
