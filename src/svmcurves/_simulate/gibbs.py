"""A uniform draw from the version space (equations 4-5), by a billiard on the sphere."""

import math

import numpy as np

from svmcurves._core.errors import ConvergenceError
from svmcurves._core.types import Floats
from svmcurves._solver.builds import core

_LEGS = 30  # of the path, each with a fresh direction
_MAX_CALLS = 500  # for one leg, after which the version space counts as too thin


def sample_version_space(signed: Floats, start: Floats, margin: float, random: np.random.Generator) -> Floats:
    """Draw a unit vector w with signed · w ≥ margin in every row. `start` is the one of largest margin.

    Great circles reflected at the walls keep the uniform measure, and so does a fresh direction.
    """
    signed = np.ascontiguousarray(signed)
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
            time = core.bounce(signed, gram, position, velocity, margin, time)
            if time == 0:
                break
        else:
            raise ConvergenceError("The version space is too thin to sample. Use a smaller margin or size.")
        position /= np.linalg.norm(position)
    return position
