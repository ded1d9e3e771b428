"""Which values of a run a relaxed device may get wrong, given the flaws measured on it.

A value that meets a flaw becomes `UNSURE`, and so does whatever is computed from it. Once such a
value would steer a branch, an index or a fault, nothing about the run is sure.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NoReturn, TypeAlias

from surak_models import operations
from surak_models.kernels.tree import Value
from surak_models.operations import meanings
from surak_models.operations.scalars import FLOATS, INTEGERS, SIGNED

Flaws: TypeAlias = frozenset[tuple[str, str]]
"""Each with the type that it was found in."""

_LEAST_NORMAL = {"f32": 2.0**-126, "f64": 2.0**-1022}
_ARITHMETIC = ("add", "sub", "mul", "div")
_OPERATIONS = {
    "rounding": ("add", "sub", "mul", "mod", "floordiv", "fmod"),
    "signs": ("neg", "abs", "copysign", "mod", "floordiv", "fmod", "isinf", "isfinite"),
    "comparison": (*"eq ne lt le gt ge min max isnan isinf isfinite mod floordiv".split(),),
    "whole numbers": ("floor", "ceil", "trunc", "round", "floordiv", "to_int"),
    "division": ("div", "floordiv"),
    "sqrt": ("sqrt",),
    "fma": ("fma",),
    "reassociation": ("floordiv",),
}


class Swayed(Exception):
    """An unsure value decides what a thread does."""


class Unsure:
    def _sway(self, *others: object) -> NoReturn:
        raise Swayed

    __bool__ = __index__ = __eq__ = __lt__ = __le__ = __gt__ = __ge__ = _sway
    __add__ = __radd__ = __rsub__ = __rxor__ = __lshift__ = _sway

    def __repr__(self) -> str:
        return "UNSURE"

    def __reduce__(self) -> str:
        return "UNSURE"


UNSURE = Unsure()


def any_unsure(values: Sequence[Value]) -> bool:
    return any(value is UNSURE for value in values)


def check_cannot_fault(name: str, t: str, operands: Sequence[Value], trap: bool) -> None:
    """Of an operation that has an unsure operand."""
    divides = t in INTEGERS and name in meanings.FAULTS
    if (divides and operands[1] <= 0) or (trap and t in SIGNED and name in meanings.OVERFLOWS):
        raise Swayed


class Doubts:
    """Where a value came from is told by the value alone, which errs on the side of doubt."""

    def __init__(self, flaws: Flaws = frozenset()) -> None:
        self._flaws = flaws
        self._products: set[float] = set()
        self._computed: set[float] = set()

    def result(self, name: str, t: str, operands: Sequence[Value], result: Value) -> Value:
        if not self._flaws or t not in FLOATS:
            return result
        is_spoiled = self._any(t, self._of_operation(name, t, operands, result))
        if name in _ARITHMETIC:
            self._computed.add(abs(result))
        if name == "mul":
            self._products.add(abs(result))
        return UNSURE if is_spoiled else result

    def cast(self, source: str, target: str, value: Value, result: Value) -> Value:
        if not self._flaws:
            return result
        if target in INTEGERS or target == "bool":
            return self.result("ne" if target == "bool" else "to_int", source, [value], result)
        met = [(flaw, source) for flaw in _of_values(source, [value], [])]
        met += [(flaw, target) for flaw in _of_values(target, [], [result])]
        if source in INTEGERS:
            met += [("int to float", "f32" if target == "f16" else target)] * (result != value)
        if source == "f64":
            met.append(("narrowing", "f64"))
        if "f16" in (source, target):
            met.append(("narrowing" if target == "f16" else "widening", "f16"))
        return result if self._flaws.isdisjoint(met) else UNSURE

    def check_comparable(self, value: Value) -> None:
        """For a scalar or an aggregate, whose types are not at hand."""
        for part in value if isinstance(value, tuple) else ():
            self.check_comparable(part)
        if isinstance(value, float) and any_unsure(
            [self.result("eq", t, [value], 0) for t in FLOATS]
        ):
            raise Swayed

    def _any(self, t: str, flaws: Iterator[str]) -> bool:
        return any((flaw, t) in self._flaws for flaw in flaws)

    def _of_operation(
        self, name: str, t: str, operands: Sequence[Value], result: Value
    ) -> Iterator[str]:
        yield from (flaw for flaw, names in _OPERATIONS.items() if name in names)
        results = [result] if isinstance(result, float) else []
        if name in ("mod", "floordiv"):
            results += [operations.apply(step, t, *operands) for step in ("fmod", "div")]
        yield from _of_values(t, operands, results)
        sizes = [abs(operand) for operand in operands]
        if name in ("add", "sub") and not self._products.isdisjoint(sizes):
            yield "contraction"
        if name in _ARITHMETIC and not self._computed.isdisjoint(sizes):
            yield from ("reassociation", "algebra")


def _of_values(t: str, operands: Sequence[float], results: Sequence[float]) -> Iterator[str]:
    if t not in FLOATS:
        return
    if any(0 < abs(x) < _LEAST_NORMAL[t] for x in operands):
        yield "subnormal inputs"
    if any(0 < abs(x) <= _LEAST_NORMAL[t] for x in results):  # it may have been rounded up to that
        yield "subnormal results"
    if any(map(math.isnan, (*operands, *results))):
        yield from ("NaN", "identities")
    if any(map(math.isinf, (*operands, *results))):
        yield "infinity"
    if 0 in results:
        yield from ("signed zero", "identities")
