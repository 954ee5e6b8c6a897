"""The columns that curves and sweeps share, in their order, and the confusion of classes behind them."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from svmcurves._core.errors import DataError
from svmcurves._core.types import Floats, Indices, Mask
from svmcurves._tasks.learner import Learner
from svmcurves._tasks.task import Task, class_count, class_names, is_regression, kind_of, labels_of

if TYPE_CHECKING:
    import pandas as pd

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
_OF_VOTES = ["error", "balanced_error"]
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
    if class_count(task):
        return [*_OF_VOTES, *(name for name in names if name not in _OF_VOTES)]
    has_real_labels = is_regression(task)
    leading = REAL_COLUMNS if has_real_labels else _OF_MARGINS
    last = [] if has_real_labels else OF_CLASSES
    return [*leading, *(name for name in names if name not in (*leading, *last)), *last]


def confusion_name(true: int, named: int) -> str:
    """Name the hidden column for the share of test examples with these two of the `class_names`."""
    return f"_confusion_{true}_{named}"


def confusion_columns(cells: Iterable[Iterable[Any]]) -> dict[str, Any]:
    return {confusion_name(i, j): cell for i, row in enumerate(cells) for j, cell in enumerate(row)}


def confusion_frame(columns: Mapping[str, Floats], task: Task) -> "pd.DataFrame":
    """Stack a matrix for each size, from the hidden columns. A cell that has no column is empty."""
    import pandas as pd

    if is_regression(task):
        raise DataError("A confusion matrix needs classes, and this task has real labels.")
    if not any(name.startswith("_confusion") for name in columns):
        raise DataError("These trials were stored without their confusion. Run them into a new store.")
    names = class_names(task)
    classes = range(len(names))
    empty = 0 * columns["error"]
    cells = [[columns.get(confusion_name(i, j), empty) for j in classes] for i in classes]
    matrices = np.moveaxis(np.nan_to_num(cells) + empty, -1, 0)
    size = "n_samples" if "n_samples" in columns else "alpha"
    rows = pd.MultiIndex.from_product([columns[size], names], names=[size, "true"])
    return pd.DataFrame(matrices.reshape(len(rows), -1), rows, pd.Index(names, name="predicted"))


def most_voted(later_wins: Mask, pairs: Indices) -> Indices:
    """Return each row's class, given [row, pair] and [pair, its two classes].

    A tie goes to the first class.
    """
    members = np.eye(pairs.max(initial=0) + 1, dtype=np.float32)
    earlier, later = members[pairs.T]
    return np.asarray((later_wins @ (later - earlier) + earlier.sum(axis=0)).argmax(axis=1))


def unshown(task: Task, learner: Learner) -> list[str]:
    """Return columns that would only repeat the `error`, when a result is printed."""
    if is_regression(task):
        return ["error"]
    if class_count(task):
        return []
    is_lopsided = getattr(labels_of(task), "threshold", 0) or learner.class_weights
    if is_lopsided or not kind_of(task).has_teacher:
        return []
    return OF_CLASSES
