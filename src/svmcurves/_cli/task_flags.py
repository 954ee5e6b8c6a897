"""The flags that describe a task: its inputs, its kernel and how its teacher labels the examples."""

import warnings
from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from svmcurves._cli.options import FileFlags, flag, named_as, number_or_word, numbered, numbers
from svmcurves._cli.output import note
from svmcurves._core.errors import DataError

if TYPE_CHECKING:
    from svmcurves._tasks.task import Task
    from svmcurves.kernels._kernel import Kernel

# For each kind of labels, the flags that it takes and the arguments that they feed.
_ARGUMENTS = {
    "sign": {"label_flip": "flip", "label_noise": "noise", "threshold": "threshold"},
    "real": {"label_noise": "noise", "outlier_share": "outlier_share", "outlier_scale": "outlier_scale"},
    "logit": {"slope": "slope", "threshold": "threshold"},
    "gap": {"gap": "width", "threshold": "threshold", "label_flip": "flip"},
    "argmax": {"n_classes": "n_classes"},
}
_REQUIRED = {"logit": "slope", "gap": "gap", "argmax": "n_classes"}


@Parameter(name="*", group="Labels")
@dataclass(frozen=True, kw_only=True)
class LabelFlags:
    labels: Annotated[
        Literal["sign", "real", "logit", "gap", "argmax"] | None,
        flag(
            "The teacher's sign (the default), its field, a noisy sign, a sign with a gap, or the best of "
            "several teachers."
        ),
    ] = None
    regression: Annotated[bool, flag("The same as `--labels real`. It also applies to `--data`.")] = False
    label_flip: Annotated[float, flag("The probability that a label is flipped.")] = 0.0
    label_noise: Annotated[float, flag("The noise's share of the variance of the teacher's field.")] = 0.0
    threshold: Annotated[
        float, flag("The teacher's threshold, in standard deviations; it makes the classes unequal.")
    ] = 0.0
    slope: Annotated[float | None, flag("For logit: how steeply the chance of a positive label rises.")] = (
        None
    )
    gap: Annotated[float | None, flag("For gap: no example's field is this close to the threshold.")] = None
    n_classes: Annotated[int | None, flag("For argmax: the number of classes. It needs `--teacher 1`.")] = (
        None
    )
    outlier_share: Annotated[float | None, flag("For real: the share of labels with further noise.")] = None
    outlier_scale: Annotated[float | None, flag("That noise's standard deviation. The default is 1.")] = None

    @property
    def kind(self) -> str:
        """The flag that a kind requires is enough to choose it."""
        if self.regression and self.labels not in (None, "real"):
            raise DataError(f"--regression does not go with --labels {self.labels}. Drop one of them.")
        implied = (kind for kind, name in _REQUIRED.items() if getattr(self, name) is not None)
        return self.labels or ("real" if self.regression else next(implied, "sign"))

    def refuse(self, chosen: str, *, takes_real: bool = False) -> None:
        """Refuse these flags for a task that has labels of its own."""
        if self.kind != "sign" and not (takes_real and self.kind == "real"):
            raise DataError(f"--labels {self.kind} does not go with --{chosen}, which has its own labels.")
        if given := list(self._given()):
            raise DataError(f"{_flag(given[0])} does not go with --{chosen}. Drop one of them.")

    def applied_to(self, task: "Task") -> "Task":
        from svmcurves import labels

        kind = self.kind
        given = self._given()
        if misplaced := given.keys() - _ARGUMENTS[kind].keys():
            name = min(misplaced)
            takers = " or ".join(one for one, names in _ARGUMENTS.items() if name in names)
            raise DataError(f"{_flag(name)} goes with --labels {takers}, not with {kind}.")
        if kind in _REQUIRED and _REQUIRED[kind] not in given:
            raise DataError(f"--labels {kind} needs {_flag(_REQUIRED[kind])}.")
        if "outlier_scale" in given and "outlier_share" not in given:
            raise DataError("--outlier-scale needs --outlier-share, or no label is an outlier.")
        arguments: dict[str, Any] = {_ARGUMENTS[kind][name]: value for name, value in given.items()}
        classes = {
            "sign": labels.Sign,
            "real": labels.Real,
            "logit": labels.Logit,
            "gap": labels.Gap,
            "argmax": labels.Argmax,
        }
        with named_as({argument: _flag(name) for name, argument in _ARGUMENTS[kind].items()}):
            return task.with_labels(classes[kind](**arguments))

    def _given(self) -> dict[str, float]:
        settings = (one for one in fields(self) if one.name not in ("labels", "regression"))
        return {
            one.name: getattr(self, one.name) for one in settings if getattr(self, one.name) != one.default
        }


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


_SETTING_OF = {
    "rbf": "gamma",
    "laplace": "gamma",
    "polynomial": "degree",
    "power-series": "coefficients",
    "neural-tangent": "depth",
    "arc-cosine": "depth",
}


