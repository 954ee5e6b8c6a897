"""The commands on a table's model: `fit`, `predict`, `export` and `terms`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

from svmcurves._cli.options import (
    ColumnFlags,
    FileFlags,
    RoleFlags,
    flag,
    number_or_word,
    numbers,
    whole_numbers,
)
from svmcurves._cli.output import Output, check_output, note, notes_last, print_table, say, warn, with_flags
from svmcurves._cli.task_flags import KernelFlags
from svmcurves._core.errors import DataError
from svmcurves._core.files import atomic_file, write_text

if TYPE_CHECKING:
    from svmcurves._analysis.findings import Findings

_RESULTS = Group("Results", sort_key=2)


@Parameter(name="*", group=Group("Another model than the default", sort_key=3))
@dataclass(frozen=True, kw_only=True)
class ModelFlags:
    tune: Annotated[
        bool | None,
        flag(
            "Weight the columns, choose C and gamma, and fit probabilities. That is the default, unless you "
            "give the kernel or one of its settings.",
            negative="--no-tune",
        ),
    ] = None
    exact: Annotated[bool, flag("Fit the exact SVM, however long the table is.")] = False
    kernel: Annotated[
        Literal["polynomial", "linear", "rbf", "laplace", "power-series", "neural-tangent", "arc-cosine"]
        | None,
        flag("The default is rbf, but polynomial for a classifier that is not tuned."),
    ] = None
    C: Annotated[
        str | None,
        flag(
            "The weight of the loss: a number, `inf` for the hard margin, `auto`, or a list such as "
            "0.01,0.1,1 to choose from. A regression's is for the standardized outcome.",
            "--C",
        ),
    ] = None
    degree: Annotated[str | None, flag("The polynomial's degree, or a list. The default is 3.")] = None
    mapping: Annotated[str | None, flag("`normalized` (the default), `unnormalized`, or the factor a.")] = (
        None
    )
    gamma: Annotated[
        str | None, flag("For rbf, laplace or LIBSVM's polynomial: a number, `scale`, `auto`, or a list.")
    ] = None
    coef0: Annotated[float | None, flag("For LIBSVM's polynomial.")] = None
    coefficients: Annotated[str | None, flag("For power-series: those of (x·y)^k from k = 0.")] = None
    depth: Annotated[int | None, flag("For neural-tangent and arc-cosine: the hidden layers.")] = None
    fit_intercept: Annotated[bool, flag("Fit an intercept.", negative="--no-fit-intercept")] = True
    standardize: Annotated[
        bool, flag("Give each column mean 0 and variance 1.", negative="--no-standardize")
    ] = True
    balanced: Annotated[bool, flag("Weight each class by the inverse of its share.")] = False
    probability: Annotated[bool, flag("Fit probabilities for a model that is not tuned.")] = False
    catch: Annotated[
        float | None,
        flag("Of two classes: store the threshold that catches this share of the rarer, such as 0.8."),
    ] = None
    max_time: Annotated[float | None, flag("A limit on each fit, in seconds.")] = None
    memory_mb: Annotated[float, flag("The solver's memory budget.")] = 1024

    def keywords(self) -> dict[str, Any]:
        """Return the options as `TableModel` takes them."""
        options = asdict(self)
        own_settings = {name: options.pop(name) for name in ("coefficients", "depth")}
        is_named = self.kernel in (None, "polynomial", "linear", "rbf", "laplace")
        kernel: Any = None if is_named else self.kernel
        built = KernelFlags(kernel=kernel, **own_settings).build("normalized", None)
        options["kernel"] = self.kernel if is_named else built
        options["class_weight"] = "balanced" if options.pop("balanced") else None
        options["degree"] = self.degree and whole_numbers("--degree", self.degree)
        options["mapping"] = self.mapping and number_or_word(self.mapping)
        options["gamma"] = self.gamma and _settings("--gamma", self.gamma)
        options["C"] = self.C and _settings("--C", self.C)
        return options


def _settings(option: str, text: str) -> list[float | str]:
    """Parse a list of numbers, and of words such as `auto`."""
    items = [item.strip() for item in text.split(",")]
    words = [item for item in items if item in ("auto", "scale")]
    others = ",".join(item for item in items if item not in words)
    return [*words, *(numbers(option, others) if others or not words else [])]


def fit(
    train: Path,
    /,
    *,
    columns: ColumnFlags = ColumnFlags(),
    roles: RoleFlags = RoleFlags(),
    model: Annotated[Path | None, flag("The model file to write.", group=_RESULTS)] = None,
    report: Annotated[
        Path | None, flag("Write a self-contained HTML page on the model.", group=_RESULTS)
    ] = None,
    cv: Annotated[int | None, flag("The number of folds that judge the model.", group=_RESULTS)] = None,
    svm: ModelFlags = ModelFlags(),
    missing: Annotated[
        Literal["fill", "refuse"], flag("What to do with missing cells.", group="Reading the file")
    ] = "fill",
    file: FileFlags = FileFlags(),
    output: Output = Output(),
) -> None:
    """Fit a tuned SVM to a table, say how good it is, and save it with its preparation.

    Args:
        train: A CSV, TSV, workbook, ARFF, Parquet or LIBSVM file, compressed or not.
    """
    from svmcurves._analysis.model import TableModel
    from svmcurves._analysis.model_files import save_model
    from svmcurves._analysis.report import report_page

    check_output("--model", model, train)
    check_output("--report", report, train, model)
    output.check(train, model, report)
    reading = file.reading()
    cells: dict[str, Any] = {
        "decimal": reading.decimal,
        "date_order": reading.date_order,
        "exact_text": reading.exact_text,
    }
    fitted = TableModel(
        cv=cv, missing=missing, **asdict(columns), **roles.keywords(), **svm.keywords(), **cells
    )
    with notes_last() as notes:
        found = fitted._fit_source(train, reading, notes)._findings
        if model is not None:
            save_model(fitted, model)
        if report is not None:
            write_text(report, report_page(found, with_flags))
        _show_fit(found, output, {"model": model, "report": report})


def _show_fit(found: "Findings", output: Output, files: dict[str, Path | None]) -> None:
    tell = say if output.is_terminal else note
    tell(found.verdict)
    for warning in found.warnings:
        warn(warning)
    tell("\n".join(found.reading))
    if not output.is_terminal:
        note(" ".join(found.details))
        output.emit({name: [value] for name, value in found.scores.items()})
        return
    if len(found.classes):
        print()
        print_table(found.by_class())
    print()
    say(" ".join(found.details))
    written = [f"The {kind} is in {path}." for kind, path in files.items() if path]
    say(" ".join(written) or "Keep it with --model FILE.")


def predict(
    model: Path,
    table: Path,
    /,
    *,
    keep: tuple[str, ...] = (),
    scores: bool = False,
    explain: int = 0,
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
        scores: Add a classifier's scores and probabilities, or a regression's 90% interval.
        explain: Add so many columns that moved each row's prediction most, and what is odd in the row.
        threshold: Of two classes, predict the positive one if its probability is at least this.
        positive: That class. The default is the one that was rarer in training.
        label: The labels' column, if its name is not the training table's.
    """
    from svmcurves._analysis.applying import apply_model
    from svmcurves._analysis.model_files import load_model
    from svmcurves._tables.matching import Expected

    output.check(model, table)
    fitted = load_model(model)
    with notes_last() as notes:
        asked: dict[str, Any] = {"scores": scores, "threshold": threshold, "positive": positive}
        asked |= {"keep": keep, "label": label, "explain": explain}
        applied = apply_model(fitted, table, file.reading(), notes.append, **asked)
        predictions = applied.columns["prediction"].tolist()
        if hasattr(fitted, "classes_") and Expected.of(fitted).is_from_file:  # where labels are text
            predictions = list(map(str, predictions))
        output.emit(applied.columns | {"prediction": predictions}, applied.scores)
        for sentence in applied.sentences:
            note(sentence)


