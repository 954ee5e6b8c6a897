"""The theory of a labelled table: each row is a node with its own label, and there is no teacher.

Each row is drawn with the same probability, and meets a Gaussian field. It acts on the others as a spring, a
random pull and a mean pull.

A long table keeps only its strongest modes. What they leave of a row's K(x, x) acts as a ridge.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.optimize import linprog

from svmcurves._core.errors import ConvergenceError, DataError, NotSeparableError
from svmcurves._core.types import Floats
from svmcurves._tasks.columns import CLASS_COLUMNS
from svmcurves._tasks.kind import LabelledRows
from svmcurves._tasks.learner import Learner
from svmcurves._tasks.row_features import MOST_CELLS, RowFeatures, check_finite, feature_count
from svmcurves._tasks.task import Task, is_regression, kind_of
from svmcurves._theory.class_examples import GivenClasses
from svmcurves._theory.doubts import (
    MEAN_FIELD_SHARE,
    MOST_TAIL_SHARE,
    NEIGHBOUR_EFFECT,
    NEIGHBOUR_SHARE,
    RARE_PULL_SHARE,
    TAIL_SHARE,
    WORST_ROW_SHARE,
    mean_field_share,
)
from svmcurves._theory.example_step import CurveColumns, Fields, Residuals
from svmcurves._theory.newton import anderson_mixture
from svmcurves._theory.predictor import NoTheoryError, Predictor
from svmcurves._theory.table_modes import LEAST_SLACK, RowResponse, SingularError, mean_squared_norm, respond

_TOLERANCE = 1e-3  # of the rows' effects; the error is then steady to about 1e-4
_ITERATIONS = 150  # at one size, before it counts as unsolved
_PATIENCE = 15  # iterations over which progress is judged
_STEADY = 3e-4  # the range of the error over them, within which it has settled
_CLOSE = 0.05  # a residual below which three steady errors suffice, where the features are not exact anyway
_DAMPING = 0.7  # the share of a step that is taken at first
_HISTORY = 4  # earlier steps that Anderson's extrapolation mixes
_MOST_SHARED = 0.999  # of a row's variance
_NO_PENALTY = 1e-8  # on the intercept, relative to the weights'

_FIRST_RANK = 200  # modes; most tables need no more up to a thousand examples
_FEW_FLOPS = 1e9  # of an iteration, within which all features are kept
_WORTH_DROPPING = 3.0  # the factor that the strongest modes must save over all features
_SECONDS_A_FLOP = 6e-10  # of one iteration, for the dozen or so that a size takes
_SECONDS_A_ROW = 6e-5  # the same, for the example step
_CURVED_COST = 6.0  # the factor on that, for a loss whose force needs Newton's method

_NO_RIDGE = 1e9  # the most C × the mean K(x, x) that stands for infinity; more is lost in rounding
_MOST_PROGRAM_CELLS = 200_000  # a larger linear program would take too long
_FULL_TUBE = 0.95  # of the labels


@dataclass(frozen=True, eq=False)
class RowFields:
    """Each row's field when it is not in the training set: its response V, mean m and spread s.

    V includes the row's tail.
    """

    response: Floats
    mean: Floats
    spread: Floats
    sites: Floats | None = None
    residual: float = math.inf
    is_settled: bool = False
    found: RowResponse | None = None


_Rows = GivenClasses | Residuals


class TableStudent:
    def __init__(self, features: RowFeatures, examples: _Rows, tested: _Rows, rows: LabelledRows) -> None:
        learner = examples.learner
        labels = rows.labels
        self.features = features
        self.examples = examples
        self.tested = tested
        self.trained_rows = slice(rows.count)
        self.tested_rows = rows.tested
        self.learner = learner
        self.is_real = isinstance(examples, Residuals)
        self.unit = float(features.diagonal.mean()) or 1.0
        self.rows = rows.count
        self.intercept_penalty = _NO_PENALTY / self.unit if learner.fit_intercept else None
        self.targets = np.ones(len(labels))
        if self.is_real:
            self.targets = labels - (np.median(labels[: rows.count]) if learner.fit_intercept else 0.0)
        self.scale = math.sqrt(np.mean(self.targets**2))  # of the fields

    def start(self) -> RowFields:
        response = self.features.diagonal + 1e-9 * self.unit
        return RowFields(response, 0 * response, self.scale * np.sqrt(1 + response / self.unit))

    def solve(self, size: float, state: RowFields) -> RowFields:
        """Iterate with damping, and with Anderson's extrapolation once the solution is close."""
        share = size / self.rows
        damping = _DAMPING
        sites = self._sites(share, state)
        tried: list[tuple[Floats, Floats]] = []
        residuals = []
        errors = []
        for count in range(1, _ITERATIONS + 1):
            state = self._fields(sites)
            step = self._sites(share, state) - sites
            weights = np.array(
                [state.response, (state.response / state.spread) ** 2, state.response / state.spread]
            )
            miss = np.vstack([step[:2], step[2] - step[0] * state.mean]) * weights
            residuals.append(float(np.abs(miss).sum() / np.sum(sites[:2] * weights[:2])))
            error = float(self.tested.errors(self._cavity(state, self.tested_rows)).mean())
            errors.append(math.log(error) / 3 if self.is_real else error)  # an MSE must be steady to 0.1%
            # A loss can pin many rows exactly on its kink. Their spread then shrinks for ever.
            is_pinned = self.examples.force.can_pin and count >= _PATIENCE
            is_pinned = is_pinned and np.ptp(errors[-_PATIENCE:]) < _STEADY
            is_steady = self.features.tail.any() and count >= 3 and residuals[-1] < _CLOSE
            is_steady = is_steady and np.ptp(errors[-3:]) < _STEADY
            state = replace(
                state,
                sites=sites,
                residual=residuals[-1],
                is_settled=bool(residuals[-1] <= _TOLERANCE or is_pinned or is_steady),
            )
            if state.is_settled or math.isnan(state.residual):
                break
            rose = count > 1 and residuals[-1] > 1.5 * residuals[-2]
            if rose or (count % _PATIENCE == 0 and not residuals[-1] < residuals[-_PATIENCE] / 2):
                damping = max(damping * 0.7, 0.05)
                tried = []
            tried = [*tried[-_HISTORY:], (sites + damping * step, miss.ravel())]
            sites = _extrapolated(tried) if state.residual < 0.5 else tried[-1][0]
        return state

    def observe(self, size: float, state: RowFields) -> dict[str, float]:
        assert state.sites is not None
        assert state.found is not None
        fields = self._cavity(state, self.trained_rows)
        tested = self._cavity(state, self.tested_rows)
        share = size / self.rows
        spread = state.spread[self.tested_rows]
        mean = state.mean[self.tested_rows]
        shared = np.minimum(state.found.shared[self.tested_rows], _MOST_SHARED * spread**2)
        scores = self.examples.training_scores(fields)
        scores |= self.tested.test_scores(tested, shared) | self.tested.test_loss(tested)
        columns = {name: float(values[0]) for name, values in scores.items()}
        centre = mean.mean() if self.learner.fit_intercept else 0.0
        field = float(np.mean(spread**2 + (mean - centre) ** 2))
        if self.is_real:
            columns["excess_mse"] = math.nan  # a table's noise is unknown
        else:
            work = self.examples.averages(fields).work
            work *= (state.spread**2 / state.response)[self.trained_rows]
            squared_norm = size * float(work.mean())  # |w|² = Σ dual × margin
            if not (self.features.is_matrix or self.features.tail.any()):
                squared_norm = mean_squared_norm(self.features, state.sites, self.intercept_penalty)
            margin = 1 / math.sqrt(squared_norm) if squared_norm > 0 else math.nan
            columns |= {"overlap": math.nan, "margin": margin, "kappa_tilde": 1 / math.sqrt(field)}
        return columns | {"residual": state.residual} | self._symptoms(share, state, shared)

    def tail_share(self, state: RowFields) -> float:
        """Return the part of a typical row's response that comes from the modes that were left out."""
        return float(np.median(self.features.tail / state.response))

    def _symptoms(self, share: float, state: RowFields, shared: Floats) -> dict[str, float]:
        """Each row is in only a `share` of the training sets."""
        assert state.sites is not None
        assert state.found is not None
        fields = self._cavity(state, self.tested_rows)
        neighbourhood = state.found.neighbourhood
        errors = self.tested.errors(fields)
        pulls = np.sort(state.sites[1] * state.response) + 1e-300
        rare = math.ceil(0.5 / share)  # so many rows are all absent from most training sets
        return {
            NEIGHBOUR_SHARE: neighbourhood.concentration / share,
            NEIGHBOUR_EFFECT: neighbourhood.crowding / share,
            MEAN_FIELD_SHARE: float(mean_field_share(self.tested, fields, shared)[0]),
            WORST_ROW_SHARE: float(errors.max() / (errors.sum() + 1e-300)),
            TAIL_SHARE: self.tail_share(state),
            RARE_PULL_SHARE: float(pulls[-rare:].sum() / pulls.sum()),
        }

    def _cavity(self, state: RowFields, rows: slice) -> Fields:
        kappa = 1 / state.spread
        none = np.zeros(len(kappa))
        response = (self.learner.C or 1) * state.response
        return Fields(kappa, (self.targets - state.mean) * kappa, none, none, response).take(rows)

    def _sites(self, share: float, state: RowFields) -> Floats:
        """Return each row's effect on the rest, less its effect on itself.

        The effects are a spring, a random pull and a mean pull.
        """
        found = self.examples.averages(self._cavity(state, self.trained_rows))
        averages = np.zeros((3, len(state.mean)))  # a test row is never drawn
        averages[:, self.trained_rows] = found.imbalance, found.power, found.stiffness
        force, power, stiffness = share * averages
        unit = state.spread / state.response  # of the dual value g
        spring = stiffness / state.response
        gain = 1 / (1 - stiffness + spring * self.features.tail)  # the tail reaches no other row
        scatter = np.maximum(power - force**2 - stiffness**2, 0) * unit**2
        return np.array([spring * gain, scatter * gain**2, (force * unit + spring * state.mean) * gain])

    def _fields(self, sites: Floats) -> RowFields:
        found = respond(self.features, sites, self.intercept_penalty)
        own = np.maximum(found.own, 1e-12 * found.own.mean())
        gain = 1 / np.maximum(found.slack, LEAST_SLACK)
        variance = np.maximum(
            found.variance - own**2 * sites[1], 1e-7 * np.abs(found.variance) + 1e-18 * self.scale**2
        )
        mean = (found.mean - own * sites[2]) * gain
        return RowFields(own * gain + self.features.tail, mean, np.sqrt(variance) * gain, found=found)