@Parameter(name="*", group="Kernel")
@dataclass(frozen=True, kw_only=True)
class KernelFlags:
    kernel: Annotated[
        Literal["rbf", "laplace", "polynomial", "power-series", "neural-tangent", "arc-cosine"] | None,
        flag("The student's kernel. The default is the paper's polynomial."),
    ] = None
    gamma: Annotated[str | None, flag("For rbf and laplace: a number, `scale` (the default) or `auto`.")] = (
        None
    )
    degree: Annotated[int | None, flag("For polynomial. The default is the teacher's, or 2 on a table.")] = (
        None
    )
    coefficients: Annotated[
        str | None, flag("For power-series: those of (x·y)^k from k = 0, such as 1,2,1.")
    ] = None
    depth: Annotated[
        int | None, flag("For neural-tangent and arc-cosine: the hidden layers. The default is 1.")
    ] = None
    n_features: Annotated[
        int | None, flag("Train on so many random features: of a spectrum, or of rbf or arc-cosine.")
    ] = None

    def build(self, mapping: str | float, default_degree: int | None) -> "Kernel | None":
        """Return the kernel, or None for the teacher's own."""
        from svmcurves import kernels

        name = self.kernel or "polynomial"
        for setting in set(_SETTING_OF.values()) - {_SETTING_OF[name]}:
            if getattr(self, setting) is not None:
                wanted = " or ".join(one for one, own in _SETTING_OF.items() if own == setting)
                raise DataError(f"--{setting} goes with --kernel {wanted}.")
        if name == "polynomial":
            degree = default_degree if self.degree is None else self.degree
            return None if degree is None else kernels.Polynomial(degree, mapping)
        if name in ("rbf", "laplace"):
            gamma = number_or_word(self.gamma or "scale")
            return kernels.RBF(gamma) if name == "rbf" else kernels.Laplace(gamma)
        if name == "power-series":
            return kernels.PowerSeries(numbers("--coefficients", self.coefficients or ""))
        network = kernels.NeuralTangent if name == "neural-tangent" else kernels.ArcCosine
        return network(1 if self.depth is None else self.depth)


