"""The exact finish: a feasible block active-set method in double precision."""

import numpy as np

from svmcurves._core.types import Floats, Indices
from svmcurves._solver.budget import Budget
from svmcurves._solver.dual.certificate import Certificate, certify
from svmcurves._solver.dual.factor import GONE, Factor, back_substitute, remove
from svmcurves._solver.dual.problem import Problem
from svmcurves._solver.jit import compiled

_NEWCOMERS = 64
_POOL = 400  # bound variables watched between two full gradients
_WORK_PER_CALL = 3e8  # of compiled code, so that Ctrl-C and the time limit get their turn
_HOPELESS_ROUNDING = 1e-5
_HOPELESS_VALUE = 1e10  # the hard margin is then under 1e-5 of a row's length


def finish(problem: Problem, dual: Floats, budget: Budget, aim: float) -> Certificate:
    """Improve a feasible `dual` in place until the gap is `aim` or rounding stops the progress."""
    factor = Factor(problem, budget.memory)
    free = _safest_first(problem, dual)
    fields = problem.gram.fields(dual)
    factor.append(free, fields[free] - problem.labels[free])
    best_gap, best_value, stalls = np.inf, -np.inf, 0
    for _ in range(100 + problem.size // 20):
        _optimize_pool(problem, factor, dual, fields, budget)
        fields = problem.gram.fields(dual)
        certificate = certify(problem, dual, fields)
        value = float(problem.labels @ dual) - certificate.squared_norm / 2
        diverged = problem.is_hard and value * problem.typical_diagonal > _HOPELESS_VALUE
        if certificate.gap <= aim or diverged or not certificate.rounding < _HOPELESS_ROUNDING:
            return certificate
        noise = abs(value) * 1e-13 + certificate.rounding * float(np.linalg.norm(dual))
        stalls = 0 if value > best_value + noise or certificate.gap < best_gap / 2 else stalls + 1
        if stalls >= (1 if certificate.gap <= budget.tolerance else 4):
            return certificate
        best_gap, best_value = min(best_gap, certificate.gap), max(best_value, value)
        factor.set_gradient(fields - problem.labels)
    return certificate


def _safest_first(problem: Problem, dual: Floats) -> Indices:
    """The free variables, with the likely leavers last, where removal is cheap."""
    free = np.flatnonzero(problem.is_free(dual))
    if len(free) == 0 and problem.fit_intercept:
        return np.array([np.argmax(np.abs(dual))])  # one member must define the intercept
    room = np.minimum(dual - problem.low, problem.high - dual)[free] * np.sqrt(problem.gram.diagonal[free])
    return free[np.argsort(-room)]


def _optimize_pool(problem: Problem, factor: Factor, dual: Floats, fields: Floats, budget: Budget) -> None:
    """Solve the problem in which only the members and the likeliest entrants may move."""
    budget.count_iteration()
    gram, known = problem.gram, dual.copy()
    watched = factor.members
    intercept = _descend(problem, factor, dual, factor.used)
    changed = np.flatnonzero(dual != known)
    gradient = fields - problem.labels + gram.rough_product(changed, (dual - known)[changed])
    pull = problem.violations(dual, gradient + intercept)
    pull[watched] = -np.inf
    size = min(_POOL + 2 * int(np.count_nonzero(pull > 0)), 4 * _POOL, problem.size - len(watched))
    if size:
        watched = np.concatenate([watched, np.argpartition(-pull, size - 1)[:size]])

    is_member = np.zeros(problem.size, bool)
    lengths = np.sqrt(gram.diagonal + problem.typical_diagonal * 0.1)
    for _ in range(40):
        is_member[watched] = False
        is_member[factor.members] = True
        outside = watched[~is_member[watched]]
        changed = watched[dual[watched] != known[watched]]
        gradient = fields[outside] - problem.labels[outside]
        gradient += gram.product(changed, dual[changed] - known[changed], outside)
        pull = problem.violations(dual[outside], gradient + intercept, outside)
        entrants = np.flatnonzero(pull > 1e-12)
        if len(entrants) == 0:
            return
        budget.count_iteration()
        entrants = entrants[np.argsort(-pull[entrants] / lengths[outside[entrants]])[:_NEWCOMERS]]
        factor.append(outside[entrants], gradient[entrants] + intercept)
        before = dual[watched]
        intercept += _descend(problem, factor, dual, factor.used - len(entrants))
        if not problem.fit_intercept and np.array_equal(before, dual[watched]):
            return


def _descend(problem: Problem, factor: Factor, dual: Floats, first_newcomer: int) -> float:
    """Minimize over the members. Their gradient is then constant; returns minus that constant."""
    arrays = factor.upper, factor.slots[: factor.used], factor.solved, dual, problem.low, problem.high
    steps = int(_WORK_PER_CALL / (factor.used + 1) ** 2) + 1
    while True:
        done, multiplier = newton_steps(*arrays, first_newcomer, problem.fit_intercept, steps)
        if done:
            factor.solved[0] = 0  # from here on the gradient includes the intercept
            return multiplier
        first_newcomer = factor.used
        problem.gram.check()


@compiled
def newton_steps(
    upper: Floats,
    slots: Indices,
    solved: Floats,
    dual: Floats,
    low: Floats,
    high: Floats,
    first_newcomer: int,
    fit_intercept: bool,
    steps: int,
) -> tuple[bool, float]:
    """Newton steps up to the first bound, each removing the member that blocks it."""
    size = len(slots)
    descent, ones = solved[0, :size], solved[1, :size]
    step, start = np.empty(size), size - size  # a literal 0 would have its callees compiled twice
    while steps > 0:
        along, length, members = 0.0, 0.0, 0
        for i in range(size):
            along += descent[i] * ones[i]
            length += ones[i] * ones[i]
            members += slots[i] != GONE
        multiplier = along / length if fit_intercept else 0.0
        if fit_intercept and members == 1:
            return True, multiplier
        for i in range(size):
            step[i] = descent[i] - multiplier * ones[i]

        # Newcomers that would leave their box show in the tail of the back-substitution alone.
        if first_newcomer < size:
            back_substitute(upper, size, first_newcomer, step)
            rejected = 0
            for i in range(size - 1, first_newcomer - 1, -1):
                variable = slots[i]
                if variable != GONE and (step[i] > 0) != (dual[variable] == low[variable]):
                    remove(upper, slots, solved, size, i)
                    rejected += 1
            if rejected == 0:
                first_newcomer = size
            continue

        back_substitute(upper, size, start, step)
        share, blocker = 1.0, start - 1
        for i in range(size):
            variable = slots[i]
            if variable != GONE and step[i] != 0:
                room = ((high[variable] if step[i] > 0 else low[variable]) - dual[variable]) / step[i]
                if room < share:
                    share, blocker = room, i
        for i in range(size):
            variable = slots[i]
            if variable != GONE:
                dual[variable] = min(max(dual[variable] + share * step[i], low[variable]), high[variable])
            descent[i] -= share * (descent[i] - multiplier * ones[i])
        if blocker < 0:
            return True, multiplier
        variable = slots[blocker]
        dual[variable] = high[variable] if step[blocker] > 0 else low[variable]
        remove(upper, slots, solved, size, blocker)
        steps -= 1
    return False, 0.0
