"""The saddle-point solver: Gauss-Newton steps on a batch of training sizes, and continuation."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.polynomial import chebyshev

from svmcurves._core.types import Floats, Mask

TOLERANCE = 1e-9
_DIFFERENCE = 1e-6
_LONGEST_STEP = 2.0
_BATCH = 128
_KNOT_SPACING = 0.3


class Equations(Protocol):
    """A state is a row of logarithmic unknowns and, last, the guess for an inner solve."""

    def start(self, smallest: float) -> tuple[float, Floats]:
        """A training size, no larger than `smallest`, where the solution is nearly known, and its state."""

    def residuals(self, sizes: Floats, states: Floats) -> tuple[Floats, Floats]:
        """Relative misses of the equations, and the inner solve's result."""


@dataclass(frozen=True)
class Solution:
    states: Floats
    residuals: Floats
    converged: Mask


def solve(equations: Equations, sizes: Floats, limit: float = math.inf) -> Solution:
    """Solve at each size, in any order. No solution exists from the size `limit` on."""
    with np.errstate(all="ignore"):  # trial steps may overflow; they are then rejected
        path = _Path(equations, limit, float(sizes.min()))
        positions = path.position(sizes)
        path.extend(float(positions.max()))
        result = _in_batches(equations, sizes, path.close_guess(positions))
        for point in np.flatnonzero(~result.converged):
            # Interpolation misses a sharp turn of the path, so walk to this point itself.
            if not path.extend(float(positions[point])):
                continue
            retry = _newton(equations, sizes[[point]], path.guess(positions[[point]]))
            result.states[point], result.residuals[point] = retry.states[0], retry.residuals[0]
            result.converged[point] = retry.converged[0]
    return result


class _Path:
    """Rough solutions along the curve, from which Newton's method can start anywhere."""

    def __init__(self, equations: Equations, limit: float, smallest: float) -> None:
        self.equations, self.limit = equations, limit
        size, state = equations.start(min(smallest, 0.01 * limit))
        first = _newton(equations, np.array([size]), state[None], rough=True, iterations=60)
        self.positions = [float(self.position(np.array(size)))]
        self.states = [first.states[0]]

    def position(self, sizes: Floats) -> Floats:
        """A coordinate in which the unknowns are nearly linear, up to the limit too."""
        return np.asarray(np.log(sizes) - np.log1p(-sizes / self.limit))

    def size(self, positions: Floats) -> Floats:
        return np.asarray(1 / (np.exp(-positions) + 1 / self.limit))

    def close_guess(self, positions: Floats) -> Floats:
        """On a dense curve, a polynomial through a few exact points leaves the rest one Newton step."""
        low, span = positions.min(), np.ptp(positions)
        count = 6 + int(span / _KNOT_SPACING)
        if 3 * count < len(positions) and span > _KNOT_SPACING:
            nodes = chebyshev.chebpts2(count)
            knots = low + span * (1 + nodes) / 2
            exact = _in_batches(self.equations, self.size(knots), self.guess(knots))
            if exact.converged.all():
                series = chebyshev.chebfit(nodes, exact.states, count - 1)
                return np.asarray(chebyshev.chebval(2 * (positions - low) / span - 1, series).T)
        return self.guess(positions)

    def guess(self, positions: Floats) -> Floats:
        return np.column_stack(
            [np.interp(positions, self.positions, row) for row in np.transpose(self.states)]
        )

    def extend(self, target: float) -> bool:
        """Walk to `target` from the known point below it, with steps that adapt to the curve."""
        at = max(int(np.searchsorted(self.positions, target, side="right")) - 1, 0)
        stride = 1.5
        for _ in range(600):
            here, state = self.positions[at], self.states[at]
            if here >= target:
                return True
            ahead = min(here + stride, target)
            guess = state.copy()
            if at > 0:
                slope = (state - self.states[at - 1]) / (here - self.positions[at - 1])
                guess[:-1] += (ahead - here) * slope[:-1]
            found = _newton(
                self.equations, self.size(np.array([ahead])), guess[None], rough=True, iterations=8
            )
            if found.converged[0]:
                at += 1
                self.positions.insert(at, ahead)
                self.states.insert(at, found.states[0])
                surprise = np.abs(found.states[0] - guess)[:-1].max()
                stride = (ahead - here) * float(np.clip(math.sqrt(0.3 / (surprise + 1e-9)), 0.7, 2.5))
            else:
                stride = (ahead - here) / 4
                if stride < 1e-12:
                    break
        return False


