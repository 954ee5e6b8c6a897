"""The commands on a table's model: `fit`, `predict` and `terms`."""

import math
import warnings
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, cast

from cyclopts import Parameter

from svmcurves._cli.options import ColumnFlags, FileFlags, Group, flag, number_or_word, numbers, whole_numbers
from svmcurves._cli.output import Output, check_output, note, notes_last, print_table, say, warn, with_flags
from svmcurves._cli.task_flags import KernelFlags
from svmcurves._core.errors import DataError
from svmcurves._core.files import write_text
from svmcurves._core.options import UntypedNumber, UntypedWord
from svmcurves._tables.messages import TableWarning, excerpt

if TYPE_CHECKING:
    from svmcurves._analysis.fitting import FitResult
    from svmcurves._analysis.recipe import SvmBuilder

_MOST_CANDIDATES = 200  # each is cross-validated anew inside every fold
# Defaults that can be told from the same values typed, since `--tune` changes them.
_KERNEL: Any = UntypedWord("polynomial")
_DEGREE = UntypedNumber(3)


@Parameter(name="*", group="Model")
@dataclass(frozen=True, kw_only=True)
class ModelFlags:
    # These describe the models that `fit` may choose from.
    tune: Annotated[bool, flag("Weight the columns, choose C and gamma, and fit probabilities.")] = False
    regression: Annotated[bool, flag("Predict a number, not a class.")] = False
    kernel: Annotated[
        Literal["polynomial", "linear", "rbf", "laplace", "power-series", "neural-tangent", "arc-cosine"],
        flag("The kernel. With `--tune` or `--regression` the default is rbf."),
    ] = _KERNEL
    C: Annotated[
        str,
        flag(
            "The weight of the loss: a number, `inf` for the hard margin, `auto`, or a list such as "
            "0.01,0.1,1 to choose from. A regression's is for the standardized outcome.",
            "--C",
        ),
    ] = "auto"
    degree: Annotated[
        int | str, flag("The polynomial's degree, or a list. Give 2 for the model that `forecast` studies.")
    ] = _DEGREE
    mapping: Annotated[str, flag("`normalized`, `unnormalized`, or the factor a.")] = "normalized"
    gamma: Annotated[
        str | None, flag("For rbf, laplace or LIBSVM's polynomial: a number, `scale`, `auto`, or a list.")
    ] = None
    coef0: Annotated[float | None, flag("For LIBSVM's polynomial.")] = None
    coefficients: Annotated[str | None, flag("For power-series: those of (x·y)^k from k = 0.")] = None
    depth: Annotated[int | None, flag("For neural-tangent and arc-cosine: the hidden layers.")] = None
    fit_intercept: Annotated[bool, flag("Fit an intercept.", negative="--no-fit-intercept")] = True
    balanced: Annotated[bool, flag("Weight each class by the inverse of its share.")] = False
    probability: Annotated[bool, flag("Also fit probabilities, for `predict --scores`.")] = False
    max_time: Annotated[float | None, flag("A limit on each fit, in seconds.")] = None
    memory_mb: Annotated[float, flag("The solver's memory budget.")] = 1024

    def candidates(self) -> list[Any]:
        """Return an estimator for each combination of the lists, simplest first. A tuned one takes lists."""
        from svmcurves._core import checks

        self._check()
        degrees = [1] if self._kernel_name == "linear" else whole_numbers("--degree", str(self.degree))
        degrees = sorted({checks.integer("--degree", degree, 1, checks.MAX_DEGREE) for degree in degrees})
        gammas: list[Any] = [None] if self.gamma is None else _settings("--gamma", self.gamma)
        Cs = _settings("--C", self.C)
        if (count := len(degrees) * len(gammas) * len(Cs)) > _MOST_CANDIDATES:
            raise DataError(
                f"The lists give {count:,} combinations, and at most {_MOST_CANDIDATES} are tried."
            )
        if not self.tune:
            return [self._fixed(*settings) for settings in product(degrees, gammas, Cs)]
        if self._kernel_name == "rbf" or self._is_libsvms:
            return [
                self._tuned(degree, None, Cs, None if self.gamma is None else gammas) for degree in degrees
            ]
        return [self._tuned(degree, gamma, Cs, None) for degree, gamma in product(degrees, gammas)]

    @property
    def _kernel_name(self) -> str:
        is_chosen = self.kernel is not _KERNEL or self.degree is not _DEGREE
        return self.kernel if is_chosen or not (self.tune or self.regression) else "rbf"

    @property
    def _is_polynomial(self) -> bool:
        return self._kernel_name in ("polynomial", "linear")

    @property
    def _is_libsvms(self) -> bool:
        """Whether the kernel is (gamma x·y + coef0)^degree."""
        return self._is_polynomial and (self.gamma is not None or self.coef0 is not None)

    def _check(self) -> None:
        for name in ("degree", "mapping", "coef0"):
            is_given = getattr(self, name) != getattr(ModelFlags(), name)
            is_implied = name == "degree" and self.kernel == "linear" and str(self.degree) == "1"
            if is_given and not is_implied and self._kernel_name != "polynomial":
                raise DataError(f"--{name} goes with --kernel polynomial.")
        for name in ("balanced", "probability"):
            if self.regression and getattr(self, name):
                raise DataError(f"--{name} is for classes, and does not go with --regression.")
        self._kernel(1, None)  # it refuses the flags of other kernels

    def _fixed(self, degree: int, gamma: float | str | None, C: float | str) -> Any:
        if self._is_polynomial and not self.regression:
            return self._builder().polynomial(
                C,
                degree=degree,
                mapping=number_or_word(self.mapping),
                gamma=gamma,
                coef0=self.coef0,
                fit_intercept=self.fit_intercept,
                max_time=self.max_time,
                memory_mb=self.memory_mb,
            )
        kernel = self._kernel(degree, gamma)
        if self._is_libsvms:
            kernel["gamma"] = gamma or "scale"
        return self._builder().fixed(C, **kernel, **self._solver_options())

    def _tuned(self, degree: int, gamma: float | str | None, Cs: list[Any], gammas: list[Any] | None) -> Any:
        is_auto = Cs == ["auto"]
        if not is_auto and not all(isinstance(C, float) and math.inf > C for C in Cs):
            raise DataError(f"With --tune, --C takes finite numbers to choose from; got {self.C!r}.")
        kernel = {"kernel": "rbf"} if self._kernel_name == "rbf" else self._kernel(degree, gamma)
        return self._builder().tuned(None if is_auto else Cs, gammas, **kernel, **self._solver_options())

    def _builder(self) -> "SvmBuilder":
        from svmcurves._analysis.recipe import SvmBuilder

        return SvmBuilder(
            has_classes=not self.regression, balanced=self.balanced, probability=self.probability or self.tune
        )

    def _solver_options(self) -> dict[str, Any]:
        return {"fit_intercept": self.fit_intercept, "max_time": self.max_time, "cache_size": self.memory_mb}

    def _kernel(self, degree: int, gamma: float | str | None) -> dict[str, Any]:
        """Return the arguments of `SVC` that give the kernel."""
        flags = KernelFlags(
            kernel="polynomial" if self._is_polynomial else cast(Any, self._kernel_name),
            gamma=None if gamma is None or self._is_libsvms else str(gamma),
            coefficients=self.coefficients,
            depth=self.depth,
        )
        kernel = flags.build(number_or_word(self.mapping), degree)
        if self._is_libsvms:
            return {"kernel": "poly", "degree": degree, "coef0": self.coef0 or 0.0}
        return {"kernel": kernel}


