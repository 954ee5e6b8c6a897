"""How far a predicted error may be from that of real students, and why.

A theory reports symptoms of its assumptions failing, as hidden columns. They are weighed into doubts, each
with a size at each point of a curve. Where their sum passes 1, the error may be off by 0.03, or a mean
squared error by a tenth. The factors and powers were fitted to simulations of random cases, and
`benchmarks/wrong_answers.py` checks them.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from svmcurves._core.quadrature import normal_density
from svmcurves._core.types import Floats, Mask
from svmcurves._tasks.kind import Regime
from svmcurves._tasks.learner import Rule
from svmcurves._tasks.task import class_count, is_regression, kind_of, labels_of, random_feature_count
from svmcurves._theory.example_step import STIFF_SHARE, CurveColumns, ExampleModel, Fields
from svmcurves._theory.predictor import Predictor
from svmcurves.labels._labels import TwoClasses
from svmcurves.losses._classic import Square

MEAN_FIELD_SHARE = "_mean_field_share"  # of the field's variance, the part that moves all fields alike
TAUGHT_SHARE = "_taught_share"  # the same, of the mean field that differs between teachers
INTERCEPT_EFFECT = (
    "_intercept_effect"  # on the error, of an intercept's scatter, which training does not feel
)
LUMP_EFFECT = "_lump_effect"  # on the error, of the scatter's size differing between training sets
ALONG_EFFECT = "_along_effect"  # on the error, of scatter along the mean weights, which turns nothing
RARE_SHARE = "_rare_share"  # of ‖w‖², the part from rows so short that most training sets lack them
SCATTER_SHARE = "_scatter_share"  # of a mean squared error, the part that comes from the weights' scatter
NEIGHBOUR_EFFECT = "_neighbour_effect"  # the relative variance of a row's response between training sets
NEIGHBOUR_SHARE = "_neighbour_share"  # 1 over the number of training rows that decide a typical field
WORST_ROW_SHARE = "_worst_row_share"  # of a table's error
RARE_PULL_SHARE = "_rare_pull_share"  # of the random pull, from the few rows that pull hardest
TAIL_SHARE = "_tail_share"  # of a row's response, from the weak modes that a long table leaves out
LUMP_SHARE = "_lump_share"  # of the field's variance, how much differs between training sets
RAREST_COUNT = "_rarest_count"  # of the examples of the rarest of many classes
NODES_AT_BOUNDARY = "_nodes_at_boundary"  # of those that stand for an argmax teacher
AXIS_LEFT_OUT = "_axis_left_out"  # the weight of the plain radial theory, where the axis is needed

MOST_TAIL_SHARE = 0.2  # the error is then within about 0.005 of that with all modes
_NEGLIGIBLE = 0.02  # of the field's variance; less moves no error by a tenth of what warrants a warning

MOST_MISS = 0.03  # in the error; a doubt of 1 stands for a miss of this size
MOST_RELATIVE_MISS = 0.1  # the same, for a mean squared error
_CERTAIN = 10.0  # the doubt of what the equations leave out altogether

_INTERCEPT = "the intercept, or a nearly constant feature, differs widely between training sets"
_BALANCED = "balanced weights follow each training set's own counts, and the theory takes the true shares"
_FEW_MODES = "a few modes decide the student's field, and the theory assumes many"
_NEIGHBOURS = "a few neighbours decide each field, and the theory takes it as Gaussian"
_RARE_ROWS = "a few rows, such as very short ones, set the weights but are absent from most training sets"
_FAR_ROW = "one far row makes up most of it"
_FEW_INPUTS = "the inputs are too few for the features of this degree to be Gaussian"
_REPEATS = "points of the hypercube repeat, which the theory ignores"
_LINEAR_TEACHER = "the theory leaves out that a mostly linear teacher's labels go with its field's powers"
_FEW_SUPPORT = "a student has only a few support vectors, and the theory assumes many"
_PEAK = "the examples are about as few as the modes that they fix, as at an interpolation peak"
_RARE_CLASS = "a class has only a few examples, and the theory assumes many"
_SHARP_BOUNDARY = "the boundaries are too sharp for the points that stand for the teacher"
_NARROW = (
    "the kernel is so narrow that a few neighbours decide each field, and the theory takes it as Gaussian"
)
_WIDE = "the kernel is so wide that its nonlinear part is lost in rounding"
_WEAK_MODES = "a student would learn weak modes that the theory omits"
_NO_INTERCEPT = (
    "with a threshold and no intercept, a real student uses the nearly constant |x|² as its intercept, "
    "which the Gaussian theory ignores"
)

_MOST_NEIGHBOUR_SHARE = 0.5  # a few pairs of inputs then hold most of the kernel's overlaps
_MOST_COARSENESS = 1 / 3  # for a capacity: three inputs for each degree
_LEAST_MINORITY = 0.48  # with classes more even than this, an intercept gains nothing
_MOST_RARE_SHARE = 0.2  # the margin is then over 5% low
_FEWEST_FOR_RARE = 16  # examples; with fewer, every row is rare
_REMEDY = "Check it with simulate."


def mean_field_share(examples: ExampleModel, fields: Fields, shared: Floats) -> Floats:
    """`shared` is the part of each row's variance that moves all fields alike."""
    means = (-fields.reach / fields.kappa).reshape(-1, len(examples.weights))
    means -= (means @ examples.weights)[:, None]
    variance = examples.over_nodes(fields.kappa**-2 + means.ravel() ** 2)
    return np.clip(examples.over_nodes(shared) / variance, 0, 1)


