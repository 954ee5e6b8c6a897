import pytest

from svmcurves import DataError, Task, best_C, best_mapping, learning_curve, samples_needed
from tests.theory.tiers import slow_after

NOISY = Task.polynomial(20, label_flip=0.1)


@pytest.mark.parametrize(
    ("task", "target", "options"),
    slow_after(1, [(Task.polynomial(20), 0.05, {}), (NOISY, 0.15, {"learner": "logistic", "C": 0.1})]),
)
def test_samples_needed_is_the_first_size_on_target(task, target, options):
    size = samples_needed(task, target, **options)
    before, at = learning_curve(task, n_samples=[size - 1, size], **options)["error"]
    assert before > target >= at


@pytest.mark.slow
def test_a_target_below_the_floor_is_said_to_be():
    with pytest.raises(DataError, match=r"below the error floor.* 0\.1"):
        samples_needed(NOISY, 0.05, learner="hinge", C=1)
    with pytest.raises(DataError, match="before its capacity"):
        samples_needed(NOISY, 0.12)


@pytest.mark.slow
def test_best_c_beats_its_neighbours():
    C, error = best_C(NOISY, 30)
    errors = [
        learning_curve(NOISY, 30, learner="hinge", C=C * step)["error"][0] for step in (1, 0.9, 1.1, 100)
    ]
    assert error == pytest.approx(errors[0])
    assert error < min(errors[1:])


@pytest.mark.parametrize("theory", slow_after(1, ["gaussian", "radial"]))
def test_best_mapping_beats_its_neighbours(theory):
    task = Task.polynomial(20, (0.5, 0.5))
    factor, error = best_mapping(task, 5, theory=theory)
    errors = [
        learning_curve(task.with_mapping(factor * step), 5, theory=theory)["error"][0]
        for step in (1, 0.9, 1.1, 30)
    ]
    assert error == pytest.approx(errors[0])
    assert error < min(errors[1:])


@pytest.mark.parametrize(
    ("size", "options"),
    slow_after(
        1,
        [
            (65, {"learner": "square", "C": 1e4, "theory": "gaussian"}),
            (405, {"learner": "gibbs"}),
            (65, {"learner": "square", "C": 1e4}),
        ],
    ),
)
def test_samples_needed_finds_the_bottom_of_a_dip(size, options):
    errors = learning_curve(NOISY, n_samples=range(1, size + 30), **options)["error"]
    assert samples_needed(NOISY, errors.min() + 1e-9, **options) == errors.argmin() + 1
