"""Mehrotra's primal-dual interior-point method, with residuals in double-double.

    minimize ‖ρ ∘ u‖²/2 + cᵀξ   subject to   Z u + ξ − s = t,  ξ, s ≥ 0

The duals of s and ξ are a and ν = c − a.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_solve, lapack, qr, solve_triangular

from svmcurves._core.types import Floats
from svmcurves._solver.budget import Budget
from svmcurves._solver.builds import core
from svmcurves._solver.precise.features import add_multiple, widen
from svmcurves._solver.problem import DualProblem

_ITERATIONS = 400  # thin margins take up to half of these, and others under fifty
_DEPTH = 1e-21  # where the optimum is degenerate, decision values are right to the root of this
_NewtonSolver = Callable[[Floats, Floats], tuple[Floats, Floats]]


@dataclass(frozen=True)
class Iterate:
    weights: Floats  # u, in double-double
    dual: Floats  # a, set to its bound where it is clearly there
    bound: float  # on the optimum, from below
    gap: float


class InteriorPoint:
    def __init__(self, columns: Floats, penalty_roots: Floats, levels: Floats, costs: Floats) -> None:
        """`columns` is Zᵀ in double-double, and `levels` is t."""
        self.columns, self.rows = columns, np.ascontiguousarray(columns.transpose(0, 2, 1))
        self.roots, self.levels, self.costs = penalty_roots, levels, costs
        self.problem = DualProblem(np.arange(len(costs)), levels, np.zeros(len(costs)), costs, 0.0, False)
        self.best = Iterate(np.zeros((2, len(penalty_roots))), np.zeros(len(costs)), 0.0, np.inf)

    def run(self, budget: Budget) -> None:
        """Iterate until rounding stops the progress. `best` is valid at every moment."""
        # The method can stall unless its first slacks are as large as the optimum's, which thin
        # margins and outlying rows make huge.
        for first_slack in (1.0, 1e9, 1e18, 1e30):
            self._iterate(budget, first_slack)
            if self.best.gap <= min(budget.tolerance, 1e-10):
                return

    def _iterate(self, budget: Budget, first_slack: float) -> None:
        costs = self.costs
        weights, point = self._start(costs, first_slack)
        stalls = 0
        for _ in range(_ITERATIONS):
            budget.count_iteration()
            surplus, slack, dual, room = point
            excess = widen(-self.levels)
            core.add_combination(weights, self.columns, excess)
            squared_norm = float(np.sum((self.roots * weights[0]) ** 2))
            lowest = 1 + float(excess[0].min())
            if lowest > 0 and np.all(self.levels == 1) and 0 < squared_norm / lowest**2 < 1e-8 * costs.max():
                # The rows are separated, and no dual can pass this bound. Lower costs save many steps.
                costs = np.minimum(costs, 4 * squared_norm / lowest**2)
                weights, point = self._start(costs, first_slack)
                continue

            gradient = widen(self.roots * (self.roots * weights[0]))
            core.add_combination(
                np.where(room < dual, [-costs, room], [-dual, 0 * dual]), self.rows, gradient
            )
            solve = self._factorize(1 / (surplus / dual + slack / room))
            rounded = np.where(room > 1e-9 * dual, 0, self.costs)
            objective = core.objective_of(self.problem, rounded, self.levels + excess[0], squared_norm)
            complementarity = float(surplus @ dual + slack @ room)
            stalls += not self._record(weights, point, objective, solve(gradient[0], 0 * dual))
            # Where the loss dwarfs the penalty, the penalty still decides between equal losses.
            scale = squared_norm + 1e-15 * min(objective, float(costs @ slack))
            if not complementarity > _DEPTH * scale or stalls > 8:
                return
            step, change = self._direction(point, gradient[0], excess[0] + slack - surplus, solve)
            length = min(1.0, 0.995 * _longest_step(point, change))
            if not length > 1e-12 or not np.isfinite(step).all():
                return
            add_multiple((length, 0.0), widen(step), weights)
            point = point + length * change

    def _start(self, costs: Floats, first_slack: float) -> tuple[Floats, Floats]:
        slack = np.full(len(costs), first_slack)
        return np.zeros((2, len(self.roots))), np.array([slack, slack + 1, costs / 2, costs / 2])

    def _record(
        self, weights: Floats, point: Floats, objective: float, repair: tuple[Floats, Floats]
    ) -> bool:
        """Keep the iterate if it is no worse. `repair` makes the duals exactly stationary, for the bound."""
        surplus, slack, dual, room = point
        step, dual_step = repair
        if np.any(dual_step < -dual) or np.any(dual_step > room):
            return self.best.gap > 1e-10
        bound = float(
            np.sum(self.levels * (dual + dual_step)) - np.sum((self.roots * (weights[0] + step)) ** 2) / 2
        )
        gap = core.relative_gap(objective, bound)
        if not gap <= max(self.best.gap, 1e-13):
            return self.best.gap > 1e-10
        settled = np.where((surplus > 1e-7) & (dual < 1e-7 * dual.max()), 0, dual)
        settled = np.where((slack > 1e-7) & (room < 1e-7 * dual), self.costs, settled)
        self.best = Iterate(weights.copy(), settled, bound, gap)
        return True

    @staticmethod
    def _direction(
        point: Floats, gradient: Floats, miss: Floats, solve: _NewtonSolver
    ) -> tuple[Floats, Floats]:
        """A predictor step finds how far the products s·a and ξ·ν can fall; a corrector aims there."""
        primal, dual = point[:2], point[2:]

        def towards(products: Floats) -> tuple[Floats, Floats]:
            drift = products / dual - primal
            step, dual_step = solve(gradient, drift[0] - drift[1] - miss)
            dual_change = np.array([dual_step, -dual_step])
            return step, np.vstack([drift - primal * (dual_change / dual), dual_change])

        _, change = towards(np.zeros_like(primal))
        length = min(1.0, _longest_step(point, change))
        reached = point + length * change
        mean = float(np.mean(primal * dual))
        centring = max(float(np.mean(reached[:2] * reached[2:])) / mean, 0.1) ** 3
        return towards(centring * mean - length * change[:2] * change[2:])

    def _factorize(self, weights: Floats) -> _NewtonSolver:
        """Solve (ρ² + ZᵀWZ) Δu = ZᵀW h − g and Δa = W (h − Z Δu), given g and h."""
        Z, root_weights = self.rows[0], np.sqrt(weights)
        stacked = np.vstack([Z * root_weights[:, None], np.diag(self.roots)])
        units = np.abs(stacked).max(axis=0)
        stacked /= units
        normal = stacked.T @ stacked
        upper, failed = lapack.dpotrf(normal)
        if not failed and lapack.dpocon(upper, np.abs(normal).sum(axis=0).max())[0] > 1e-9:

            def by_cholesky(gradient: Floats, target: Floats) -> tuple[Floats, Floats]:
                right = (weights * target @ Z - gradient) / units
                step = cho_solve((upper, False), right, check_finite=False) / units
                return step, weights * (target - Z @ step)

            return by_cholesky

        # Sorted rows and pivoted columns keep QR accurate however much the weights differ.
        order = np.argsort(-np.abs(stacked).max(axis=1))
        (reflectors, factors), triangle, pivots = qr(
            stacked[order], mode="raw", pivoting=True, check_finite=False
        )

        def rotate(direction: str, vector: Floats) -> Floats:
            return np.asarray(
                lapack.dormqr("L", direction, reflectors, factors, vector[:, None], 64)[0][:, 0]
            )

        def by_qr(gradient: Floats, target: Floats) -> tuple[Floats, Floats]:
            rotated = rotate("T", np.r_[root_weights * target, 0 * units][order])
            pull = solve_triangular(triangle, (gradient / units)[pivots], trans="T", check_finite=False)
            step, residual = np.empty(len(units)), np.empty(len(order))
            step[pivots] = solve_triangular(triangle, rotated[: len(units)] - pull, check_finite=False)
            rotated[: len(units)] = pull
            residual[order] = rotate("N", rotated)
            return step / units, root_weights * residual[: len(weights)]

        return by_qr


def _longest_step(point: Floats, change: Floats) -> float:
    return 1 / max(float(np.max(-change / point)), 1e-300)
