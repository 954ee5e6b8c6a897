"""The saddle-point solver: Gauss-Newton steps on a batch of training sizes, and continuation."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev
from scipy.linalg import blas, qr

from svmcurves._core.types import Floats, Mask

TOLERANCE = 1e-9  # the relative residual at which a point is accepted
DIFFERENCE = 1e-6  # the step of a forward difference, in a logarithmic unknown
_LONGEST_STEP = 2.0  # in any logarithmic unknown, so that a poor guess cannot throw the solver far
_BATCH = 128  # the most points at once
_BATCH_CELLS = 1 << 17  # the most cells of their Jacobians
_BESIDE_PEAK = 3e-3  # relative distance of the sizes between which a path leaps
_KNOT_SPACING = 0.3  # in log u, of the exact points through which a dense curve is interpolated


class Peak(NamedTuple):
    """Where a curve turns sharply: at a parameter u, its size is u/(1 + u/`size`) + `bluntness` × u."""

    size: float
    bluntness: float


class Equations(ABC):
    """A state is a row of logarithmic unknowns and, last, the guess for an inner solve."""

    has_many_unknowns = False  # so that a Jacobian costs many times what the residuals do
    peak = Peak(math.inf, 0.0)
    is_limit = False  # of many inputs, in which a size is α

    @abstractmethod
    def start(self, smallest: float) -> tuple[float, Floats]:
        """Return a size, no larger than `smallest`, where the solution is nearly known, and its state."""

    @abstractmethod
    def residuals(self, sizes: Floats, states: Floats) -> tuple[Floats, Floats]:
        """Return relative misses of the equations, and the inner solve's result."""

    def linearize(self, sizes: Floats, states: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the misses, their Jacobian and the inner solve's result, by forward differences."""
        count, width = states.shape
        shifts = DIFFERENCE * np.eye(width, k=-1)
        misses, inner = self.residuals(np.repeat(sizes, width), (states[:, None] + shifts).reshape(-1, width))
        misses = misses.reshape(count, width, -1)
        jacobian = (misses[:, 1:] - misses[:, :1]).transpose(0, 2, 1) / DIFFERENCE
        return misses[:, 0], jacobian, inner[::width]


@dataclass(frozen=True)
class SaddlePoints:
    states: Floats
    residuals: Floats
    converged: Mask

    def put(self, points: Mask | slice, other: "SaddlePoints") -> None:
        self.states[points] = other.states
        self.residuals[points] = other.residuals
        self.converged[points] = other.converged


def solve(equations: Equations, sizes: Floats, limit: float = math.inf) -> SaddlePoints:
    """Solve at each size, in any order. No solution exists from the size `limit` on."""
    return Continuation(equations, limit, float(sizes.min())).solve(sizes)


class Continuation:
    """Rough solutions along the curve, from which Newton's method can start anywhere.

    Trial steps may overflow, and are then rejected.
    """

    @np.errstate(all="ignore")
    def __init__(self, equations: Equations, limit: float, smallest: float) -> None:
        self.equations = equations
        self.limit = limit
        self.peak = Peak(limit, 0.0) if limit < math.inf else equations.peak
        self.smallest, state = equations.start(min(smallest, 0.01 * limit))
        first = _newton(equations, np.array([self.smallest]), state[None], rough=True, iterations=60)
        self.positions = [float(self.position(np.array(self.smallest)))]
        self.states = [first.states[0]]

    @np.errstate(all="ignore")
    def solve(self, sizes: Floats) -> SaddlePoints:
        positions = self.position(sizes)
        self.extend(float(positions.max()))
        result = SaddlePoints(
            np.empty((len(sizes), len(self.states[0]))), 0 * sizes, np.zeros(len(sizes), bool)
        )
        for side in (sizes < self.peak.size, sizes >= self.peak.size):
            if side.any():
                result.put(side, _in_batches(self.equations, sizes[side], *self.close_guess(positions[side])))
        stuck = math.inf
        for point in sorted(np.flatnonzero(~result.converged), key=lambda point: positions[point]):
            # Interpolation misses a sharp turn of the path, so walk to this point itself.
            if positions[point] >= stuck or not self.extend(float(positions[point])):
                stuck = min(stuck, positions[point])
                continue
            found = _newton(self.equations, sizes[[point]], self.guess(positions[[point]]))
            result.put(slice(point, point + 1), found)
        return result

    def position(self, sizes: Floats) -> Floats:
        """Return log u, in which the unknowns are nearly linear, even up to a limit or across a peak."""
        top, bluntness = self.peak
        if not bluntness:
            return np.asarray(np.log(sizes) - np.log1p(-sizes / top))
        linear = 1 + bluntness - sizes / top  # u solves a quadratic equation
        larger = (np.abs(linear) + np.sqrt(linear**2 + 4 * bluntness * sizes / top)) / 2
        return np.asarray(np.log(np.where(linear > 0, sizes / larger, larger * top / bluntness)))

    def size(self, positions: Floats) -> Floats:
        return np.asarray(
            1 / (np.exp(-positions) + 1 / self.peak.size) + self.peak.bluntness * np.exp(positions)
        )

    def close_guess(self, positions: Floats) -> tuple[Floats, Callable[[slice], Floats] | None]:
        """On a dense curve, a polynomial through a few exact points leaves the rest one Newton step.

        Where Jacobians are costly, their inverses are interpolated too.
        """
        low = positions.min()
        span = np.ptp(positions)
        count = 6 + int(span / _KNOT_SPACING)
        fewest_points = (1.5 if self.equations.has_many_unknowns else 3) * count
        if len(positions) > fewest_points and span > _KNOT_SPACING:
            nodes = chebyshev.chebpts2(count)
            places = 2 * (positions - low) / span - 1
            knots = low + span * (1 + nodes) / 2
            exact = _in_batches(self.equations, self.size(knots), self.guess(knots))
            if exact.converged.all():
                guesses = chebyshev.chebval(places, chebyshev.chebfit(nodes, exact.states, count - 1)).T
                if not self.equations.has_many_unknowns:
                    return guesses, None
                inverses = _linearize(self.equations, self.size(knots), exact.states)[1]
                weights = chebyshev.chebval(places, chebyshev.chebfit(nodes, np.eye(count), count - 1)).T
                return guesses, lambda part: np.tensordot(weights[part], inverses, 1)
        return self.guess(positions), None

    def guess(self, positions: Floats) -> Floats:
        return np.column_stack(
            [np.interp(positions, self.positions, row) for row in np.transpose(self.states)]
        )

    @np.errstate(all="ignore")
    def extend(self, target: float) -> bool:
        """Add rough solutions up to `target`. False if the curve could not be followed."""
        top, bluntness = self.peak
        if 0 < bluntness < _BESIDE_PEAK**3:
            before = math.log(top / _BESIDE_PEAK)
            after = math.log(top * _BESIDE_PEAK / bluntness)
            if self.positions[-1] <= before and target > after and self._walk(before):
                self._leap(after)
        return self._walk(target)

    def _leap(self, position: float) -> None:
        """Jump across a sharp peak, within which the sizes differ by little more than rounding.

        The responses fall as 1/u throughout, and the other unknowns come back to about where they were.
        """
        slopes = (self.states[-1] - self.states[-2]) / (self.positions[-1] - self.positions[-2])
        guess = self.states[-1] - (position - self.positions[-1]) * np.r_[slopes[:-1] < -0.9, 0]
        found = _newton(self.equations, self.size(np.array([position])), guess[None], rough=True)
        if found.converged[0]:
            self.positions.append(position)
            self.states.append(found.states[0])

    def _walk(self, target: float) -> bool:
        """Walk to `target` from the known point below it, with steps that adapt to the curve."""
        at = max(int(np.searchsorted(self.positions, target, side="right")) - 1, 0)
        stride = 1.5
        for _ in range(600):
            here = self.positions[at]
            state = self.states[at]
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


def anderson_mixture(tried: list[tuple[Floats, Floats]]) -> Floats:
    """Mix the ends of the last plain iterations, which come with their misses, so that those cancel best."""
    ends, misses = (np.array(part) for part in zip(*tried, strict=True))
    mixture = np.linalg.lstsq((misses[-1] - misses[:-1]).T, misses[-1], rcond=1e-6)[0]
    return np.asarray(ends[-1] - np.tensordot(mixture, ends[-1] - ends[:-1], 1))


def _in_batches(
    equations: Equations, sizes: Floats, guesses: Floats, inverses: Callable[[slice], Floats] | None = None
) -> SaddlePoints:
    step = min(_BATCH, _BATCH_CELLS // guesses.shape[1] ** 2 + 1)
    parts = []
    for at in range(0, len(sizes), step):
        part = slice(at, at + step)
        parts.append(
            _newton(equations, sizes[part], guesses[part], None if inverses is None else inverses(part))
        )
    return SaddlePoints(
        np.vstack([part.states for part in parts]),
        np.concatenate([part.residuals for part in parts]),
        np.concatenate([part.converged for part in parts]),
    )


def _newton(
    equations: Equations,
    sizes: Floats,
    states: Floats,
    inverse: Floats | None = None,
    *,
    rough: bool = False,
    iterations: int = 40,
) -> SaddlePoints:
    """Take damped Gauss-Newton steps.

    A point has converged when both its residual and its next step are small.
    """
    best = states.copy()
    trial = states.copy()
    count = len(states)
    unknowns = states.shape[1] - 1
    merit = np.full(count, np.inf)  # the norm of the best misses so far
    residual = np.full(count, np.inf)  # the largest of those
    pending = np.full(count, np.inf)  # the length of the next full step
    steps = np.zeros((count, unknowns))
    todo = np.arange(count)
    keep_jacobian = inverse is not None
    longest = math.inf
    for _ in range(iterations):
        if keep_jacobian and inverse is not None:
            misses, trial[todo, -1] = equations.residuals(sizes[todo], trial[todo])
        else:
            misses, inverse, trial[todo, -1] = _linearize(equations, sizes[todo], trial[todo])
        norm = np.linalg.norm(misses, axis=1)
        improved = (norm < merit[todo]) & np.isfinite(inverse).all(axis=(1, 2))
        moved = todo[improved]
        stuck = todo[~improved]
        best[moved] = trial[moved]
        merit[moved] = norm[improved]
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
                return SaddlePoints(trial, residual, finished)
        else:
            at_rounding = ~improved & (residual[todo] < TOLERANCE)
            left = ~(at_rounding | ((pending[todo] < 1e-11) & (residual[todo] < 1e-11)))
            todo = todo[left]
            inverse = inverse[left]
            if len(todo) == 0:
                break
            # While the steps are tiny and shrink fast, the old Jacobian serves, at a quarter of the cost.
            keep_jacobian = bool(improved[left].all() and pending[todo].max() < min(1e-3, longest / 100))
            longest = pending[todo].max()
    return SaddlePoints(best, residual, (residual <= TOLERANCE) & (pending <= 1e-6) & (not rough))


def _linearize(equations: Equations, sizes: Floats, states: Floats) -> tuple[Floats, Floats, Floats]:
    """Return residuals, the pseudo-inverse of their Jacobian, and the inner solve's result."""
    misses, jacobian, inner = equations.linearize(sizes, states)
    finite = np.isfinite(jacobian).all(axis=(1, 2))
    inverse = np.full(jacobian.mT.shape, np.nan)
    if not equations.has_many_unknowns:
        inverse[finite] = np.linalg.pinv(jacobian[finite], rcond=1e-13)
        return misses, inverse, inner
    for point in np.flatnonzero(finite):  # a tenth of the singular values' cost
        basis, triangle = qr(jacobian[point], mode="economic", check_finite=False)
        inverse[point] = blas.dtrsm(1.0, triangle, basis.T)
    return misses, inverse, inner
