"""Newton's method for the smooth losses, which only simulations train."""

import math
from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack, solve_triangular
from scipy.special import expit

from svmcurves._core.errors import ConvergenceError
from svmcurves._core.types import Floats

_Loss = Callable[[Floats], tuple[Floats, Floats, Floats]]  # of the margin: value, −slope, curvature

SMOOTH_LOSSES: dict[str, _Loss] = {
    "squared_hinge": lambda m: (np.maximum(1 - m, 0) ** 2, 2 * np.maximum(1 - m, 0), 2.0 * (m < 1)),
    "logistic": lambda m: (np.logaddexp(0, -m), expit(-m), expit(m) * expit(-m)),
    "square": lambda m: ((1 - m) ** 2 / 2, 1 - m, np.ones_like(m)),
}


def minimize_smooth(
    features: Floats, labels: Floats, loss: str, C: float, fit_intercept: bool
) -> tuple[Floats, float]:
    """The weights and intercept that minimize ‖w‖²/2 + C Σ loss(y (w·φ + b))."""
    if math.isinf(C):  # the square loss: least squares, and among those the least norm
        means, offset = features.mean(axis=0) * fit_intercept, labels.mean() * fit_intercept
        weights = np.linalg.lstsq(features - means, labels - offset)[0]
        return weights, float(offset - means @ weights)
    if features.shape[1] > len(features):  # the weights lie in the rows' span
        basis, triangle = np.linalg.qr(features.T)
        weights, intercept = minimize_smooth(triangle.T, labels, loss, C, fit_intercept)
        return basis @ weights, intercept
    signed = np.column_stack([features, np.ones(len(labels))][: 1 + fit_intercept]) * labels[:, None]
    penalty = np.r_[np.full(features.shape[1], 1 / C), [0.0] * fit_intercept]
    weights = np.zeros(len(penalty))
    for _ in range(300):
        margins = signed @ weights
        values, forces, curvatures = SMOOTH_LOSSES[loss](margins)
        gradient = penalty * weights - forces @ signed
        bent = signed[curvatures > 0] * np.sqrt(curvatures[curvatures > 0])[:, None]
        hessian = bent.T @ bent
        hessian += np.diag(penalty + 1e-14 * hessian.diagonal() + 1e-300)
        upper, failed = lapack.dpotrf(hessian)
        if failed:
            break
        half = solve_triangular(upper, gradient, trans="T")
        step = -solve_triangular(upper, half)
        if half @ half <= 1e-14 * (values.sum() + penalty @ weights**2 / 2):
            weights += step
            return weights[: features.shape[1]], float(weights[-1]) * fit_intercept
        weights += step * _line_search(
            SMOOTH_LOSSES[loss], margins, signed @ step, penalty * step, weights, step
        )
    raise ConvergenceError(f"Newton's method did not converge for the {loss} loss. Use a smaller C.")


def _line_search(
    loss: _Loss, margins: Floats, change: Floats, pull: Floats, weights: Floats, step: Floats
) -> float:
    """The full step if the objective still falls there, else the minimum along the line, by bisection."""

    def slope(length: float) -> float:
        return float(pull @ (weights + length * step) - change @ loss(margins + length * change)[1])

    if slope(1.0) <= -1e-9 * slope(0.0):
        return 1.0
    low, high = 0.0, 1.0
    for _ in range(40):
        middle = (low + high) / 2
        low, high = (middle, high) if slope(middle) < 0 else (low, middle)
    return high