def _settings(option: str, text: str) -> list[float | str]:
    """Parse a list: words such as `auto` first, then the numbers from the smallest."""
    items = [item.strip() for item in text.split(",")]
    words = [item for item in items if item in ("auto", "scale")]
    others = ",".join(item for item in items if item not in words)
    return [*dict.fromkeys(words), *sorted(set(numbers(option, others) if others or not words else []))]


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
    from svmcurves._analysis.fitting import TableFitter
    from svmcurves._analysis.model_files import save_model
    from svmcurves._analysis.report import report_page
    from svmcurves._core import checks
    from svmcurves._tables.labelled import read_labelled
    from svmcurves._tables.preparer import TablePreparer

    check_output("--model", model, train)
    check_output("--report", report, train, model)
    output.check(train, model, report)
    if classifier.tune and not standardize:
        raise DataError("--tune scales the columns in its own way. Drop --no-standardize.")
    svms = classifier.candidates()
    folds = None if cv is None else checks.integer("--cv", cv, 2)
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
            text=data.text,
            label=data.label,
            columns=data.layout,
        )
        fitter = TableFitter(data, preparer, svms, balanced=classifier.balanced)
        remarks += fitter.preparer.notes_
        study = None if is_plain else fitter.study(folds, in_full=report is not None)
        result = fitter.run(study, folds)
        doubts = [*result.weaknesses(), *fitter.doubts(is_judged=not is_plain)]
        if model is not None:
            save_model(result.model, model)
        if report is not None:
            write_text(report, report_page(train.name, result, doubts, remarks, with_flags))
        if output.is_terminal:
            _show_fit(result, doubts, {"model": model, "report": report})
        else:
            _emit_fit(result, doubts, output)


