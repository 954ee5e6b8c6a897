"""`svmcurves terms`."""

from pathlib import Path

from svmcurves._cli.output import Output, note


def terms(model: Path, /, *, top: int = 20, output: Output = Output()) -> None:
    """List the monomials that matter most in a polynomial model.

    Args:
        model: A file from `svmcurves fit` or `save_model`.
        top: How many to list.
    """
    from svmcurves._analysis.model_files import load_model
    from svmcurves._analysis.ranking import is_standardized, ranked_terms
    from svmcurves._core import checks
    from svmcurves._core.errors import DataError

    output.check(model)
    checks.integer("--top", top, 1)
    fitted = load_model(model)
    if not hasattr(fitted, "classes_"):
        raise DataError(f"{model} holds a regression, and this command lists only a classifier's terms.")
    table = ranked_terms(fitted)
    output.emit(table[:top])
    units = "standardized columns" if is_standardized(fitted) else "the columns in their own units"
    note(
        f"These are {min(top, len(table)):,} of {len(table):,} terms. The weights are for {units}, and a "
        "positive one speaks for the class under 'for'."
        + " Each is from the pair of classes where it is largest."
        * (len(fitted.classes_) > 2)
    )