def export(model: Path, file: Path, /) -> None:
    """Write a whole model, with its preparation, as an ONNX file.

    Args:
        model: A file from `svmcurves fit` or `save_model`.
        file: The ONNX file to write.
    """
    from svmcurves._analysis.export import to_onnx
    from svmcurves._analysis.model_files import load_model
    from svmcurves._tables.messages import some

    check_output("FILE", file, model)
    exported = to_onnx(load_model(model))
    with atomic_file(file) as stream:
        stream.write(exported.SerializeToString())
    inputs, outputs = (
        [repr(one.name) for one in ends] for ends in (exported.graph.input, exported.graph.output)
    )
    note(f"{file} takes {some(inputs, 20)}, and gives {some(outputs)}.")


def terms(model: Path, /, *, top: int = 20, output: Output = Output()) -> None:
    """List the monomials that matter most in a polynomial model.

    Args:
        model: A file from `svmcurves fit` or `save_model`.
        top: How many to list.
    """
    from svmcurves._analysis.model_files import load_model
    from svmcurves._analysis.terms import is_standardized, ranked_terms
    from svmcurves._core import checks

    output.check(model)
    checks.integer("--top", top, 1)
    fitted = load_model(model)
    if not hasattr(fitted, "classes_"):
        raise DataError(f"{model} holds a regression, and this command lists only a classifier's terms.")
    table = ranked_terms(fitted)
    output.emit(table[:top])
    units = "standardized columns" if is_standardized(fitted) else "the columns in their own units"
    remark = (
        f"These are {min(top, len(table)):,} of {len(table):,} terms. The weights are for {units}, and a "
        "positive one speaks for the class under 'for'."
    )
    if len(fitted.classes_) > 2:
        remark += " Each is from the pair of classes where it is largest."
    note(remark)
