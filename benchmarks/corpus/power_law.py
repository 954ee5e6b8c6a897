"""The usual forecast: a n^−b through the pilot's own curve."""

import numpy as np
from scipy.optimize import least_squares

from svmcurves._analysis.forecast.measuring import draw_partitions, held_out_at, mean_error, validate
from svmcurves._analysis.scoring import Metric

SHARES = np.array([0.125, 0.2, 0.3, 0.45, 0.65, 0.9])  # of the pilot; the last is cross-validation's
DRAWS = 3  # of the forecast's own number of splits at a size, which makes 30 for 200 rows


def power_laws(pilot, metrics, rows):
    """Each metric's forecasts for these numbers of rows, for an untuned model."""
    sizes = np.round(SHARES * pilot.distinct).astype(int)
    curve = [
        [split for seed in range(DRAWS) for split in held_out_at(pilot, size, seed)]
        for size in sizes[:-1].tolist()
    ]
    curve.append(validate(pilot, pilot.options, draw_partitions(pilot, 0)).held_out)
    errors = {metric: np.array([mean_error(splits, metric) for splits in curve]) for metric in metrics}
    return {
        metric: power_law(metric, sizes * pilot.rows_per_unit, errors[metric], rows) for metric in metrics
    }


def power_law(metric, sizes, errors, asked):
    """The forecasts on the metric's own scale."""
    best, sign = (1, -1) if metric is Metric.AUC else (0, 1)
    return best + sign * _extended(sizes, sign * (metric.from_error(errors) - best), np.array(asked))


def _extended(sizes, losses, asked):
    unit = losses.mean() or 1.0

    def law(values, at):
        return values[0] * (at / sizes.mean()) ** -values[1]

    fit = least_squares(lambda values: law(values, sizes) - losses / unit, [1, 0.4], bounds=(0, np.inf))
    return unit * law(fit.x, asked)
