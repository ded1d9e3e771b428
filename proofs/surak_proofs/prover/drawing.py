"""Random expressions, built as the prover's terms and computed by Python all over a small box."""

import itertools
import operator
import random
from collections.abc import Callable
from typing import Any, NamedTuple

from surak.prover.logic import integers, terms

Row = tuple[str, Callable[..., terms.Term], Callable[..., Any]]
"""The operands (each a number, a constant or a truth), the prover's constructor, and Python's."""

_NUMBERS = (-16, -4, -3, -2, -1, 0, 1, 2, 3, 4, 6, 7, 8, 12)


def hidden(a: int) -> int:
    """The function that the prover knows only by its bounds."""
    return a * a % 7 - 2


def wrapping(least: int, modulus: int) -> Row:
    return "n", lambda a: integers.wrap(a, least, modulus), lambda a: (a - least) % modulus + least


LINEAR: dict[str, Row] = {
    "+": ("nn", operator.add, operator.add),
    "-": ("nn", operator.sub, operator.sub),
    "narrowest -": ("nn", lambda a, b: integers.narrowest(a - b), operator.sub),
    "* k": ("nk", operator.mul, operator.mul),
    "// k": ("nk", integers.floordiv, lambda a, b: b and a // b),
    "% k": ("nk", integers.mod, lambda a, b: b and a % b),
    "masked": ("nk", lambda a, b: integers.masked(a, b.low), operator.and_),
    "min": ("nn", terms.minimum, min),
    "max": ("nn", terms.maximum, max),
    "if": ("tnn", terms.ite, lambda test, a, b: a if test else b),
    "if k": ("tkk", terms.ite, lambda test, a, b: a if test else b),
    "number": ("t", terms.number, int),
    "i3": wrapping(-4, 8),
    "u2": wrapping(0, 4),
    "u4": wrapping(0, 16),
}
EXACT: dict[str, Row] = LINEAR | {
    "*": ("nn", operator.mul, operator.mul),
    "//": ("nn", integers.floordiv, lambda a, b: b and a // b),
    "%": ("nn", integers.mod, lambda a, b: b and a % b),
    "&": ("nn", lambda a, b: integers.bitwise("and", a, b), operator.and_),
    "|": ("nn", lambda a, b: integers.bitwise("or", a, b), operator.or_),
    "^": ("nn", lambda a, b: integers.bitwise("xor", a, b), operator.xor),
}
EVERY: dict[str, Row] = EXACT | {
    "hidden": ("n", lambda a: terms.apply("hidden", [a], -2, 4), hidden)
}
TRUTHS: dict[str, Row] = {
    "<": ("nn", operator.lt, operator.lt),
    "<=": ("nn", operator.le, operator.le),
    "==": ("nn", terms.equal, operator.eq),
    "!=": ("nn", lambda a, b: ~terms.equal(a, b), operator.ne),
    "and": ("tt", operator.and_, operator.and_),
    "or": ("tt", operator.or_, operator.or_),
    "not": ("t", operator.invert, operator.not_),
    "iff": ("tt", terms.equal, operator.eq),
    "implies": ("tt", terms.implies, lambda a, b: not a or b),
    "either": ("ttt", terms.ite, lambda test, a, b: a if test else b),
}


class Drawn(NamedTuple):
    """An expression as the prover built it, and as Python computed it at each point."""

    term: terms.Term
    values: list[Any]
    text: str


class Box:
    """Three symbols with small ranges, and random expressions of them."""

    def __init__(
        self,
        seed: int,
        table: dict[str, Row],
        unknown: Callable[[str, int, int], terms.Term] = terms.symbol,
    ) -> None:
        self.rng, self.table = random.Random(seed), table
        lows = [self.rng.choice((-9, -3, -1, 0, 0, 1, 6)) for _ in "xyz"]
        spans = [range(low, low + self.rng.randint(2, 5)) for low in lows]
        self.points = [dict(zip("xyz", at, strict=True)) for at in itertools.product(*spans)]
        self.symbols = [
            Drawn(unknown(name, span[0], span[-1]), [at[name] for at in self.points], name)
            for name, span in zip("xyz", spans, strict=True)
        ]
        self._drawn: dict[str, list[Drawn]] = {"n": [], "t": []}

    def constant(self, value: int) -> Drawn:
        return Drawn(terms.constant(value), [value] * len(self.points), str(value))

    def draw(self, sort: str, depth: int) -> Drawn:
        """Earlier expressions come up again, as most simplifications need a part twice."""
        rng = self.rng
        if sort == "k" or (sort == "n" and rng.random() < 0.12):
            return self.constant(rng.choice(_NUMBERS))
        if sort == "n" and depth <= 0:
            return rng.choice(self.symbols)
        if self._drawn[sort] and rng.random() < 0.2:
            return rng.choice(self._drawn[sort])
        table = self.table if sort == "n" else TRUTHS
        name = rng.choice(list(table)[: 4 if depth <= 0 else None])
        sorts, build, compute = table[name]
        args, columns, texts = zip(*(self.draw(s, depth - 1) for s in sorts), strict=True)
        drawn = Drawn(build(*args), list(map(compute, *columns)), f"{name}({', '.join(texts)})")
        self._drawn[sort].append(drawn)
        return drawn

    def split(self, a: Drawn, b: Drawn) -> Drawn:
        """A comparison of a - b with a value that it takes, so that it mostly cuts the box."""
        differences = list(map(operator.sub, a.values, b.values))
        name, cut = self.rng.choice(("<", "<=", "<=", "==", "!=")), self.rng.choice(differences)
        _, build, compute = TRUTHS[name]
        values = [compute(difference, cut) for difference in differences]
        return Drawn(build(a.term - b.term, cut), values, f"{a.text} - {b.text} {name} {cut}")
