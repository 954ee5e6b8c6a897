"""Results on standard output or in a file, and remarks on standard error."""

import re
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TextIO

from cyclopts import Parameter

from svmcurves._core.errors import DataError
from svmcurves._core.files import (
    NamedColumns,
    atomic_file,
    check_writable,
    is_same_file,
    rows_of,
    to_csv,
    to_json,
    to_records,
    write_text,
)
from svmcurves._core.options import mentions

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PLOT_FORMATS = ("png", "pdf", "svg")
_BINARY_TABLES = (".xlsx", ".xls", ".ods", ".parquet")
# The flags that are not named like their option.
_FLAGS = {"groups": "--group", "class_weight": "--balanced"}
_WIDEST_TEXT = 100  # columns; longer lines are hard to read


@Parameter(name="*", group="Output")
@dataclass(frozen=True, kw_only=True)
class Output:
    out: Annotated[
        Path | None, Parameter(help="Write the result to this file, as CSV or with `--json` as JSON.")
    ] = None
    json: Annotated[bool, Parameter(help="Give JSON, not a table (on a terminal) or CSV (in a pipe).")] = (
        False
    )

    def check(self, *inputs: Path | None) -> None:
        check_output("--out", self.out, *inputs)
        if self.out is not None and self.out.suffix.lower() in _BINARY_TABLES:
            raise DataError(
                f"--out writes CSV or JSON, so name it {self.out.stem}.csv and not {self.out.name}."
            )

    @property
    def is_terminal(self) -> bool:
        return self.out is None and not self.json and sys.stdout.isatty()

    def emit(self, columns: NamedColumns, details: dict[str, Any] | None = None) -> None:
        """JSON is a list of rows or, with `details`, an object that has them under "rows"."""
        if self.is_terminal:
            print_table(columns)
            return
        if self.json:
            text = to_json(
                to_records(columns) if details is None else {"rows": to_records(columns), **details}
            )
        else:
            text = to_csv(columns)
        if self.out is None:
            sys.stdout.write(text)
        else:
            write_text(self.out, text)


def check_output(option: str, path: Path | None, *inputs: Path | None) -> None:
    if path is not None:
        if any(source is not None and is_same_file(source, path) for source in inputs):
            raise DataError(
                f"{option} would overwrite {path}, which this command also uses. Choose another name."
            )
        check_writable(option, path)


def printable(text: str) -> str:
    """Text from a file must not steer the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", text)


def say(text: str, stream: TextIO | None = None) -> None:
    """Print sentences, wrapped at spaces on a terminal. An indented line is a command, and stays whole."""
    stream = stream or sys.stdout
    lines = printable(with_flags(text)).split("\n")
    if stream.isatty():
        width = min(shutil.get_terminal_size().columns, _WIDEST_TEXT)
        wrapper = textwrap.TextWrapper(width, break_long_words=False, break_on_hyphens=False)
        lines = [line if line.startswith(" ") else wrapper.fill(line) for line in lines]
    print("\n".join(lines), file=stream, flush=True)


def note(text: str) -> None:
    say(text, sys.stderr)


def warn(text: str) -> None:
    note(f"Warning: {text}")


@contextmanager
def notes_last() -> Iterator[list[str]]:
    """Holds notes on a table back until the result, or an error, is ready."""
    held: list[str] = []
    try:
        yield held
    finally:
        if held and sys.stderr.isatty():
            note("")
        for text in dict.fromkeys(held):
            note(text)


def with_flags(message: str) -> str:
    """Replace each option that a message names as Python takes it by the command's flag."""
    text, *rest = mentions(message)
    for name, value, after in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        text += _as_flag(name, value) + after
    return text


def _as_flag(name: str, value: str) -> str:
    if name in _FLAGS:
        return _FLAGS[name]
    if name == "kind":
        return "--" + value.strip("'")
    word = name.replace("_", "-")
    if value == "False":
        return f"--no-{word}"
    if value in ("", "True"):
        return f"--{word}"
    if name == "skip_lines":
        value = value.strip("[]")
    return f"--{word} {value}"


def print_table(columns: NamedColumns) -> None:
    """Print aligned columns. Those too wide for the terminal go on in a further block, beside the first."""
    from rich.cells import cell_len
    from rich.console import Console

    rows = [list(map(_cell_text, row)) for row in [tuple(columns), *rows_of(columns)]]
    widths = [max(cell_len(row[j]) for row in rows) + 2 for j in range(len(rows[0]))]
    room = Console().width
    blocks = [[0]]
    for j in range(1, len(widths)):
        if len(blocks[-1]) > 1 and sum(widths[k] for k in blocks[-1]) + widths[j] > room:
            blocks.append([0])
        blocks[-1].append(j)
    padded = [[" " * (widths[j] - cell_len(cell)) + cell for j, cell in enumerate(row)] for row in rows]
    texts = ["\n".join("".join(row[j] for j in block) for row in padded) for block in blocks]
    print("\n\n".join(texts))


def _cell_text(value: object) -> str:
    if value is None:
        return ""
    return f"{value:.6g}" if isinstance(value, float) else printable(str(value))


def check_plot(path: Path | None) -> None:
    if path is not None and path.suffix[1:].lower() not in _PLOT_FORMATS:
        raise DataError(f"--plot must end in .png, .pdf or .svg; got {path.name!r}.")
    check_output("--plot", path)


def save_plot(path: Path, draw: Callable[["Axes"], object]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 4.4), layout="constrained")
    draw(figure.add_subplot())
    with atomic_file(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=160)
