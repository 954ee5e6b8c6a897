"""The force F with which one example pushes the student: a proximal step on its loss.

An example's margin or residual is u before it is learned, and z after: z + V slope(z) = u. The `response` V
is its change per unit of loss gradient; for Gibbs learning it is the thermal variance. F is z − u in standard
deviations of u, which `kappa` is the inverse of. The `shortfall` is how far u lies below the target, in the
same units. The target is 1 for a margin, and 0 for a residual.
"""

import math
from abc import ABC, abstractmethod

import numpy as np
from scipy.special import erfcx, expit

from svmcurves._core.quadrature import graded_edges
from svmcurves._core.types import Floats, Indices
from svmcurves._tasks.learner import Learner, Rule
from svmcurves.losses._classic import Logistic
from svmcurves.losses._loss import Loss, knots_of, slopes_beside_knots
from svmcurves.losses._probing import probes

_PINNED = 1e150  # the curvature that stands for a kink
_BEND = 2.5  # the most by which a panel's log curvature changes; 16 nodes then integrate it to about 1e-9
_LEAST_CURVATURE = 1e-14  # a flatter loss counts as straight
_MOST_CURVATURE = 1e14  # no panel ends where a loss is steeper
_FARTHEST = np.geomspace(30, 1e9, 150)  # values of z that carry on where a loss's probes end
_MOST_STEPS = 200  # bisection alone would need about 120 for the widest bracket


class Force(ABC):
    is_linear = False  # in each piece
    has_pieces = True  # `at` needs to know them
    is_sparse = False  # examples beyond the target exert no force
    can_pin = False  # the loss has a kink, and a finite slope on both sides of it
    is_hinged = False  # it is sparse, with a cap, so it can pin a whole class on its margin

    @abstractmethod
    def corners(self, kappa: Floats, response: Floats, span: Floats) -> Floats:
        """Return the shortfalls at which panels must end, as [row, corner], up to the `span` at least."""

    @abstractmethod
    def at(self, shortfall: Floats, kappa: Floats, response: Floats, piece: Indices) -> tuple[Floats, Floats]:
        """Return F and its stiffness −F′(u), on panels whose shortfalls lie below this many corners."""

    def anywhere(self, shortfall: Floats, kappa: Floats, response: Floats) -> Floats:
        """Return F at shortfalls in any order, as [row, place]. The others have one value for each row."""
        piece = np.zeros(shortfall.shape, int)
        for corner in self.corners(kappa, response, np.ones(len(kappa))).T if self.has_pieces else ():
            piece += shortfall <= corner[:, None]
        return self.at(shortfall, kappa[:, None], response[:, None], piece)[0]

    def is_active(self, piece: Indices) -> Floats:
        """Return 1 for each panel in which examples are support vectors."""
        return np.ones(piece.shape)


class PiecewiseForce(Force):
    """For a loss whose curvature is constant between its knots. F is then linear in each piece.

    A kink is a piece of its own, since a whole range of u comes to rest on it.
    """

    is_linear = True

    def __init__(self, loss: Loss, target: float) -> None:
        knots = knots_of(loss)
        beside = slopes_beside_knots(loss)
        inside = np.zeros(1)  # a value of z in each piece
        if len(knots):
            inside = np.r_[knots[0] - 1, (knots[1:] + knots[:-1]) / 2, knots[-1] + 1]
        curvatures = np.asarray(loss.curvature(inside), float)
        # Near a piece's pivot p, the loss's slope is s + c (z − p).
        pieces = [(knots[0], beside[0, 0], curvatures[0]) if len(knots) else self._alone(loss, target)]
        ends = []
        for knot, (below, above), curvature in zip(knots, beside, curvatures[1:], strict=True):
            if above - below > _kink_floor(curvatures, knot):
                pieces.append((knot, 0.0, _PINNED))
                ends.append((knot, below))
            else:  # only the curvature jumps
                above = float(loss.slope(np.array([knot]))[0])
                if pieces[-1][0] == knot:
                    pieces[-1] = (knot, above, pieces[-1][2])
            pieces.append((knot, above, curvature))
            ends.append((knot, above))
        if math.isinf(pieces[0][1]):  # no example stays behind a wall
            pieces = pieces[1:]
            ends = ends[1:]
        pivots, self._slopes, self._curvatures = np.array(pieces).T
        self._pivots = target - pivots
        end_knots, self._end_slopes = np.reshape(ends, (-1, 2)).T
        self._ends = target - end_knots
        self._is_active = ((self._slopes != 0) | (self._curvatures != 0)).astype(float)
        self.is_sparse = not self._is_active[-1] and self._ends[-1] == 0
        self.can_pin = _PINNED in self._curvatures[1:]
        self.is_hinged = self.is_sparse and self._curvatures.tolist() == [0, _PINNED, 0]

    @staticmethod
    def _alone(loss: Loss, target: float) -> tuple[float, float, float]:
        z = np.array([target])
        return target, float(loss.slope(z)[0]), float(loss.curvature(z)[0])

    def corners(self, kappa: Floats, response: Floats, span: Floats) -> Floats:
        return np.asarray(kappa[:, None] * (self._ends - response[:, None] * self._end_slopes))

    def at(self, shortfall: Floats, kappa: Floats, response: Floats, piece: Indices) -> tuple[Floats, Floats]:
        bend = response * self._curvatures[piece]
        give = 1 / (1 + bend)
        stiffness = bend * give
        offset = kappa * (stiffness * self._pivots[piece] + response * self._slopes[piece] * give)
        force = stiffness * shortfall
        force -= offset
        return force, stiffness

    def is_active(self, piece: Indices) -> Floats:
        return np.asarray(self._is_active[piece])


