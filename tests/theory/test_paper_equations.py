"""The solution, put into the paper's equations as they are printed, in 30 digits."""

import itertools

import mpmath
import numpy as np
import pandas as pd
import pytest
from mpmath import mpf, ncdf, npdf, sqrt

from svmcurves import Task, learning_curve
from tests.theory.tiers import slow_after

COLUMNS = ["error", "margin", "kappa_tilde", "sv_fraction", "norm_2", "overlap_1", "overlap_2"]


@mpmath.workdps(30)
def both_sides(delta, sigma2, q_star, alpha, row):
    Q, R_u, R_s, x, kappa = (
        mpf(row[name]) for name in ("norm_2", "overlap_1", "overlap_2", "x", "kappa_tilde")
    )
    D, D_star = sigma2 * Q / (1 - Q), sigma2 * mpf(q_star) / (1 - q_star)
    R = (R_u + sqrt(D * D_star) * R_s) / sqrt((1 + D) * (1 + D_star))
    s = sqrt(1 - R**2)
    edges = sorted({-kappa, *(edge for edge in (-8, -3, 0, 3 * s, 9 * s, 12) if edge > -kappa)})

    def average(function):
        return mpmath.quad(lambda t: npdf(t) * function(t) * ncdf(-t * R / s), edges, method="gauss-legendre")

    I1, I3 = average(lambda t: (t + kappa) ** 2), average(lambda t: kappa * (t + kappa))
    I2 = (s * npdf(kappa / s) + kappa * ncdf(kappa / s)) / sqrt(2 * mpmath.pi)
    load = 2 * mpf(alpha) / delta
    return {
        10: (load * D * I1, (1 - R_s**2) * (x + D) ** 2 / (1 + D)),
        11: (load * I2, sqrt((1 + D_star) / D_star) * R_s * (x + D) / sqrt(D * (1 + D))),
        12: (load * Q * (1 - sigma2) * I3, (1 - x * (1 - R_s**2) / (1 - R_u**2)) * (x + D) / (1 + D)),
        13: (R_s**2 / (1 - R_s**2), D_star / delta * R_u**2 / (1 - R_u**2)),
        14: (R_u / R_s, x * delta / sqrt(D * D_star)),
        18: (kappa, row["margin"] / sqrt((1 - Q) * (1 + D))),
        19: (row["overlap"], R),
        20: (row["sv_fraction"], 2 * average(lambda t: 1)),
        "error": (row["error"], mpmath.acos(R) / mpmath.pi),
    }


@pytest.mark.parametrize(
    ("delta", "sigma2", "q_star"),
    slow_after(
        1,
        [(25.5, 2 / 51, 0.5), (25.5, 100 / 51, 51 / 53), (0.1, 100, 0.2), (1e6, 1e-6, 0.9), (3, 1e-3, 0.01)],
    ),
)
def test_equations_10_to_20(delta, sigma2, q_star):
    curve = learning_curve(Task.two_block(delta, sigma2, q_star), [0.01, 2, 60]).to_frame()
    for _, row in curve.iterrows():
        for number, (left, right) in both_sides(delta, sigma2, q_star, row["alpha"], row).items():
            assert float(left / right) == pytest.approx(1, abs=1e-8), (number, row["alpha"])


def test_reference_values(data):
    reference = pd.read_csv(data / "two_block.csv").sample(frac=1, random_state=0)
    for setting, rows in reference.groupby(["delta", "sigma2", "q_star"]):
        curve = learning_curve(Task.two_block(*setting), rows["alpha"]).to_frame()
        np.testing.assert_allclose(curve[COLUMNS], rows[COLUMNS], rtol=1e-8, atol=1e-12)


@pytest.mark.parametrize(("delta", "sigma2"), slow_after(1, itertools.product([0.1, 1e6], [1e-6, 1e2])))
def test_corners_of_the_range(delta, sigma2):
    alphas = np.geomspace(1e-3, 1e6, 19)
    for q_star in (0, 0.5, 1):
        curve = learning_curve(Task.two_block(delta, sigma2, q_star), alphas)
        assert curve["residual"].max() < 1e-9
        assert np.all(np.diff(curve["margin"]) < 0)
        for point in (0, 9, 18):  # a point alone takes another path to its solution
            alone = learning_curve(Task.two_block(delta, sigma2, q_star), alphas[point])
            for name in COLUMNS:
                assert alone[name][0] == pytest.approx(curve[name][point], rel=1e-8)
