"""A ball that moves on great circles of the sphere, and is reflected at the walls of the version space."""

from math import atan, cos, sin, sqrt, tan
from typing import Any

from svmcurves._solver.native.prelude import ABSENT, Memory, entry, nogil
from svmcurves._solver.native.vectors import rotate

_BOUNCES_PER_CALL = 20_000  # so that Ctrl-C is heard between two calls


@entry
def bounce(walls: Any, wall_products: Any, place: Any, direction: Any, margin: float, time: float) -> float:
    """Move for `time`, or for a bounded number of reflections. Return the time that is left."""
    memory = Memory()
    count: int = walls.shape[0]
    width: int = walls.shape[1]
    normals = memory.doubles(walls)
    gram = memory.doubles(wall_products)
    position = memory.doubles(place)
    velocity = memory.doubles(direction)
    heights = memory.doubles(walls @ place)
    rates = memory.doubles(walls @ direction)
    hits = memory.new_doubles(count)
    with nogil:
        for _ in range(_BOUNCES_PER_CALL):
            # A wall is hit when height cos t + rate sin t = margin: a quadratic in tan(t/2).
            for i in range(count):
                above = max(heights[i] - margin, 0.0)  # rounding can leave it just behind a wall
                both = above + 2 * margin
                root = sqrt(rates[i] * rates[i] + above * both)
                hits[i] = (above if rates[i] < 0 else root + rates[i]) / (
                    root - rates[i] if rates[i] < 0 else both
                )
            first = tan(time / 2)
            wall = ABSENT
            for i in range(count):
                if hits[i] < first:
                    first, wall = hits[i], i
            angle = 2 * atan(first)
            rotate(position, velocity, width, cos(angle), sin(angle))
            rotate(heights, rates, count, cos(angle), sin(angle))
            if wall == ABSENT:
                time = 0.0
                break
            time -= angle
            # The wall's normal along the sphere is its row less the part along the position.
            height = heights[wall]
            kick = 2 * rates[wall] / (gram[wall * count + wall] - height * height)
            for j in range(width):
                velocity[j] -= kick * (normals[wall * width + j] - height * position[j])
            for i in range(count):
                rates[i] -= kick * (gram[wall * count + i] - height * heights[i])
    return max(time, 0.0)