def scatter_effect(examples: ExampleModel, fields: Fields, extra: Floats) -> Floats:
    """Return the change in the error at each point, if each row's field gains the variance `extra`."""
    count = len(examples.weights)
    matters = np.abs(extra * fields.kappa**2).reshape(-1, count).max(axis=1) > _NEGLIGIBLE
    effect = np.zeros(len(matters))
    rows = np.flatnonzero(matters.repeat(count))
    if len(rows):
        fields = fields.take(rows)
        effect[matters] = examples.error(fields.widened(extra[rows])) - examples.error(fields)
    return effect


def lump_effect(examples: ExampleModel, fields: Fields, lump: Floats) -> Floats:
    """Return the effect on the error of a scatter that lies in few modes.

    `lump` is the root of Σ (each mode's part of the variance)².

    The variance then differs between training sets as lump × ξ² does. Gauss's rule with three nodes puts ξ²
    at 0 and at 3.
    """
    less = scatter_effect(examples, fields, -lump)
    more = scatter_effect(examples, fields, 2 * lump)
    return np.asarray((2 * less + more) / 3)


class Doubt(NamedTuple):
    size: Floats
    cause: str


def _doubts(predictor: Predictor, sizes: Floats, columns: CurveColumns) -> list[Doubt]:
    if class_count(predictor.task):
        return list(_many_class_doubts(columns))
    is_real = is_regression(predictor.task)
    regime = kind_of(predictor.task).regime()
    solution_doubts = _regression_doubts if is_real else _class_doubts
    found = list(solution_doubts(predictor, sizes, columns))
    if TAIL_SHARE in columns:
        excess = columns[TAIL_SHARE] / MOST_TAIL_SHARE
        found.append(Doubt(np.where(excess > 1, excess / 2, 0), _WEAK_MODES))
    # Whoever asks for the Gaussian theory where the radial one would serve has chosen the paper's assumption.
    is_chosen = predictor.name == "gaussian" and predictor.learner.rule is Rule.MINIMUM
    if regime is not None:
        found += _model_doubts(predictor, regime, sizes)
    if regime is not None and not is_chosen:
        if math.isfinite(random_feature_count(predictor.task)):  # real ones are no Gaussian projection
            found.append(Doubt(np.full(len(sizes), (1.5 if is_real else 3) / regime.n_inputs), _FEW_INPUTS))
        feature_doubts = _regression_feature_doubts if is_real else _class_feature_doubts
        found += feature_doubts(predictor, regime, sizes, columns)
    return found


