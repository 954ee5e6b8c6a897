"""A forecast, and what it says in words."""

from dataclasses import dataclass, field

import pandas as pd

from svmcurves._core.display import Displayed


@dataclass(frozen=True, eq=False, repr=False)
class Forecast(Displayed):
    """The expected test error at larger training sizes. `print` it for a few plain sentences.

    Attributes:
        n_labelled: The pilot's rows.
        pilot_error: Its cross-validated error.
        target_error: The target that was given, if any.
        labels_needed: For that target: (optimistic, expected, pessimistic) numbers of labelled rows,
            from the 90% band. One is None where its curve does not reach the target within 100 times
            the pilot.
        warnings: Reasons to trust the forecast less.
        notes: How the table was prepared.
    """

    n_labelled: int
    pilot_error: float
    target_error: float | None
    labels_needed: tuple[int | None, int | None, int | None] | None
    warnings: tuple[str, ...]
    notes: tuple[str, ...]
    _sentences: tuple[str, ...] = field(repr=False)
    _table: pd.DataFrame = field(repr=False)
    _band: pd.DataFrame = field(repr=False)
    _measured: pd.DataFrame = field(repr=False)
    _backtest: pd.DataFrame = field(repr=False)

    def to_frame(self) -> pd.DataFrame:
        """`n_samples`, the expected `error`, and the `low` and `high` ends of its 90% interval."""
        return self._table.copy()

    def measured(self) -> pd.DataFrame:
        """The held-out `error` of SVMs trained on `n_samples` of the pilot's own rows."""
        return self._measured.copy()

    def backtest(self) -> pd.DataFrame:
        """The forecast from a quarter of the pilot (`from_samples`) beside the error `measured` on all of it.

        It has no row if that quarter is too small.
        """
        return self._backtest.copy()

    def to_html(self, subject: str = "your table") -> str:
        """The self-contained page that `svmcurves forecast --report` writes. `subject` goes in its title."""
        from svmcurves._forecast.report import report_page

        return report_page(subject, self, None)

    def _shown(self) -> tuple[str, pd.DataFrame]:
        return str(self), self._table

    def __str__(self) -> str:
        return "\n".join([*self._sentences, *(f"Warning: {warning}" for warning in self.warnings)])


def sentences_of(result: Forecast) -> tuple[str, ...]:
    return result._sentences


def percent(error: float) -> str:
    return f"{100 * error:.1f}%" if error >= 0.001 or error == 0 else f"{100 * error:.2f}%"
