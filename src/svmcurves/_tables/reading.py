"""The options that settle how a file is read."""

from collections.abc import Sequence
from dataclasses import dataclass

from svmcurves._core import checks
from svmcurves._core.errors import DataError
from svmcurves._core.options import option

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(kw_only=True)
class Reading:
    """`read_table` describes each."""

    header: bool | None = None
    decimal: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    skip_lines: Sequence[int] = ()
    exact_text: bool = False

    def __post_init__(self) -> None:
        if self.decimal is not None:
            checks.choice(option("decimal"), self.decimal, (".", ","))
        if self.separator is not None:
            self.separator = _SEPARATOR_NAMES.get(str(self.separator).lower(), str(self.separator))
            if len(self.separator) != 1 or self.separator in '"\r\n' or not self.separator.isascii():
                raise DataError(f"{option('separator')} must be one character such as ';', or 'tab'.")
        lines = [self.skip_lines] if isinstance(self.skip_lines, int | str) else self.skip_lines
        self.skip_lines = sorted({checks.integer(option("skip_lines"), line, 1) for line in lines})