def _class_doubts(predictor: Predictor, sizes: Floats, columns: CurveColumns) -> Iterator[Doubt]:
    examples = predictor.examples
    is_balanced = predictor.learner.class_weights == "balanced"
    if INTERCEPT_EFFECT in columns and not is_balanced:  # such weights hold the intercept steady
        yield Doubt(2.6 * (columns[INTERCEPT_EFFECT] / MOST_MISS) ** 2, _INTERCEPT)
    if predictor.learner.fit_intercept and not is_balanced:
        # A student that names one class for nearly all inputs names the other where the counts tip over.
        jump = 2 * np.abs(columns["error"] - columns["balanced_error"]) * (2 * columns["balanced_error"]) ** 8
        yield Doubt(ndtr(-examples.lead * np.sqrt(sizes)) * jump / MOST_MISS, _INTERCEPT)
    if is_balanced and examples.force.is_hinged and predictor.learner.fit_intercept:
        yield Doubt(0.7 / (sizes * columns[STIFF_SHARE]), _FEW_SUPPORT)  # only those on the margin place it
    if MEAN_FIELD_SHARE in columns:
        share = columns[MEAN_FIELD_SHARE]
        if is_balanced:
            yield Doubt(1.6 * (share + columns.get(TAUGHT_SHARE, 0)) * np.cbrt(sizes), _BALANCED)
        else:  # the error lies far from chance only in the sets whose classes are exactly equal
            ties = (
                0.8 / np.sqrt(sizes) * np.exp(-sizes * (1 - share + (1 - 2 * examples.minority_share) ** 2))
            )
            yield Doubt(0.7 * ties * (columns["auc"] - 0.5) / MOST_MISS, _INTERCEPT)
        if examples.force.is_hinged:  # its intercept jumps to whichever class a training set has more of
            gain = np.maximum(0.5 - columns["balanced_error"], 0)  # which such a jump can undo
            yield Doubt(2.2 * share**1.3 * gain**0.7 * np.sqrt(sizes), _INTERCEPT)
    if LUMP_EFFECT in columns:
        yield Doubt(0.75 * np.sqrt(np.abs(columns[LUMP_EFFECT]) / MOST_MISS), _FEW_MODES)
    if ALONG_EFFECT in columns:
        yield Doubt(1.2 * (columns[ALONG_EFFECT] / MOST_MISS) ** 2, _FEW_MODES)
    if NEIGHBOUR_EFFECT in columns:
        yield Doubt(25 * columns[NEIGHBOUR_EFFECT] ** 1.8, _NEIGHBOURS)
        yield Doubt(columns[NEIGHBOUR_SHARE], _NEIGHBOURS)
        if predictor.learner.is_hard_margin:  # a loss limits any one row's pull
            yield Doubt(3 * columns[RARE_PULL_SHARE] ** 2, _RARE_ROWS)


def _many_class_doubts(columns: CurveColumns) -> Iterator[Doubt]:
    yield Doubt(columns[MEAN_FIELD_SHARE] ** 2, _INTERCEPT)
    yield Doubt(2 * columns[LUMP_SHARE] ** 2, _FEW_MODES)
    yield Doubt(1.6 / columns[RAREST_COUNT], _RARE_CLASS)
    if NODES_AT_BOUNDARY in columns:
        yield Doubt(5 / columns[NODES_AT_BOUNDARY], _SHARP_BOUNDARY)