def _in_batches(equations: Equations, sizes: Floats, guesses: Floats) -> Solution:
    parts = [
        _newton(equations, sizes[at : at + _BATCH], guesses[at : at + _BATCH])
        for at in range(0, len(sizes), _BATCH)
    ]
    return Solution(
        np.vstack([part.states for part in parts]),
        np.concatenate([part.residuals for part in parts]),
        np.concatenate([part.converged for part in parts]),
    )


def _newton(
    equations: Equations, sizes: Floats, states: Floats, *, rough: bool = False, iterations: int = 40
) -> Solution:
    """Damped Gauss-Newton. A point has converged when both its residual and its next step are small."""
    best, trial = states.copy(), states.copy()
    count, unknowns = len(states), states.shape[1] - 1
    merit, residual, pending = (np.full(count, np.inf) for _ in range(3))
    steps = np.zeros((count, unknowns))
    todo, keep_jacobian, longest = np.arange(count), False, math.inf
    for _ in range(iterations):
        if keep_jacobian:
            misses, trial[todo, -1] = equations.residuals(sizes[todo], trial[todo])
        else:
            misses, inverse, trial[todo, -1] = _linearize(equations, sizes[todo], trial[todo])
        norm = np.linalg.norm(misses, axis=1)
        improved = (norm < merit[todo]) & np.isfinite(inverse).all(axis=(1, 2))
        moved, stuck = todo[improved], todo[~improved]
        best[moved], merit[moved] = trial[moved], norm[improved]
        residual[moved] = np.abs(misses[improved]).max(axis=1)
        steps[moved] = -np.einsum("ijk,ik->ij", inverse[improved], misses[improved])
        pending[moved] = np.abs(steps[moved]).max(axis=1)
        steps[moved] /= np.maximum(pending[moved] / _LONGEST_STEP, 1)[:, None]
        steps[stuck] /= 3
        trial[todo] = best[todo]
        trial[todo, :-1] += steps[todo]
        if rough:
            finished = (pending[todo] < 0.03) & (residual[todo] < 0.03)
            if finished.all():
                return Solution(trial, residual, finished)
        else:
            at_rounding = ~improved & (residual[todo] < TOLERANCE)
            left = ~(at_rounding | ((pending[todo] < 1e-11) & (residual[todo] < 1e-11)))
            todo, inverse = todo[left], inverse[left]
            if len(todo) == 0:
                break
            # While the steps are tiny and shrink fast, the old Jacobian serves, at a quarter of the cost.
            keep_jacobian = bool(improved[left].all() and pending[todo].max() < min(1e-3, longest / 100))
            longest = pending[todo].max()
    return Solution(best, residual, (residual <= TOLERANCE) & (pending <= 1e-6) & (not rough))


def _linearize(equations: Equations, sizes: Floats, states: Floats) -> tuple[Floats, Floats, Floats]:
    """Residuals and the pseudo-inverse of their forward differences, from one batched evaluation."""
    count, width = states.shape
    shifts = _DIFFERENCE * np.eye(width, k=-1)
    misses, inner = equations.residuals(
        np.repeat(sizes, width), (states[:, None] + shifts).reshape(-1, width)
    )
    misses = misses.reshape(count, width, -1)
    jacobian = (misses[:, 1:] - misses[:, :1]).transpose(0, 2, 1) / _DIFFERENCE
    finite, inverse = np.isfinite(jacobian).all(axis=(1, 2)), np.full_like(jacobian.mT, np.nan)
    inverse[finite] = np.linalg.pinv(jacobian[finite], rcond=1e-13)
    return misses[:, 0], inverse, inner[::width]
