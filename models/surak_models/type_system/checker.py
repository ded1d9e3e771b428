"""The typing rules. Each checks one construct, and gives it back with its conversions explicit."""

import math
import struct
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from surak_models.type_system import rules
from surak_models.type_system import syntax as s
from surak_models.type_system.folding import fold
from surak_models.type_system.inference import Key, infer
from surak_models.type_system.rules import BOOL, IllTyped, Type


class Typed(NamedTuple):
    node: s.Expression
    type: Type


class Checked(NamedTuple):
    program: s.Program
    variables: dict[str, Type]


def check(program: s.Program) -> Checked:
    """Raises IllTyped."""
    program = replace(program, body=fold(program.body))
    types = infer(program)
    body, _ = Checker(types, program.arrays).block(program.body, frozenset(program.parameters))
    variables = {name: type_ for name, type_ in types.items() if isinstance(name, str)}
    return Checked(replace(program, body=body), variables)


def fits(value: bool | int | float, type_: Type) -> bool:
    if type_.kind == rules.FLOATING:
        code = {16: "e", 32: "f", 64: "d"}[type_.bits]
        try:
            (rounded,) = struct.unpack(f"<{code}", struct.pack(f"<{code}", float(value)))
        except OverflowError:
            return False
        return bool(rounded != 0 or value == 0)
    if isinstance(value, float):
        return False
    half: int = 2 ** (type_.bits - 1)
    return -half <= value < half if type_.kind == rules.SIGNED else 0 <= value < 2 * half


def _need(holds: bool, rule: str) -> None:
    if not holds:
        raise IllTyped(rule)


def coerce(value: Typed, target: Type) -> s.Expression:
    _need(not rules.is_clash(target), "two types meet that need a cast")
    _need(rules.converts(value.type, target), "a conversion needs a cast")
    return value.node if value.type == target else s.Convert(target, value.node)


@dataclass
class Checker:
    """Each method takes the names that are surely assigned where its construct stands."""

    types: Mapping[Key, Type]
    arrays: Mapping[str, Type]

    def expression(self, node: s.Expression, assigned: frozenset[str]) -> Typed:
        match node:
            case s.Literal(value):
                type_ = self.types[node]
                _need(not rules.is_clash(type_), "two types meet that need a cast")
                _need(fits(value, type_), "a literal does not fit its type")
                return Typed(s.Constant(type_, value), type_)
            case s.Variable(name):
                _need(name in assigned, "a variable may be unassigned")
                return Typed(node, self.types[name])
            case s.Load(array, index):
                return Typed(s.Load(array, self._index(index, assigned)), self.arrays[array])
            case s.Cast(type_, s.Literal(float() as value)) if rules.is_integer(type_):
                _need(math.isfinite(value), "a literal does not fit its type")
                _need(fits(int(value), type_), "a literal does not fit its type")
                return Typed(s.Constant(type_, int(value)), type_)
            case s.Cast(type_, operand):
                return Typed(s.Cast(type_, self.expression(operand, assigned).node), type_)
            case s.Operation(operator, operands):
                values = [self.expression(operand, assigned) for operand in operands]
                common = rules.operand_type(operator, values[0].type, values[-1].type)
                converted = tuple(coerce(value, common) for value in values)
                _need(rules.accepts(operator, common), "an operator does not take this type")
                return Typed(s.Operation(operator, converted), rules.result_type(operator, common))
            case s.Conditional(test, then, otherwise):
                test = self._as(BOOL, test, assigned)
                a, b = self.expression(then, assigned), self.expression(otherwise, assigned)
                common = rules.unify(a.type, b.type)
                return Typed(s.Conditional(test, coerce(a, common), coerce(b, common)), common)
        raise ValueError(f"{node} is not folded source")

    def _as(self, type_: Type, node: s.Expression, assigned: frozenset[str]) -> s.Expression:
        return coerce(self.expression(node, assigned), type_)

    def _index(self, node: s.Expression, assigned: frozenset[str]) -> s.Expression:
        index = self.expression(node, assigned)
        _need(rules.is_integer(index.type), "an integer is needed")
        return index.node

    def statement(
        self, node: s.Statement, assigned: frozenset[str]
    ) -> tuple[s.Statement, frozenset[str]]:
        """The statement, and the names that are surely assigned after it."""
        match node:
            case s.Assign(name, value, annotation):
                _need(annotation in (None, self.types[name]), "a variable has one type")
                value = self._as(self.types[name], value, assigned)
                return s.Assign(name, value), assigned | {name}
            case s.Store(array, index, value):
                value = self._as(self.arrays[array], value, assigned)
                return s.Store(array, self._index(index, assigned), value), assigned
            case s.If(test, then, otherwise):
                then, after_then = self.block(then, assigned)
                otherwise, after_otherwise = self.block(otherwise, assigned)
                test = self._as(BOOL, test, assigned)
                return s.If(test, then, otherwise), after_then & after_otherwise
            case s.While(test, body):
                body, _ = self.block(body, assigned)
                return s.While(self._as(BOOL, test, assigned), body), assigned
            case s.For(name, start, stop, body):
                type_ = self.types[name]
                _need(rules.is_integer(type_), "an integer is needed")
                start, stop = self._as(type_, start, assigned), self._as(type_, stop, assigned)
                body, _ = self.block(body, assigned | {name})
                return s.For(name, start, stop, body), assigned

    def block(self, block: s.Block, assigned: frozenset[str]) -> tuple[s.Block, frozenset[str]]:
        checked = []
        for statement in block:
            statement, assigned = self.statement(statement, assigned)
            checked.append(statement)
        return tuple(checked), assigned
