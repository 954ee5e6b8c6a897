"""What people see: results in a terminal or a notebook, progress bars, and HTML pages."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from html import escape
from pathlib import Path
from typing import Any


class Displayed:
    """A result that shows its numbers, in a terminal and in a notebook."""

    def _shown(self) -> tuple[str, Any]:
        """Return lines of text, and the DataFrame that goes below them."""
        raise NotImplementedError

    def __repr__(self) -> str:
        text, table = self._shown()
        rows = table.to_string(index=False, max_rows=30, min_rows=20, line_width=110, float_format=_short)
        return f"{text}\n{rows}"

    def _repr_html_(self) -> str:
        text, table = self._shown()
        lines = "".join(f"<p>{escape(line)}</p>" for line in text.splitlines())
        return f"{lines}{table.to_html(index=False, max_rows=30, border=0, float_format=_short)}"


def _short(value: float) -> str:
    return f"{value:.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.4g}"


@contextmanager
def progress_bar(description: str, total: float, show: bool | None) -> Iterator[Callable[[float], None]]:
    """Yields a function that advances the bar. With `show=None` it appears on terminals and in notebooks."""
    if show is None:
        show = sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules)
    if not show:
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(
        console=Console(stderr=True, force_jupyter=False), transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task(description, total=total)
        yield lambda amount: bar.advance(task, amount)


def render(template: Path, **values: Any) -> str:
    """Fill a template, which may extend those in templates/. Jinja escapes every value."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("svmcurves._core"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    return environment.from_string(template.read_text(encoding="utf-8")).render(values) + "\n"
