"""The flags that say how a teacher labels its examples."""

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from svmcurves._cli.options import flag, named_as
from svmcurves._core.errors import DataError

if TYPE_CHECKING:
    from svmcurves._tasks.task import Task

# For each kind of labels, the flags that it takes and the arguments that they feed.
_ARGUMENTS = {
    "sign": {"label_flip": "flip", "label_noise": "noise", "threshold": "threshold"},
    "real": {"label_noise": "noise", "outlier_share": "outlier_share", "outlier_scale": "outlier_scale"},
    "logit": {"slope": "slope", "threshold": "threshold"},
    "gap": {"gap": "width", "threshold": "threshold", "label_flip": "flip"},
}
_REQUIRED = {"logit": "slope", "gap": "gap"}


@Parameter(name="*", group="Labels")
@dataclass(frozen=True, kw_only=True)
class LabelFlags:
    labels: Annotated[
        Literal["sign", "real", "logit", "gap"] | None,
        flag("The teacher's sign (the default), its field, a noisy sign, or a sign with a gap."),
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
        classes = {"sign": labels.Sign, "real": labels.Real, "logit": labels.Logit, "gap": labels.Gap}
        with named_as({argument: _flag(name) for name, argument in _ARGUMENTS[kind].items()}):
            return task.with_labels(classes[kind](**arguments))

    def _given(self) -> dict[str, float]:
        settings = (one for one in fields(self) if one.name not in ("labels", "regression"))
        return {
            one.name: getattr(self, one.name) for one in settings if getattr(self, one.name) != one.default
        }


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
