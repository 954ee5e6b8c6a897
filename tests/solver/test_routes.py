"""One set of tests for every path, each reached by its name. The peer is Clarabel."""

import itertools
from functools import cache

import numpy as np
import pytest
from scipy import sparse

from oracles.exact_svm import clarabel_svm, clarabel_svr
from svmcurves import kernels
from svmcurves._solver.budget import Budget, Status
from svmcurves._solver.gram.operator import Gram
from svmcurves._solver.gram.precomputed import PrecomputedKernel, places
from svmcurves._solver.gram.scaled import scale_kernel
from svmcurves._solver.problem import DualProblem
from svmcurves._solver.solve import Route, solve
from svmcurves._solver.strategy import Finish, Start
from svmcurves.kernels._scales import RowScales

SIZE = 360
KERNELS = {
    "linear": kernels.Polynomial(1),
    "quadratic": kernels.PowerSeries([0.5, 1, 0.2]),
    "rbf": kernels.RBF(0.2),
    "tangent": kernels.NeuralTangent(),
}
# A path is a start, a finish, a kernel, and the form in which the solver gets it.
PATHS = [
    *((Start.SMO, finish, "rbf", "dense") for finish in Finish),
    *((Start.SMO, Finish.FACTOR, kernel, "dense") for kernel in ("linear", "quadratic", "tangent")),
    *((Start.SMO, Finish.FACTOR, kernel, "sparse") for kernel in ("linear", "quadratic", "rbf")),
    (Start.SMO, Finish.STEPS, "tangent", "held"),
    (Start.SMO, Finish.FACTOR, "quadratic", "held roughly"),
    (Start.SMO, Finish.FACTOR, "rbf", "precomputed"),
    (Start.SMO, Finish.PRECISE, "quadratic", "dense"),
    (Start.ADMM, Finish.FACTOR, "quadratic", "dense"),
    (Start.ADMM, None, "linear", "dense"),
    (Start.SPARSE_DESCENT, None, "quadratic", "sparse"),
    (Start.WORKING_SETS, None, "quadratic", "dense"),
]
FULL_RANK = "rbf", "tangent"  # Clarabel takes seconds on each of their problems
CASES = [
    pytest.param(
        path,
        tube,
        intercept,
        id=f"{path[0].name}-{path[1]}-{path[2]}-{path[3]}-{tube}-{intercept}",
        marks=[pytest.mark.slow] if path[2] in FULL_RANK and (tube or not intercept) else [],
    )
    for path, tube, intercept in itertools.product(PATHS, (None, 0.2), (True, False))
    if path[0] is not Start.WORKING_SETS or (tube is None and not intercept)
]
every_path = pytest.mark.parametrize(("path", "tube", "intercept"), CASES)

random = np.random.default_rng(0)
X = random.standard_normal((SIZE, 6)) * (random.random((SIZE, 6)) < 0.7)
FIELD = X[:, 0] + X[:, 1] * X[:, 2] + 0.3 + 0.4 * random.standard_normal(SIZE)
COSTS = random.uniform(0.5, 4, SIZE)


@cache
def expected(kernel, tube, intercept):
    """Without a tube, the problem is the classification of the field's sign."""
    values, vectors = np.linalg.eigh(KERNELS[kernel](X))
    features = (vectors * np.sqrt(values.clip(0)))[:, values > 1e-12]
    if tube is None:
        return clarabel_svm(features, np.sign(FIELD), COSTS, intercept)[0]
    return clarabel_svr(features, FIELD, COSTS, tube, intercept)[0]


def prepared(path, tube, intercept):
    kernel, form = KERNELS[path[2]], path[3]
    if form == "precomputed":
        gram = Gram(places(SIZE), PrecomputedKernel.of(kernel(X), fit_intercept=intercept))
    else:
        scaled = scale_kernel(kernel, RowScales(X), fit_intercept=False)
        gram = Gram(scaled.standard_form(sparse.csr_array(X) if form == "sparse" else X), scaled)
    if form.startswith("held"):
        (gram.hold if form == "held" else gram.hold_roughly)(Budget())
    costs, signs = np.ldexp(COSTS, gram.kernel.exponent), np.sign(FIELD)
    if tube is None:
        return gram, DualProblem(
            np.arange(SIZE), signs, -costs * (signs < 0), costs * (signs > 0), 0.0, intercept
        )
    return gram, DualProblem(np.arange(SIZE), FIELD, -costs, costs, tube, intercept)


