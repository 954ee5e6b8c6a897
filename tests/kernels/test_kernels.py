"""Each kernel's values, against formulas and networks written apart from it."""

import math

import mpmath
import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel

from svmcurves import DataError, kernels

RNG = np.random.default_rng(0)
X, Y = RNG.standard_normal((7, 3)) + 1, 2 * RNG.standard_normal((9, 3))


def test_polynomials_and_the_rbf_kernel():
    dots, unit = X @ Y.T, np.mean(np.sum(Y**2, axis=1))
    assert kernels.Polynomial()(X, Y) == pytest.approx(dots + dots**2 / unit + dots**3 / unit**2)
    assert kernels.Polynomial(2, 0.5)(X, Y) == pytest.approx(dots + dots**2 / 4)
    assert kernels.PowerSeries([1, 2, 1, 0])(X) == pytest.approx(polynomial_kernel(X, degree=2, gamma=1))
    assert kernels.RBF()(X, Y) == pytest.approx(rbf_kernel(X, Y, 1 / (3 * Y.var())))
    assert kernels.RBF("auto")(sparse.csr_array(X), Y) == pytest.approx(rbf_kernel(X, Y))


@pytest.mark.parametrize("depth", [1, 2])
def test_network_kernels_are_those_of_wide_networks(depth):
    rng, width, features, tangent = np.random.default_rng(1), 1500, 0, 0
    for _ in range(8):
        layers, gates, activations = [], [], [X / math.sqrt(3)]
        for _ in range(depth):
            layers.append(rng.standard_normal((activations[-1].shape[1], width)))
            gates.append((activations[-1] @ layers[-1] > 0) * math.sqrt(2 / width))
            activations.append(activations[-1] @ layers[-1] * gates[-1])
        features += activations[-1] @ activations[-1].T / 8
        signal = rng.standard_normal(width)
        for layer, gate, below in zip(layers[::-1], gates[::-1], activations[-2::-1], strict=True):
            signal = signal * gate
            tangent += signal @ signal.T * (below @ below.T) / 8
            signal = signal @ layer.T
    assert kernels.ArcCosine(depth)(X) == pytest.approx(features, rel=0.06, abs=0.03)
    assert kernels.NeuralTangent(depth)(X) == pytest.approx(features + tangent, rel=0.06, abs=0.05)


@mpmath.workdps(60)
def exact_tangent(a, b, depth):
    lengths = mpmath.norm(a) * mpmath.norm(b)
    if lengths == 0:
        return 0.0
    tangent = cosine = mpmath.fdot(a, b) / lengths
    for _ in range(depth):
        angle = mpmath.acos(max(min(cosine, 1), -1))
        cosine = (mpmath.sin(angle) + (mpmath.pi - angle) * cosine) / mpmath.pi
        tangent = cosine + tangent * (1 - angle / mpmath.pi)
    return float(lengths / len(a) * tangent)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_close_rows_keep_their_digits(form):
    rows = np.vstack([X[:3], X[:3] + 1e-9 * Y[:3], -X[:2] + 1e-8 * Y[:2], np.zeros(3)])
    expected = [[exact_tangent(a, b, 3) for b in rows.tolist()] for a in rows.tolist()]
    np.testing.assert_allclose(kernels.NeuralTangent(3)(form(rows)), expected, rtol=0, atol=3e-14)
    clusters = np.vstack([X + 1e9, Y - 1e7, Y])
    expected = np.exp(-0.3 * np.sum((clusters[:, None] - clusters) ** 2, axis=2))
    np.testing.assert_allclose(kernels.RBF(0.3)(form(clusters)), expected, rtol=0, atol=5e-15)


@pytest.mark.parametrize(
    ("build", "named"),
    [
        (lambda: kernels.RBF(0), "gamma"),
        (lambda: kernels.RBF("big"), "gamma"),
        (lambda: kernels.Polynomial(21), "degree"),
        (lambda: kernels.PowerSeries([1, -1]), "indefinite"),
        (lambda: kernels.PowerSeries([3, 0]), "coefficients"),
        (lambda: kernels.ArcCosine(0), "depth"),
        (lambda: kernels.RBF()(X, Y[:, :2]), "columns"),
        (lambda: kernels.RBF()(X * 1e200), "Standardize"),
    ],
)
def test_bad_arguments_are_named(build, named):
    with pytest.raises(DataError, match=named):
        build()
