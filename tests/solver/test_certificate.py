"""The certificate rejects bad solutions, and the intercept search agrees with trying every knot."""

import math

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from svmcurves import SVC
from svmcurves._solver.certificate import certify
from svmcurves._solver.problem import DualProblem

# Two points on a line, at −1 and 1. The optimum is w = 1, with dual values ∓1/2 and the objective 1/2.
POINTS, SIGNS = np.array([-1.0, 1.0]), np.array([-1.0, 1.0])


def judged(dual, cost=10.0, rounding=0.0, points=POINTS):
    low, high = np.array([-cost, 0]), np.array([0, cost])
    problem, dual = DualProblem(np.arange(2), SIGNS, low, high, 0.0, True), np.array(dual, float)
    return certify(problem, dual, points * (points @ dual), np.abs(points), rounding)


def test_the_optimum_and_a_worse_point_by_hand():
    best, short = judged([-0.5, 0.5]), judged([-0.25, 0.25])
    assert (best.objective, best.gap, best.violation, best.intercept) == (0.5, 0, 0, 0)
    # With w = 1/2 both margins are 1/2, so the objective is 1/8 + 10, and the bound 1/2 − 1/8.
    assert (short.objective, short.bound, short.violation) == (10.125, 0.375, 1)
    assert short.gap == pytest.approx(1 - 0.375 / 10.125)


def test_a_hard_margin_is_judged_by_the_multiple_that_meets_it():
    assert judged([-0.25, 0.25], math.inf).gap == pytest.approx(1 - 0.375 / 0.5)
    assert judged([0, 0], math.inf).gap == math.inf
    assert judged([-0.5, math.nan]).gap == math.inf


def test_rounding_counts_against_a_solution():
    # Each field sums terms of size √(1/2), and so does the squared norm.
    found = judged([-0.5, 0.5], cost=0.5, rounding=1e-6)
    assert found.objective == pytest.approx(0.5 + 1e-6 * math.sqrt(0.5), rel=1e-12)
    assert found.gap == pytest.approx(2e-6 * (math.sqrt(0.5) + 0.5), rel=1e-4)


def test_dual_values_that_do_not_sum_to_zero_prove_nothing():
    # At 1 and 3 the optimum is w = 1 and b = −2. These values give that w, and would claim a bound of 1.
    found = judged([-0.875, 0.625], points=POINTS + 2)
    assert (found.objective, found.intercept) == (0.5, -2)
    assert found.bound == 0.5
    assert judged([-0.125, 0.375], points=POINTS + 2).bound < 0


@pytest.mark.parametrize("seed", range(40))
def test_the_intercept_is_the_middle_of_the_best_ones(seed):
    rng = np.random.default_rng(seed)
    size, tube = int(rng.integers(2, 40)), float(rng.choice([0, 0.5, 9]))
    fields, costs = rng.integers(-3, 4, size) / 2, 1.0 * rng.integers(1, 3, size)
    if seed % 2:
        targets, low, high = rng.standard_normal(size).round(1), -costs, costs
    else:
        targets, tube = np.r_[-1, 1, rng.choice([-1.0, 1.0], size - 2)], 0.0
        low, high = -costs * (targets < 0), costs * (targets > 0)
    knots = np.r_[targets - fields - tube, targets - fields + tube]
    residuals = targets - fields - knots[:, None]
    losses = np.maximum(residuals - tube, 0) @ high - np.maximum(-residuals - tube, 0) @ low
    best = knots[losses < losses.min() + 1e-9]
    problem = DualProblem(np.arange(size), targets, low, high, tube, True)
    found = certify(problem, np.zeros(size), fields, np.ones(size), 0.0)
    assert found.intercept == pytest.approx((best.min() + best.max()) / 2)
    assert found.objective == pytest.approx(losses.min())


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("seed", range(6))
def test_rows_without_exact_fields_never_hide_a_loss(noisy, seed):
    """Few rows are support vectors here, and each further round moves the margins of all the others."""
    X, y = noisy(1500, 3, seed, noise=0.02)
    matrix = np.exp(-0.3 * cdist(X, X, "sqeuclidean"))
    for rounds in (1, 2, 3, 5, 8, 12, 20, -1):
        model = SVC(gamma=0.3, C=3000, max_iter=rounds).fit(X, y)
        fields = matrix[:, model.support_] @ model.dual_coef_[0]
        loss = np.maximum(1 - y * (fields + model.intercept_), 0).sum()
        assert model.objective_ == pytest.approx(
            fields[model.support_] @ model.dual_coef_[0] / 2 + 3000 * loss, 1e-7
        )