def _show_fit(result: "FitResult", doubts: list[str], files: dict[str, Path | None]) -> None:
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
    written = [f"The {kind} is in {path}." for kind, path in files.items() if path]
    say(" ".join(written) or "Keep it with --model FILE.")


def _emit_fit(result: "FitResult", doubts: list[str], output: Output) -> None:
    if result.study is not None:
        note(" ".join([result.verdict(), *result.more_scores()]))
    for doubt in doubts:
        warn(doubt)
    note(result.description())
    output.emit({name: [value] for name, value in result.numbers.items()})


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
    import numpy as np

    from svmcurves._analysis.model_files import load_model
    from svmcurves._analysis.scoring import score_classes, score_quantities
    from svmcurves._tables.libsvm import SparseRows
    from svmcurves._tables.matching import Expected, match_columns, match_sparse
    from svmcurves._tables.reader import as_table, read_file

    output.check(model, table)
    fitted = load_model(model)
    has_classes = hasattr(fitted, "classes_")
    if scores and not has_classes:
        raise DataError(f"--scores is for a classifier, and {model} holds a regression.")
    expected = Expected.of(fitted)
    rule = _decision_rule(expected.head, threshold, positive)
    reading = replace(file.reading(), exact_text=file.exact_text or expected.is_exact)
    with notes_last() as remarks:
        remark = remarks.append
        found = read_file(table, reading, remark, expected.hints)
        rows = as_table(found, remark, labels_only=True)
        kept = rows.places(keep, "keep")
        label_place: int | None = 0
        if isinstance(found, SparseRows):
            features = match_sparse(found, expected, remark)
        else:
            features, label_place = match_columns(rows, expected, label, kept)
        predictions = np.concatenate([rule(X) for X in expected.inputs(features)]).tolist()
        if expected.is_from_file and has_classes:  # where labels are text
            predictions = list(map(str, predictions))
        result = {"prediction": predictions}
        if scores:
            result |= _score_columns(expected.head, expected.inputs(features), remark)
        copies = {rows.names[j]: rows.columns[j].typed for j in kept}
        if clashes := copies.keys() & result.keys():
            raise DataError(f"--keep: the result has its own column {excerpt(clashes.pop())}. Rename yours.")

        details: dict[str, Any] = {"accuracy": None} if has_classes else {}
        sentences: list[str] = []
        if label_place is not None and has_classes:
            labels = rows.labels(label_place)
            details, sentences = score_classes(labels, predictions, fitted.classes_, exact=reading.exact_text)
        elif label_place is not None:
            details, sentences = score_quantities(rows, label_place, predictions)
        output.emit(copies | result, details)
        for sentence in sentences:
            note(sentence)


def _decision_rule(model: Any, threshold: float | None, positive: str | None) -> Callable[[Any], Any]:
    """Return the function from the rows to their predictions."""
    import numpy as np

    from svmcurves._core import checks

    if threshold is None:
        if positive is not None:
            raise DataError("--positive names the class for --threshold, which is missing.")
        return cast(Callable[[Any], Any], model.predict)
    least = checks.number("--threshold", threshold, 0, 1)
    classes = getattr(model, "classes_", None)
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


def _score_columns(model: Any, chunks: Any, remark: Callable[[str], None]) -> dict[str, Any]:
    import numpy as np

    classes = model.classes_.tolist()
    svm = model[-1] if hasattr(model, "steps") else model
    svm.set_params(decision_function_shape="ovr")
    has_chances = hasattr(model, "predict_proba")
    parts = [(model.decision_function(X), model.predict_proba(X) if has_chances else ()) for X in chunks]
    values, chances = (np.concatenate(one) for one in zip(*parts, strict=True))
    chances = chances.T
    if len(classes) == 2:
        remark(f"A positive score means {excerpt(classes[1])}.")
    else:
        remark("A score counts the pairs that its class wins, so probabilities rank the rows more finely.")
    if len(chances) and svm.class_weight is not None:
        remark("The class weights favour rare classes, so a prediction may not be the likeliest class.")
    names = ["score"] if len(classes) == 2 else [f"score_{name}" for name in classes]
    columns = dict(zip(names, values.reshape(len(values), -1).T, strict=True))
    return columns | {f"probability_{name}": column for name, column in zip(classes, chances, strict=False)}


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