def objectives(path, gram, problem, found):
    """The primal and the dual one, from the kernel matrix and the dual values alone."""
    dual = np.ldexp(found.dual * 2.0 ** found.bits[0], -gram.kernel.exponent)
    low, high = (np.ldexp(bound, -gram.kernel.exponent) for bound in (problem.low, problem.high))
    assert np.all((dual >= low * (1 + 1e-12)) & (dual <= high * (1 + 1e-12)))
    assert not problem.fit_intercept or abs(dual.sum()) <= 1e-6 * np.abs(dual).max()
    fields = KERNELS[path[2]](X) @ dual
    residuals = problem.targets - fields - found.intercepts[0]
    loss = high @ np.maximum(residuals - problem.tube, 0) - low @ np.maximum(-residuals - problem.tube, 0)
    return dual @ fields / 2 + loss, problem.targets @ dual - problem.tube * np.abs(
        dual
    ).sum() - dual @ fields / 2


@every_path
def test_it_reaches_the_optimum(path, tube, intercept):
    gram, problem = prepared(path, tube, intercept)
    found = solve(gram, problem, Budget(), route=Route(*path[:2]))
    optimum = expected(path[2], tube, intercept)
    assert found.statuses[0] == Status.CERTIFIED
    assert found.gaps[0] <= 1e-8
    assert bool(found.precise) == (path[1] is Finish.PRECISE)
    reported = np.ldexp(found.objectives[0] * 2.0 ** found.bits[0], -gram.kernel.exponent)
    assert reported == pytest.approx(optimum, rel=2e-8)
    assert objectives(path, gram, problem, found) == pytest.approx(
        [optimum] * 2, rel=1e-6 if found.precise else 2e-8
    )


@every_path
@pytest.mark.parametrize("limit", [{"max_iterations": 1}, {"deadline": 0.0}], ids=["rounds", "time"])
def test_a_limit_leaves_a_model_whose_gap_is_true(path, tube, intercept, limit):
    gram, problem = prepared(path, tube, intercept)
    finish = None if path[1] is Finish.PRECISE else path[1]
    found = solve(gram, problem, Budget(**limit), route=Route(path[0], finish))
    primal, dual = objectives(path, gram, problem, found)
    assert found.statuses[0] == (Status.TIME_LIMIT if "deadline" in limit else Status.ITERATION_LIMIT)
    assert found.dual.any()
    assert np.ldexp(found.objectives[0], -gram.kernel.exponent) == pytest.approx(primal, rel=1e-9)
    assert found.gaps[0] == pytest.approx(1 - dual / primal, rel=1e-6, abs=1e-10)
    assert found.gaps[0] > 1e-8


@pytest.mark.validation(every=3)
@every_path
def test_a_start_and_a_small_cache_change_nothing(path, tube, intercept):
    gram, problem = prepared(path, tube, intercept)
    start = 0.3 * np.where(np.arange(SIZE) % 3, problem.high, problem.low)
    finish = None if path[1] is Finish.PRECISE else path[1]
    found = solve(gram, problem, Budget(cache=1 if intercept else 1e5), start, route=Route(path[0], finish))
    assert objectives(path, gram, problem, found) == pytest.approx(
        [expected(path[2], tube, intercept)] * 2, rel=2e-8
    )


def test_problems_side_by_side_are_solved_as_if_alone():
    gram, problem = prepared(PATHS[0], 0.2, True)
    parts = [np.arange(0, SIZE, 2), np.arange(100, 130), np.arange(SIZE)[::-1]]
    starts = np.cumsum([0, *map(len, parts)])
    together = solve(gram, problem.part(np.concatenate(parts)), Budget(), starts=starts)
    alone = [solve(gram, problem.part(part), Budget(), largest=SIZE).dual for part in parts]
    assert np.array_equal(together.dual, np.concatenate(alone))
