"""The saddle-point equations by scalar adaptive quadrature, sharing no code with the package."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.integrate import quad
from scipy.optimize import brentq
from scipy.special import erfcx, expit


def density(x):
    return math.exp(-x * x / 2) / math.sqrt(2 * math.pi)


def cdf(x):
    return math.erfc(-x / math.sqrt(2)) / 2


def force(learner, gap, kappa, response):
    """F and −F′ at u = κ̃ − gap."""
    if learner == "hard_margin":
        return max(gap, 0), float(gap > 0)
    if learner == "hinge":
        return min(max(gap, 0), kappa * response), float(0 < gap < kappa * response)
    if learner == "squared_hinge":
        slope = 2 * response / (1 + 2 * response) * (gap > 0)
        return slope * gap, slope
    if learner == "square":
        return gap * response / (1 + response), response / (1 + response)
    if learner == "logistic":
        margin = 1 - gap / kappa
        top = min(margin + response, max(margin, math.log1p(response)) + 1)
        slack = 1e-9 * (1 + abs(margin) + abs(top))
        learned = brentq(
            lambda m: m - margin - response * expit(-m), margin - slack, top + slack, xtol=1e-14, maxiter=500
        )
        curvature = response * expit(learned) * expit(-learned)
        return kappa * response * expit(-learned), curvature / (1 + curvature)
    x = gap / math.sqrt(response)
    hazard = math.sqrt(2 / math.pi) / float(erfcx(x / math.sqrt(2)))
    return math.sqrt(response) * hazard, hazard * (hazard - x) if x < 300 else 1 - x**-2 + 6 * x**-4


@dataclass
class Problem:
    variances: np.ndarray
    counts: np.ndarray
    weights: np.ndarray  # the teacher's squared weight in each block
    learner: str = "hard_margin"
    C: float | None = None
    flip: float = 0.0
    noise: float = 0.0
    threshold: float = 0.0

    def averages(self, kappa, overlap, sine, response, reach=None, careful=True):
        """A, B, G, E[y F] and E|F|. `reach` is κ̃ minus the intercept."""
        reach = kappa if reach is None else reach
        classes = [(1, reach), (-1, 2 * kappa - reach)] if self.threshold else [(1, reach)]
        corners = [0.0]
        if self.learner == "hinge":
            corners.append(kappa * response)
        if careful and self.learner in ("logistic", "gibbs"):
            width = kappa if self.learner == "logistic" else math.sqrt(response)
            centres = [0.0, kappa * response] if self.learner == "logistic" else [0.0]
            scales = [sign * width * 10**k for k in range(14) for sign in (-1, 1) if width * 10**k < 100]
            corners += [centre + scale for centre in centres for scale in [0, *scales]]

        def integrate(function, points):
            inside = sorted({point for point in points if abs(point) < 11})
            options = {"epsabs": 0, "epsrel": 1e-10, "limit": 400, "full_output": 1} if careful else {}
            return quad(function, -11, 11, points=inside or None, **options)[0]

        totals = np.zeros(5)
        for label, target in classes:
            cut = label * self.threshold
            points = [target - corner for corner in corners]
            if overlap > 0:
                points += [(cut + k * sine) / overlap for k in ((-8, -2, 0, 2, 8) if careful else (0,))]

            def expect(pick, cut=cut, target=target, points=points):
                def integrand(v):
                    agrees = self.flip + (1 - 2 * self.flip) * cdf((overlap * v - cut) / sine)
                    return density(v) * agrees * pick(*force(self.learner, target - v, kappa, response))

                return integrate(integrand, points)

            centre = target - overlap * cut
            boundary = integrate(
                lambda t, centre=centre: (
                    density(t) * force(self.learner, centre - sine * t, kappa, response)[0]
                ),
                [(centre - corner) / sine for corner in corners],
            )
            totals[:3] += expect(lambda f, a: a), expect(lambda f, a: f * f), boundary
            if self.threshold:
                totals[3:] += label * expect(lambda f, a: f), expect(lambda f, a: abs(f))
        totals[2] *= (1 - 2 * self.flip) * density(self.threshold)
        return totals * (2 / len(classes))

    def misses(self, size, overlap, sine, susceptibility, averages):
        """Relative misses of the three equations, where τ = z Σ n e stands in for z."""
        stiffness, power, boundary = averages[:3]
        shares = (1 - self.noise) * self.variances * self.weights / (self.variances @ self.weights)
        gains = self.variances / (susceptibility + self.variances * size * stiffness)  # e_i/(M A)
        mean = shares @ gains
        spread = shares @ (gains - mean) ** 2 + self.noise * mean**2
        variance = (size * boundary) ** 2 * spread + size * power * (self.counts @ gains**2)
        return np.array(
            [
                self.counts @ gains - 1,
                size * boundary * mean / overlap - 1 if overlap else boundary * mean,
                variance / sine**2 - 1,
            ]
        )
