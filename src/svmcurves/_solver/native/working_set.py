"""The variables that SMO moves, with a cache of their kernel rows in single precision."""

from svmcurves._solver.native.prelude import ABSENT, Bits, Doubles, Indices, Single, Singles, bits_of_single
from svmcurves._solver.native.variables import Variables

PADDING = 32  # of the vectors: a vectorized loop would take its remainder one value at a time
BARRED = 1e30  # the price of moving past a bound
RIDGE = 1e-6  # of the diagonal: it outweighs single precision's rounding, which could make K indefinite
_SECOND_CHANCES = 8  # slots that are passed over because a free variable is sure to need its row again
_LOWEST_RANK = -(2**31) + 1


class WorkingSet:
    """Its vectors follow the `members`."""

    variables: Variables
    members: Indices
    rows: Indices  # of the Gram operator
    size: int
    stride: int  # the size with its padding
    index_mask: Bits  # of the bits that hold a member's place
    is_in_order: bool  # whether `rows` are 0, 1, 2 and so on
    gradient: Singles  # of the negative dual objective, on the variable's side of zero, less the intercept
    rise_prices: Singles  # what a rise adds to the gradient: nothing, the tube's width at zero, or `BARRED`
    fall_prices: Singles
    diagonal: Singles
    inputs: Singles  # [panel of members, column, member]; gathered when the first row is computed
    has_inputs: bool
    cache: Singles  # [slot, member]
    capacity: int  # in slots
    slots: Indices  # where a member's row is in the cache
    owners: Indices  # and which member's each slot holds
    next_slot: int  # they are filled in a ring
    pinned: int  # the member whose row a step is using
    computed: int

    def __init__(self, variables: Variables, size: int, input_cells: int) -> None:
        memory = variables.memory
        self.variables = variables
        self.members = memory.new_indices(size + PADDING)
        self.rows = memory.new_indices(size + PADDING)
        self.slots = memory.new_indices(size)
        self.owners = memory.new_indices(size)
        self.gradient = memory.new_singles(size + PADDING)
        self.rise_prices = memory.new_singles(size + PADDING)
        self.fall_prices = memory.new_singles(size + PADDING)
        self.diagonal = memory.new_singles(size + PADDING)
        self.inputs = memory.new_singles(input_cells)

    def reset(self, size: int, diagonal: Doubles, cache: Singles, cache_cells: int) -> None:
        """Give the first `size` of the `members` an empty cache, which takes the end of these cells."""
        self.size = size
        self.stride = (size + PADDING - 1) // PADDING * PADDING
        self.capacity = min(cache_cells // self.stride, size)
        self.cache = cache
        self.next_slot = self.computed = self.pinned = 0
        self.has_inputs = False
        self.is_in_order = True
        self.index_mask = PADDING - 1
        while self.index_mask < self.stride:
            self.index_mask = 2 * self.index_mask + 1
        for k in range(size):
            self.rows[k] = self.variables.rows[self.members[k]]
            self.is_in_order &= self.rows[k] == k
            self.diagonal[k] = diagonal[self.rows[k]] * (1 + RIDGE)
            self.slots[k] = self.owners[k] = ABSENT
        for k in range(size, self.stride):
            self.rows[k] = self.rows[0]
            self.diagonal[k] = 1

    def row(self, k: int) -> Singles:
        return self.cache[self.slots[k] * self.stride :]

    def evict(self, first: int, last: int) -> None:
        for slot in range(first, last):
            if self.owners[slot] != ABSENT:
                self.slots[self.owners[slot]] = ABSENT
                self.owners[slot] = ABSENT

    def take_slots(self, wanted: Indices, count: int) -> Singles:
        """Return adjacent slots for these members' rows, with their padding cleared."""
        is_replacing = count == 1 and self.computed > self.capacity
        for chance in range(_SECOND_CHANCES + 1 if is_replacing else 0):
            owner = self.owners[self.next_slot % self.capacity]
            is_free = owner != ABSENT and self.rise_prices[owner] + self.fall_prices[owner] == 0
            if owner != self.pinned and not (is_free and chance < _SECOND_CHANCES):
                break
            self.next_slot = self.next_slot % self.capacity + 1
        first = self.next_slot if self.next_slot + count <= self.capacity else 0
        self.next_slot = first + count
        self.evict(first, self.next_slot)
        for k in range(count):
            self.slots[wanted[k]] = first + k
            self.owners[first + k] = wanted[k]
            row = self.row(wanted[k])
            for j in range(self.size, self.stride):
                row[j] = 0
        return self.cache[first * self.stride :]

    def set_prices(self, k: int) -> None:
        i = self.members[k]
        value = self.variables.dual[i]
        crossing = 2 * self.variables.tube if value == 0 else 0.0
        side = self.variables.sides[i]
        self.rise_prices[k] = crossing * (side < 0) if value < self.variables.high[i] else BARRED
        self.fall_prices[k] = crossing * (side > 0) if value > self.variables.low[i] else BARRED

    def bar_padding(self) -> None:
        for k in range(self.size, self.stride):
            self.gradient[k] = 0
            self.rise_prices[k] = self.fall_prices[k] = BARRED

    def violation(self, k: int, level: Single) -> Single:
        """Return member k's, if a free variable's gradient is `level`."""
        offset = self.gradient[k] - level
        return max(offset - self.fall_prices[k], -offset - self.rise_prices[k])

    def update_and_choose(
        self, rise: Single, risen: Singles, fall: Single, fallen: Singles, level: Single
    ) -> int:
        """Add the last step to the gradient, and return the member that gains most by rising.

        Scores count from the last `level`, to keep their digits.
        """
        gradient = self.gradient
        prices = self.rise_prices
        mask = self.index_mask
        best: Bits = _LOWEST_RANK
        k: Bits
        for k in range(Bits(self.stride)):
            value = gradient[k] + (rise * risen[k] - fall * fallen[k])
            gradient[k] = value
            best = max(best, _signed_rank(level - value - prices[k], k, mask))
        return best & mask

    def choose_partner(self, i: int, level: Single, threshold: Single) -> int:
        """Return the member whose fall gains most beside the rise of member i, to second order."""
        gradient = self.gradient
        prices = self.fall_prices
        diagonal = self.diagonal
        row = self.row(i)
        own = diagonal[i]
        mask = self.index_mask
        best: Bits = _LOWEST_RANK
        k: Bits
        for k in range(Bits(self.stride)):
            slope = gradient[k] - level - prices[k]
            best = max(best, _gain_rank(slope, own + diagonal[k] - row[k] - row[k], threshold, k, mask))
        return best & mask

    def choose_single(self, threshold: Single) -> int:
        """Return the member that gains most by moving alone."""
        mask = self.index_mask
        best: Bits = _LOWEST_RANK
        k: Bits
        for k in range(Bits(self.stride)):
            curvature = max(self.diagonal[k], -self.diagonal[k])
            best = max(best, _gain_rank(self.violation(k, 0), curvature, threshold, k, mask))
        return best & mask

    def choose_to_move(self, direction: Single) -> int:
        """Return the member that gains most by moving in this direction, or ABSENT if none can."""
        prices = self.rise_prices if direction > 0 else self.fall_prices
        mask = self.index_mask
        best: Bits = _LOWEST_RANK
        k: Bits
        for k in range(Bits(self.stride)):
            best = max(best, _signed_rank(-direction * self.gradient[k] - prices[k], k, mask))
        return best & mask if prices[best & mask] < BARRED / 2 else ABSENT


def _gain_rank(slope: Single, curvature: Single, threshold: Single, k: Bits, mask: Bits) -> Bits:
    """Rank slope² / curvature without dividing: a float's bits are its logarithm, to within 6%."""
    logarithm: Bits = bits_of_single(slope) - Bits(max(bits_of_single(curvature), Bits(0)) >> 1)
    return (logarithm & ~mask) | k if slope > threshold else Bits(_LOWEST_RANK)


def _signed_rank(score: Single, k: Bits, mask: Bits) -> Bits:
    """Return a score with its place in its last bits, so that one pass of integer maxima finds both."""
    bits = bits_of_single(score)
    ordered: Bits = bits ^ (Bits(bits >> 31) & Bits(0x7FFFFFFF))  # as integers, like the floats
    return (ordered & ~mask) | k
