from tests.interface import current, recorded


def test_the_interface_is_the_recorded_one():
    now, promised = current(), recorded()
    assert sorted(promised - now) == [], "Programs written against a release rely on these."
    assert sorted(now - promised) == [], (
        "These would be kept for good. If meant, run python -m tests.interface."
    )
