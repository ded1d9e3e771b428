"""Comparison and selection."""

from collections.abc import Callable, Iterator
from functools import partial

from surak_models.ptx.bits import LOGIC
from surak_models.ptx.domain import Domain, Row, Value
from surak_models.ptx.floats import is_nan, literal
from surak_models.ptx.types import BITS, F32, FLOATS, INTEGERS, PRED, S32, U32, Type

Test = Callable[[Domain, Type, Value, Value], Value]


def _equal(d: Domain, t: Type, a: Value, b: Value) -> Value:
    return d.equal(t, a, b)


def _less(d: Domain, t: Type, a: Value, b: Value) -> Value:
    return d.less(t, a, b)


def _ordered(name: str, d: Domain, t: Type, a: Value, b: Value) -> Value:
    return d.compare(name, t, a, b)


def _unordered(d: Domain, t: Type, a: Value, b: Value) -> Value:
    return d.or_(PRED, is_nan(d, t, a), is_nan(d, t, b))


def _equal_or_unordered(d: Domain, t: Type, a: Value, b: Value) -> Value:
    return d.or_(PRED, d.compare("eq", t, a, b), _unordered(d, t, a, b))


def _swapped(test: Test, d: Domain, t: Type, a: Value, b: Value) -> Value:
    return test(d, t, b, a)


def _negated(test: Test, d: Domain, t: Type, a: Value, b: Value) -> Value:
    return d.not_(PRED, test(d, t, a, b))


def _tests(t: Type) -> dict[str, Test]:
    tests: dict[str, Test]
    if t.is_float:
        tests = {name: partial(_ordered, name) for name in ("eq", "lt", "le")}
        tests |= {"gt": partial(_swapped, tests["lt"]), "ge": partial(_swapped, tests["le"])}
        tests |= {"nan": _unordered, "equ": _equal_or_unordered}
        opposites = {"neu": "eq", "geu": "lt", "gtu": "le", "leu": "gt", "ltu": "ge"}
        opposites |= {"num": "nan", "ne": "equ"}
    elif t.kind == "b":
        tests, opposites = {"eq": _equal}, {"ne": "eq"}
    else:
        tests = {"eq": _equal, "lt": _less, "gt": partial(_swapped, _less)}
        opposites = {"ne": "eq", "ge": "lt", "le": "gt"}
    if t.kind == "u":
        tests |= {"lo": tests["lt"], "hi": tests["gt"]}
        opposites |= {"hs": "lo", "ls": "hi"}
    return tests | {name: partial(_negated, tests[other]) for name, other in opposites.items()}


def _combined(test: Test, logic: Test, d: Domain, t: Type, a: Value, b: Value, c: Value) -> Value:
    return logic(d, PRED, test(d, t, a, b), c)


def _pair(p: Test, q: Test, d: Domain, t: Type, *operands: Value) -> Value:
    return p(d, t, *operands), q(d, t, *operands)


def _set(test: Test, result: Type, d: Domain, t: Type, *operands: Value) -> Value:
    true = literal(d, result, 1) if result.is_float else d.constant(result, -1)
    return d.choose(test(d, t, *operands), true, d.constant(result, 0))


def _selp(d: Domain, t: Type, a: Value, b: Value, c: Value) -> Value:
    return d.choose(c, a, b)


def _slct(test: Test, d: Domain, t: Type, a: Value, b: Value, c: Value) -> Value:
    return d.choose(test(d, t, c, d.constant(t, 0)), a, b)


def _test_rows(name: str, test: Test, t: Type) -> Iterator[Row]:
    """A setp that writes `p|q` has the word `pair` after its opcode."""
    opposite = partial(_negated, test)
    forms: list[tuple[str, Test, Test, tuple[Type, ...]]] = [(name, test, opposite, (t, t))]
    for word, logic in LOGIC.items():
        both = partial(_combined, test, logic), partial(_combined, opposite, logic)
        forms.append((f"{name}.{word}", *both, (t, t, PRED)))
    for form, p, q, operands in forms:
        yield Row(f"setp.{form}.{t}", p, t, (PRED,), operands)
        yield Row(f"setp.{form}.{t} pair", partial(_pair, p, q), t, (PRED, PRED), operands)
        for result in (U32, S32, F32):
            yield Row(f"set.{form}.{result}.{t}", partial(_set, p, result), t, (result,), operands)


def rows() -> Iterator[Row]:
    slct = {by: partial(_slct, _tests(by)["ge"]) for by in (S32, F32)}
    for t in (*BITS, *INTEGERS, *FLOATS):
        for name, test in _tests(t).items():
            yield from _test_rows(name, test, t)
        yield Row(f"selp.{t}", _selp, t, (t,), (t, t, PRED))
        for by, meaning in slct.items():
            yield Row(f"slct.{t}.{by}", meaning, by, (t,), (t, t, by))
