"""A progress bar on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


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
        job = bar.add_task(description, total=total)
        yield lambda amount: bar.advance(job, amount)
