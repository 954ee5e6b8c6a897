"""Minimizing the losses that the SVM solver does not take. Only simulations train them."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack, solve_triangular
from scipy.optimize import brentq

from svmcurves._core.errors import ConvergenceError
from svmcurves._core.types import Floats
from svmcurves.losses._loss import Loss, knots_of, slopes_beside_knots

_MOST_STEPS = 300  # for one width; only a far too large C needs more
# A kink is rounded off over these widths in turn, in units of the labels. The last moves no score's digits.
_WIDTHS = 10.0 ** np.arange(0, -7.5, -1)
_MOST_DESCENTS = 250  # they then have cost about as much as Newton's method would
_DESCENDED = 1e-9  # of the objective, by which it can still fall
_LONGEST = 10.0  # of a step of descent; the penalty alone would make it 1
_OVERFLOWN = 1e150  # stands for a slope that is infinite or NaN
_LEAST_BEND = 1e-6  # for an intercept that no example's curvature holds, relative to the loss's slope


@dataclass(frozen=True, eq=False)
class Objective:
    """‖w‖²/2 + Σ cost × loss(z), where z = sign × (w·φ + b) − target."""

    loss: Loss
    costs: Floats
    signs: Floats
    targets: Floats
    fit_intercept: bool


@dataclass(frozen=True, eq=False)
class Minimum:
    weights: Floats
    intercept: float
    is_support: Floats  # whether each example exerts a force


class _Rounded:
    """A loss whose slope climbs each of its jumps along a ramp."""

    def __init__(self, loss: Loss, width: float) -> None:
        jumps = np.diff(slopes_beside_knots(loss)).ravel()
        is_kink = jumps > 1e-9
        self.loss = loss
        self.width = width
        self.kinks = knots_of(loss)[is_kink]
        self.jumps = jumps[is_kink]

    def slope(self, z: Floats) -> Floats:
        if not len(self.kinks):
            return self.loss.slope(z)
        z = np.where(np.isin(z, self.kinks), z + 1e-6 * self.width, z)  # where either slope might be given
        beyond = z[:, None] - self.kinks
        return np.asarray(
            self.loss.slope(z) + (np.clip(beyond / self.width + 0.5, 0, 1) - (beyond > 0)) @ self.jumps
        )

    def curvature(self, z: Floats) -> Floats:
        on_ramp = np.abs(z[:, None] - self.kinks) < self.width / 2
        return np.asarray(self.loss.curvature(z) + on_ramp @ self.jumps / self.width)


def least_squares(features: Floats, labels: Floats, weights: Floats, fit_intercept: bool) -> Minimum:
    """Return the weighted least-squares fit that has the least norm."""
    shares = weights / weights.sum() if fit_intercept else np.zeros(len(weights))
    roots = np.sqrt(weights)
    means = shares @ features
    offset = shares @ labels
    found = np.linalg.lstsq((features - means) * roots[:, None], (labels - offset) * roots)[0]
    return Minimum(found, float(offset - means @ found), np.ones(len(labels)))


@np.errstate(over="ignore", under="ignore")
def minimize(features: Floats, objective: Objective) -> Minimum:
    """Minimize the objective over the weights on these features, and the intercept."""
    size, count = features.shape
    if count > size:  # the weights lie in the rows' span
        basis, triangle = np.linalg.qr(features.T)
        found = minimize(triangle.T, objective)
        return Minimum(basis @ found.weights, found.intercept, found.is_support)
    loss = objective.loss
    columns = [features]
    penalty = np.ones(count)
    weights = np.zeros(count)
    if objective.fit_intercept:  # which is one more weight, without a penalty
        columns.append(np.ones(size))
        penalty = np.append(penalty, 0.0)
        weights = np.append(weights, np.median(objective.targets))
    signed = np.column_stack(columns) * objective.signs[:, None]
    unit = float(np.std(objective.targets)) or 1.0
    for width in _WIDTHS:
        rounded = _Rounded(loss, unit * width)
        weights = _newton(signed, penalty, objective, rounded, weights, unit)
        if not len(rounded.kinks):
            break
    is_support = np.abs(rounded.slope(signed @ weights - objective.targets)) > 1e-12
    is_support |= not len(knots_of(loss))  # a smooth loss's slope only underflows
    intercept = float(weights[-1]) if objective.fit_intercept else 0.0
    return Minimum(weights[:count], intercept, is_support)


@np.errstate(over="ignore", under="ignore", invalid="ignore")
def descend(matrix: Floats, objective: Objective) -> Minimum | None:
    """Minimize a loss without kinks over the dual values, by conjugate gradients in the kernel's own metric.

    A step costs one product with the kernel matrix, where Newton's costs its cube. None says that C is too
    large for that.
    """
    loss = _Rounded(objective.loss, 1.0)
    signs = objective.signs
    costs = objective.costs
    constant = float(matrix.diagonal().mean()) * objective.fit_intercept  # the scale of the intercept's steps
    weights = np.r_[np.zeros(len(matrix)), np.median(objective.targets) if objective.fit_intercept else 0]
    z = signs * weights[-1] - objective.targets
    step, step_field, before = np.zeros((3, len(weights)))
    power = math.inf
    for _ in range(_MOST_DESCENTS):
        forces = signs * costs * loss.slope(z)
        gradient = np.r_[weights[:-1] + forces, constant * forces.sum()]
        field = np.r_[blas.dsymv(1.0, matrix.T, gradient[:-1]), forces.sum()]
        if gradient @ field <= _DESCENDED * (costs @ np.abs(objective.loss.value(z))):
            is_support = (np.abs(forces) > 0) | (not len(knots_of(objective.loss)))
            return Minimum(weights[:-1], float(weights[-1]), is_support)
        turn = max((gradient - before) @ field / power, 0)  # Polak and Ribière's
        before = gradient
        power = gradient @ field
        step = turn * step - gradient
        step_field = turn * step_field - field
        penalized = np.r_[step_field[:-1], 0]
        change = signs * (step_field[:-1] + step[-1])
        length = _LONGEST * _line_search(
            loss, z, _LONGEST * change, costs, _LONGEST * penalized, weights, _LONGEST * step
        )
        weights = weights + length * step
        z = z + length * change
    return None


def has_kinks(loss: Loss) -> bool:
    return bool(len(_Rounded(loss, 1.0).kinks))


def _newton(
    signed: Floats, penalty: Floats, objective: Objective, loss: _Rounded, weights: Floats, unit: float
) -> Floats:
    costs = objective.costs
    for _ in range(_MOST_STEPS):
        z = signed @ weights - objective.targets
        forces = costs * loss.slope(z)
        curvatures = costs * loss.curvature(z)
        gradient = penalty * weights + forces @ signed
        bent = signed[curvatures > 0] * np.sqrt(curvatures[curvatures > 0])[:, None]
        hessian = bent.T @ bent
        if objective.fit_intercept:
            hessian[-1, -1] = max(hessian[-1, -1], _LEAST_BEND * np.abs(forces).mean() / unit)
        hessian += np.diag(penalty + 1e-14 * hessian.diagonal() + 1e-300)
        upper, failed = lapack.dpotrf(hessian)
        if failed or not np.isfinite(gradient).all():
            break
        half = solve_triangular(upper, gradient, trans="T")
        step = -solve_triangular(upper, half)
        change = signed @ step
        if half @ half <= 1e-14 * (costs @ np.abs(objective.loss.value(z)) + penalty @ weights**2 / 2):
            return np.asarray(weights + step)
        if np.abs(change).max() <= 1e-13 * np.abs(objective.targets).max():  # an exact fit, but for rounding
            return weights
        weights = weights + step * _line_search(loss, z, change, costs, penalty * step, weights, step)
    raise ConvergenceError(
        f"Newton's method did not converge for the loss {objective.loss!r}. Use a smaller C."
    )


def _line_search(
    loss: _Rounded, z: Floats, change: Floats, costs: Floats, penalized: Floats, weights: Floats, step: Floats
) -> float:
    """Return 1 for the full step if the objective still falls there, or else the line's minimum."""

    def slope(length: float) -> float:
        found = float(
            penalized @ (weights + length * step) + (costs * change) @ loss.slope(z + length * change)
        )
        return found if found < _OVERFLOWN else _OVERFLOWN

    first = slope(0.0)
    if first >= 0 or slope(1.0) <= -1e-9 * first:
        return 1.0
    return float(brentq(slope, 0, 1, xtol=1e-30, rtol=1e-6, maxiter=200, disp=False))
