import math

import numpy as np
import pytest

from svmcurves import DataError, Task, labels, learning_curve, load_sweep, simulate


@pytest.mark.parametrize(
    ("build", "named"),
    [
        (lambda: Task.two_block(delta=-1), "delta"),
        (lambda: Task.two_block(sigma2=math.nan), "sigma2"),
        (lambda: Task.two_block(q_star=1.5), "q_star"),
        (lambda: Task.two_block(label_flip=0.7), "label_flip"),
        (lambda: Task.two_block(label_noise=-0.1), "label_noise"),
        (lambda: Task.two_block(threshold=5), "threshold"),
        (lambda: labels.Sign(flip=0.7), "^flip"),
        (lambda: labels.Sign(noise=math.nan), "^noise"),
        (lambda: Task.polynomial(teacher=(0.5, 0.6)), "teacher"),
        (lambda: Task.polynomial(teacher=(1.5, -0.5)), "teacher"),
        (lambda: Task.polynomial(teacher=[1 / 30] * 30), "degree"),
        (lambda: Task.polynomial(n_inputs=2.5), "n_inputs"),
        (lambda: Task.polynomial(mapping="normalised"), "mapping"),
        (lambda: Task.from_spectrum([1, -1], [1, 1]), "variances"),
        (lambda: Task.from_spectrum([1, 1], [1]), "teacher"),
        (lambda: Task.from_spectrum([1, 0], [0, 1]), "teacher"),
        (lambda: Task.from_spectrum([1, 1], [1, 1], [1, 0]), "multiplicities"),
        (lambda: Task.from_covariance([[1, 2], [2, 1]], [1, 1]), "semidefinite"),
        (lambda: Task.from_covariance([[1, 0.5], [0, 1]], [1, 1]), "symmetric"),
        (lambda: learning_curve(Task.two_block(), alpha=[1, -2]), "alpha"),
        (lambda: learning_curve(Task.two_block(), alpha=[math.nan]), "alpha"),
        (lambda: learning_curve(Task.two_block(), alpha=[]), "alpha"),
        (lambda: learning_curve(Task.two_block(), n_samples=[10]), "n_inputs"),
        (lambda: learning_curve(Task.two_block(), 1, learner="hinge", C=1), "n_inputs"),
        (lambda: learning_curve(Task.polynomial(), 1, learner="hinge"), "C"),
        (lambda: learning_curve(Task.polynomial(), 1, C=1), "C"),
        (lambda: learning_curve(Task.polynomial(), 1, learner="svm"), "learner"),
        (lambda: learning_curve(Task.polynomial(), 1, n_samples=50), "not both"),
    ],
)
def test_bad_arguments_are_named(build, named):
    with pytest.raises(DataError, match=named):
        build()


def test_blocks_of_the_quadratic_kernel_are_the_papers():
    for mapping, sigma2 in (("normalized", 2 / 51), ("unnormalized", 100 / 51)):
        ours = learning_curve(Task.polynomial(50, (0.7, 0.3), mapping).as_blocks(), [1, 30])
        papers = learning_curve(Task.two_block(25.5, sigma2, 0.3), [1, 30])
        assert ours["error"] == pytest.approx(papers["error"], rel=1e-10)


def test_a_rotated_covariance_is_its_spectrum():
    rng = np.random.default_rng(0)
    variances, teacher = np.geomspace(1, 1e-4, 12), rng.standard_normal(12)
    rotation = np.linalg.qr(rng.standard_normal((12, 12)))[0]
    rotated = Task.from_covariance(rotation * variances @ rotation.T, rotation @ teacher)
    expected = learning_curve(Task.from_spectrum(variances, teacher), [0.5, 20], theory="gaussian")["error"]
    assert learning_curve(rotated, [0.5, 20], theory="gaussian")["error"] == pytest.approx(expected, rel=1e-8)


def test_another_mapping_keeps_the_teachers_function():
    # Dividing the quadratic features by 10 takes 10 times the weight, so 100 times its square.
    changed = Task.polynomial(50, (0.5, 0.5), 1.0).with_mapping(0.1)
    expected = Task.polynomial(50, (1 / 101, 100 / 101), 0.1)
    assert learning_curve(changed, 5)["error"] == pytest.approx(learning_curve(expected, 5)["error"])


def test_the_keywords_only_build_sign_labels(tmp_path):
    by_keywords = Task.polynomial(6, label_flip=0.1, label_noise=0.2, threshold=1)
    by_labels = Task.polynomial(6).with_labels(labels.Sign(threshold=1, noise=0.2, flip=0.1))
    assert by_labels == by_keywords
    assert (by_labels.label_flip, by_labels.label_noise, by_labels.threshold) == (0.1, 0.2, 1)

    options = {"n_samples": 20, "learner": "logistic", "C": 1, "trials": 2, "n_jobs": 1}
    stored = simulate(by_labels, store=tmp_path / "trials.db", **options)
    fresh = simulate(by_keywords, **options)
    assert stored.key == fresh.key
    assert stored.to_frame()["error"].tolist() == fresh.to_frame()["error"].tolist()
    assert load_sweep(tmp_path / "trials.db").task == by_keywords


def test_sign_labels_take_the_place_of_real_ones():
    real = Task.polynomial().with_labels(labels.Real(0.1))
    assert real.label_noise == 0
    assert real.with_labels(labels.Sign()) == Task.polynomial()