def _class_feature_doubts(
    predictor: Predictor, regime: Regime, sizes: Floats, columns: CurveColumns
) -> Iterator[Doubt]:
    avoidable = np.maximum(columns["error"] - (1 - predictor.examples.fidelity) / 2, 0)
    if regime.degree == 1:  # one of the N directions is the student's own, whose scatter does no harm
        yield Doubt(0.5 * (avoidable / regime.n_inputs / MOST_MISS) ** 2, _FEW_MODES)
        return
    coarseness = regime.coarseness * np.cbrt(avoidable)
    yield Doubt((4.8 if predictor.name == "gaussian" else 2.0) * coarseness, _FEW_INPUTS)
    yield Doubt(4 * (avoidable * sizes / regime.distinct_inputs) ** 0.4, _REPEATS)
    labels = labels_of(predictor.task)
    assert isinstance(labels, TwoClasses)
    yield Doubt(np.full(len(sizes), 2.5 * labels.width * regime.coarseness), _FEW_INPUTS)
    if AXIS_LEFT_OUT in columns:
        size = 2.2 * coarseness
        if isinstance(predictor.learner.loss, Square):  # it fits the labels' whole shape, and a gap's too
            size = size + labels.width * min(abs(labels.threshold), 1) * avoidable / MOST_MISS
        yield Doubt(size * columns[AXIS_LEFT_OUT], _LINEAR_TEACHER)


def _regression_doubts(predictor: Predictor, sizes: Floats, columns: CurveColumns) -> Iterator[Doubt]:
    freedom = sizes * columns[STIFF_SHARE]  # the number of modes that are learned
    if NEIGHBOUR_EFFECT in columns:
        yield Doubt(1.8 * columns[NEIGHBOUR_EFFECT] * freedom**0.6, _NEIGHBOURS)
        yield Doubt(1.5 * columns[WORST_ROW_SHARE] ** 1.7, _FAR_ROW)
        if predictor.learner.fit_intercept:  # which only the support vectors hold in place
            yield Doubt(1 / (sizes * columns["sv_fraction"]), _FEW_SUPPORT)
        return
    scatter = np.minimum(columns[SCATTER_SHARE], 1 - 1e-9)
    yield Doubt(8 * scatter / (1 - scatter) / freedom, _PEAK)
    yield Doubt(columns["excess_mse"] / columns["mse"] / (sizes * columns["sv_fraction"]), _FEW_SUPPORT)


def _regression_feature_doubts(
    predictor: Predictor, regime: Regime, sizes: Floats, columns: CurveColumns
) -> Iterator[Doubt]:
    if regime.degree == 1:
        return
    scatter = columns[SCATTER_SHARE]
    yield Doubt(6.2 * regime.coarseness * scatter * columns["excess_mse"] / columns["mse"], _FEW_INPUTS)
    yield Doubt(5.6 * (sizes / regime.distinct_inputs) ** 0.4 * scatter**2, _REPEATS)


def _model_doubts(predictor: Predictor, regime: Regime, sizes: Floats) -> Iterator[Doubt]:
    """Yield what the equations leave out, which cannot show in their solution."""
    learner = predictor.learner
    always = np.full(len(sizes), _CERTAIN)
    wants_intercept = predictor.examples.minority_share < _LEAST_MINORITY and not learner.fit_intercept
    if (
        predictor.name == "gaussian"
        and regime.degree > 1
        and wants_intercept
        and learner.rule is not Rule.BAYES
    ):
        yield Doubt(always, _NO_INTERCEPT)
    if regime.neighbour_share > _MOST_NEIGHBOUR_SHARE:
        yield Doubt(always, _NARROW)
    if not regime.is_resolved:
        yield Doubt(always, _WIDE)
    yield Doubt(always * (sizes > regime.most_examples), _WEAK_MODES)
    clash = _first_clash(predictor, regime)
    yield Doubt(
        always * (sizes > clash),
        f"{_REPEATS}. From about {clash:,.0f} examples on, most training sets have one with both labels, and "
        "cannot be separated",
    )


