"""The theory of a labelled table: each row is a node with its own label, and there is no teacher.

Each row is drawn with the same probability, and meets a Gaussian field. It acts on the others as a spring, a
random pull and a mean pull. With the springs A, the response between rows is G = Z (I + ZᵀAZ)⁻¹ Zᵀ. An
intercept is one more feature.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack
from scipy.optimize import linprog

from svmcurves._core.errors import ConvergenceError, DataError, NotSeparableError
from svmcurves._core.types import Floats, Indices
from svmcurves._tasks.columns import CLASS_COLUMNS
from svmcurves._tasks.data import RowFeatures
from svmcurves._tasks.kind import LabelledRows
from svmcurves._tasks.learner import Learner
from svmcurves._tasks.task import Task, is_regression
from svmcurves._theory.class_examples import GivenClasses
from svmcurves._theory.doubts import (
    MEAN_FIELD_SHARE,
    NEIGHBOUR_EFFECT,
    NEIGHBOUR_SHARE,
    RARE_PULL_SHARE,
    WORST_ROW_SHARE,
    mean_field_share,
)
from svmcurves._theory.example_step import CurveColumns, Fields, Residuals
from svmcurves._theory.predictor import NoTheoryError, Predictor
from svmcurves.kernels._scales import Scales

_LEAST_SLACK = 1e-9  # keeps the division by a row's slack finite
_LEAST_SPRING = 1e-9  # of 1/K(x, x). It changes no result, and keeps G's diagonal clear of cancellation
_MOST_LEVERAGE = 1e13  # of A × K(x, x), past which double precision has lost the penalty
# Of the largest response over the median. Within it the scatter needs only single precision; beyond it, a far
# row's would be lost in cancellation.
_MOST_SINGLE_RANGE = 1e4
_MOST_SAMPLED = 64  # rows of G from which the neighbourhood is judged
_SAMPLED_CELLS = 1 << 18  # and their cells

_TOLERANCE = 1e-3  # of the rows' effects; the error is then steady to about 1e-4
_ITERATIONS = 150  # at one size, before it counts as unsolved
_PATIENCE = 15  # iterations over which progress is judged
_STEADY = 3e-4  # the range of the error over them, within which it has settled
_DAMPING = 0.7  # the share of a step that is taken at first
_HISTORY = 4  # earlier steps that Anderson's extrapolation mixes
_MOST_SHARED = 0.999  # of a row's variance
_NO_PENALTY = 1e-8  # on the intercept, relative to the weights'

_NO_RIDGE = 1e9  # C × the mean K(x, x) that stands for infinity
_MOST_PROGRAM_CELLS = 200_000  # a larger linear program would take too long
_FULL_TUBE = 0.95  # of the labels


class _SingularError(Exception):
    """The penalty is lost in rounding."""


class _Neighbourhood(NamedTuple):
    """How few other rows decide a row's field, in a sample of rows. The sums leave the row itself out."""

    concentration: float  # the median of Σ G⁴/(Σ G²)², which is 1/n for n equal neighbours
    crowding: float  # the mean of Σ (A G²)², over the square of the row's response


@dataclass(frozen=True, eq=False)
class RowResponse:
    own: Floats  # G's diagonal
    slack: Floats  # 1 − A × that
    mean: Floats  # G · pull
    variance: Floats  # (G ∘ G) · B
    neighbourhood: _Neighbourhood
    shared: Floats  # what a row's variance loses if each student's own mean field is taken from it


@dataclass(frozen=True, eq=False)
class RowFields:
    """Each row's field when it is not in the training set: its response V, mean m and spread s."""

    response: Floats
    mean: Floats
    spread: Floats
    sites: Floats | None = None
    residual: float = math.inf
    is_settled: bool = False
    found: RowResponse | None = None


