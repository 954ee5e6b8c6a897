import math

import pytest

from svmcurves import DataError, Task, asymptotics, learning_curve


@pytest.mark.parametrize(
    "task", [Task.two_block(), Task.two_block(25.5, 100 / 51, 0.9), Task.two_block(q_star=1)]
)
def test_small_alpha_laws_are_the_curves_limit(task):
    curve = learning_curve(task, 1e-8)
    for name, value in asymptotics.small_alpha_laws(task, 1e-8).items():
        assert curve[name] == pytest.approx(value, rel=1e-5), name


@pytest.mark.parametrize(("sigma2", "q_star"), [(2 / 51, 0), (100 / 51, 0.5), (1, 1)])
def test_large_alpha_constant(sigma2, q_star):
    assert asymptotics.large_alpha_constant() == pytest.approx(0.5004889, abs=1e-7)
    error = learning_curve(Task.two_block(25.5, sigma2, q_star), 1e7)["error"][0]
    assert error * 1e7 / 26.5 == pytest.approx(0.5004889, abs=1e-5)


@pytest.mark.parametrize(("sigma2", "expected"), [(2 / 51, 0.998464), (100 / 51, 0.928597)])
def test_both_overlaps_are_equal_at_the_crossover(sigma2, expected):
    q_star = asymptotics.crossover_q_star(25.5, sigma2)
    assert q_star == pytest.approx(expected, abs=1e-6)
    curve = learning_curve(Task.two_block(25.5, sigma2, q_star), [1, 50])
    assert curve["overlap_1"] == pytest.approx(curve["overlap_2"], rel=1e-8)


def test_hierarchy_needs_compression_and_a_linear_part():
    assert asymptotics.hierarchical_learning(Task.polynomial(50, (0.5, 0.5))).expected
    assert not asymptotics.hierarchical_learning(Task.polynomial(50, (0.5, 0.5), "unnormalized")).expected
    assert not asymptotics.hierarchical_learning(Task.polynomial(50, (0, 1))).expected
    for teacher, expected in (((0.5, 0.25, 0.25), True), ((0, 0, 1), False)):
        task = Task.polynomial(20, teacher)
        assert asymptotics.hierarchical_learning(task).expected == expected
        assert (learning_curve(task, 10)["error"][0] < 0.2) == expected
    with pytest.raises(DataError, match="degree 2 or more"):
        asymptotics.hierarchical_learning(Task.polynomial(10, [1]))


def test_share_of_teachers_below_the_isotropic_one():
    assert asymptotics.q_star_distribution(50).cdf(25.5 / 26.5) == pytest.approx(0.474924, abs=1e-6)


@pytest.mark.filterwarnings("error")  # nothing is small in a limit
def test_the_limits_of_figure_7():
    linear = asymptotics.thermodynamic_limit([1, 5, 20, 1e6], "linear")
    assert linear == pytest.approx([0.384195, 0.303841, 0.265880, 0.25], abs=1e-6)
    quadratic = asymptotics.thermodynamic_limit([0.1, 1, 4], "quadratic")
    assert quadratic == pytest.approx([0.247014, 0.199461, 0.104087], abs=1e-6)
    for ratio in (0, 1e-30, 1e-10):  # only the linear part is learned
        found = asymptotics.thermodynamic_limit([0.1, 4], "quadratic", teacher_ratio=ratio)
        assert found == pytest.approx([ratio**0.5 / math.pi] * 2, rel=1e-5, abs=0)