def _extrapolated(tried: list[tuple[Floats, Floats]]) -> Floats:
    """Mix the last steps, but let no spring or power fall far below the last one's."""
    sites = anderson_mixture(tried)
    last = tried[-1][0]
    usable = np.all(sites[:2] >= 0.3 * last[:2], axis=0)
    return np.asarray(np.where(usable, sites, last))


def _examples_of(task: Task, learner: Learner, labels: Floats, trained: _Rows | None) -> _Rows:
    weights = np.full(len(labels), 1 / len(labels))
    if is_regression(task):
        return Residuals(learner, weights, [(1.0, 0.0)])
    return GivenClasses(learner, weights, labels, trained if isinstance(trained, GivenClasses) else None)


class TablePredictor(Predictor):
    name = "table"
    fewest_examples = 8.0

    def __init__(self, task: Task, learner: Learner, rows: LabelledRows) -> None:
        with np.errstate(over="ignore", invalid="ignore"):
            diagonal = rows.kernel.diagonal(rows.X, rows.X.shape[1])
        check_finite(diagonal)
        if not diagonal.any():
            raise DataError("The kernel is zero on every row, so nothing can be learned.")
        if learner.is_hard_margin and not learner.fit_intercept and not diagonal[: rows.count].all():
            raise NotSeparableError(
                f"Row {diagonal.argmin()} is zero in feature space, so it lies on every boundary "
                "through the origin. Use an intercept or a finite C."
            )
        if math.inf == learner.C:
            learner = replace(
                learner, C=min(learner.with_least_ridge(1.0).C or 0, _NO_RIDGE) / float(diagonal.mean())
            )
        self._examples = _examples_of(task, learner, rows.labels[: rows.count], None)
        self._tested = _examples_of(task, learner, rows.labels[rows.tested], self._examples)
        super().__init__(task, self._examples, self._tested)
        self.features = feature_count(rows.X.shape[1], rows.kernel)
        self._rows = rows
        self._kept = _FIRST_RANK
        self._solved: dict[float, RowFields] = {}
        self.seconds = self._seconds(self._kept)

    @cached_property
    def student(self) -> TableStudent:
        """Built on first use, since "auto" may prefer to train students."""
        rows = self._rows
        if self._keeps_all(self._kept):
            return TableStudent(RowFeatures.of(rows.X, rows.kernel), self._examples, self._tested, rows)
        if len(rows.X) * self._kept > MOST_CELLS:
            raise NoTheoryError(
                f"The theory of a table takes up to {MOST_CELLS // self._kept:,} rows, not {len(rows.X):,}."
            )
        return TableStudent(
            RowFeatures.strongest(rows.X, rows.kernel, self._kept), self._examples, self._tested, rows
        )

    def _flops(self, rank: float) -> float:
        """Of one iteration, on so many features or on the kernel matrix."""
        count = len(self._rows.X)
        return min(3.5 * count * rank**2, float(count) ** 3)

    def _keeps_all(self, rank: int) -> bool:
        count = len(self._rows.X)
        fits = count * min(count, self.features) <= MOST_CELLS
        return fits and self._flops(self.features) <= max(_WORTH_DROPPING * self._flops(rank), _FEW_FLOPS)

    def _seconds(self, rank: int) -> float:
        flops = self._flops(self.features if self._keeps_all(rank) else rank)
        return _SECONDS_A_FLOP * flops + _SECONDS_A_ROW * len(self._rows.X) * (
            1 if self.examples.force.is_linear else _CURVED_COST
        )

    def _needs_more_modes(self, size: float, state: RowFields) -> bool:
        """If they cost more than training students does, the doubt that remains leads to those."""
        doubled = 2 * self._kept
        if self.student.tail_share(state) <= MOST_TAIL_SHARE or len(self._rows.X) * doubled > MOST_CELLS:
            return False
        return self.rival_seconds is None or self._seconds(doubled) < self.rival_seconds(size)

    @property
    def most_examples(self) -> float:
        return kind_of(self.task).most_examples

    def end(self, largest: float = math.inf) -> float:
        """Return infinity, since a size past the capacity shows only as a response that dies away."""
        return math.inf

    def predict(self, sizes: Floats, *, nan_past_capacity: bool = False) -> CurveColumns:
        columns = self.solve(sizes, math.inf)
        if (past := np.isnan(columns["error"])).any() and not nan_past_capacity:
            raise NotSeparableError(
                f"The rows cannot be separated at {self.describe(sizes[past].min())}, which is past this "
                "table's capacity. Use the learner 'hinge' with a finite C, or fewer examples."
            )
        return columns

    def solve(self, sizes: Floats, end: float) -> CurveColumns:
        found = {}
        for size in np.unique(sizes).tolist():
            if (state := self._state(size)) is None:
                break
            found[size] = self.student.observe(size, state)
        names = next(iter(found.values()), [*CLASS_COLUMNS, "residual"])
        return {
            name: np.array([found[size][name] if size in found else np.nan for size in sizes])
            for name in names
        }

    @cached_property
    def _rank(self) -> float:
        """The features' rank. Up to about twice as many examples can be separated, whatever their labels."""
        if math.isinf(self.features) or self.student.features.tail.any():
            return math.inf
        return len(self.student.features.modes(self.student.targets[:, None], centred=False)[0])

    @cached_property
    def _are_all_separable(self) -> bool:
        """Whether all rows, and so any of them, can be separated.

        False also where a linear program would take long to tell.
        """
        features = self.student.features
        if features.is_matrix or features.values.size > _MOST_PROGRAM_CELLS:
            return False
        rows = np.column_stack([features.values, np.full(len(self._rows.labels), self.learner.fit_intercept)])
        margins = (rows * self._rows.labels[:, None])[: self._rows.count]
        return bool(
            linprog(np.zeros(rows.shape[1]), -margins, -np.ones(len(margins)), bounds=(None, None)).success
        )

    @property
    def _tube_holds_the_labels(self) -> bool:
        if not is_regression(self.task):
            return False
        residuals = -self.student.targets  # of a student that has learned nothing
        return bool(np.mean(self.learner.loss.slope(residuals) == 0) > _FULL_TUBE)

    def _state(self, size: float) -> RowFields | None:
        """Solve from the nearest smaller size that is solved. Return None past the capacity."""
        smaller = [known for known in self._solved if known <= size]
        start = self._solved[max(smaller)] if smaller else self.student.start()
        try:
            with np.errstate(all="ignore"):
                state = self.student.solve(size, start)
                while self._needs_more_modes(size, state):
                    self._kept *= 2
                    del self.student
                    state = self.student.solve(size, state)
        except SingularError:
            state = None
        if state is not None and state.is_settled:
            self._solved = {known: self._solved[known] for known in sorted(smaller)[-3:]} | {size: state}
            return state
        # The hard margin slows down as it nears the capacity, where every feature is in use.
        if self.learner.is_hard_margin and size > 1.5 * self._rank and not self._are_all_separable:
            return None
        remedy = "Standardize the columns, use a less extreme C or kernel, or simulate."
        if size < self.fewest_examples:
            raise NoTheoryError(
                f"The table's equations have no solution for so few examples as {size:.3g}. Use "
                f"{self.fewest_examples:g} or more, or simulate."
            )
        if self._tube_holds_the_labels:
            remedy = "The loss's tube holds nearly all labels. Narrow it, or standardize the labels."
        raise ConvergenceError(f"The table's equations did not converge at {self.describe(size)}. {remedy}")
