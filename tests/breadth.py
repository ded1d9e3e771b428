"""A default run makes a fixed part of each sweep, and `--campaign` makes all of it."""

import pytest

is_campaign = False  # set by conftest, before any test is imported


def part(values, *kept, interp=(), cpu=()):
    """Each value as a parameter, of which a default run tries only those that are kept.

    Those in `interp` are kept for all but `cpu`, and those in `cpu` for all but `interp`.
    """
    named = [*kept, *interp, *cpu]
    assert named and all(value in values for value in named), named

    def marks(value):
        if value in kept or (value in interp and value in cpu):
            return ()
        if value in named:
            return pytest.mark.campaign_on("cpu" if value in interp else "interp")
        return pytest.mark.campaign

    return [pytest.param(value, marks=marks(value)) for value in values]


def interpreted(cases, *, cpu=None):
    """`interp` runs each case, and by default `cpu` runs those named, or else a third."""
    return part(cases, interp=cases, cpu=cpu or list(cases)[::3])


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
