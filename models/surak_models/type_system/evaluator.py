"""Runs a checked program on values that carry their type as a tag.

It knows nothing of the typing rules. It gets stuck where a tag is wrong, a variable has no value,
or an implicit conversion would change the value. A fault is an outcome, and is not being stuck.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from surak_models import operations
from surak_models.operations.scalars import FLOATS, INTEGERS, NUMBERS, SCALARS
from surak_models.operations.values import VALUES
from surak_models.type_system import syntax as s

_GIVE_TRUTH = ("eq", "ne", "lt", "le", "gt", "ge")
_DOMAINS = {
    **dict.fromkeys(("add", "sub", "mul", "floordiv", "mod", "pow"), NUMBERS),
    **dict.fromkeys(("min", "max", "neg", "abs"), NUMBERS),
    **dict.fromkeys(_GIVE_TRUTH, ("bool", *NUMBERS)),
    **dict.fromkeys(("and", "or", "xor", "invert"), ("bool", *INTEGERS)),
    **dict.fromkeys(("shl", "shr"), INTEGERS),
    "div": FLOATS,
}


class Stuck(Exception):
    """The program has no meaning from here on."""


class Fault(Exception):
    """A zero divisor, a negative exponent, or an index out of bounds."""


class Value(NamedTuple):
    tag: str
    payload: Any


def survives(value: Value, target: str) -> Any:
    """Whether the value is the same number in the target type."""
    source, before = value
    after = operations.cast(source, target, before)
    comes_back = operations.same(source, before, operations.cast(target, source, after))
    was_negative = operations.apply("lt", source, before, 0)
    keeps_sign = operations.apply(
        "eq", "bool", was_negative, operations.apply("lt", target, after, 0)
    )
    return comes_back & keeps_sign


@dataclass
class Machine:
    """`require` and `decide` are the only places where a payload steers the run."""

    slots: Mapping[str, str]  # the tag that each variable has room for
    variables: dict[str, Value]
    arrays: dict[str, list[Value]]

    def require(self, condition: Any, why: str) -> None:
        if not condition:
            raise Stuck(why)

    def decide(self, condition: Any) -> bool:
        return bool(condition)

    def evaluate(self, node: s.Expression) -> Value:
        match node:
            case s.Constant(type_, number):
                t = SCALARS[type_.name]
                whole = not isinstance(number, float) and t.lowest <= number <= t.highest
                self.require(t.is_float or whole, "a constant is outside its type")
                return Value(t.name, VALUES.constant(t, number))
            case s.Variable(name):
                self.require(name in self.variables, "a variable has no value")
                return self.variables[name]
            case s.Load(array, index):
                return self.arrays[array][self._position(array, index)]
            case s.Cast(type_, operand):
                return self.cast(self.evaluate(operand), type_.name)
            case s.Convert(type_, operand):
                return self.convert(self.evaluate(operand), type_.name)
            case s.Operation(operator, operands):
                return self._operate(operator, [self.evaluate(operand) for operand in operands])
            case s.Conditional(test, then, otherwise):
                return self.evaluate(then if self._test(test) else otherwise)
        raise Stuck("an expression was not checked")

    def cast(self, value: Value, target: str) -> Value:
        return Value(target, operations.cast(value.tag, target, value.payload))

    def convert(self, value: Value, target: str) -> Value:
        """Only an integer that becomes a float may be rounded."""
        if not (value.tag in INTEGERS and SCALARS[target].is_float):
            self.require(survives(value, target), "an implicit conversion loses a value")
        return self.cast(value, target)

    def _operate(self, operator: str, operands: list[Value]) -> Value:
        tag = operands[0].tag
        self.require(all(each.tag == tag for each in operands), "operands differ in tag")
        self.require(tag in _DOMAINS[operator], "an operator has no meaning on this tag")
        result = "bool" if operator in _GIVE_TRUTH else tag
        return Value(result, self.compute(operator, tag, [each.payload for each in operands]))

    def compute(self, operator: str, tag: str, payloads: list[Any]) -> Any:
        if operator == "pow" and tag in FLOATS:
            return _float_power(tag, *payloads)
        name = {"pow": "power", "invert": "not"}.get(operator, operator)
        if self.decide(operations.faults(name, tag, *payloads)):
            raise Fault(operator)
        return operations.apply(name, tag, *payloads)

    def _test(self, node: s.Expression) -> bool:
        tag, payload = self.evaluate(node)
        self.require(tag == "bool", "a test is not a bool")
        return self.decide(payload)

    def _integer(self, node: s.Expression) -> Value:
        value = self.evaluate(node)
        self.require(value.tag in INTEGERS, "an index or a bound is not an integer")
        return value

    def _position(self, array: str, index: s.Expression) -> int:
        value = self._integer(index)
        if isinstance(index, s.Constant) and index.value < 0:
            value = Value(value.tag, value.payload + len(self.arrays[array]))
        for position in range(len(self.arrays[array])):
            if self.decide(self.compute("eq", value.tag, [value.payload, position])):
                return position
        raise Fault("index")

    def _assign(self, name: str, value: Value) -> None:
        self.require(value.tag == self.slots[name], "a variable has no room for this tag")
        self.variables[name] = value

    def run(self, block: s.Block) -> None:
        for statement in block:
            self.execute(statement)

    def execute(self, node: s.Statement) -> None:
        match node:
            case s.Assign(name, value):
                self._assign(name, self.evaluate(value))
            case s.Store(array, index, value):
                stored, elements = self.evaluate(value), self.arrays[array]
                self.require(stored.tag == elements[0].tag, "an array has no room for this tag")
                elements[self._position(array, index)] = stored
            case s.If(test, then, otherwise):
                self.run(then if self._test(test) else otherwise)
            case s.While(test, body):
                while self._test(test):
                    self.run(body)
            case s.For(name, start, stop, body):
                count, end = self._integer(start), self._integer(stop)
                while self.decide(self._operate("lt", [count, end]).payload):
                    self._assign(name, self.convert(count, self.slots[name]))
                    self.run(body)
                    count = self._operate("add", [count, Value(count.tag, 1)])


def _float_power(tag: str, base: float, exponent: float) -> Any:
    """Some value of the type. The bits of `sk.pow` are not modelled."""
    try:
        return VALUES.constant(SCALARS[tag], math.pow(base, exponent))
    except (OverflowError, ValueError):
        return math.nan
