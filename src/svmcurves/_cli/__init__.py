"""The `svmcurves` command. A command imports its heavy libraries only when it runs, so help is quick."""

import errno
import io
import logging
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache

from cyclopts import App, CycloptsError, Parameter

from svmcurves import __version__
from svmcurves._cli import curve_commands, forecast_command, model_commands
from svmcurves._cli.output import note, warn
from svmcurves._core.errors import ConvergenceError, SVMCurvesError

app = App(
    name="svmcurves",
    help="How well will a support vector machine generalize from this many examples?",
    version=__version__,
    default_parameter=Parameter(negative=()),
    result_action="return_value",
    help_format="markdown",
)
_COMMANDS: tuple[Callable[..., None], ...] = (
    curve_commands.figures,
    curve_commands.theory,
    curve_commands.samples_needed,
    curve_commands.best,
    curve_commands.simulate,
    curve_commands.sweeps,
    curve_commands.scaling,
    model_commands.fit,
    model_commands.predict,
    model_commands.export,
    model_commands.terms,
    forecast_command.forecast,
)
for _place, _command in enumerate(_COMMANDS):
    app.command(_command, sort_key=_place)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


@contextmanager
def _showing_progress() -> Iterator[None]:
    """The solver logs a line every few seconds of a long fit."""
    logger = logging.getLogger("svmcurves")
    handler = _Notes()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


def _prepare_streams() -> None:
    """Redirected output is UTF-8, like the files that are written, and not a code page that lacks letters."""
    if isinstance(getattr(sys.stdout, "buffer", None), io.FileIO):
        # Unbuffered, Python drops the rest of a write that a full disk cuts short, and says nothing.
        sys.stdout = open(sys.stdout.fileno(), "w", encoding=sys.stdout.encoding, closefd=False)  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")


def _stop_writing(error: OSError) -> int:
    """Return the exit status. What is still buffered must not fail again when Python ends."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    if error.errno == errno.EPIPE or (os.name == "nt" and error.errno == errno.EINVAL):
        return 0  # the reader has seen enough, as `head` does
    with suppress(OSError):
        note(f"Error: The output is incomplete ({error}).")
    return 1


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns the exit status: 2 for bad input, 1 for a computation that failed, 130 after Ctrl-C."""
    _prepare_streams()
    try:
        with warnings.catch_warnings(), _showing_progress():
            warn_once = cache(warn)  # each fold of a cross-validation may give the same warning
            warnings.showwarning = lambda message, *_, **__: warn_once(str(message))
            command, bound, _ = app.parse_args(arguments, exit_on_error=False, print_error=False)
            command(*bound.args, **bound.kwargs)
            sys.stdout.flush()
    except (CycloptsError, SVMCurvesError) as error:
        note(f"Error: {error}")
        return 1 if type(error) in (SVMCurvesError, ConvergenceError) else 2
    except MemoryError:
        note("Error: The machine ran out of memory. Use fewer rows, a lower degree or a smaller size.")
        return 1
    except KeyboardInterrupt:
        note("Interrupted.")
        return 130
    except OSError as error:
        return _stop_writing(error)
    return 0
