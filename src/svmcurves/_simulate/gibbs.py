"""A uniform draw from the version space (equations 4-5), by a billiard on the sphere."""

import math

import numpy as np

from svmcurves._core.errors import ConvergenceError
from svmcurves._core.types import Floats
from svmcurves._solver.jit import compiled, inner

_LEGS = 30  # of the path, each with a fresh direction
_BOUNCES_PER_CALL = 20_000  # so that Ctrl-C is heard between two compiled calls
_MAX_CALLS = 500  # for one leg, after which the version space counts as too thin


def sample_version_space(signed: Floats, start: Floats, margin: float, random: np.random.Generator) -> Floats:
    """Draw a unit vector w with signed · w ≥ margin in every row. `start` is the one of largest margin.

    Great circles reflected at the walls keep the uniform measure, and so does a fresh direction.
    """
    signed = np.ascontiguousarray(signed)  # another layout would be compiled again
    gram = signed @ signed.T
    # The version space lies within this angle of the largest margin's student.
    radius = math.acos(min(margin / float((signed @ start).min()), 1.0))
    position = start.copy()
    for _ in range(_LEGS):
        velocity = random.standard_normal(len(position))
        velocity -= (velocity @ position) * position
        velocity /= np.linalg.norm(velocity)
        time = radius * random.uniform(0.3, 0.7)
        for _ in range(_MAX_CALLS):
            time = _bounce(
                signed, gram, position, velocity, signed @ position, signed @ velocity, margin, time
            )
            if time == 0:
                break
        else:
            raise ConvergenceError("The version space is too thin to sample. Use a smaller margin or size.")
        position /= np.linalg.norm(position)
    return position


@compiled
def _bounce(
    signed: Floats,
    gram: Floats,
    position: Floats,
    velocity: Floats,
    heights: Floats,
    rates: Floats,
    margin: float,
    time: float,
) -> float:
    """Move for `time`, or for a bounded number of reflections. Returns the time that is left."""
    for _ in range(_BOUNCES_PER_CALL):
        # A wall is hit when height cos t + rate sin t = margin: a quadratic in tan(t/2).
        first, wall = np.tan(time / 2), -1
        for i in range(len(heights)):
            above = max(heights[i] - margin, 0.0)  # rounding can leave it just behind a wall
            both = above + 2 * margin
            root = np.sqrt(rates[i] ** 2 + above * both)
            hit = above / (root - rates[i]) if rates[i] < 0 else (root + rates[i]) / both
            if hit < first:
                first, wall = hit, i
        angle = 2 * np.arctan(first)
        _rotate(position, velocity, angle)
        _rotate(heights, rates, angle)
        if wall < 0:
            return 0.0
        time -= angle
        # The wall's normal along the sphere is its row less the part along the position.
        height = heights[wall]
        kick = 2 * rates[wall] / (gram[wall, wall] - height**2)
        for j in range(len(velocity)):
            velocity[j] -= kick * (signed[wall, j] - height * position[j])
        for i in range(len(rates)):
            rates[i] -= kick * (gram[wall, i] - height * heights[i])
    return max(time, 0.0)


@inner
def _rotate(first: Floats, second: Floats, angle: float) -> None:
    cosine, sine = np.cos(angle), np.sin(angle)
    for i in range(len(first)):
        first[i], second[i] = cosine * first[i] + sine * second[i], cosine * second[i] - sine * first[i]
