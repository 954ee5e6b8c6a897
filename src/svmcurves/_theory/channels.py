"""The force F with which one example pushes the student, for each learner.

Everything is in units of the standard deviation of the student's field. `shortfall` is κ̃ − u: how
far the example's margin u, before it is learned, lies below the target κ̃. `response` is V, the
change of that margin per unit of loss gradient; for Gibbs learning it is the thermal variance.
A new loss needs one class here and an entry in `CHANNELS`.
"""

import math

import numpy as np
from scipy.special import erfcx, expit

from svmcurves._core.types import Floats
from svmcurves._theory.quadrature import graded_edges


class Channel:
    """The hard margin, F = max(κ̃ − u, 0), and the interface of the others."""

    sparse = True  # examples beyond the target margin exert no force
    pull_at_zero = math.inf  # −loss′(0). Where it is infinite, no example stays misclassified

    def loss(self, margins: Floats) -> Floats:
        return np.zeros_like(margins)

    def force(self, shortfall: Floats, kappa: Floats, response: Floats) -> tuple[Floats, Floats]:
        """F and its stiffness −F′(u). A sparse channel is asked at positive shortfalls only."""
        return shortfall, np.ones_like(shortfall)

    def corners(self, kappa: Floats, response: Floats, span: Floats) -> Floats:
        """Shortfalls at which integration panels must end, one row for each point."""
        return np.zeros((len(kappa), 1))


class Hinge(Channel):
    """max(0, 1 − m): the hard margin's force, capped at κ̃V."""

    pull_at_zero = 1.0

    def loss(self, margins: Floats) -> Floats:
        return np.asarray(np.maximum(1 - margins, 0))

    def force(self, shortfall: Floats, kappa: Floats, response: Floats) -> tuple[Floats, Floats]:
        cap = kappa * response
        return np.minimum(shortfall, cap), (shortfall < cap).astype(float)

    def corners(self, kappa: Floats, response: Floats, span: Floats) -> Floats:
        return np.outer(kappa * response, [0, 1])


class SquaredHinge(Channel):
    """max(0, 1 − m)²."""

    pull_at_zero = 2.0

    def loss(self, margins: Floats) -> Floats:
        return np.asarray(np.maximum(1 - margins, 0) ** 2)

    def force(self, shortfall: Floats, kappa: Floats, response: Floats) -> tuple[Floats, Floats]:
        stiffness = np.broadcast_to(response / (0.5 + response), shortfall.shape)
        return stiffness * shortfall, stiffness


class Square(Channel):
    """(1 − m)²/2."""

    sparse = False
    pull_at_zero = 1.0

    def loss(self, margins: Floats) -> Floats:
        return np.asarray((1 - margins) ** 2 / 2)

    def force(self, shortfall: Floats, kappa: Floats, response: Floats) -> tuple[Floats, Floats]:
        stiffness = np.broadcast_to(response / (1 + response), shortfall.shape)
        return stiffness * shortfall, stiffness


class Logistic(Channel):
    """log(1 + exp(−m))."""

    sparse = False
    pull_at_zero = 0.5

    def loss(self, margins: Floats) -> Floats:
        return np.logaddexp(0, -margins)

    def force(self, shortfall: Floats, kappa: Floats, response: Floats) -> tuple[Floats, Floats]:
        learned = _logistic_prox(1 - shortfall / kappa, response)
        pull = response * expit(-learned)
        curvature = pull * expit(learned)
        return kappa * pull, curvature / (1 + curvature)

    def corners(self, kappa: Floats, response: Floats, span: Floats) -> Floats:
        # The force bends where it starts to grow and where it saturates, each over a width κ̃.
        bend = np.log1p(response)
        grades = graded_edges(kappa, span)
        onset, saturation = kappa * (1 - bend), kappa * (1 + response + bend)
        return np.hstack([onset[:, None] + grades, saturation[:, None] + grades])


class VersionSpace(Channel):
    """Gibbs learning (equations 4-5): F = V ∂_u log P(u + √V t > κ̃)."""

    sparse = False

    def force(self, shortfall: Floats, kappa: Floats, response: Floats) -> tuple[Floats, Floats]:
        width = np.sqrt(response)
        x = shortfall / width
        hazard = math.sqrt(2 / math.pi) / erfcx(x / math.sqrt(2))
        r = 1 / np.maximum(x, 40) ** 2  # hazard − x cancels far out, where its series takes over
        excess = np.where(x < 40, hazard - x, np.sqrt(r) * (1 - r * (2 - r * (10 - r * (74 - 706 * r)))))
        return width * hazard, hazard * excess

    def corners(self, kappa: Floats, response: Floats, span: Floats) -> Floats:
        return graded_edges(np.sqrt(response), span)


def _logistic_prox(margin: Floats, response: Floats) -> Floats:
    """Solve m = margin + V σ(−m)."""
    # Mirror the cases with m < 0, so that Newton's method runs where the equation is concave.
    mirrored = margin < -response / 2
    start = np.where(mirrored, -margin - response, margin)
    # For σ(−m) ≈ exp(−m) the root is Lambert's W, approximated here to 2%.
    log_response = np.log(response)
    soft = np.logaddexp(0, log_response - start) + 1e-300
    lambert = soft * (1 - np.log1p(soft) / (2 + soft))
    learned = np.maximum(np.where(lambert > 1, log_response - np.log(lambert), start + lambert), 0)
    for _ in range(30):
        share = expit(-learned)
        step = (start + response * share - learned) / (1 + response * share * (1 - share))
        learned += step
        if not np.any(np.abs(step) > 1e-8 * (1 + learned)):  # the error left is the step's square
            break
    return np.asarray(np.where(mirrored, -learned, learned))


CHANNELS: dict[str, Channel] = {
    "hard_margin": Channel(),
    "hinge": Hinge(),
    "squared_hinge": SquaredHinge(),
    "logistic": Logistic(),
    "square": Square(),
    "gibbs": VersionSpace(),
}
