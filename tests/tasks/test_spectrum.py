"""The exact spectrum, against the eigenvalues of the monomials' second moments written out in full."""

import itertools
import math

import numpy as np
import pytest

from svmcurves import Task
from svmcurves._tasks.task import kind_of


def second_moments(n_inputs, degree, factor, centred):
    def moment(inputs):
        powers = [inputs.count(i) for i in set(inputs)]
        return math.prod(0 if power % 2 else math.prod(range(1, power, 2)) for power in powers)

    terms = [
        term
        for k in range(1, degree + 1)
        for term in itertools.combinations_with_replacement(range(n_inputs), k)
    ]
    scales = np.array(
        [factor ** (len(term) - 1) * math.sqrt(len(set(itertools.permutations(term)))) for term in terms]
    )
    means = np.array([moment(term) for term in terms]) * centred
    moments = np.array([[moment(a + b) for a in terms] for b in terms]) - np.outer(means, means)
    return moments * np.outer(scales, scales), np.array([len(term) for term in terms])


@pytest.mark.parametrize("centred", [False, True])
@pytest.mark.parametrize(
    ("n_inputs", "degree", "factor"), [(1, 4, 1.0), (2, 5, 0.7), (4, 3, 0.5), (3, 4, 2.0)]
)
def test_variances_and_teacher_weights(n_inputs, degree, factor, centred):
    shares = np.arange(1, degree + 1) / (degree * (degree + 1) / 2)
    matrix, degrees = second_moments(n_inputs, degree, factor, centred)
    spectrum = kind_of(Task.polynomial(n_inputs, shares, factor)).spectrum(centred=centred)
    listed = np.repeat(spectrum.variances, spectrum.multiplicities.astype(int))
    assert np.sort(listed) == pytest.approx(np.linalg.eigvalsh(matrix), rel=1e-8)

    weights = (shares / np.bincount(degrees)[1:])[degrees - 1]
    for ridge in (0.01, 1, 100):
        resolvent = np.linalg.inv(matrix + ridge * np.eye(len(matrix)))
        assert spectrum.teacher_weights @ (1 / (spectrum.variances + ridge)) == pytest.approx(
            weights @ resolvent.diagonal()
        )


def test_the_papers_kernel():
    pooled = kind_of(Task.polynomial(50)).spectrum().pooled()
    assert pooled.variances == pytest.approx([1.04, 1, 0.04])
    assert pooled.multiplicities.tolist() == [1, 50, 1274]