_OWNERS = {  # the kind of task that each of these flags needs
    "unlearnable": "spectrum",
    "seen": "covariance",
    "test_covariance": "covariance",
    "test_positive_share": "mixture",
    "shares": "mixture",
    "test_data": "data",
}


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
        Path | None,
        flag("A table with the columns variance, teacher and (optional) multiplicity and test_variance."),
    ] = None
    unlearnable: Annotated[
        float | None, flag("For `--spectrum`: the share of the teacher's field that lies outside it.")
    ] = None
    covariance: Annotated[
        Path | None, flag("A table with a covariance matrix and, as its last column, the teacher.")
    ] = None
    seen: Annotated[
        str | None, flag("For `--covariance`: the inputs that the student sees, such as 1-80,95.")
    ] = None
    test_covariance: Annotated[
        Path | None, flag("For `--covariance`: a table with the test inputs' matrix.")
    ] = None
    mixture: Annotated[
        Path | None,
        flag(
            "Gaussian clouds: a table with the columns mean, variance and (optional) multiplicity and "
            "negative_variance. For many classes, a column class numbers each one's rows."
        ),
    ] = None
    positive_share: Annotated[float | None, flag("For `--mixture`. The default is 0.5.")] = None
    test_positive_share: Annotated[float | None, flag("The same among the test examples.")] = None
    shares: Annotated[
        str | None, flag("For a `--mixture` of many classes: their shares, such as 0.6,0.3,0.1.")
    ] = None
    test_scale: Annotated[float | None, flag("A factor on a polynomial teacher's test inputs.")] = None
    inputs: Annotated[
        Literal["gaussian", "sphere", "binary"] | None,
        flag("How the inputs are drawn. The default is `gaussian`."),
    ] = None
    data: Annotated[
        Path | None, flag("A labelled table, in place of a teacher. Its columns are standardized.")
    ] = None
    test_data: Annotated[Path | None, flag("A table with the same columns, to test on.")] = None
    label: Annotated[str | None, flag("The labels' column in `--data`.")] = None
    drop: Annotated[tuple[str, ...], flag("Columns of `--data` to leave out.")] = ()
    text: Annotated[tuple[str, ...], flag("Columns of `--data` with categories that look like numbers.")] = ()
    file: FileFlags = FileFlags()
    student: KernelFlags = KernelFlags()
    labelling: LabelFlags = LabelFlags()

    @property
    def files(self) -> tuple[Path | None, ...]:
        return self.spectrum, self.covariance, self.test_covariance, self.mixture, self.data, self.test_data

    def build(self) -> "Task":
        for name, owner in _OWNERS.items():
            if getattr(self, name) is not None and getattr(self, owner) is None:
                raise DataError(f"{_flag(name)} goes with --{owner}.")
        task = self._without_kernel() if self.data is None else self._from_data(self.data)
        kernel = self.student.build(
            number_or_word(self.mapping or "normalized"), default_degree=2 if self.data else None
        )
        if kernel is not None:
            task = task.with_kernel(kernel)
        count = self.student.n_features
        with named_as({"n_features": "--n-features"}):
            return task if count is None else task.with_random_features(count)

    def _from_data(self, path: Path) -> "Task":
        from svmcurves._tables.labelled import read_labelled
        from svmcurves._tables.messages import TableWarning
        from svmcurves._tables.preparer import TablePreparer
        from svmcurves._tasks.task import Task

        allowed = ("test_data", "label", "drop", "text", "file", "student", "mapping", "labelling")
        self._refuse("data", *(one.name for one in fields(self) if one.name not in allowed))
        self.labelling.refuse("data", takes_real=True)
        is_real = self.labelling.kind == "real"
        read = partial(
            read_labelled,
            reading=self.file.reading(),
            note=note,
            drop=self.drop,
            text=self.text,
            kind="regression" if is_real else "classes",
        )
        data = read(path, label=self.label)
        preparer = TablePreparer()
        with warnings.catch_warnings(action="ignore", category=TableWarning):
            rows = preparer.fit_transform(data.frame)
        for remark in ["The columns were standardized.", *preparer.notes_]:
            note(remark)
        if self.test_data is None:
            return Task.from_data(rows, data.labels, regression=is_real)
        test = read(self.test_data, label=data.label)
        return Task.from_data(
            rows, data.labels, regression=is_real, X_test=preparer.transform(test.frame), y_test=test.labels
        )

    def _without_kernel(self) -> "Task":
        from svmcurves._tasks.task import Task

        if self.label is not None or self.drop or self.text:
            raise DataError("--label, --drop and --text name columns of --data. Give that table too.")
        if self.mixture is None:
            if self.positive_share is not None:
                raise DataError("--positive-share goes with --mixture. A teacher has --threshold.")
            return self.labelling.applied_to(self._with_teacher())
        from svmcurves._cli.task_files import read_mixture

        allowed = ("positive_share", "test_positive_share", "shares", "file", "student", "labelling")
        self._refuse("mixture", *(one.name for one in fields(self) if one.name not in allowed))
        self.labelling.refuse("mixture")
        *columns, negative = read_mixture(self.mixture, self.file.reading(), note)
        share = 0.5 if self.positive_share is None else self.positive_share
        return Task.mixture(
            *columns,
            positive_share=share,
            negative_variances=negative,
            test_positive_share=self.test_positive_share,
            shares=None if self.shares is None else numbers("--shares", self.shares),
        )

    def _with_teacher(self) -> "Task":
        from svmcurves._tasks.task import Task

        if (path := self.spectrum or self.covariance) is not None:
            from svmcurves._cli.task_files import read_covariance, read_spectrum

            option = "spectrum" if self.spectrum else "covariance"
            self._refuse(
                option,
                "n_inputs",
                "teacher",
                "mapping",
                "delta",
                "sigma2",
                "covariance",
                "inputs",
                "test_scale",
            )
            if self.spectrum:
                *columns, tested = read_spectrum(path, self.file.reading(), note)
                return Task.from_spectrum(
                    *columns, test_variances=tested, unlearnable=self.unlearnable or 0.0
                )
            read = partial(read_covariance, reading=self.file.reading(), note=note)
            table = read(path, has_teacher=True)
            return Task.from_covariance(
                table[:, :-1],
                table[:, -1],
                student=None
                if self.seen is None
                else [place - 1 for place in numbered("--seen", self.seen, len(table))],
                test_covariance=None
                if self.test_covariance is None
                else read(self.test_covariance, has_teacher=False),
            )
        n_inputs = 50 if self.n_inputs is None else self.n_inputs
        shares = numbers("--teacher", "0.5,0.5" if self.teacher is None else self.teacher)
        task = Task.polynomial(
            n_inputs,
            shares,
            number_or_word(self.mapping or "normalized"),
            inputs=self.inputs or "gaussian",
            test_scale=1.0 if self.test_scale is None else self.test_scale,
        )
        if self.delta is None and self.sigma2 is None:
            return task.as_blocks() if self.blocks else task
        self._refuse("delta", "mapping", "inputs", "test_scale")
        if self.delta is None or self.sigma2 is None or len(shares) != 2:
            raise DataError("--delta and --sigma2 go together, with two shares in --teacher.")
        return Task.two_block(self.delta, self.sigma2, shares[1], n_inputs)

    def _refuse(self, chosen: str, *others: str) -> None:
        for name in others:
            if name != chosen and getattr(self, name) != getattr(TaskFlags(), name):
                raise DataError(f"--{name.replace('_', '-')} does not go with --{chosen}. Drop one of them.")
