"""One thread's working arrays. The compiled solver allocates nothing itself."""

from typing import NamedTuple

import numpy as np

from svmcurves._core.types import Floats, Indices

MOST_FREE = 1000  # variables; beyond, the general path's blocked factor is faster
SPARE_SLOTS = 200  # for variables that enter the factor after the start
BLOCK_ROWS = 128
PADDING = 32  # of a kernel row: a vectorized loop takes its remainder one value at a time


class Pair(NamedTuple):
    """One two-class problem, or the part of it that is near the margin."""

    rows: Indices  # in the source
    labels: Floats
    costs: Floats
    low: Floats
    high: Floats
    diagonal: Floats
    dual: Floats
    fields: Floats


class Space(NamedTuple):
    floats: Floats  # [vector, row]
    integers: Indices
    singles: Floats
    cache: Floats  # of kernel rows in single precision; this and the rest are flat
    known: Floats  # kernel rows in double precision
    upper: Floats
    gathered: Floats

    @classmethod
    def of(cls, size: int, width: int, cache: float) -> "Space":
        slots = min(size, MOST_FREE) + SPARE_SLOTS
        return cls(
            np.empty((18, size + SPARE_SLOTS)),
            np.empty((8, size + SPARE_SLOTS), np.int64),
            np.empty((4, size), np.float32),
            np.empty(int((size + PADDING) * min(size + 2, max(cache / 4 / size, 3))), np.float32),
            np.empty((min(slots, size) + BLOCK_ROWS) * size),
            np.empty(slots * slots),
            np.empty(size * width),
        )


def space_bytes(sizes: Indices, width: int, cache: float) -> Floats:
    slots = np.minimum(sizes, MOST_FREE) + SPARE_SLOTS
    return np.asarray(
        np.minimum(4.0 * sizes**2, cache) + 8.0 * (sizes + slots) * (slots + BLOCK_ROWS + width)
    )
