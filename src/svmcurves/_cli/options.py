"""Groups of flags that several commands share."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

from svmcurves._core.errors import DataError

if TYPE_CHECKING:
    from svmcurves._tables.reading import Reading
    from svmcurves._tasks.task import Task

_COLUMNS = Group("Columns", sort_key=1)


def flag(text: str, name: str | None = None, **more: Any) -> Parameter:
    return Parameter(help=text, name=name, **more)


@contextmanager
def named_as(flags: Mapping[str, str]) -> Iterator[None]:
    """An error that starts with one of these arguments' names starts with its flag instead."""
    try:
        yield
    except DataError as error:
        name, _, rest = str(error).partition(" ")
        if name not in flags:
            raise
        raise DataError(f"{flags[name]} {rest}") from None


def numbers(option: str, text: str) -> list[float]:
    """A list with commas, in which FIRST:LAST:COUNT stands for evenly spaced logarithms."""
    values: list[float] = []
    try:
        for item in text.split(","):
            if ":" not in item:
                values.append(float(item))
                continue
            first, last, count = item.split(":")
            low = float(first)
            high = float(last)
            if not (min(low, high) > 0 and 2 <= int(count) <= 100_000):
                raise ValueError
            values += [low * (high / low) ** (step / (int(count) - 1)) for step in range(int(count))]
    except ValueError:
        raise DataError(
            f"{option} must be numbers such as 1,2,5, or a positive range such as 0.1:100:30; got {text!r}."
        ) from None
    return values


def whole_numbers(option: str, text: str) -> list[int]:
    values = numbers(option, text)
    if not all(1 <= value < 1e15 and (value.is_integer() or ":" in text) for value in values):
        raise DataError(f"{option} must be positive whole numbers; got {text!r}.")
    return [round(value) for value in values]


def numbered(option: str, text: str, most: int) -> list[int]:
    """Read the numbers of lines or inputs, which count from 1."""
    found: list[int] = []
    for item in filter(None, text.replace(" ", "").split(",")):
        span = re.fullmatch(r"([1-9][0-9]{0,8})(?:-([0-9]{1,9}))?", item)
        if span is None or not int(span[1]) <= int(span[2] or span[1]) <= most:
            raise DataError(f"{option} must be numbers such as 2,3 or 1-5, up to {most:,}; got {item!r}.")
        found += range(int(span[1]), int(span[2] or span[1]) + 1)
    return found


