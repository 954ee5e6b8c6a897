"""`svmcurves fit`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

from svmcurves._cli.options import ColumnFlags, FileFlags, flag, number_or_word
from svmcurves._cli.output import Output, check_output, note


def fit(
    train: Path,
    /,
    *,
    model: Path,
    degree: int = 3,
    mapping: str = "normalized",
    gamma: str | None = None,
    coef0: float | None = None,
    C: Annotated[
        str, flag("The weight of the loss: a number, `inf` for the hard margin, or `auto`.", "--C")
    ] = "auto",
    fit_intercept: Annotated[bool, flag("Fit an intercept.", negative="--no-fit-intercept")] = True,
    balanced: bool = False,
    standardize: Annotated[
        bool, flag("Give each column mean 0 and variance 1.", negative="--no-standardize")
    ] = True,
    missing: Literal["fill", "refuse"] = "fill",
    cv: int | None = None,
    max_time: float | None = None,
    memory_mb: float = 1024,
    columns: ColumnFlags = ColumnFlags(),
    file: FileFlags = FileFlags(),
    output: Output = Output(),
) -> None:
    """Fit a polynomial SVM to a table, and save it with its preparation.

    Args:
        train: A CSV, TSV, xlsx or LIBSVM file, gzipped or not.
        model: The model file to write.
        degree: The polynomial's degree. Give 2 for the model that `forecast` studies by default.
        mapping: `normalized`, `unnormalized`, or the factor a.
        gamma: Use LIBSVM's kernel with this gamma: a number, `scale` or `auto`.
        coef0: For LIBSVM's kernel.
        balanced: Weight each class by the inverse of its share.
        missing: Fill missing cells (numbers with their column's mean), or refuse them.
        cv: Also report the error from this many folds of cross-validation.
        max_time: A limit on a fit, in seconds.
        memory_mb: The solver's memory budget.
    """
    import numpy as np
    from sklearn.pipeline import Pipeline

    from svmcurves._core import checks
    from svmcurves._estimator.evaluation import cross_validated_error
    from svmcurves._estimator.persistence import save_model
    from svmcurves._estimator.polynomial_svc import PolynomialSVC
    from svmcurves._tables.labelled import read_labelled, refuse_missing
    from svmcurves._tables.preparer import TablePreparer

    check_output("--model", model, train)
    output.check(train, model)
    checks.integer("--degree", degree, 1, checks.MAX_DEGREE)
    if cv is not None:
        checks.integer("--cv", cv, 2)
    data = read_labelled(train, note, **asdict(columns), **asdict(file))
    features, labels = data.features[data.has_label], data.labels
    if missing == "refuse":
        refuse_missing(data.table, data.features.assign(**{data.label: np.where(data.has_label, 0, np.nan)}))
    if not data.has_label.all():
        note(
            f"{np.count_nonzero(~data.has_label)} rows have no label and are left out; the first is line "
            f"{data.table.lines[data.has_label.argmin()]}."
        )

    preparer = TablePreparer(
        standardize=standardize,
        refuse_missing=missing == "refuse",
        label=data.label,
        columns=tuple(data.table.names),
    )
    svm = PolynomialSVC(
        degree=degree,
        mapping=number_or_word(mapping),
        gamma=None if gamma is None else number_or_word(gamma),
        coef0=coef0,
        C=number_or_word(C),
        fit_intercept=fit_intercept,
        class_weight="balanced" if balanced else None,
        max_time=max_time,
        memory_mb=memory_mb,
    )
    pipeline = Pipeline([("prepare", preparer), ("svm", svm)]).fit(features, labels)
    note(_describe(degree, labels))
    for remark in preparer.encoding_.remarks(features):
        note(remark)
    save_model(pipeline, model)
    report = {
        "rows": len(labels),
        "features": svm.n_features_in_,
        "classes": len(svm.classes_),
        "support_vectors": len(svm.support_),
        "margin": float(np.min(svm.margin_)),
        "duality_gap": float(np.max(svm.duality_gap_)),
        "training_error": float(np.mean(pipeline.predict(features) != labels)),
    }
    if cv is not None:
        report["cv_error"] = cross_validated_error(pipeline, features, labels, cv)
    output.emit({name: [value] for name, value in report.items()})


def _describe(degree: int, labels: Any) -> str:
    """Names the rarest classes first, where a mistyped label would be."""
    from collections import Counter

    from svmcurves._tables.source import excerpt

    counts = Counter(labels).most_common()[::-1]
    listed = ", ".join(f"{excerpt(str(name))} ({count:,})" for name, count in counts[:10])
    others = f" and {len(counts) - 10} more" if len(counts) > 10 else ""
    rarest, rows = counts[0]
    question = f" Is {excerpt(str(rarest))} a typing error?" if rows <= 2 and len(counts) > 2 else ""
    return f"An SVM of degree {degree} was fitted to the classes {listed}{others}.{question}"
