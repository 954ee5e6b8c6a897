import pytest


def slow_after(count, cases):
    """Return parameters of which only the first `count` run in the quick tier."""
    cases = [case if isinstance(case, tuple) else (case,) for case in cases]
    return [
        pytest.param(*case, marks=[] if place < count else [pytest.mark.slow])
        for place, case in enumerate(cases)
    ]
