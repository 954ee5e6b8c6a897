"""Independent checks of a solved point, a capacity and the Bayes curve."""

import math

import numpy as np
from scipy.integrate import quad
from scipy.optimize import brentq, least_squares, minimize, minimize_scalar
from scipy.special import ndtr

from oracles.replica import Problem, cdf, density


def disagreement(overlap, sine, offset, threshold, flip):
    """P(sign(v + offset) ≠ label), integrated over the student's field v."""
    step = [(threshold + k * sine) / overlap for k in (-8, -2, 0, 2, 8)] if overlap else []
    points = sorted({point for point in [-offset, *step] if abs(point) < 11})

    def wrong(v):
        return density(v) * cdf(math.copysign(1, v + offset) * (threshold - overlap * v) / sine)

    miss = quad(wrong, -11, 11, points=points or None, epsabs=0, epsrel=1e-10, limit=400, full_output=1)[0]
    return flip + (1 - 2 * flip) * miss


def student_miss(task, student, sizes, states, error):
    """The largest relative miss of a state that the package found, and of the error that it reported."""
    at, spectrum, rule = student.evaluate(sizes, states), student.spectrum, student.learner
    kappa, reach, overlap, sine, response = (float(value[0]) for value in vars(at.fields).values())
    threshold, size = -abs(task.threshold), float(sizes[0])
    variances, counts, weights = spectrum.variances, spectrum.multiplicities, spectrum.teacher_weights
    problem = Problem(
        variances, counts, weights, rule.given, rule.C, task.label_flip, task.label_noise, threshold
    )
    susceptibility = math.exp(states[0, 2]) * student.unit
    averages = problem.averages(kappa, overlap, sine, response, reach)
    misses = list(problem.misses(size, overlap, sine, susceptibility, averages))
    misses.append(averages[3] / averages[4] if rule.fit_intercept and threshold else reach - kappa)
    if rule.C:
        misses.append(response / (rule.C * susceptibility) - 1)
    thermal = response if rule.given == "gibbs" else 0
    if rule.margin:
        gains = variances / (susceptibility + variances * size * averages[0])
        signal = (size * averages[2] * gains) ** 2 @ weights * (1 - task.label_noise) / (variances @ weights)
        norm = signal + (size * averages[1] * gains**2 + thermal * gains) / variances @ counts
        misses.append(kappa / math.sqrt(norm) / rule.margin - 1)
    if rule.fit_intercept:  # whose variance between training sets widens the test field as well
        thermal += averages[1] / (1e-12 * averages[1] + size * averages[0] ** 2)
    spread = math.sqrt(1 + thermal)
    expected = disagreement(
        overlap / spread,
        math.sqrt(sine**2 + thermal) / spread,
        (kappa - reach) / spread,
        threshold,
        task.label_flip,
    )
    return float(np.abs([*misses, error / expected - 1]).max())


def capacity_per_feature(task, fit_intercept):
    """Gardner's capacity, as the best student's mean squared violation against its free variance."""
    if task.label_flip == task.label_noise == 0 and (fit_intercept or task.threshold == 0):
        return math.inf
    one = np.ones(1)
    problem = Problem(one, one, one, flip=task.label_flip, noise=task.label_noise, threshold=task.threshold)

    def violation(point):
        aligned, offset = point[0], point[1] if fit_intercept and task.threshold else 0
        overlap = abs(aligned) * math.sqrt((1 - task.label_noise) / (1 + aligned**2))
        power = problem.averages(0, overlap, math.sqrt(1 - overlap**2), 0, -offset)[1]
        return math.log(power * (1 + aligned**2))

    return math.exp(-minimize(violation, [1, -task.threshold], method="BFGS").fun)


def bayes_error(task, spectrum, size):
    shares = spectrum.variances * spectrum.teacher_weights
    shares = shares / shares.sum() * (1 - task.label_noise)
    priors, flip, threshold = shares / spectrum.multiplicities, task.label_flip, task.threshold

    def angle(log_precision):
        evidence = math.exp(log_precision) * priors
        return math.sqrt(shares @ (evidence / (1 + evidence))), math.sqrt(
            task.label_noise + shares @ (1 / (1 + evidence))
        )

    def miss(log_precision):
        overlap, sine = angle(log_precision)

        def information(v):
            x = (overlap * v - threshold) / sine
            both = sum(1 / (flip + (1 - 2 * flip) * cdf(side * x) + 1e-300) for side in (-1, 1))
            return density(v) * ((1 - 2 * flip) * density(x) / sine) ** 2 * both

        low, high = max(-11, (threshold - 11 * sine) / overlap), min(11, (threshold + 11 * sine) / overlap)
        return (
            math.log(size * quad(information, low, high, epsabs=0, epsrel=1e-10, full_output=1)[0])
            - log_precision
        )

    overlap, sine = angle(brentq(miss, math.log(size) - 12, math.log(size) + 22, xtol=1e-11))
    return disagreement(overlap, sine, -threshold / overlap, threshold, flip)


def collapse_miss(task, alpha, error):
    """How far a claim that the hinge's weights vanish at `alpha` examples a feature is from true.

    By Gordon's theorem they vanish when duals a(t, y) in [0, 1] exist, 1 on the smaller class, that
    cancel in mass and along the teacher and whose remaining Gaussian part can be cancelled too.
    Take a = clip(offset − slope·t − spread·z): it needs (E[a z])² α ≥ E[a²].
    """
    flip, threshold, noise = task.label_flip, -abs(task.threshold), task.label_noise
    grid = np.linspace(-7, 7, 700)
    cells = np.exp(-(grid**2) / 2) / np.exp(-(grid**2) / 2).sum()
    width = math.sqrt(noise + 1e-4)
    larger = flip + (1 - 2 * flip) * ndtr((math.sqrt(1 - noise) * grid - threshold) / width)
    rare, rare_moment = cells @ (1 - larger), cells @ ((1 - larger) * grid)

    def needed_alpha(log_spread):
        def duals(point):
            return np.clip(point[0] - point[1] * grid[:, None] - math.exp(log_spread) * grid, 0, 1)

        def imbalance(point):
            mass = cells * larger * (duals(point) @ cells)
            return [mass.sum() / rare - 1, (mass @ grid - rare_moment) / rare]

        root = least_squares(imbalance, [0, math.exp(log_spread)])
        a = duals(root.x)
        needed = (rare + (cells * larger) @ a**2 @ cells) / ((cells * larger) @ a @ (cells * grid)) ** 2
        return needed if root.cost < 1e-12 else 1e12

    least = minimize_scalar(needed_alpha, bounds=(-3, 3), method="bounded", options={"xatol": 0.02}).fun
    return max(abs(error - (flip + (1 - 2 * flip) * cdf(threshold))), 0.99 * least / alpha - 1)
