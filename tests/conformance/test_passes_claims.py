"""Every pass has a claim, and what the solver cannot reach of `fold` agrees with the model."""

import itertools
import pkgutil
import tomllib
from pathlib import Path

import pytest

from surak import passes
from surak.ir import nodes as ir
from surak.ir.types import BOOL, F16, FLOATS, INTEGERS
from surak.passes.fold import fold
from surak_models import operations

CLAIMS = Path(__file__).parents[2] / "ledger" / "claims"


def linked_modules():
    claims = (
        c
        for file in CLAIMS.glob("*.toml")
        for c in tomllib.loads(file.read_text()).get("claim", ())
    )
    links = (link for claim in claims for link in claim.get("link", ()))
    return {symbol.partition(":")[0] for link in links for symbol in link["production"]}


@pytest.mark.parametrize("name", [m.name for m in pkgutil.iter_modules(passes.__path__)])
def test_a_claim_is_linked_to_the_pass(name):
    assert f"surak.passes.{name}" in linked_modules()


def near_ties(type_):
    """Numbers beside each point halfway between two floats, where rounding twice goes wrong."""
    ties = (2**top + 2 ** (top - digits) for digits in (11, 24, 53) for top in range(digits, 64))
    near = (sign * (tie + step) for tie in ties for sign in (1, -1) for step in (-1, 0, 1))
    return [
        n for n in (0, 1, 65519, 65520, type_.min, type_.max, *near) if type_.min <= n <= type_.max
    ]


def test_a_folded_cast_to_float_rounds_once():
    folded = 0
    for source, target in itertools.product((BOOL, *INTEGERS), (*FLOATS, F16)):
        for number in (False, True) if source is BOOL else near_ties(source):
            result = fold(ir.Op("cast", (ir.Const(number, source),), target))
            if isinstance(result, ir.Const):
                folded += 1
                expected = operations.cast(source.name, target.name, number)
                assert result == ir.Const(expected, target), (number, source, target)
    assert folded > 1000
