"""Everything that the compiled solver works on. It allocates nothing, so Python hands it these arrays.

A vector is as long as the largest problem of a call. Unless it says otherwise, it follows the variables.
"""

from svmcurves._core.types import Floats, Indices
from svmcurves._solver.gram.tiles import RoughSource, Sum, Tiles
from svmcurves._solver.intrinsics import Struct
from svmcurves._solver.problem import DualProblem

PADDING = 32  # of SMO's vectors: a vectorized loop would take its remainder one value at a time
ABSENT = -1  # in place of a slot or an index


class Aims(Struct):
    """When a problem counts as solved."""

    gap: float
    fair_gap: float  # with this gap and `fair_violation`, it may settle rather than pay much for `gap`
    fair_violation: float
    is_definite: bool  # as far as is known; otherwise the aim is a stationary point
    may_factor: bool = True  # tests forbid one of the two finishes, to run the other
    may_refine: bool = True


class WorkingSet(Struct):
    """The variables that SMO moves, with their kernel rows in single precision. Vectors follow `members`."""

    members: Indices
    rows: Indices  # of the Gram operator
    gradient: Floats  # of the negative dual objective, on the variable's side of zero, less `Job.intercept`
    rise_prices: Floats  # what a rise adds to the gradient: nothing, the tube's width at zero, or `BARRED`
    fall_prices: Floats
    diagonal: Floats
    slots: Indices  # where a member's row is in `cache`
    owners: Indices  # and which member's each slot holds
    inputs: Floats  # [column, member], flat; gathered when the first row is computed
    cache: Floats  # [slot, member], flat
    size: int = 0
    stride: int = 0  # the size with its padding
    capacity: int = 0  # in slots
    next_slot: int = 0  # they are filled in a ring
    pinned: int = 0  # the member whose row a step is using
    computed: int = 0
    has_inputs: bool = False
    is_in_order: bool = False  # whether `rows` are 0, 1, 2 and so on


class Factor(Struct):
    """RᵀR = K[members, members] + a constant + a tiny diagonal, with R in the corner of `upper`.

    With an intercept the constant changes nothing, since Σ β = 0, but it keeps one more direction
    regular. A member that leaves keeps its slot, marked ABSENT, until the gaps are closed.
    """

    upper: Floats
    slots: Indices
    descent: Floats  # R⁻ᵀ(−gradient); this and the next two follow the slots
    ones: Floats  # R⁻ᵀ1
    step: Floats
    used: int = 0
    shift: float = 0.0  # the tiny diagonal, relative to K's


class Pool(Struct):
    """The variables that the active set may move between two certificates."""

    members: Indices
    rows: Indices  # of the Gram operator; this and the next three follow `members`
    fields: Floats
    counted: Floats  # the dual values that `fields` stand for
    known_at: Indices  # the member's row of `known`
    places: Indices  # of each variable among the members
    known: Floats  # exact kernel rows against the pool
    size: int = 0
    known_count: int = 0


class Record(Struct):
    """The best that the certificates have shown, and how many in a row each finish has failed to better."""

    shortfall: float = 0.0
    violation: float = 0.0
    bound: float = 0.0
    factor_stalls: int = 0
    step_stalls: int = 0


class Job(Struct):
    problem: DualProblem
    dual: Floats
    aims: Aims
    tiles: Tiles
    terms: Sum
    rough: RoughSource
    everyone: WorkingSet
    unsettled: WorkingSet  # its cache is the end of `everyone`'s
    factor: Factor
    pool: Pool
    record: Record
    room: Floats  # for the problem's whole matrix if that is held, then the factor, then `Pool.known`
    places: Indices  # of each of the Gram operator's rows in that matrix
    picked: Floats  # the inputs of the rows being computed in single precision
    lengths: Floats  # √K(x, x)
    sides: Floats  # the sign that each variable has, or is next to take
    fields: Floats  # exact on the `tracked` variables, as of the dual values `counted`
    counted: Floats
    states: Indices  # whether each field is tracked, and up to date
    tracked: Indices
    rough_fields: Floats  # on all variables, as of the dual values `rough_counted`
    rough_counted: Floats
    wanted: Indices  # this and the rest are scratch
    picks: Indices
    keys: Floats
    changes: Floats
    knots: Floats
    tracked_count: int = 0
    held_cells: int = 0
    typical_diagonal: float = 1.0
    intercept: float = 0.0  # the latest estimate
    drift: float = 0.0  # the squared size of the changes that were added to `fields`
    rough_total: float = 0.0  # Σ |change| √K over the changes that were added to `rough_fields`
    steps: int = 0  # of SMO
    step_work: float = 0.0
    factor_work: float = 0.0
