"""The fixed point for a table. Each row is drawn with the same probability, and meets a Gaussian field."""

import math
from dataclasses import dataclass, replace

import numpy as np

from svmcurves._core.types import Floats
from svmcurves._tasks.learner import Learner
from svmcurves._tasks.row_features import RowFeatures
from svmcurves._theory import symptoms
from svmcurves._theory.examples.classes import GivenClasses
from svmcurves._theory.examples.residuals import Residuals
from svmcurves._theory.examples.step import Fields
from svmcurves._theory.table.rows import LEAST_SLACK, Response, respond, squared_norm_of

_TOLERANCE = 1e-3  # of the rows' effects; the error is then steady to about 1e-4
_ITERATIONS = 150
_PATIENCE, _STEADY = 15, 3e-4  # iterations, and the range of the error over them
_DAMPING = 0.7
_HISTORY = 4
_MOST_SHARED = 0.999  # of a row's variance
_NO_PENALTY = 1e-8  # on the intercept, relative to the weights'


@dataclass(frozen=True, eq=False)
class State:
    """Each row's field when it is not in the training set: its response V, mean m and spread s."""

    response: Floats
    mean: Floats
    spread: Floats
    sites: Floats | None = None
    residual: float = math.inf
    is_settled: bool = False
    found: Response | None = None


class TableStudent:
    def __init__(self, features: RowFeatures, labels: Floats, learner: Learner, *, is_real: bool) -> None:
        self.features, self.learner, self.is_real = features, learner, is_real
        self.unit, self.rows = float(features.diagonal.mean()) or 1.0, len(labels)
        self.intercept_penalty = _NO_PENALTY / self.unit if learner.fit_intercept else None
        weights = np.full(self.rows, 1 / self.rows)
        self.examples: GivenClasses | Residuals
        if is_real:
            self.examples = Residuals(learner, weights, [(1.0, 0.0)])
            self.targets = labels - learner.fit_intercept * np.median(labels)
        else:
            self.examples, self.targets = GivenClasses(learner, weights, labels), np.ones(self.rows)
        self.scale = math.sqrt(np.mean(self.targets**2))  # of the fields

    def start(self) -> State:
        response = self.features.diagonal + 1e-9 * self.unit
        return State(response, 0 * response, self.scale * np.sqrt(1 + response / self.unit))

    def solve(self, size: float, state: State) -> State:
        """Damped iteration, with Anderson's extrapolation once it is close."""
        share, damping = size / self.rows, _DAMPING
        sites = self._sites(share, state)
        tried: list[tuple[Floats, Floats]] = []
        residuals, errors = [], []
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
                damping, tried = max(damping * 0.7, 0.05), []
            tried = [*tried[-_HISTORY:], (sites + damping * step, miss.ravel())]
            sites = _extrapolated(tried) if state.residual < 0.5 else tried[-1][0]
        return state

    def observe(self, size: float, state: State) -> dict[str, float]:
        assert state.sites is not None
        assert state.found is not None
        fields, share, spread = self._cavity(state), size / self.rows, state.spread
        shared = np.minimum(state.found.shared, _MOST_SHARED * spread**2)
        scores = self.examples.test_scores(fields, shared) | self.examples.training_scores(fields)
        columns = {name: float(values[0]) for name, values in scores.items()}
        centre = state.mean.mean() * self.learner.fit_intercept
        field = float(np.mean(spread**2 + (state.mean - centre) ** 2))
        if self.is_real:
            columns["excess_mse"] = math.nan  # a table's noise is unknown
        else:
            work = self.examples.averages(fields).work
            squared_norm = size * float(np.mean(work * spread**2 / state.response))  # |w|² = Σ dual × margin
            if not self.features.is_matrix:
                squared_norm = squared_norm_of(self.features, state.sites, self.intercept_penalty)
            margin = 1 / math.sqrt(squared_norm) if squared_norm > 0 else math.nan
            columns |= {"overlap": math.nan, "margin": margin, "kappa_tilde": 1 / math.sqrt(field)}
        return columns | {"residual": state.residual} | self._symptoms(share, state, shared)

    def _symptoms(self, share: float, state: State, shared: Floats) -> dict[str, float]:
        """Each row is in only a `share` of the training sets."""
        assert state.sites is not None
        assert state.found is not None
        fields, neighbourhood = self._cavity(state), state.found.neighbourhood
        errors, pulls = self.examples.errors(fields), np.sort(state.sites[1] * state.response) + 1e-300
        rare = math.ceil(0.5 / share)  # so many rows are all absent from most training sets
        return {
            symptoms.NEIGHBOUR_SHARE: neighbourhood.concentration / share,
            symptoms.NEIGHBOUR_EFFECT: neighbourhood.crowding / share,
            symptoms.MEAN_FIELD_SHARE: float(symptoms.mean_field_share(self.examples, fields, shared)[0]),
            symptoms.WORST_ROW_SHARE: float(errors.max() / (errors.sum() + 1e-300)),
            symptoms.RARE_PULL_SHARE: float(pulls[-rare:].sum() / pulls.sum()),
        }

    def _cavity(self, state: State) -> Fields:
        kappa, none = 1 / state.spread, np.zeros(self.rows)
        response = (self.learner.C or 1) * state.response
        return Fields(kappa, (self.targets - state.mean) * kappa, none, none, response)

    def _sites(self, share: float, state: State) -> Floats:
        """Each row's effect on the rest, as a spring, a random pull and a mean pull, less its effect on
        itself.
        """
        found = self.examples.averages(self._cavity(state))
        force, power, stiffness = share * found.imbalance, share * found.power, share * found.stiffness
        unit = state.spread / state.response  # of the dual value g
        gain, spring = 1 / (1 - stiffness), stiffness / state.response
        scatter = np.maximum(power - force**2 - stiffness**2, 0) * unit**2
        return np.array([spring * gain, scatter * gain**2, (force * unit + spring * state.mean) * gain])

    def _fields(self, sites: Floats) -> State:
        found = respond(self.features, sites, self.intercept_penalty)
        own, gain = np.maximum(found.own, 1e-12 * found.own.mean()), 1 / np.maximum(found.slack, LEAST_SLACK)
        variance = np.maximum(
            found.variance - own**2 * sites[1], 1e-7 * np.abs(found.variance) + 1e-18 * self.scale**2
        )
        mean = (found.mean - own * sites[2]) * gain
        return State(own * gain, mean, np.sqrt(variance) * gain, found=found)


def _extrapolated(tried: list[tuple[Floats, Floats]]) -> Floats:
    """The mixture of the last steps whose misses cancel best.

    No spring or power may fall far below the last.
    """
    ends, misses = (np.array(part) for part in zip(*tried, strict=True))
    mixture = np.linalg.lstsq((misses[-1] - misses[:-1]).T, misses[-1], rcond=1e-6)[0]
    sites = ends[-1] - np.tensordot(mixture, ends[-1] - ends[:-1], 1)
    usable = np.all(sites[:2] >= 0.3 * ends[-1, :2], axis=0)
    return np.asarray(np.where(usable, sites, ends[-1]))
