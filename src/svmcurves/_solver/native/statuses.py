"""How a problem can end. `Status` in budget.py gives these their advice."""

CERTIFIED = 0
SETTLED = 1  # as accurate as was promised, and further digits would cost too much
ROUNDING = 2
MARGIN_UNRESOLVED = 3
INDEFINITE = 4
TIME_LIMIT = 5
ITERATION_LIMIT = 6
MEMORY_LIMIT = 7
UNSOLVED = 8  # not begun, or handed from SMO to another start; no fit ends so
SMALL = 300  # up to this many rows, full precision costs next to nothing
SMALL_GAP = 1e-10  # so they are held to this, since a small gap does not pin down every decision value