def _kink_floor(curvatures: Floats, knot: float) -> float:
    """Return the jump in the slope that curvature alone gives, between the two sides of a knot."""
    return float(1e-12 * curvatures.max() * max(abs(knot), 1e-15))


class CurvedForce(Force):
    """For any convex loss, by Newton's method. Panels end wherever its curvature has changed much."""

    def __init__(self, loss: Loss, target: float) -> None:
        self.loss = loss
        self.target = target
        knots = knots_of(loss)
        marks = _bends(loss)
        places = np.r_[knots.repeat(2), marks]
        slopes = np.r_[slopes_beside_knots(loss).ravel(), loss.slope(marks)]
        order = np.argsort(places, kind="stable")
        self._places = places[order]
        self._slopes = slopes[order]
        self.can_pin = bool(np.any(np.diff(slopes_beside_knots(loss)) > 1e-9))
        self._walls = np.r_[-np.inf, self._places, np.inf]
        self._wall_slopes = np.r_[self._slopes[0], self._slopes, self._slopes[-1]]
        beyond = np.r_[loss.slope(self._places[:1] - 1), self._slopes, loss.slope(self._places[-1:] + 1)]
        is_idle = np.maximum(np.abs(beyond[:-1]), np.abs(beyond[1:])) <= 1e-25
        if not len(knots):  # a smooth loss's slope only underflows
            is_idle[:] = False
        self._is_active = 1.0 - is_idle

    def corners(self, kappa: Floats, response: Floats, span: Floats) -> Floats:
        return np.asarray(kappa[:, None] * (self.target - self._places - response[:, None] * self._slopes))

    @np.errstate(all="ignore")
    def at(self, shortfall: Floats, kappa: Floats, response: Floats, piece: Indices) -> tuple[Floats, Floats]:
        u = self.target - shortfall / kappa
        left = self._walls[piece]
        right = self._walls[piece + 1]
        # The slope rises within the piece, so its values at the walls bracket the root.
        low = np.where(np.isinf(right), left, np.maximum(left, u - response * self._wall_slopes[piece + 1]))
        high = np.where(np.isinf(left), right, np.minimum(right, u - response * self._wall_slopes[piece]))
        low = np.where(np.isinf(left), u - response * self._slopes[0], low)
        z = self._settle(u, response, np.minimum(low, high), np.maximum(low, high))
        bend = response * np.where(left == right, _PINNED, self.loss.curvature(z))
        stiffness = bend / (1 + bend)
        # Of the two forms, each would cancel where the other is used.
        return kappa * np.where(stiffness > 0.5, z - u, -response * self.loss.slope(z)), stiffness

    def is_active(self, piece: Indices) -> Floats:
        return np.asarray(self._is_active[piece])

    def _settle(self, u: Floats, response: Floats, low: Floats, high: Floats) -> Floats:
        z = (low + high) / 2
        for _ in range(_MOST_STEPS):
            miss = z + response * self.loss.slope(z) - u
            rate = 1 + response * self.loss.curvature(z)
            low = np.where(miss < 0, z, low)
            high = np.where(miss < 0, high, z)
            step = miss / rate
            is_close = np.abs(step) <= 1e-9 * (np.abs(z) + np.abs(u) / rate)  # the error left is its square
            is_inside = (low <= z - step) & (z - step <= high)
            z = np.where(is_inside, z - step, np.where(is_close, z, (low + high) / 2))
            if not np.any(~is_close & (high - low > 1e-15 * np.abs(z))):
                break
        return np.asarray(z)


