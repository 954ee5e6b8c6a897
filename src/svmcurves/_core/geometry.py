"""The test error of one Gaussian field against another."""

import numpy as np
from scipy.special import ndtr, owens_t

from svmcurves._core.types import Floats


def sign_error(
    overlap: Floats, sine: Floats, offset: Floats, threshold: Floats | float, flip: float
) -> Floats:
    """How often sign(v + offset) misses sign(t − threshold), the latter flipped at rate `flip`.

    v and t are standard normal with correlation `overlap`; `sine` is √(1 − overlap²), passed in
    because that difference cancels when the error is small.
    """
    if not np.any(threshold) and not np.any(offset):
        miss = np.arctan2(sine, overlap) / np.pi
    else:
        # Owen's form of the bivariate normal distribution. A zero argument is taken as its limit.
        h, k = np.where(offset == 0, 1e-150, -offset), np.where(threshold == 0, 1e-150, threshold)
        versine = sine**2 / (1 + np.maximum(overlap, 0)) - np.minimum(overlap, 0) * (1 + overlap)
        with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
            owen = owens_t(h, (k - h + versine * h) / (h * sine))
            owen += owens_t(k, (h - k + versine * k) / (k * sine))
        miss = np.where(sine > 0, 2 * owen + (np.sign(h) != np.sign(k)), np.abs(ndtr(h) - ndtr(k)))
    return np.asarray(flip + (1 - 2 * flip) * miss)