class TableStudent:
    def __init__(self, features: RowFeatures, labels: Floats, learner: Learner, *, is_real: bool) -> None:
        self.features = features
        self.learner = learner
        self.is_real = is_real
        self.unit = float(features.diagonal.mean()) or 1.0
        self.rows = len(labels)
        self.intercept_penalty = _NO_PENALTY / self.unit if learner.fit_intercept else None
        weights = np.full(self.rows, 1 / self.rows)
        self.examples: GivenClasses | Residuals
        if is_real:
            self.examples = Residuals(learner, weights, [(1.0, 0.0)])
            self.targets = labels - (np.median(labels) if learner.fit_intercept else 0.0)
        else:
            self.examples = GivenClasses(learner, weights, labels)
            self.targets = np.ones(self.rows)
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
            error = float(self.examples.errors(self._cavity(state)).mean())
            errors.append(math.log(error) / 3 if self.is_real else error)  # an MSE must be steady to 0.1%
            # A loss can pin many rows exactly on its kink. Their spread then shrinks for ever.
            is_pinned = self.examples.force.can_pin and count >= _PATIENCE
            is_pinned = is_pinned and np.ptp(errors[-_PATIENCE:]) < _STEADY
            state = replace(
                state,
                sites=sites,
                residual=residuals[-1],
                is_settled=residuals[-1] <= _TOLERANCE or is_pinned,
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
        fields = self._cavity(state)
        share = size / self.rows
        spread = state.spread
        shared = np.minimum(state.found.shared, _MOST_SHARED * spread**2)
        scores = self.examples.test_scores(fields, shared) | self.examples.training_scores(fields)
        columns = {name: float(values[0]) for name, values in scores.items()}
        centre = state.mean.mean() if self.learner.fit_intercept else 0.0
        field = float(np.mean(spread**2 + (state.mean - centre) ** 2))
        if self.is_real:
            columns["excess_mse"] = math.nan  # a table's noise is unknown
        else:
            work = self.examples.averages(fields).work
            squared_norm = size * float(np.mean(work * spread**2 / state.response))  # |w|² = Σ dual × margin
            if not self.features.is_matrix:
                squared_norm = _squared_norm(self.features, state.sites, self.intercept_penalty)
            margin = 1 / math.sqrt(squared_norm) if squared_norm > 0 else math.nan
            columns |= {"overlap": math.nan, "margin": margin, "kappa_tilde": 1 / math.sqrt(field)}
        return columns | {"residual": state.residual} | self._symptoms(share, state, shared)

    def _symptoms(self, share: float, state: RowFields, shared: Floats) -> dict[str, float]:
        """Each row is in only a `share` of the training sets."""
        assert state.sites is not None
        assert state.found is not None
        fields = self._cavity(state)
        neighbourhood = state.found.neighbourhood
        errors = self.examples.errors(fields)
        pulls = np.sort(state.sites[1] * state.response) + 1e-300
        rare = math.ceil(0.5 / share)  # so many rows are all absent from most training sets
        return {
            NEIGHBOUR_SHARE: neighbourhood.concentration / share,
            NEIGHBOUR_EFFECT: neighbourhood.crowding / share,
            MEAN_FIELD_SHARE: float(mean_field_share(self.examples, fields, shared)[0]),
            WORST_ROW_SHARE: float(errors.max() / (errors.sum() + 1e-300)),
            RARE_PULL_SHARE: float(pulls[-rare:].sum() / pulls.sum()),
        }

    def _cavity(self, state: RowFields) -> Fields:
        kappa = 1 / state.spread
        none = np.zeros(self.rows)
        response = (self.learner.C or 1) * state.response
        return Fields(kappa, (self.targets - state.mean) * kappa, none, none, response)

    def _sites(self, share: float, state: RowFields) -> Floats:
        """Return each row's effect on the rest, less its effect on itself.

        The effects are a spring, a random pull and a mean pull.
        """
        found = self.examples.averages(self._cavity(state))
        force = share * found.imbalance
        power = share * found.power
        stiffness = share * found.stiffness
        unit = state.spread / state.response  # of the dual value g
        gain = 1 / (1 - stiffness)
        spring = stiffness / state.response
        scatter = np.maximum(power - force**2 - stiffness**2, 0) * unit**2
        return np.array([spring * gain, scatter * gain**2, (force * unit + spring * state.mean) * gain])

    def _fields(self, sites: Floats) -> RowFields:
        found = _respond(self.features, sites, self.intercept_penalty)
        own = np.maximum(found.own, 1e-12 * found.own.mean())
        gain = 1 / np.maximum(found.slack, _LEAST_SLACK)
        variance = np.maximum(
            found.variance - own**2 * sites[1], 1e-7 * np.abs(found.variance) + 1e-18 * self.scale**2
        )
        mean = (found.mean - own * sites[2]) * gain
        return RowFields(own * gain, mean, np.sqrt(variance) * gain, found=found)


def _extrapolated(tried: list[tuple[Floats, Floats]]) -> Floats:
    """Return the mixture of the last steps whose misses cancel best.

    No spring or power may fall far below the last.
    """
    ends, misses = (np.array(part) for part in zip(*tried, strict=True))
    mixture = np.linalg.lstsq((misses[-1] - misses[:-1]).T, misses[-1], rcond=1e-6)[0]
    sites = ends[-1] - np.tensordot(mixture, ends[-1] - ends[:-1], 1)
    usable = np.all(sites[:2] >= 0.3 * ends[-1, :2], axis=0)
    return np.asarray(np.where(usable, sites, ends[-1]))


class TablePredictor(Predictor):
    name = "table"
    fewest_examples = 8.0

    def __init__(self, task: Task, learner: Learner, rows: LabelledRows) -> None:
        features = RowFeatures.of(rows.X, rows.kernel)
        if not features.diagonal.any():
            raise DataError("The kernel is zero on every row, so nothing can be learned.")
        if learner.is_hard_margin and not learner.fit_intercept and not features.diagonal.all():
            raise NotSeparableError(
                f"Row {features.diagonal.argmin()} is zero in feature space, so it lies on every boundary "
                "through the origin. Use an intercept or a finite C."
            )
        if math.inf == learner.C:
            learner = replace(learner, C=_NO_RIDGE / float(features.diagonal.mean()))
        self.student = TableStudent(features, rows.labels, learner, is_real=is_regression(task))
        super().__init__(task, self.student.examples)
        self.features = features.values.shape[1]
        self._kernel = rows.kernel
        self._labels = rows.labels
        self._solved: dict[float, RowFields] = {}

    @property
    def most_examples(self) -> float:
        return self.student.rows - 1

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
        if self._kernel.series(Scales(1)) is None:
            return math.inf
        return len(self.student.features.modes(self.student.targets, centred=False)[0])

    @cached_property
    def _are_all_separable(self) -> bool:
        """Whether all rows, and so any of them, can be separated.

        False also where a linear program would take long to tell.
        """
        features = self.student.features
        if features.is_matrix or features.values.size > _MOST_PROGRAM_CELLS:
            return False
        rows = np.column_stack([features.values, np.full(len(self._labels), self.learner.fit_intercept)])
        margins = rows * self._labels[:, None]
        return bool(
            linprog(np.zeros(rows.shape[1]), -margins, -np.ones(len(rows)), bounds=(None, None)).success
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
        except _SingularError:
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


def _respond(features: RowFeatures, sites: Floats, intercept_penalty: float | None) -> RowResponse:
    """`sites` is [3, row]: the springs A, the powers B of the random pulls, and the mean pulls."""
    if not np.max(sites[0] * features.diagonal) < _MOST_LEVERAGE:
        raise _SingularError
    if features.is_matrix:
        return _from_matrix(features, sites, intercept_penalty)
    return _from_features(features, sites, intercept_penalty)


def _squared_norm(features: RowFeatures, sites: Floats, intercept_penalty: float | None) -> float:
    """Return E|w|² of listed features, as a sum of squares."""
    upper, U = _whitened(features.values, sites[0], intercept_penalty)
    first_weight = 0 if intercept_penalty is None else 1
    gain = blas.dtrsm(1.0, upper, U.T)[first_weight:]
    return float(np.sum((gain @ sites[2]) ** 2) + np.sum(gain**2 @ sites[1]))


def _whitened(Z: Floats, springs: Floats, intercept_penalty: float | None) -> tuple[Floats, Floats]:
    """Return R with RᵀR = I + ZᵀAZ, and U = Z R⁻¹. An intercept is the first feature."""
    penalty = np.ones(Z.shape[1])
    if intercept_penalty is not None:
        Z = np.column_stack([np.ones(len(Z)), Z])
        penalty = np.r_[intercept_penalty, penalty]
    stiff = springs > _LEAST_SPRING * springs.mean()
    weighted = Z[stiff] * np.sqrt(springs[stiff])[:, None]
    upper, failed = lapack.dpotrf(weighted.T @ weighted + np.diag(penalty))
    if failed:
        raise _SingularError
    return upper, blas.dtrsm(1.0, upper, Z.T, trans_a=1).T


def _from_features(features: RowFeatures, sites: Floats, intercept_penalty: float | None) -> RowResponse:
    springs, powers, pulls = sites
    U = _whitened(features.values, springs, intercept_penalty)[1]
    own = np.einsum("ij,ij->i", U, U)
    mean = U @ (pulls @ U)
    precision = np.float32 if own.max() < _MOST_SINGLE_RANGE * np.median(own) else np.float64
    unit = np.sqrt(own.max())
    largest = powers.max() or 1.0
    pulling = powers > 1e-9 * powers.mean()
    slack = 1 - springs * own
    shared = _shared(lambda x: U @ (x @ U), own, slack, powers)
    U = (U / unit).astype(precision)
    weighted = U[pulling] * np.sqrt(powers[pulling] / largest).astype(precision)[:, None]
    variance = np.einsum("ij,ij->i", U @ (weighted.T @ weighted), U).astype(float) * largest * unit**4
    squares = np.square((U[_sampled(len(U))] @ U.T) * unit**2, dtype=float)
    return RowResponse(own, slack, mean, variance, _neighbourhood(squares, own, slack, springs), shared)


def _from_matrix(features: RowFeatures, sites: Floats, intercept_penalty: float | None) -> RowResponse:
    """With H = (I + A^½ K A^½)⁻¹, G is A^−½ (I − H) A^−½."""
    springs, powers, pulls = sites
    springs = np.maximum(springs, _LEAST_SPRING / (features.diagonal + 1e-3 * features.diagonal.mean()))
    roots = np.sqrt(springs)
    matrix = features.values * roots
    matrix *= roots[:, None]
    np.einsum("ii->i", matrix)[:] += 1
    factor, failed = lapack.dpotrf(matrix.T, overwrite_a=1)
    if failed:
        raise _SingularError
    G = lapack.dpotri(factor, overwrite_c=1)[0]  # only its upper triangle is used, and the lower is zero
    slack = G.diagonal().copy()
    unexplained = blas.dsymv(1.0, G, roots) / roots
    np.einsum("ii->i", G)[:] -= 1
    G /= -roots
    G /= roots[:, None]
    if intercept_penalty is not None:
        stiffness = springs @ unexplained + intercept_penalty
        G = blas.dsyr(1 / stiffness, unexplained, a=G, overwrite_a=1)
        slack -= springs * unexplained**2 / stiffness
    own = G.diagonal().copy()
    mean = blas.dsymv(1.0, G, pulls)
    shared = _shared(lambda x: blas.dsymv(1.0, G, x), own, slack, powers)
    variance = blas.dsymv(1.0, np.square(G, out=G), powers)
    rows = _sampled(len(G))
    neighbourhood = _neighbourhood(G[rows] + G[:, rows].T, own, slack, springs)
    return RowResponse(own, slack, mean, variance, neighbourhood, shared)


def _sampled(count: int) -> Indices:
    """Return evenly spread rows, whose whole rows of G cost little."""
    return np.arange(0, count, math.ceil(count / min(_MOST_SAMPLED, _SAMPLED_CELLS // count + 1)))


def _neighbourhood(squares: Floats, own: Floats, slack: Floats, springs: Floats) -> _Neighbourhood:
    """Measure the neighbourhood from the sampled rows of G ∘ G, which it overwrites."""
    rows = _sampled(len(own))
    squares[np.arange(len(rows)), rows] = 0
    totals = squares.sum(axis=1) + 1e-300
    squares /= totals[:, None]
    squares *= squares
    scales = totals / (own[rows] * np.maximum(slack[rows], _LEAST_SLACK) + 1e-300)
    return _Neighbourhood(
        float(np.median(squares.sum(axis=1))), float(np.mean(squares @ springs**2 * scales**2))
    )


def _shared(times_G: Callable[[Floats], Floats], own: Floats, slack: Floats, powers: Floats) -> Floats:
    """Return 2 Cov(h, mean h) − Var(mean h), where no row's own term counts in its field h."""
    gain = 1 / np.maximum(slack, _LEAST_SLACK)
    on_mean = (times_G(gain) - own * gain) / len(own)  # of a unit force on each row
    pulls = powers * on_mean
    return np.asarray(2 * gain * (times_G(pulls) - own * pulls) - pulls @ on_mean)