def number_or_word(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


@Parameter(name="*", group="Training sizes")
@dataclass(frozen=True, kw_only=True)
class SizeFlags:
    alpha: Annotated[str | None, flag("Examples per input: a list such as 1,2,5, or FIRST:LAST:COUNT.")] = (
        None
    )
    n_samples: Annotated[str | None, flag("Numbers of examples, in place of `--alpha`.")] = None

    def keywords(self) -> dict[str, Any]:
        if (self.alpha is None) == (self.n_samples is None):
            raise DataError(
                "Give the training sizes with either --alpha or --n-samples; for example --alpha 1,2,5."
            )
        given = {name: text for name, text in asdict(self).items() if text is not None}
        return {name: numbers(f"--{name.replace('_', '-')}", text) for name, text in given.items()}


@Parameter(name="*", group="Learner")
@dataclass(frozen=True, kw_only=True)
class LearnerFlags:
    learner: Annotated[
        str | None,
        flag(
            "hard_margin (the default), hinge, squared_hinge, logistic, square, gibbs or bayes. For real "
            "labels: square, epsilon_insensitive or huber."
        ),
    ] = None
    C: Annotated[float | None, flag("The weight of the loss.", "--C")] = None
    margin: Annotated[float | None, flag("For gibbs: the version space's margin. The default is 0.")] = None
    epsilon: Annotated[
        float | None, flag("For epsilon_insensitive: the tube's half-width. The default is 0.1.")
    ] = None
    huber_delta: Annotated[
        float | None, flag("For huber: the residual from which the loss is linear. The default is 1.")
    ] = None
    class_weight: Annotated[
        str | None,
        flag(
            "`balanced`, or the weights of the positive and the negative class, such as 4,1. Many classes "
            "go in their order."
        ),
    ] = None
    fit_intercept: Annotated[bool, flag("Give the student an intercept.")] = False

    def keywords(self, task: "Task") -> dict[str, Any]:
        options = {"learner": self._learner(), "C": self.C, "margin": self.margin}
        options |= {"class_weight": self._class_weight(task), "fit_intercept": self.fit_intercept}
        return {name: value for name, value in options.items() if value is not None}

    def _learner(self) -> Any:
        from svmcurves import losses

        learner: Any = self.learner
        for option, width, name, loss in (
            ("--epsilon", self.epsilon, "epsilon_insensitive", losses.EpsilonInsensitive),
            ("--huber-delta", self.huber_delta, "huber", losses.Huber),
        ):
            if width is not None:
                if learner not in (None, name):
                    raise DataError(f"{option} goes with --learner {name}.")
                with named_as({"epsilon": "--epsilon", "delta": "--huber-delta"}):
                    learner = loss(width)
        return learner

    def _class_weight(self, task: "Task") -> Any:
        from svmcurves._tasks.task import class_names

        if self.class_weight is None or self.class_weight == "balanced":
            return self.class_weight
        try:
            return dict(zip(class_names(task), map(float, self.class_weight.split(",")), strict=True))
        except ValueError:
            raise DataError(
                "--class-weight must be balanced, or the weights of the positive and the negative class, "
                f"such as 4,1, or of each of many classes; got {self.class_weight!r}."
            ) from None


@Parameter(name="*", group="Theory")
@dataclass(frozen=True, kw_only=True)
class TheoryFlags:
    theory_kind: Annotated[
        Literal["auto", "gaussian", "radial", "table"],
        flag(
            "`gaussian` is the paper's assumption, `radial` keeps each example's length exact, and `table` "
            "is for `--data`. `auto` also trains students where a theory is in doubt."
        ),
    ] = "auto"

    def keywords(self) -> dict[str, Any]:
        return {"theory": self.theory_kind}


@Parameter(name="*", group="Theory")
@dataclass(frozen=True, kw_only=True)
class CurveFlags(TheoryFlags):
    past_capacity: Annotated[
        Literal["raise", "nan"],
        flag("With `nan`, sizes at which the learner finds no student give empty cells."),
    ] = "raise"

    def keywords(self) -> dict[str, Any]:
        return super().keywords() | {"past_capacity": self.past_capacity}


@Parameter(name="*", group="Running")
@dataclass(frozen=True, kw_only=True)
class RunFlags:
    seed: Annotated[int, flag("With the task, the size and the trial's number, it fixes a trial.")] = 0
    n_jobs: Annotated[int | None, flag("Local worker processes. The default is all cores.")] = None
    store: Annotated[
        Path | None, flag("An SQLite file that keeps finished trials, so that a run can resume.")
    ] = None
    scheduler: Annotated[str | None, flag("The address of a Dask scheduler to run the trials on.")] = None


@Parameter(name="*", group="Trials")
@dataclass(frozen=True, kw_only=True)
class TrialFlags:
    trials: Annotated[int, flag("Trials at each size.")] = 100
    target_se: Annotated[float | None, flag("Add trials until the error's standard error is below this.")] = (
        None
    )
    max_trials: Annotated[int, flag("The cap for `--target-se`.")] = 10_000


@Parameter(name="*", group="Reading the file")
@dataclass(frozen=True, kw_only=True)
class FileFlags:
    header: Annotated[
        bool | None, flag("Whether there is a header, where that is unclear.", negative="--no-header")
    ] = None
    decimal: Annotated[str | None, flag("The decimal mark, `.` or `,`, where that is unclear.")] = None
    date_order: Annotated[
        str | None, flag("The order of day, month and year, where that is unclear: `dmy`, `mdy` or `ymd`.")
    ] = None
    sheet: Annotated[str | None, flag("The workbook's sheet, if several hold tables.")] = None
    encoding: Annotated[
        str | None, flag("The encoding of the text, where it is misjudged, such as `cp1250`.")
    ] = None
    separator: Annotated[str | None, flag("The character between cells, or `tab` or `space`.")] = None
    skip_lines: Annotated[str | None, flag("Lines to leave out, such as 2,3 or 1-5.")] = None
    exact_text: Annotated[
        bool, flag("Keep labels and levels as typed, and take only empty ones for missing.")
    ] = False

    def reading(self) -> "Reading":
        from svmcurves._tables.reading import MAX_ROWS, Reading

        lines = set(numbered("--skip-lines", self.skip_lines or "", 2 * MAX_ROWS))
        return Reading(**asdict(self) | dict[str, Any](skip_lines=lines))


@Parameter(name="*", group=_COLUMNS)
@dataclass(frozen=True, kw_only=True)
class ColumnFlags:
    label: Annotated[
        str | None,
        flag(
            "The labels' column, by name or number. The default is one named label, class, target or "
            "outcome, or else the last."
        ),
    ] = None
    drop: Annotated[tuple[str, ...], flag("Columns to leave out, such as `id,name`.")] = ()
    text: Annotated[tuple[str, ...], flag("Columns of categories that look like numbers.")] = ()


@Parameter(name="*", group=_COLUMNS)
@dataclass(frozen=True, kw_only=True)
class RoleFlags:
    group: Annotated[
        str | None,
        flag("The column that names subjects, such as patients, whose rows are held out together."),
    ] = None
    time: Annotated[str | None, flag("The column that gives the time. Later rows are then held out.")] = None
    use: Annotated[tuple[str, ...], flag("Columns to take as plain features, whatever they look like.")] = ()
    regression: Annotated[bool, flag("The label is a quantity. By default that is found out.")] = False
    classes: Annotated[bool, flag("The label is a class.")] = False

    def keywords(self) -> dict[str, Any]:
        if self.regression and self.classes:
            raise DataError("Give either --regression or --classes.")
        kind = "regression" if self.regression else "classes" if self.classes else None
        return {"group": self.group, "time": self.time, "use": self.use, "kind": kind}
