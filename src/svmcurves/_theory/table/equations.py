"""The fixed point for a table. Each row is drawn with the same probability, and meets a Gaussian field."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from svmcurves._core.learner import Learner
from svmcurves._core.types import Floats
from svmcurves._tasks.row_features import RowFeatures
from svmcurves._theory.channels import CHANNELS
from svmcurves._theory.predictor import INTERCEPT_SHARE, NEIGHBOURS, UNEVENNESS
from svmcurves._theory.quadrature import Panels
from svmcurves._theory.table.rows import respond, squared_norm_of

_TOLERANCE = 1e-3  # of the rows' effects; the error is then steady to about 1e-4
_ITERATIONS = 150
_PATIENCE, _STEADY = 15, 3e-4  # iterations, and the range of the error over them
_DAMPING = 0.7
_HISTORY = 4
_ROWS_AT_ONCE = 2000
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
    intercept_variance: float = 0.0


class TableStudent:
    def __init__(self, features: RowFeatures, signs: Floats, learner: Learner) -> None:
        self.features, self.signs, self.learner = features, signs, learner
        self.channel, self.unit = CHANNELS[learner.name], float(features.diagonal.mean()) or 1.0
        self.intercept_penalty = _NO_PENALTY / self.unit if learner.fit_intercept else None

    def start(self) -> State:
        response = self.features.diagonal + 1e-9 * self.unit
        return State(response, 0 * response, np.sqrt(1 + response / self.unit))

    def solve(self, size: float, state: State) -> State:
        """Damped iteration, with Anderson's extrapolation once it is close."""
        share, damping = size / len(self.signs), _DAMPING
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
            errors.append(float(ndtr(-self.signs * state.mean / state.spread).mean()))
            # The hinge can pin many rows exactly on their margin. Their spread then shrinks for ever.
            is_pinned = (
                self.learner.name == "hinge" and count >= _PATIENCE and np.ptp(errors[-_PATIENCE:]) < _STEADY
            )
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
        signs, spread = self.signs, state.spread
        margins, kappa = signs * state.mean / spread, 1 / spread
        work, loss = self._averages(state, observing=True)[3:]
        squared_norm = size * float(np.mean(work * spread**2 / state.response))  # |w|² = Σ dual × margin
        if not self.features.is_matrix:
            squared_norm = squared_norm_of(self.features, np.asarray(state.sites), self.intercept_penalty)
        share, pulls = size / len(signs), np.asarray(state.sites)[1] * state.response + 1e-300
        pull = self.channel.pull_at_zero * (self.learner.C or 1) * state.response
        field = np.mean(spread**2) + (
            np.var(state.mean) if self.learner.fit_intercept else np.mean(state.mean**2)
        )
        return {
            "error": float(ndtr(-margins).mean()),
            "overlap": math.nan,
            "margin": 1 / math.sqrt(squared_norm) if squared_norm > 0 else math.nan,
            "kappa_tilde": 1 / math.sqrt(field),
            "sv_fraction": float(ndtr(kappa - margins).mean()) if self.channel.sparse else 1.0,
            "train_error": float(ndtr(-margins - kappa * pull).mean()),
            "train_loss": float(loss.mean()),
            "residual": state.residual,
            NEIGHBOURS: share * self.features.neighbours,
            # The share of the random pull from the strongest rows, of which a training set holds half a one.
            UNEVENNESS: float(np.sort(pulls)[-math.ceil(0.5 / share) :].sum() / pulls.sum()) * (size >= 16),
            INTERCEPT_SHARE: state.intercept_variance / float(field),
        }

    def _averages(self, state: State, *, observing: bool = False) -> Floats:
        """[5, row]: E of the force F, of F², of its stiffness, of F × the learned margin, and of the loss."""
        found = np.zeros((5, len(self.signs)))
        for at in range(0, len(self.signs), _ROWS_AT_ONCE):
            part = slice(at, at + _ROWS_AT_ONCE)
            kappa, response = 1 / state.spread[part], (self.learner.C or 1) * state.response[part]
            reach = (1 - self.signs[part] * state.mean[part]) * kappa
            kinks = reach[:, None] - self.channel.corners(kappa, response, np.abs(reach) + 10)
            rule = Panels.around(kinks, reach if self.channel.sparse else None)
            shortfall = rule.spread(reach) - rule.nodes
            force, stiffness = self.channel.force(shortfall, rule.spread(kappa), rule.spread(response))
            values = [force, force**2, stiffness]
            if observing:
                learned = rule.spread(kappa) - shortfall + force
                values += [force * learned, self.channel.loss(learned / rule.spread(kappa))]
            found[: len(values), part] = [rule.total(rule.weights, one) for one in values]
        return found

    def _sites(self, share: float, state: State) -> Floats:
        """Each row's effect on the rest, as a spring, a random pull and a mean pull, less its effect on
        itself.
        """
        force, power, stiffness, _, _ = share * self._averages(state)
        unit = state.spread / state.response  # of the dual value g
        gain, spring = 1 / (1 - stiffness), stiffness / state.response
        scatter = np.maximum(power - force**2 - stiffness**2, 0) * unit**2
        return np.array(
            [spring * gain, scatter * gain**2, (self.signs * force * unit + spring * state.mean) * gain]
        )

    def _fields(self, sites: Floats) -> State:
        found = respond(self.features, sites, self.intercept_penalty)
        own, gain = np.maximum(found.own, 1e-12 * found.own.mean()), 1 / np.maximum(found.slack, 1e-9)
        variance = np.maximum(found.variance - own**2 * sites[1], 1e-7 * np.abs(found.variance) + 1e-18)
        mean = (found.mean - own * sites[2]) * gain
        return State(own * gain, mean, np.sqrt(variance) * gain, intercept_variance=found.intercept_variance)


def _extrapolated(tried: list[tuple[Floats, Floats]]) -> Floats:
    """The mixture of the last steps whose misses cancel best.

    No spring or power may fall far below the last.
    """
    ends, misses = (np.array(part) for part in zip(*tried, strict=True))
    mixture = np.linalg.lstsq((misses[-1] - misses[:-1]).T, misses[-1], rcond=1e-6)[0]
    sites = ends[-1] - np.tensordot(mixture, ends[-1] - ends[:-1], 1)
    usable = np.all(sites[:2] >= 0.3 * ends[-1, :2], axis=0)
    return np.asarray(np.where(usable, sites, ends[-1]))
