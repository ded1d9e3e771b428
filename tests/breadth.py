"""A default run makes a fixed part of each sweep, and `--campaign` makes all of it."""

import pytest

is_campaign = False  # set by conftest, before any test is imported


def part(values, *kept):
    """Each value as a parameter, of which a default run tries only those that are kept."""
    assert kept and all(value in values for value in kept), kept
    return [
        pytest.param(value, marks=() if value in kept else pytest.mark.campaign) for value in values
    ]


def count(default, *, campaign):
    return campaign if is_campaign else default
