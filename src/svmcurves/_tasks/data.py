"""A labelled table with no teacher.

A training set is a subset of its rows, and the others are the test set.
"""

import hashlib
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from svmcurves._core.errors import DataError
from svmcurves._core.types import Floats
from svmcurves._tasks.blocks import GaussianBlocks
from svmcurves._tasks.kind import Kind, LabelledRows
from svmcurves._tasks.row_features import RowFeatures
from svmcurves._tasks.spectrum import Spectrum
from svmcurves.kernels._kernel import Kernel, kernel_from_record, require_series
from svmcurves.kernels._scales import RowScales

_FEWEST_ROWS = 10
_MOST_REPEATS = 0.02  # of the rows


@dataclass(frozen=True, kw_only=True)
class DataSet(Kind):
    n_inputs: int
    n_rows: int
    digest: str
    kernel: Kernel
    arrays: tuple[Floats, Floats] | None = field(compare=False, repr=False)  # a store keeps none

    @classmethod
    def of(cls, X: ArrayLike, y: ArrayLike, kernel: Kernel) -> "DataSet":
        rows = _checked_rows(X)
        signs = _checked_signs(y, len(rows))
        repeats = len(rows) - len(np.unique(rows.view(f"V{8 * rows.shape[1]}")))
        if repeats > _MOST_REPEATS * len(rows):
            warnings.warn(
                f"{repeats:,} of the {len(rows):,} rows repeat others. A test row's twin can then be in the "
                "training set, which flatters the error, and the theory allows for that only roughly. "
                "Drop the repeats for the error on new rows.",
                stacklevel=3,
            )
        digest = hashlib.sha256(rows.astype("<f8").data)
        digest.update(np.packbits(signs > 0).data)
        return cls(
            n_inputs=rows.shape[1],
            n_rows=len(rows),
            digest=digest.hexdigest(),
            kernel=kernel,
            arrays=(rows, signs),
        )

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "DataSet":
        kernel = kernel_from_record(record["kernel"])
        return cls(
            n_inputs=record["n_inputs"],
            n_rows=record["n_rows"],
            digest=record["data"],
            kernel=kernel,
            arrays=None,
        )

    def record(self) -> dict[str, Any]:
        return self.seed_record() | {"kernel": self.kernel.record()}

    def seed_record(self) -> dict[str, Any]:
        return {"data": self.digest, "n_rows": self.n_rows}

    def describe(self) -> str:
        return f"{self.n_rows:,} rows with hash {self.digest[:8]}, kernel={self.kernel!r}"

    def labelled_rows(self) -> LabelledRows:
        if self.arrays is None:
            raise DataError(
                "A store keeps only the hash of a task's rows. Build the task again with Task.from_data."
            )
        return LabelledRows(*self.arrays, self._fitted_kernel)

    @cached_property
    def _fitted_kernel(self) -> Kernel:
        assert self.arrays is not None
        scales = RowScales(self.arrays[0])
        scales.check_range()
        return self.kernel.fitted(scales)

    def spectrum(self, *, centred: bool = False) -> Spectrum:
        """The labels stand in for the teacher's field."""
        rows = self.labelled_rows()
        variances, powers = RowFeatures.of(rows.X, rows.kernel).modes(rows.signs, centred=centred)
        return Spectrum(
            variances, np.ones(len(variances)), powers / variances, None, max(1 - powers.sum(), 0)
        )

    def listed_modes(self) -> Spectrum:
        return self.spectrum()

    def as_blocks(self) -> GaussianBlocks:
        raise DataError("A task from data has no teacher, so the paper's model of blocks does not apply.")

    def with_kernel(self, kernel: Kernel) -> Kind:
        return replace(self, kernel=kernel)

    @property
    def payload(self) -> Any:
        return self.arrays

    def with_payload(self, payload: Any) -> Kind:
        return replace(self, arrays=payload)

    def require_finite_features(self) -> None:
        require_series(self.kernel)

    def check_sizes(self, sizes: Floats) -> None:
        if sizes.max().round() >= self.n_rows:
            raise DataError(
                f"A training set is a subset of the {self.n_rows:,} rows, and some must be left to test on, "
                "so "
                f"{sizes.max():,.0f} examples are too many. For sizes beyond the table, use forecast."
            )


def _checked_rows(X: Any) -> Floats:
    remedy = "TablePreparer fills missing cells and encodes text."
    if sparse.issparse(X):
        raise DataError("X is sparse. Pass X.toarray().")
    try:
        if np.iscomplexobj(X):
            raise TypeError("complex values")
        rows = np.array(X, np.float64, order="C") + 0.0
    except (TypeError, ValueError) as error:
        raise DataError(f"X must hold real numbers only ({error}). {remedy}") from None
    if rows.ndim != 2 or len(rows) < _FEWEST_ROWS or not rows.size:
        raise DataError(f"X must be a table of at least {_FEWEST_ROWS} rows; it has shape {rows.shape}.")
    if not np.isfinite(rows).all():
        row, column = np.argwhere(~np.isfinite(rows))[0]
        found = "NaN" if np.isnan(rows[row, column]) else "infinity"
        raise DataError(f"X must be finite, but row {row}, column {column} holds {found}. {remedy}")
    rows.flags.writeable = False
    return rows


def _checked_signs(y: ArrayLike, size: int) -> Floats:
    labels = np.asarray(y, dtype=object)
    if labels.shape != (size,):
        raise DataError(
            f"y must hold one label for each of the {size:,} rows of X; it has shape {labels.shape}."
        )
    classes = set(labels.tolist())
    if any(label is None or str(label) in ("nan", "<NA>", "NaT") for label in classes):
        raise DataError("y has missing labels (NaN or None). Drop those rows.")
    if len(classes) != 2:
        remedy = " Compare one with the rest, as in y == label, or use forecast." * (len(classes) > 2)
        found = "only one class" if len(classes) == 1 else f"{len(classes):,} classes"
        raise DataError(f"y holds {found}, and the theory is for two classes.{remedy}")
    return np.where(labels == labels[0], 1.0, -1.0)
