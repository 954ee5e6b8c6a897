"""Checking a user's loss, and telling it from another of its name, by its values."""

from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np

from svmcurves._core.errors import DataError
from svmcurves._core.records import Family, as_json, describe
from svmcurves._core.types import Floats
from svmcurves.losses._loss import Loss, knots_of

_FARTHEST = 30.0  # from a knot; exp(−z) and cosh(z) are still far from overflow
_OFFSETS = np.geomspace(1e-5, _FARTHEST, 750)  # each is 2% beyond the last
_SLACK = 0.02  # of a step's change; Simpson's rule is far more accurate on any smooth loss
_ROUNDING = 1e-13


def probes(loss: Loss) -> Floats:
    """Return values of z that crowd about the knots and about zero, but lie on none."""
    knots = knots_of(loss)
    around = np.r_[knots, 0][:, None] + np.r_[-_OFFSETS, _OFFSETS]
    return np.setdiff1d(around, knots)


def check_loss(loss: Loss) -> None:
    """A wrong derivative or a missing knot would give a wrong curve in silence."""
    z = probes(loss)
    value, slope, curvature = (_values(loss, name, z) for name in ("value", "slope", "curvature"))
    steps = np.diff(z)
    middles = (z[1:] + z[:-1]) / 2
    is_smooth = np.diff(np.searchsorted(knots_of(loss), z)) == 0

    def require(holds: Any, fault: str) -> None:
        if not np.all(holds):
            raise DataError(f"Near z = {middles[np.argmin(holds)]:.3g}, the loss {loss!r} {fault}")

    def integrates_to(integral: Floats, name: str, derivative: Floats) -> Any:
        simpson = steps * (derivative[:-1] + 4 * _values(loss, name, middles) + derivative[1:]) / 6
        size = steps * (np.abs(derivative[:-1]) + np.abs(derivative[1:]))
        rounding = _ROUNDING * (1 + np.abs(integral[1:]) + np.abs(z[1:] * derivative[1:]))
        return (np.abs(np.diff(integral) - simpson) <= _SLACK * size + rounding) | ~is_smooth

    require(np.diff(slope) >= -_ROUNDING * (1 + np.abs(slope[1:])), "is not convex: its slope falls.")
    require(
        integrates_to(slope, "curvature", curvature),
        "has a curvature that is not the derivative of its slope. If either jumps there, list z in `knots`.",
    )
    require(integrates_to(value, "slope", slope), "has a slope that is not the derivative of its value.")


def _values(loss: Loss, name: str, z: Floats) -> Floats:
    with np.errstate(all="ignore"):
        values = np.asarray(getattr(loss, name)(z), float)
    if values.shape != z.shape or not np.isfinite(values).all():
        raise DataError(f"{type(loss).__name__}.{name} must give a finite number for each z in an array.")
    return values


class AbsentLoss(Loss):
    """Stands for a stored sweep's loss whose class is not defined here, so that its trials can be read."""

    def __init__(self, record: Mapping[str, Any]) -> None:
        self.record = dict(record)

    def value(self, z: Floats) -> NoReturn:
        raise DataError(f"The loss {self!r} is not defined here. Pass an object of its class as the learner.")

    slope = curvature = value

    def __repr__(self) -> str:
        return describe(self.record)


_LOSSES: Family[Loss] = Family(Loss, lambda loss: _values(loss, "value", probes(loss)[::7]))


def loss_record(loss: Loss) -> dict[str, Any]:
    if isinstance(loss, AbsentLoss):
        return loss.record
    return as_json(_LOSSES.record(loss))


def loss_from_record(record: Mapping[str, Any]) -> Loss:
    return _LOSSES.find(record) or AbsentLoss(record)
