"""Averages of the force over the examples: the data's side of the saddle-point equations."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from svmcurves._core.geometry import sign_error
from svmcurves._core.types import Floats, Indices
from svmcurves._theory.channels import Channel
from svmcurves._theory.quadrature import STEP_EDGES, Panels, normal_density


@dataclass(frozen=True)
class Fields:
    """The student's field at each point of a batch."""

    kappa: Floats  # κ̃
    overlap: Floats  # R
    sine: Floats  # √(1 − R²)
    response: Floats  # V

    def take(self, points: Indices) -> "Fields":
        return Fields(self.kappa[points], self.overlap[points], self.sine[points], self.response[points])


@dataclass(frozen=True)
class Averages:
    stiffness: Floats  # A = E[−F′]
    power: Floats  # B = E[F²], twice the paper's I₁ (equation 15)
    work: Floats  # E[F (u + F)]; for the hard margin, twice I₃ (equation 17)
    work_size: Floats  # E|F (u + F)|, against which its rounding is judged
    imbalance: Floats  # E[y F], which an intercept brings to zero
    force_size: Floats  # E|F|
    support: Floats  # the share of examples that exert a force (equation 20)
    loss: Floats | None  # the mean training loss, if it was asked for


@dataclass(frozen=True)
class Examples:
    """The labels' model, mirrored if need be so that the positive class is the larger.

    The intercept enters as `reach` = κ̃ − intercept, the field that a positive example must attain.
    A strongly penalized hinge has a huge κ̃ and a reach near 1, which the intercept could not resolve.
    """

    channel: Channel
    threshold: float | Floats  # at most 0; or, in the radial theory, any value for each point
    flip: float

    def averages(self, fields: Fields, reach: Floats, *, with_loss: bool = False) -> Averages:
        fields, targets, thresholds = self._by_class(fields, reach)
        span = np.abs(targets) + 10
        kinks = targets[:, None] - self.channel.corners(fields.kappa, fields.response, span)
        overlap = np.where(np.abs(fields.overlap) < 1e-100, 1e-100, fields.overlap)
        step = (thresholds[:, None] + fields.sine[:, None] * STEP_EDGES) / overlap[:, None]
        rule = Panels.around(np.hstack([kinks, step]), targets if self.channel.sparse else None)

        kappa = rule.spread(fields.kappa)
        shortfall = rule.spread(targets) - rule.nodes
        force, stiffness = self.channel.force(shortfall, kappa, rule.spread(fields.response))
        agrees = ndtr(
            (rule.spread(overlap) * rule.nodes - rule.spread(thresholds)) / rule.spread(fields.sine)
        )
        density = rule.weights * (self.flip + (1 - 2 * self.flip) * agrees)
        push = density * force
        learned = rule.nodes + rule.spread(fields.kappa - targets) + force
        ones = np.ones_like(density)

        def both_classes(first: Floats, second: Floats, sign: float = 1.0) -> Floats:
            total = rule.total(first, second)
            return np.asarray(total[: len(reach)] + sign * total[-len(reach) :])

        return Averages(
            stiffness=both_classes(density, stiffness),
            power=both_classes(push, force),
            work=both_classes(push, learned),
            work_size=both_classes(np.abs(push), np.abs(learned)),
            imbalance=both_classes(push, ones, -1.0),
            force_size=both_classes(np.abs(push), ones),
            support=both_classes(density, ones) if self.channel.sparse else np.ones(len(reach)),
            loss=both_classes(density, self.channel.loss(learned / kappa)) if with_loss else None,
        )

    def training_error(self, fields: Fields, reach: Floats) -> Floats:
        """The share of examples whose margin is still negative once they have been learned."""
        if math.isinf(self.channel.pull_at_zero):
            return np.zeros(len(reach))
        fields, targets, thresholds = self._by_class(fields, reach)
        edge = targets - fields.kappa * (1 + fields.response * self.channel.pull_at_zero)
        # Of the two ways in which the student at this edge and the teacher disagree, one is wanted.
        disagree = sign_error(fields.overlap, fields.sine, -edge, thresholds, 0.0)
        below = ndtr(edge)
        wrong = np.clip((disagree + below - ndtr(thresholds)) / 2, 0, below)
        total = self.flip * below + (1 - 2 * self.flip) * wrong
        return np.asarray(total[: len(reach)] + total[-len(reach) :])

    def boundary_force(self, fields: Fields, reach: Floats) -> Floats:
        """G/(1 − 2f): the force of examples on the teacher's boundary; twice I₂ (equation 16)."""
        fields, targets, thresholds = self._by_class(fields, reach)
        centre = targets - fields.overlap * thresholds
        corners = self.channel.corners(fields.kappa, fields.response, np.abs(centre) + 10 * fields.sine)
        rule = Panels.around(
            (centre[:, None] - corners) / fields.sine[:, None],
            centre / fields.sine if self.channel.sparse else None,
        )
        shortfall = rule.spread(centre) - rule.spread(fields.sine) * rule.nodes
        force, _ = self.channel.force(shortfall, rule.spread(fields.kappa), rule.spread(fields.response))
        total = rule.total(rule.weights, force)
        return np.asarray(normal_density(self.threshold) * (total[: len(reach)] + total[-len(reach) :]))

    def balance(self, fields: Fields, guess: Floats) -> Floats:
        """The reach at which the two classes' forces cancel, by Newton's method inside a bracket."""
        reach = guess.copy()
        low, high = np.full(len(reach), -np.inf), np.full(len(reach), np.inf)
        stride = 1 + np.abs(reach)
        todo = np.arange(len(reach))
        for _ in range(200):
            here = reach[todo]
            averages = self.averages(fields.take(todo), here)
            excess = averages.imbalance  # grows with the reach, at the rate A
            low[todo] = np.where(excess < 0, here, low[todo])
            high[todo] = np.where(excess > 0, here, high[todo])
            step = np.clip(-excess / (averages.stiffness + 1e-300), -stride[todo], stride[todo])
            stride[todo] *= 4
            # One Newton step from this close leaves only rounding.
            close = ~(np.abs(excess) > 1e-8 * averages.force_size) | (np.abs(step) <= 1e-15 * np.abs(here))
            close &= ~(np.abs(step) > 1e-7 * (1 + np.abs(here)))
            inside = (here + step > low[todo]) & (here + step < high[todo])
            reach[todo] = here + step
            outside = todo[~(inside | close)]
            reach[outside] = (low[outside] + high[outside]) / 2
            todo = todo[~close & (high[todo] - low[todo] > 1e-15 * np.abs(here))]
            if len(todo) == 0:
                return reach
        reach[todo] = np.nan
        return reach

    def _by_class(self, fields: Fields, reach: Floats) -> tuple[Fields, Floats, Floats]:
        """The batch for the positive class and then the negative one, unless they mirror each other."""
        count = len(reach)
        if np.ndim(self.threshold) == 0 and self.threshold == 0:
            return fields, reach, np.zeros(count)
        return (
            fields.take(np.tile(np.arange(count), 2)),
            np.concatenate([reach, 2 * fields.kappa - reach]),
            np.outer([1, -1], np.broadcast_to(self.threshold, count)).ravel(),
        )
