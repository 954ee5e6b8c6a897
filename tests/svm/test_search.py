"""The walk, on scores that are known everywhere."""

import numpy as np
import pytest

from svmcurves._solver.budget import Budget
from svmcurves._svm.search import C_SPAN, GAMMA_SPAN, Axis, Evaluation, Search


def searched(score, Cs=None, gammas=None, *, threads=1, tries_all=False, noise=0.0):
    """`score` takes the logarithms of C and gamma. Returns those of the best point, and the points scored."""
    axes = Axis.of("C", Cs, C_SPAN, 1), Axis.of("gamma", gammas, GAMMA_SPAN, 1)

    def logarithms(point):
        return tuple(round(np.log10(axis.values[k]), 6) for axis, k in zip(axes, point, strict=True))

    def evaluate(point, seed, budget):
        value = score(*logarithms(point))
        return Evaluation(value, value + noise * np.array([-1, 1]), 0.0, value != 0, 0.0), point

    search = Search(axes, evaluate, Budget())
    search.threads = threads
    search.begin()
    search.try_all() if tries_all else search.walk()
    return logarithms(search.best), {logarithms(point) for point in search.evaluations}


def test_it_follows_a_ridge_that_no_single_setting_climbs():
    assert searched(lambda c, g: 50 - 10 * (c + g - 1) ** 2 - (g + 2) ** 2)[0] == (3, -2)


@pytest.mark.parametrize("tries_all", [False, True])
def test_it_passes_the_edge_of_a_default_grid_and_of_no_other(tries_all):
    def score(c, g):
        return 99 - (c + 3) ** 2 - (g - 4) ** 2

    assert searched(score, tries_all=tries_all)[0] == (-3, 4)
    assert searched(score, [1, 10], [0.1, 1], tries_all=tries_all)[0] == (0, 0)


def test_past_a_moderate_c_it_follows_only_gains_that_exceed_the_noise():
    def score(c, g):
        return 1 + 1e-4 * min(c, 5) - g**2

    assert searched(score)[0] == (5, 0)
    assert searched(score, noise=0.01)[0] == (C_SPAN.moderate, 0)


def test_without_a_signal_it_looks_along_gamma():
    assert searched(lambda c, g: float(g == 3))[0][1] == 3


def test_long_steps_cross_a_fine_and_noisy_grid():
    def score(c, g):
        return 99 - (c - 2.8) ** 2 - (g + 1.5) ** 2 + 0.3 * np.sin(1e3 * c + 777 * g)

    best, scored = searched(score, 41, 31)
    assert best == pytest.approx((2.8, -1.5), abs=0.7)
    assert len(scored) < 60


@pytest.mark.parametrize("seed", range(5))
def test_threads_change_neither_the_choice_nor_the_record(seed):
    table = np.random.default_rng(seed).random((30, 30))
    one, three = (searched(lambda c, g: table[int(c), int(g)], threads=threads) for threads in (1, 3))
    assert one == three
