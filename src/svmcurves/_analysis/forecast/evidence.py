"""Everything that a forecast is made from. All errors are on the scale of `Metric.to_error`."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from svmcurves._analysis.forecast.committee import consult
from svmcurves._analysis.forecast.measuring import (
    Advance,
    Validation,
    curve_sizes,
    draw_partitions,
    held_out_at,
    mean_error,
    validate,
)
from svmcurves._analysis.forecast.metric import Metric
from svmcurves._analysis.forecast.pilot import Pilot
from svmcurves._analysis.forecast.readings import Readings, committee_losses, svm_losses, table_traits
from svmcurves._analysis.forecast.scale import Scale
from svmcurves._analysis.forecast.setting import Setting
from svmcurves._analysis.forecast.signs import Signs
from svmcurves._core.types import Floats, Indices

_STIFFER = 8  # times C: with more rows an SVM fits as closely as it would now with a larger C
_STIFFER_REPEATS = 2  # of the cross-validations


@dataclass(frozen=True, eq=False)
class Evidence:
    metric: Metric
    setting: Setting
    scale: Scale
    classes: int
    rows: float  # that cross-validation trains on
    sizes: Indices  # in groups or distinct rows; the last is cross-validation's
    errors: Floats  # measured at those sizes
    baseline: float  # the error of the best constant prediction
    chance: float  # that of guessing
    losses: Mapping[str, float]  # in the error's units
    traits: Mapping[str, float]  # without units
    signs: Signs

    @property
    def best_rival(self) -> tuple[str, float]:
        """The kernel of the committee that does best, as `forecast` names it, and its error."""
        errors = {name: self.losses[f"{name} ridge error"] for name in ("linear", "rbf", "narrow")}
        name = min(errors, key=errors.__getitem__)
        return "linear" if name == "linear" else "rbf", errors[name]


def gather(
    pilot: Pilot,
    setting: Setting,
    metrics: Iterable[Metric],
    seed: int,
    advance: Advance = lambda _: None,
    smallest: float = math.inf,
) -> dict[Metric, Evidence]:
    """The pilot's own curve is measured down to the size `smallest`."""
    partitions, sizes = draw_partitions(pilot, setting, seed), curve_sizes(pilot, smallest)
    svm = validate(pilot, setting, partitions, lambda share: advance(0.6 * share))
    curve = [*(held_out_at(pilot, setting, size, seed) for size in sizes[:-1].tolist()), svm.held_out]
    advance(0.1)
    stiffer = svm  # a tuned model chooses its own C
    if not setting.is_tuned:
        stiffer = validate(pilot, setting.with_C_times(_STIFFER, pilot.X), partitions[:_STIFFER_REPEATS])
    committee = consult(pilot, setting, partitions)
    signs = Signs.of(pilot, svm.held_out, committee)
    advance(0.3)
    traits = {
        "support share": svm.support_share,
        "stiffer support share": stiffer.support_share,
        "log C": math.log(setting.C / setting.default_C(pilot.X)) if setting.C else 0.0,
        **dict(table_traits(pilot, committee)),
    }
    return {
        metric: Evidence(
            metric=metric,
            setting=setting,
            scale=Scale.of(pilot, metric, svm.held_out),
            classes=len(pilot.names),
            rows=sizes[-1] * pilot.rows_per_unit,
            sizes=sizes,
            errors=np.array([mean_error(splits, metric) for splits in curve]),
            baseline=metric.baseline(pilot.outcomes),
            chance=metric.chance(pilot.outcomes),
            losses=dict(
                [
                    *svm_losses(svm, metric),
                    *_stiffer_losses(svm, stiffer, metric),
                    *committee_losses(committee, metric),
                ]
            ),
            traits=traits,
            signs=signs,
        )
        for metric in metrics
    }


def _stiffer_losses(svm: Validation, stiffer: Validation, metric: Metric) -> Readings:
    """Its error is compared with the SVM's on the same folds, so that their luck cancels."""
    error = mean_error(svm.held_out, metric)
    change = mean_error(stiffer.held_out, metric) - mean_error(svm.held_out[: len(stiffer.held_out)], metric)
    yield "stiffer error", max(error + change, 0)
    yield "stiffer error if lower", max(error + min(change, 0), 0)
    yield from ((f"stiffer {name}", loss) for name, loss in svm_losses(stiffer, metric))
