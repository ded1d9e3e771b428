"""`confirm` says "proved" only when CrossHair has been down every path."""

import pytest

from surak_proofs import crosshair


def true(x: int) -> int:
    """post: _ >= 0"""
    return x if x > 0 else -x


def second_is_false(x: int) -> int:
    """
    post: _ >= 0
    post: _ != 123456
    """
    return x if x > 0 else -x


def raises(x: int) -> int:
    """post: True"""
    return 1 // (x - 7)


def impossible(x: int) -> int:
    """
    pre: x > 0 and x < 0
    post: False
    """
    return x


def endless_paths(x: int) -> int:
    """post: _ <= 0"""
    while x > 0:
        x -= 1
    return x


def promises_nothing(x: int) -> int:
    return x


def misspelt(x: int) -> int:
    """post: _ >="""
    return x


@pytest.mark.parametrize(
    ("function", "outcome"),
    [
        (true, "proved"),
        (second_is_false, "refuted"),
        (raises, "refuted"),
        (impossible, "vacuous"),
        (endless_paths, "unknown"),
        (promises_nothing, "unknown"),
        (misspelt, "unknown"),
    ],
)
def test_outcome(function, outcome, monkeypatch):
    monkeypatch.setattr(crosshair, "_MAX_PATHS", 20)
    assert crosshair.confirm(function).outcome == outcome
