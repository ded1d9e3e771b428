"""A default run makes a fixed part of each sweep, and `--campaign` makes all of it."""

import pytest

is_campaign = False  # set by conftest, before any test is imported


def part(values, *kept):
    """Each value as a parameter, of which a default run tries only those that are kept."""
    assert kept and all(value in values for value in kept), kept
    return [
        pytest.param(value, marks=() if value in kept else pytest.mark.campaign) for value in values
    ]


def rows(table, *kept):
    """As `part`, for rows of several parameters, which are kept by their numbers."""
    assert kept and all(0 <= number < len(table) for number in kept), kept
    return [
        pytest.param(*row, marks=() if number in kept else pytest.mark.campaign)
        for number, row in enumerate(table)
    ]


def devices(case, cases):
    """For a table of the front end's cases: `interp` runs each, and by default `cpu` a third."""
    is_compiled = is_campaign or list(cases).index(case) % 3 == 0
    return ("interp", "cpu") if is_compiled else ("interp",)


def count(default, *, campaign):
    return campaign if is_campaign else default
