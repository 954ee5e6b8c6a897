"""The limits and special values of the paper's section IV."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from scipy.special import ndtr

from svmcurves._core import checks
from svmcurves._core.errors import DataError
from svmcurves._core.quadrature import normal_density
from svmcurves._core.types import Floats
from svmcurves._tasks.blocks import blocks_of
from svmcurves._tasks.learner import Learner
from svmcurves._tasks.task import Task, check_task, kind_of, labels_of, random_feature_count
from svmcurves._theory.choice import make_predictor
from svmcurves.labels import Sign

__all__ = [
    "Hierarchy",
    "crossover_q_star",
    "hierarchical_learning",
    "large_alpha_constant",
    "q_star_distribution",
    "small_alpha_laws",
    "thermodynamic_limit",
]

_INFINITE_DELTA = 1e12  # corrections to the limit are of order 1/Δ
_SMALL_RATIO = 1e-14  # below, the error is proportional to the root of teacher_ratio


@dataclass(frozen=True)
class Hierarchy:
    """The two conditions under which the linear features are learned first (equation 24).

    Attributes:
        compression: σ⁴Δ, which the mapping must keep well below 1.
        teacher_ratio: Δσ* = σ² Q*/(1 − Q*), which the teacher must keep below about 1.
        expected: Whether the first is under 1 and the second at most 1.
    """

    compression: float
    teacher_ratio: float
    expected: bool


def small_alpha_laws(task: Task, alpha: ArrayLike) -> dict[str, Floats]:
    """Equations 21-24: the hard margin's leading order as α → 0, under the curve's column names.

    The task is a noise-free `two_block`, or a quadratic `polynomial` taken as the paper takes it.
    """
    delta, sigma2, q_star = _paper_parameters(task)
    alphas = checks.positive_array("alpha", alpha)
    linear = (1 - q_star) / (1 - q_star + sigma2 * q_star)  # 1/(1 + Δσ*), finite at Q* = 1
    overlap_1 = np.sqrt(2 / np.pi * linear * alphas)  # equation 22
    overlap_2 = np.sqrt(2 / np.pi * (1 - linear) * alphas / delta)  # equation 23
    spread = math.sqrt(1 + sigma2**2 * delta)
    quadratic_part = overlap_2 * sigma2 * math.sqrt(delta * (1 - linear))
    overlap = (overlap_1 * math.sqrt(linear) + quadratic_part) / spread  # equation 24
    return {
        "alpha": alphas,
        "error": 0.5 - overlap / np.pi,
        "overlap": overlap,
        "margin": np.sqrt((1 + sigma2 * delta) / alphas),
        "kappa_tilde": (1 + sigma2 * delta) / spread / np.sqrt(alphas),  # equation 21, printed as κ_max
        "norm_2": np.full(len(alphas), delta * sigma2 / (1 + delta * sigma2)),
        "overlap_1": overlap_1,
        "overlap_2": overlap_2,
        "x": np.full(len(alphas), sigma2),
    }


def large_alpha_constant() -> float:
    """The limit of α ε/(1 + Δ) for the maximal margin, whatever σ and Q*."""

    # κ̃ and s = √(1 − R²) vanish together, with k = κ̃/s fixed by s² = B/A: E[(k − t)₊³] = 3 E[(k − t)₊].
    def moments(k: float) -> tuple[float, float]:
        below = float(ndtr(k))
        density = float(normal_density(k))
        return k * below + density, (k**3 + 3 * k) * below + (k**2 + 2) * density

    k = brentq(lambda k: moments(k)[1] - 3 * moments(k)[0], 0, 2, xtol=1e-15)
    return 1 / (math.sqrt(2 * math.pi) * moments(k)[0])


def crossover_q_star(delta: float, sigma2: float) -> float:
    """The Q* at which both blocks are learned equally well, R_u = R_σ: by equation 13, Δσ* = Δ."""
    delta = checks.positive("delta", delta)
    sigma2 = checks.positive("sigma2", sigma2)
    return delta / (delta + sigma2)


def hierarchical_learning(task: Task) -> Hierarchy:
    """Whether the error will fall fast and then slowly.

    The task is a noise-free `two_block`, or a `polynomial` of degree 2 or more. From degree 3 on the
    higher monomials carry a linear part too, so the linear features are the strongest linear modes.
    """
    linear, rest = kind_of(_check_clean(task)).linear_and_rest()
    compression = float(
        rest.multiplicities @ (rest.variances / linear.variances[0]) ** 2 / linear.multiplicities[0]
    )
    ratio = rest.teacher_power / linear.teacher_power if linear.teacher_power else math.inf
    return Hierarchy(compression, ratio, compression < 1 and ratio <= 1 + 1e-12)


def q_star_distribution(n_inputs: int, delta: float | None = None) -> Any:
    """Q* of a teacher drawn uniformly from the sphere: SciPy's frozen Beta(NΔ/2, N/2).

    Δ is (N + 1)/2 unless given.
    """
    from scipy.stats import beta

    n_inputs = checks.integer("n_inputs", n_inputs, 1)
    delta = (n_inputs + 1) / 2 if delta is None else checks.positive("delta", delta)
    return beta(n_inputs * delta / 2, n_inputs / 2)


def thermodynamic_limit(alpha: ArrayLike, regime: str, *, teacher_ratio: float = 1.0) -> Floats:
    """The error of figure 7: the normalized mapping as Δ → ∞ with σ²Δ = 1.

    Args:
        alpha: M/N in the "linear" regime, and α̃ = M/(N(1 + Δ)) in the "quadratic" one.
        regime: Whether M grows like the number of "linear" or of "quadratic" features.
        teacher_ratio: Δσ*, the quadratic part of the teacher's field over the linear; 1 if isotropic.
    """
    alphas = checks.positive_array("alpha", alpha)
    ratio = checks.number("teacher_ratio", teacher_ratio, 0)
    delta = _INFINITE_DELTA
    smaller = 1.0
    if checks.choice("regime", regime, ("linear", "quadratic")) == "quadratic":
        # The linear part's own error, about 1/√(αΔ), must vanish beside the quadratic part's √ratio.
        smaller = math.sqrt(min(ratio / _SMALL_RATIO, 1))
        ratio = max(ratio, _SMALL_RATIO)
        delta /= min(ratio, 1)
        alphas *= 1 + delta
    task = Task.from_spectrum([1, 1 / delta], [1, math.sqrt(ratio)], [1, delta])
    # The one linear mode stands for infinitely many, so `learning_curve` would warn for nothing.
    predictor = make_predictor(task, Learner.of("hard_margin"), "gaussian")
    return smaller * predictor.predict(alphas, nan_past_capacity=False)["error"]


def _check_clean(task: Task) -> Task:
    if labels_of(check_task(task)) != Sign():
        raise DataError("task must be without noise or a threshold.")
    if kind_of(task).is_shifted or math.isfinite(random_feature_count(task)):
        raise DataError("The paper's limits take neither other test inputs nor random features.")
    return task


def _paper_parameters(task: Task) -> tuple[float, float, float]:
    parameters = blocks_of(kind_of(_check_clean(task))).paper_parameters
    if parameters is None:
        raise DataError("task must be a two_block or quadratic polynomial task.")
    return parameters
