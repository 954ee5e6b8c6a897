"""P random features, taken as a Gaussian projection of a kernel's modes.

The student then acts as the kernel's own, but with the penalty ν|w − w₀|²/2 about a random centre w₀.
With the examples' summed spring a, power b and pull γ, and the symbols of docs/theory.md:

    Sᵢ = 1/(ν + aλᵢ)      eᵢ = aλᵢSᵢ      d₁ = Σ nᵢeᵢ      d₂ = Σ nᵢeᵢ²      ν = P/(P − d₁)
    ‖w‖² = Σ (γ²pᵢ + b nᵢ) λᵢSᵢ² / (1 − d₂/P)

Mode i's weight gains the variance (1 − eᵢ)² ‖w‖²/P.
"""

import numpy as np

from svmcurves._core.types import Floats

_MOST_STEPS = 100  # bisection alone would need 60
_MOST_LOG_PENALTY = 300.0


def extra_penalty(loads: Floats, counts: Floats, n_features: float) -> Floats:
    """Solve ν = P/(P − d₁) at each point, where d₁ = Σ n aλ/(ν + aλ). `loads` is aλ, as [point, mode].

    This is Newton's method on log ν, inside a bracket.
    """
    low = np.zeros(len(loads))
    high = np.minimum(np.log1p(loads @ counts / n_features), _MOST_LOG_PENALTY)
    log = high / 2
    for _ in range(_MOST_STEPS):
        ratios = loads * np.exp(-log)[:, None]
        shrinkage = 1 / (1 + ratios)
        # A strong mode counts as 1 less its shrinkage, so that nothing cancels where the modes are P too.
        is_strong = ratios > 1
        unused = n_features * np.exp(-log)
        excess = (
            (is_strong @ counts - n_features)
            + (np.where(is_strong, -1, ratios) * shrinkage) @ counts
            + unused
        )
        step = excess / ((ratios * shrinkage**2) @ counts + unused)
        low = np.where(excess > 0, log, low)
        high = np.where(excess > 0, high, log)
        is_close = ~(np.abs(step) > 1e-8)  # the error left is the step's square
        is_inside = (low <= log + step) & (log + step <= high) & (np.abs(step) < 1)
        log = np.where(is_inside | is_close, log + step, (low + high) / 2)
        if is_close.all():
            break
    return np.asarray(np.exp(log))
