"""The typing rules. Each checks one construct, and gives it back with its conversions explicit."""

from collections.abc import Iterator, Mapping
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
    source: s.Program  # folded
    types: dict[Key, Type]
    body: s.Block  # with its conversions explicit

    @property
    def variables(self) -> dict[str, Type]:
        return {name: type_ for name, type_ in self.types.items() if isinstance(name, str)}


def check(program: s.Program) -> Checked:
    """Raises IllTyped."""
    program = replace(program, body=fold(program.body))
    types = infer(program)
    held = (type_ for key, type_ in types.items() if isinstance(key, str | s.Literal | s.For))
    _need(not any(map(rules.is_clash, held)), "two types meet that need a cast")
    checker = Checker(types, program.arrays)
    body, _ = checker.block(program.body, frozenset(program.parameters))
    _keep_first_types(checker, program)
    return Checked(program, types, body)


def _keep_first_types(checker: "Checker", program: s.Program) -> None:
    """A variable has the type of its first assignments, except that f16 may become f32."""
    everything = frozenset(name for name in checker.types if isinstance(name, str))
    firsts: dict[str, Type] = dict(program.parameters)
    for node in _first_assignments(program.body, set(program.parameters)):
        if isinstance(node, s.For):
            type_ = checker.types[node]
        elif node.annotation is None:
            type_ = checker.expression(node.value, everything).type
        else:
            type_ = node.annotation
        firsts[node.name] = rules.unify(firsts.get(node.name, type_), type_)
    for name, type_ in firsts.items():
        _need(checker.types[name] in (type_, rules.computed(type_)), "a variable has one type")


def _first_assignments(block: s.Block, earlier: set[str]) -> Iterator[s.Assign | s.For]:
    """Those with no other on a path that leads to them. Each arm of an `if` may have one."""
    for node in block:
        if isinstance(node, s.Assign | s.For) and node.name not in earlier:
            earlier.add(node.name)
            yield node
        if isinstance(node, s.While | s.For):
            yield from _first_assignments(node.body, earlier)
        elif isinstance(node, s.If):
            in_then = set(earlier)
            yield from _first_assignments(node.then, in_then)
            yield from _first_assignments(node.otherwise, earlier)
            earlier |= in_then


def _need(holds: bool, rule: str) -> None:
    if not holds:
        raise IllTyped(rule)


def _surely_runs(loop: s.For) -> bool:
    start, stop = loop.start, loop.stop
    return isinstance(start, s.Literal) and isinstance(stop, s.Literal) and start.value < stop.value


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
                _need(rules.fits(value, type_), "a literal does not fit its type")
                return Typed(s.Constant(type_, value), type_)
            case s.Variable(name):
                _need(name in assigned, "a variable may be unassigned")
                return Typed(node, self.types[name])
            case s.Load(array, index):
                return Typed(s.Load(array, self._index(index, assigned)), self.arrays[array])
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
                type_ = self.types[node]
                _need(rules.is_integer(type_), "an integer is needed")
                _need(rules.converts(type_, self.types[name]), "a conversion needs a cast")
                start, stop = self._as(type_, start, assigned), self._as(type_, stop, assigned)
                body, after = self.block(body, assigned | {name})
                return s.For(name, start, stop, body), after if _surely_runs(node) else assigned

    def block(self, block: s.Block, assigned: frozenset[str]) -> tuple[s.Block, frozenset[str]]:
        checked = []
        for statement in block:
            statement, assigned = self.statement(statement, assigned)
            checked.append(statement)
        return tuple(checked), assigned