def _weighed(predictor: Predictor, sizes: Floats, columns: CurveColumns) -> tuple[Floats, list[str]]:
    """Return the doubts as [cause, point], and their causes. A point without a solution has none."""
    if predictor.task.n_inputs is None:  # the limit of many inputs, in which the theory is exact
        return np.zeros((1, len(sizes))), [""]
    with np.errstate(all="ignore"):
        found = [Doubt(np.zeros(len(sizes)), ""), *_doubts(predictor, sizes, columns)]
    weights = np.nan_to_num([doubt.size for doubt in found], posinf=1e9)
    return weights * np.isfinite(columns["error"]), [doubt.cause for doubt in found]


def total_doubt(predictor: Predictor, sizes: Floats, columns: CurveColumns) -> Floats:
    """Return the doubt at each point. A doubtful margin counts as a doubtful error does."""
    return np.asarray(_weighed(predictor, sizes, columns)[0].sum(axis=0) + _is_skewed(sizes, columns))


def caveats(predictor: Predictor, sizes: Floats, columns: CurveColumns) -> list[str]:
    """Return a warning for each cause that is the main one at some doubtful point."""
    found = []
    if (is_skewed := _is_skewed(sizes, columns)).any():
        found.append(
            f"With {span_of(sizes[is_skewed])} examples, rare short rows set the theory's mean weights, "
            f"so a typical SVM has a larger margin and overlaps. {_REMEDY}"
        )
    weights, causes = _weighed(predictor, sizes, columns)
    leading = np.array(causes)[weights.argmax(axis=0)]
    is_doubtful = weights.sum(axis=0) > 1
    miss = f"error can be off by {MOST_MISS}"
    if is_regression(predictor.task):
        miss = "mean squared error can be off by a tenth"
    for cause in dict.fromkeys(leading[is_doubtful]):
        span = span_of(sizes[is_doubtful & (leading == cause)])
        found.append(f"With {span} examples the {miss} or more: {cause}. {_REMEDY}")
    return found


def capacity_caveats(predictor: Predictor, capacity: float) -> list[str]:
    regime = kind_of(predictor.task).regime()
    if regime is None:
        return []
    doubts = list(_model_doubts(predictor, regime, np.array([capacity])))
    if math.isinf(capacity):  # only a clash of labels can end what the theory finds endless
        doubts = doubts[-1:]
    causes = [doubt.cause for doubt in doubts if doubt.size[0]]
    if math.isfinite(capacity) and regime.degree > 1 and regime.coarseness > _MOST_COARSENESS:
        causes.append(f"at degree {regime.degree} it needs more inputs to be accurate")
    return [f"The capacity can be far off: {cause}. {_REMEDY}" for cause in causes]


def _is_skewed(sizes: Floats, columns: CurveColumns) -> Mask:
    return np.asarray((columns.get(RARE_SHARE, 0 * sizes) > _MOST_RARE_SHARE) & (sizes >= _FEWEST_FOR_RARE))


def _first_clash(predictor: Predictor, regime: Regime) -> float:
    """Return the size from which most training sets on a hypercube have a point with both labels."""
    labels = labels_of(predictor.task)
    if math.isinf(regime.distinct_inputs) or not predictor.learner.needs_separable_data:
        return math.inf
    assert isinstance(labels, TwoClasses)
    if labels.is_certain:
        return math.inf
    # Each of the size²/2 pairs is one point with two labels at the rate disagreement/distinct_inputs.
    return math.sqrt(2 * math.log(2) * regime.distinct_inputs / _disagreement(labels))


def _disagreement(labels: TwoClasses) -> float:
    """Return the chance that one input, drawn twice, gets both labels."""
    fields = np.linspace(-6, 6, 2401)
    positive, negative = labels.shares(math.sqrt(1 - labels.noise) * fields, math.sqrt(labels.noise) + 1e-12)
    density = normal_density(fields)
    return float(2 * (positive * negative) @ density / ((positive + negative) @ density)) + 1e-300


def span_of(sizes: Floats) -> str:
    first, last = (f"{size:,.0f}" if size >= 1 else f"{size:.2g}" for size in (sizes.min(), sizes.max()))
    return first if first == last else f"{first} to {last}"
