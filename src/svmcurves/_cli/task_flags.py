"""The flags that describe a task and a kernel."""

import warnings
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from svmcurves._cli.label_flags import LabelFlags
from svmcurves._cli.options import FileFlags, flag, number_or_word, numbers
from svmcurves._cli.output import note
from svmcurves._core.errors import DataError

if TYPE_CHECKING:
    from svmcurves._tasks.task import Task
    from svmcurves.kernels._kernel import Kernel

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
    mixture: Annotated[
        Path | None,
        flag(
            "Two Gaussian clouds: a table with the columns mean, variance and (optional) multiplicity and "
            "negative_variance."
        ),
    ] = None
    positive_share: Annotated[float | None, flag("For `--mixture`. The default is 0.5.")] = None
    inputs: Annotated[
        Literal["gaussian", "sphere", "binary"] | None,
        flag("How the inputs are drawn. The default is `gaussian`."),
    ] = None
    data: Annotated[
        Path | None, flag("A labelled table, in place of a teacher. It is prepared as `fit` prepares it.")
    ] = None
    label: Annotated[str | None, flag("The labels' column in `--data`.")] = None
    drop: Annotated[tuple[str, ...], flag("Columns of `--data` to leave out.")] = ()
    text: Annotated[tuple[str, ...], flag("Columns of `--data` with categories that look like numbers.")] = ()
    file: FileFlags = FileFlags()
    student: KernelFlags = KernelFlags()
    labelling: LabelFlags = LabelFlags()

    @property
    def files(self) -> tuple[Path | None, ...]:
        return self.spectrum, self.covariance, self.mixture, self.data

    def build(self) -> "Task":
        task = self._without_kernel() if self.data is None else self._from_data(self.data)
        kernel = self.student.build(
            number_or_word(self.mapping or "normalized"), default_degree=2 if self.data else None
        )
        return task if kernel is None else task.with_kernel(kernel)

    def _from_data(self, path: Path) -> "Task":
        from svmcurves._tables.labelled import read_labelled
        from svmcurves._tables.messages import TableWarning
        from svmcurves._tables.prepare.preparer import TablePreparer
        from svmcurves._tasks.task import Task

        allowed = ("label", "drop", "text", "file", "student", "mapping", "labelling")
        self._refuse("data", *(one.name for one in fields(self) if one.name not in allowed))
        self.labelling.refuse("data", takes_real=True)
        is_real = self.labelling.kind == "real"
        data = read_labelled(
            path,
            self.file.reading(),
            note,
            label=self.label,
            drop=self.drop,
            text=self.text,
            is_quantity=is_real,
        )
        data.note_unlabelled()
        preparer = TablePreparer()
        with warnings.catch_warnings(action="ignore", category=TableWarning):
            rows = preparer.fit_transform(data.features[data.has_label])
        for remark in ["The columns were standardized.", *preparer.notes_]:
            note(remark)
        return Task.from_data(rows, data.labels, regression=is_real)

    def _without_kernel(self) -> "Task":
        from svmcurves._tasks.task import Task

        if self.label is not None or self.drop or self.text:
            raise DataError("--label, --drop and --text name columns of --data. Give that table too.")
        if self.mixture is None:
            if self.positive_share is not None:
                raise DataError("--positive-share goes with --mixture. A teacher has --threshold.")
            return self.labelling.applied_to(self._with_teacher())
        from svmcurves._tables.task_files import read_mixture

        allowed = ("positive_share", "file", "student", "labelling")
        self._refuse("mixture", *(one.name for one in fields(self) if one.name not in allowed))
        self.labelling.refuse("mixture")
        *columns, negative = read_mixture(self.mixture, self.file.reading(), note)
        share = 0.5 if self.positive_share is None else self.positive_share
        return Task.mixture(*columns, positive_share=share, negative_variances=negative)

    def _with_teacher(self) -> "Task":
        from svmcurves._tasks.task import Task

        if (path := self.spectrum or self.covariance) is not None:
            from svmcurves._tables.task_files import read_covariance, read_spectrum

            option = "spectrum" if self.spectrum else "covariance"
            self._refuse(option, "n_inputs", "teacher", "mapping", "delta", "sigma2", "covariance", "inputs")
            if self.spectrum:
                return Task.from_spectrum(*read_spectrum(path, self.file.reading(), note))
            return Task.from_covariance(*read_covariance(path, self.file.reading(), note))
        n_inputs = 50 if self.n_inputs is None else self.n_inputs
        shares = numbers("--teacher", "0.5,0.5" if self.teacher is None else self.teacher)
        task = Task.polynomial(
            n_inputs,
            shares,
            number_or_word(self.mapping or "normalized"),
            inputs=self.inputs or "gaussian",
        )
        if self.delta is None and self.sigma2 is None:
            return task.as_blocks() if self.blocks else task
        self._refuse("delta", "mapping", "inputs")
        if self.delta is None or self.sigma2 is None or len(shares) != 2:
            raise DataError("--delta and --sigma2 go together, with two shares in --teacher.")
        return Task.two_block(self.delta, self.sigma2, shares[1], n_inputs)

    def _refuse(self, chosen: str, *others: str) -> None:
        for name in others:
            if name != chosen and getattr(self, name) != getattr(TaskFlags(), name):
                raise DataError(f"--{name.replace('_', '-')} does not go with --{chosen}. Drop one of them.")
