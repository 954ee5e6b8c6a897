"""A forecast, and what it says in words."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from svmcurves._core.display import Displayed


@dataclass(frozen=True)
class Sentences:
    verdict: str
    target: str | None
    findings: tuple[str, ...]
    fit_flags: tuple[str, ...] | None  # with which `svmcurves fit` trains the model, if any do
    table: tuple[str, ...] = ("TABLE",)  # its file, and the flags that read it

    @property
    def details(self) -> tuple[str, ...]:
        if self.fit_flags is None:
            return *self.findings, "No `svmcurves fit` command trains this model."
        command = shlex.join(["svmcurves", "fit", *self.table, *self.fit_flags])
        return *self.findings, f"To train this model, run this, and add --model FILE to keep it:\n  {command}"


@dataclass(frozen=True, eq=False, repr=False)
class Forecast(Displayed):
    """The expected test error, or other metric, at larger training sizes. `print` it for plain sentences.

    Attributes:
        n_labelled: The pilot's rows.
        pilot_error: Its cross-validated value of the metric.
        target_error: The target that was given for the metric, if any.
        labels_needed: For that target: (optimistic, expected, pessimistic) numbers of labelled rows,
            from the 90% band. One is None where its curve does not reach the target within 100 times
            the pilot.
        warnings: Reasons to trust the forecast less, the gravest first.
        notes: How the table was prepared.
        metric: "error", "balanced_error", "auc", "mae" or "rmse". The tables have a column of this name.
        baseline: The metric's value for always naming the largest class, the median (for "mae") or the
            mean (for "rmse").
        class_counts: The pilot's rows of each class. A regression has none.
    """

    n_labelled: int
    pilot_error: float
    target_error: float | None
    labels_needed: tuple[int | None, int | None, int | None] | None
    warnings: tuple[str, ...]
    notes: tuple[str, ...]
    metric: str
    baseline: float
    class_counts: dict[str, int]
    _sentences: Sentences = field(repr=False)
    _table: pd.DataFrame = field(repr=False)
    _band: pd.DataFrame = field(repr=False)
    _measured: pd.DataFrame = field(repr=False)
    _backtest: pd.DataFrame = field(repr=False)
    _page: Callable[[str, "Forecast", None], str] = field(repr=False)  # `report_page`

    def to_frame(self) -> pd.DataFrame:
        """`n_samples`, the expected metric, and the `low` and `high` ends of its 90% interval.

        With groups, `n_groups` gives each size in groups too.
        """
        return self._table.copy()

    def measured(self) -> pd.DataFrame:
        """The held-out metric of SVMs trained on `n_samples` of the pilot's own rows."""
        return self._measured.copy()

    def backtest(self) -> pd.DataFrame:
        """The forecast from a quarter of the pilot (`from_samples`) beside the value `measured` on all of it.

        It has no row if that quarter is too small.
        """
        return self._backtest.copy()

    def to_html(self, subject: str = "your table") -> str:
        """The self-contained page that `svmcurves forecast --report` writes. `subject` goes in its title."""
        return self._page(subject, self, None)

    def _shown(self) -> tuple[str, pd.DataFrame]:
        return str(self), self._table

    def __str__(self) -> str:
        said, warnings = self._sentences, (f"Warning: {warning}" for warning in self.warnings)
        return "\n".join(filter(None, [said.verdict, *warnings, said.target, *said.details]))


def sentences_of(result: Forecast) -> Sentences:
    return result._sentences


def of_table(result: Forecast, table: Sequence[str]) -> Forecast:
    """The same forecast, whose `fit` command names this file with the flags that read it."""
    return replace(result, _sentences=replace(result._sentences, table=tuple(table)))
