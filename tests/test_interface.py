import pytest

from tests.interface import RECORD, snapshot


@pytest.mark.slow
def test_the_interface_is_that_of_the_snapshot():
    advice = "If this is meant, run python -m tests.interface. A lost line needs a step in CHANGELOG.md."
    assert snapshot().splitlines() == RECORD.read_text(encoding="utf-8").splitlines(), advice
