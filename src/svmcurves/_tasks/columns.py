"""The columns that curves and sweeps share, in their order."""

from collections.abc import Iterable
from typing import Any

from svmcurves._tasks.learner import Learner
from svmcurves._tasks.task import Task, is_regression, kind_of, labels_of

_OF_MARGINS = [
    "error",
    "overlap",
    "margin",
    "kappa_tilde",
    "sv_fraction",
    "train_error",
    "train_loss",
    "test_loss",
]
OF_CLASSES = ["error_positive", "error_negative", "balanced_error", "auc"]
CLASS_COLUMNS = [*_OF_MARGINS, *OF_CLASSES]
REAL_COLUMNS = [
    "error",
    "mse",
    "excess_mse",
    "train_mse",
    "sv_fraction",
    "train_loss",
    "test_loss",
]  # `error` is `mse`


def in_order(names: Iterable[str], task: Task) -> list[str]:
    """List the columns that all results have, and then the other `names`. Each class's results come last."""
    has_real_labels = is_regression(task)
    leading = REAL_COLUMNS if has_real_labels else _OF_MARGINS
    last = [] if has_real_labels else OF_CLASSES
    return [*leading, *(name for name in names if name not in (*leading, *last)), *last]


def confusion_name(true: int, named: int) -> str:
    """Name the hidden column for the share of test examples with these two of the `class_names`."""
    return f"_confusion_{true}_{named}"


def confusion_columns(cells: Iterable[Iterable[Any]]) -> dict[str, Any]:
    return {confusion_name(i, j): cell for i, row in enumerate(cells) for j, cell in enumerate(row)}


def unshown(task: Task, learner: Learner) -> list[str]:
    """Return columns that would only repeat the `error`, when a result is printed."""
    if is_regression(task):
        return ["error"]
    is_lopsided = getattr(labels_of(task), "threshold", 0) or learner.class_weights
    if is_lopsided or not kind_of(task).has_teacher:
        return []
    return OF_CLASSES