@np.errstate(all="ignore")
def _bends(loss: Loss) -> Floats:
    """Return values of z between which the curvature changes little.

    Zero is among them, unless it is a knot.
    """
    z = np.sort(np.r_[probes(loss), -_FARTHEST, _FARTHEST])
    z = z[np.isfinite(loss.slope(z)) & (loss.curvature(z) < _MOST_CURVATURE)]
    logs = np.log(np.maximum(loss.curvature(z), _LEAST_CURVATURE))
    is_smooth = np.diff(np.searchsorted(knots_of(loss), z)) == 0
    # The root adds marks near a peak of the curvature, where its logarithm is flat.
    changes = np.abs(np.diff(logs)) + _BEND * np.abs(np.diff(np.sqrt(np.minimum(logs.max() - logs, _BEND))))
    marks = z[1:][np.diff(np.r_[0, np.cumsum(changes * is_smooth)] // _BEND) > 0]
    return np.setdiff1d(np.r_[marks, 0], knots_of(loss))


class LogisticForce(Force):
    """It is several times as quick as `CurvedForce`, from a closer start and fewer panels."""

    has_pieces = False

    def corners(self, kappa: Floats, response: Floats, span: Floats) -> Floats:
        # The force bends where it starts to grow and where it saturates, each over a width κ̃.
        bend = np.log1p(response)
        grades = graded_edges(kappa, span)
        onset = kappa * (1 - bend)
        saturation = kappa * (1 + response + bend)
        return np.hstack([onset[:, None] + grades, saturation[:, None] + grades])

    def at(self, shortfall: Floats, kappa: Floats, response: Floats, piece: Indices) -> tuple[Floats, Floats]:
        learned = _logistic_prox(1 - shortfall / kappa, response)
        pull = response * expit(-learned)
        curvature = pull * expit(learned)
        return kappa * pull, curvature / (1 + curvature)


def _logistic_prox(margin: Floats, response: Floats) -> Floats:
    """Solve m = margin + V σ(−m)."""
    # Mirror the cases with m < 0, so that Newton's method runs where the equation is concave.
    mirrored = margin < -response / 2
    start = np.where(mirrored, -margin - response, margin)
    # For σ(−m) ≈ exp(−m) the root is Lambert's W, approximated here to 2%.
    log_response = np.log(response)
    soft = np.logaddexp(0, log_response - start) + 1e-300
    lambert = soft * (1 - np.log1p(soft) / (2 + soft))
    learned = np.maximum(np.where(lambert > 1, log_response - np.log(lambert), start + lambert), 0)
    for _ in range(30):
        share = expit(-learned)
        step = (start + response * share - learned) / (1 + response * share * (1 - share))
        learned += step
        if not np.any(np.abs(step) > 1e-8 * (1 + learned)):  # the error left is the step's square
            break
    return np.asarray(np.where(mirrored, -learned, learned))


class GibbsForce(Force):
    """Gibbs learning (equations 4-5): F = V ∂_u log P(u + √V t > κ̃)."""

    def corners(self, kappa: Floats, response: Floats, span: Floats) -> Floats:
        return graded_edges(np.sqrt(response), span)

    def at(self, shortfall: Floats, kappa: Floats, response: Floats, piece: Indices) -> tuple[Floats, Floats]:
        width = np.sqrt(response)
        x = shortfall / width
        hazard = math.sqrt(2 / math.pi) / erfcx(x / math.sqrt(2))
        r = 1 / np.maximum(x, 40) ** 2  # hazard − x cancels far out, where its series takes over
        excess = np.where(x < 40, hazard - x, np.sqrt(r) * (1 - r * (2 - r * (10 - r * (74 - 706 * r)))))
        return width * hazard, hazard * excess


def force_of(learner: Learner, target: float) -> Force:
    loss = learner.loss
    if learner.rule is Rule.GIBBS:
        return GibbsForce()
    if type(loss) is Logistic:
        return LogisticForce()
    z = probes(loss)
    is_smooth = np.diff(np.searchsorted(knots_of(loss), z)) == 0
    is_curved = np.any(np.diff(np.asarray(loss.curvature(z), float))[is_smooth])
    return CurvedForce(loss, target) if is_curved else PiecewiseForce(loss, target)
