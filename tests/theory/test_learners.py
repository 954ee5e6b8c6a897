import json
import re

import numpy as np
import pytest

from oracles.random_tasks import judge
from svmcurves import ConvergenceError, NotSeparableError, Task
from svmcurves._curves.curve import theory_curve
from svmcurves._theory import newton
from tests.theory.tiers import slow_after

ISOTROPIC = Task.from_spectrum([1], [1], [100])
LEARNERS = [
    {"learner": "hard_margin"},
    {"learner": "gibbs"},
    *({"learner": loss, "C": 0.3} for loss in ("hinge", "squared_hinge", "logistic", "square")),
]


def random_blocks(seed):
    rng = np.random.default_rng(seed)
    return 10 ** rng.uniform(-3, 1, 4), rng.standard_normal(4), rng.uniform(0.5, 60, 4)


def test_curves_of_other_research_codes(data):
    peers = json.loads((data / "peer_curves.json").read_text())
    for point in peers["points"]:
        task = Task.from_spectrum(**peers["spectra"][point["spectrum"]])
        curve = theory_curve(task, n_samples=point["n_samples"], learner=point["learner"], C=point["C"])
        assert curve["error"][0] == pytest.approx(point["error"], abs=1e-6), point


@pytest.mark.parametrize(("learner", "constant"), [("gibbs", 0.624658), ("bayes", 0.441700)])
def test_large_alpha_constants(learner, constant):
    error = theory_curve(ISOTROPIC, 1e7, learner=learner)["error"][0]
    assert 1e7 * error == pytest.approx(constant, abs=1e-6)


@pytest.mark.parametrize("noise", [{"label_flip": 0.5}, {"label_noise": 1.0}])
def test_random_labels_separate_up_to_two_a_feature(noise):
    task = Task.from_spectrum(*random_blocks(0), **noise)
    assert theory_curve(task, 1.999)["error"] == pytest.approx(0.5)
    with pytest.raises(NotSeparableError, match=r"capacity is alpha = 2 "):
        theory_curve(task, [1, 2.001])


def test_the_margin_closes_at_the_capacity_that_is_named():
    task = Task.from_spectrum([1], [1], [100], label_flip=0.1)
    with pytest.raises(NotSeparableError) as refusal:
        theory_curve(task, 100)
    capacity = float(re.search(r"capacity is alpha = ([\d.]+)", str(refusal.value))[1])
    assert 0 < theory_curve(task, capacity * (1 - 1e-4))["margin"][0] < 1e-3


@pytest.mark.parametrize("seed", slow_after(1, range(4)))
def test_bayes_is_never_beaten(seed):
    task, alphas = Task.from_spectrum(*random_blocks(seed), threshold=0.4 * (seed % 2)), [0.03, 0.5, 1.9]
    noisy = Task.from_spectrum(*random_blocks(seed), label_flip=0.1, label_noise=0.2)
    for one in (task, noisy):
        bound = theory_curve(one, alphas, learner="bayes")["error"]
        for options in LEARNERS:
            assert np.all(bound <= theory_curve(one, alphas, fit_intercept=True, **options)["error"] + 1e-9)


@pytest.mark.parametrize("options", [*LEARNERS, {"learner": "bayes"}], ids=lambda options: options["learner"])
def test_splitting_a_block_changes_nothing(options):
    variances, teacher, counts = random_blocks(5)
    # Slightly unequal variances keep the two halves from simply being merged again.
    split = Task.from_spectrum(
        [*variances, variances[0] * (1 + 1e-9)],
        [*teacher, teacher[0]],
        [0.3 * counts[0], *counts[1:], 0.7 * counts[0]],
    )
    whole = Task.from_spectrum(variances, teacher, counts)
    first, second = (theory_curve(task, [0.1, 3, 500], **options)["error"] for task in (whole, split))
    assert first == pytest.approx(second, rel=1e-7)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_a_large_c_gives_the_hard_margin(loss):
    task = Task.from_spectrum(*random_blocks(6))
    hard = theory_curve(task, [0.5, 10])["error"]
    gaps = [
        np.abs(theory_curve(task, [0.5, 10], learner=loss, C=C)["error"] - hard).max() for C in (1e-2, 1, 1e9)
    ]
    assert gaps[0] > gaps[1] > 1e-8 > gaps[2]


def test_gibbs_becomes_the_hard_margin_as_the_version_space_shrinks():
    task = Task.two_block()
    hard = theory_curve(task, 10)
    widest = hard["margin"][0]
    errors = [
        theory_curve(task, 10, learner="gibbs", margin=share * widest)["error"][0]
        for share in (0, 0.5, 0.9, 1 - 1e-6)
    ]
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] == pytest.approx(hard["error"][0], abs=1e-5)
    with pytest.raises(NotSeparableError, match="No student reaches margin"):
        theory_curve(task, 10, learner="gibbs", margin=1.001 * widest)


def test_a_teacher_in_the_weakest_directions_is_learned_last():
    variances, sizes = np.arange(1, 201) ** -2.0, [20, 200, 1e7]
    strong, weak = (
        theory_curve(Task.from_spectrum(variances, np.eye(200)[mode]), n_samples=sizes)["error"]
        for mode in (0, -1)
    )
    assert strong[0] < 0.1 < 0.49 < weak[0]
    assert strong[1] < weak[1]
    assert strong[2] == pytest.approx(weak[2], rel=0.01)


@pytest.mark.parametrize("first", slow_after(1, range(0, 28, 7)))
def test_random_tasks_satisfy_independent_equations(first):
    """Seven seeds in a row meet each learner. `benchmarks/theory_robustness.py` goes on to 2,000."""
    assert {judge(seed) for seed in range(first, first + 7)} <= {"converged", "rightly refused"}


def test_a_point_that_does_not_converge_raises(monkeypatch):
    monkeypatch.setattr(newton, "TOLERANCE", 1e-30)
    with pytest.raises(ConvergenceError, match="alpha = 3"):
        theory_curve(Task.two_block(), 3)
