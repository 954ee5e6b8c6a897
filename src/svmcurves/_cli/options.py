"""Groups of flags that several commands share."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from svmcurves._core.errors import DataError

if TYPE_CHECKING:
    from svmcurves._tasks.task import Task


def flag(text: str, name: str | None = None, **more: Any) -> Parameter:
    return Parameter(help=text, name=name, **more)


def numbers(option: str, text: str) -> list[float]:
    """A list with commas, in which FIRST:LAST:COUNT stands for evenly spaced logarithms."""
    values: list[float] = []
    try:
        for item in text.split(","):
            if ":" not in item:
                values.append(float(item))
                continue
            first, last, count = item.split(":")
            low, high = float(first), float(last)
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


def number_or_word(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


@Parameter(name="*", group="Task")
@dataclass(frozen=True, kw_only=True)
class TaskFlags:
    n_inputs: Annotated[int | None, flag("The input dimension N. The default is 50.")] = None
    teacher: Annotated[
        str | None, flag("The teacher's share of weight in each degree. The default is 0.5,0.5.")
    ] = None
    mapping: Annotated[str | None, flag("`normalized` (the default), `unnormalized`, or the factor a.")] = (
        None
    )
    blocks: Annotated[
        bool, flag("Replace the monomials by one Gaussian block a degree, as the paper does.")
    ] = False
    delta: Annotated[float | None, flag("With `--sigma2`: the paper's two blocks at this Δ.")] = None
    sigma2: Annotated[float | None, flag("The second block's variance.")] = None
    spectrum: Annotated[
        Path | None, flag("A table with the columns variance, teacher and (optional) multiplicity.")
    ] = None
    covariance: Annotated[
        Path | None, flag("A table with a covariance matrix and, as its last column, the teacher.")
    ] = None
    label_flip: Annotated[float, flag("The probability that a label is flipped.")] = 0.0
    label_noise: Annotated[float, flag("The noise's share of the variance of the teacher's field.")] = 0.0
    threshold: Annotated[
        float, flag("The teacher's threshold, in standard deviations; it makes the classes unequal.")
    ] = 0.0

    def build(self) -> "Task":
        from svmcurves._tasks.task import Task

        noise = {"label_flip": self.label_flip, "label_noise": self.label_noise, "threshold": self.threshold}
        if (path := self.spectrum or self.covariance) is not None:
            from svmcurves._tables.task_files import read_covariance, read_spectrum

            option = "spectrum" if self.spectrum else "covariance"
            self._refuse(option, "n_inputs", "teacher", "mapping", "delta", "sigma2", "covariance")
            if self.spectrum:
                return Task.from_spectrum(*read_spectrum(path), **noise)
            return Task.from_covariance(*read_covariance(path), **noise)
        n_inputs = 50 if self.n_inputs is None else self.n_inputs
        shares = numbers("--teacher", "0.5,0.5" if self.teacher is None else self.teacher)
        task = Task.polynomial(n_inputs, shares, number_or_word(self.mapping or "normalized"), **noise)
        if self.delta is None and self.sigma2 is None:
            return task.as_blocks() if self.blocks else task
        self._refuse("delta", "mapping")
        if self.delta is None or self.sigma2 is None or len(shares) != 2:
            raise DataError("--delta and --sigma2 go together, with two shares in --teacher.")
        return Task.two_block(self.delta, self.sigma2, shares[1], n_inputs, **noise)

    def _refuse(self, chosen: str, *others: str) -> None:
        for name in others:
            if name != chosen and getattr(self, name) is not None:
                raise DataError(f"--{name.replace('_', '-')} does not go with --{chosen}. Drop one of them.")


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
        str | None, flag("hard_margin (the default), hinge, squared_hinge, logistic, square, gibbs or bayes.")
    ] = None
    C: Annotated[float | None, flag("The weight of the loss.", "--C")] = None
    margin: Annotated[float | None, flag("For gibbs: the version space's margin. The default is 0.")] = None
    fit_intercept: Annotated[bool, flag("Give the student an intercept.")] = False

    def keywords(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}


@Parameter(name="*", group="Theory")
@dataclass(frozen=True, kw_only=True)
class TheoryFlags:
    theory_kind: Annotated[
        Literal["auto", "gaussian", "radial"],
        flag("`gaussian` is the paper's assumption, and `radial` keeps each example's length exact."),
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
    sheet: Annotated[str | None, flag("The workbook's sheet, if several hold tables.")] = None


@Parameter(name="*", group="Columns")
@dataclass(frozen=True, kw_only=True)
class ColumnFlags:
    label: Annotated[
        str | None,
        flag(
            "The labels' column, by name or number. The default is one named label, class, target or "
            "outcome, or else the last."
        ),
    ] = None
    drop: Annotated[tuple[str, ...], flag("A column to leave out. Repeat it for more.")] = ()
    text: Annotated[
        tuple[str, ...], flag("A column of categories that look like numbers. Repeat it for more.")
    ] = ()
