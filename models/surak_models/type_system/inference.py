"""Proposing a type for each variable and each literal. It never fails; the checker may."""

from collections import defaultdict
from functools import reduce
from typing import TypeAlias

from surak_models.type_system import rules
from surak_models.type_system import syntax as s
from surak_models.type_system.rules import ANY_FLOAT, ANY_INTEGER, BOOL, F16, F32, Type

Key: TypeAlias = str | s.Expression
"""A variable's name, or any other expression."""


def infer(program: s.Program) -> dict[Key, Type]:
    inference = _Inference(program)
    inference.flow_forwards()
    for statement in s.statements(program.body):
        inference.note_uses(statement)
    return inference.settle()


def literal_type(value: bool | int | float) -> Type:
    if isinstance(value, bool):
        return BOOL
    return ANY_INTEGER if isinstance(value, int) else ANY_FLOAT


class _Inference:
    def __init__(self, program: s.Program) -> None:
        self.program = program
        self.types: dict[Key, Type] = dict(program.parameters.items())
        self.groups: dict[Key, set[Key]] = {}  # what is open, and must share a type
        self.asked: dict[Key, list[Type]] = defaultdict(list)

    def flow_forwards(self) -> None:
        """Give each variable the type that the values assigned to it call for."""
        values: dict[str, list[s.Expression]] = defaultdict(list)
        for statement in s.statements(self.program.body):
            if isinstance(statement, s.Assign | s.For):
                name, value = statement.name, _assigned(statement)
                if name not in self.types:
                    annotation = statement.annotation if isinstance(statement, s.Assign) else None
                    self.types[name] = annotation or self.guess(value)
                    if annotation is None:
                        values[name] = []
                if name in values:
                    values[name].append(value)
        starts, before = dict(self.types), None
        while before != self.types:
            before = dict(self.types)
            for name, assigned in values.items():
                found = _variable_type(starts[name], [self.guess(value) for value in assigned])
                self.types[name] = rules.unify(self.types[name], found)

    def guess(self, node: s.Expression) -> Type:
        """The type of an expression, as far as its parts say."""
        match node:
            case s.Literal(value):
                return literal_type(value)
            case s.Variable(name):
                return self.types.get(name, BOOL)
            case s.Load(array):
                return self.program.arrays[array]
            case s.Cast(type_):
                return type_
            case s.Operation(operator):
                return rules.result_type(operator, self._meeting(node))
            case s.Conditional(_, then, otherwise):
                return rules.unify(self.guess(then), self.guess(otherwise))
        raise ValueError(f"{node} is not folded source")

    def _meeting(self, node: s.Operation) -> Type:
        first, last = self.guess(node.operands[0]), self.guess(node.operands[-1])
        return rules.operand_type(node.operator, first, last)

    def note_uses(self, statement: s.Statement) -> None:
        match statement:
            case s.Assign(name) | s.For(name):
                values = [statement.value] if isinstance(statement, s.Assign) else _ends(statement)
                for value in values:
                    self._use(value, self.types[name], name)
            case s.Store(array, index, value):
                self._use(index, BOOL)
                self._use(value, self.program.arrays[array])
            case s.If(test) | s.While(test):
                self._use(test, BOOL)

    def _use(self, node: s.Expression, wanted: Type, user: Key | None = None) -> None:
        """Note that `user` converts the expression to `wanted`. BOOL asks for nothing."""
        key, type_ = node.name if isinstance(node, s.Variable) else node, self.guess(node)
        if isinstance(node, s.Literal) and rules.is_open(type_) and rules.converts(type_, wanted):
            type_ = wanted
        self.types[key] = type_
        if rules.is_open(type_) and type_ == wanted and user is not None:
            self._tie(key, user)
        elif type_.kind == rules.FLOATING or wanted.kind != rules.FLOATING:
            self.asked[key].append(wanted)
        match node:
            case s.Load(_, index):
                self._use(index, BOOL)
            case s.Cast(target, operand):
                self._use(operand, target if isinstance(operand, s.Literal) else BOOL)
            case s.Operation(_, operands):
                self.types[node] = self._meeting(node)
                for operand in operands:
                    self._use(operand, self.types[node], node)
            case s.Conditional(test, then, otherwise):
                self._use(test, BOOL)
                self._use(then, type_, node)
                self._use(otherwise, type_, node)

    def _tie(self, a: Key, b: Key) -> None:
        group = self.groups.get(a, {a}) | self.groups.get(b, {b})
        self.groups.update(dict.fromkeys(group, group))

    def settle(self) -> dict[Key, Type]:
        settled = dict(self.types)
        for key, type_ in self.types.items():
            if rules.is_open(type_):
                group = self.groups.get(key, {key})
                asked = reduce(rules.unify, (t for each in group for t in self.asked[each]), BOOL)
                settled[key] = rules.settle(type_, asked, any(isinstance(k, str) for k in group))
        return settled


def _ends(loop: s.For) -> list[s.Expression]:
    return [loop.start, loop.stop]


def _assigned(statement: s.Assign | s.For) -> s.Expression:
    if isinstance(statement, s.Assign):
        return statement.value
    return s.Operation("min", (statement.start, statement.stop))


def _variable_type(start: Type, assigned: list[Type]) -> Type:
    """`start` is the type of the first value, before any later assignment is looked at."""
    if not rules.is_open(start):
        return F32 if assigned[0] == F16 and F32 in assigned else assigned[0]
    common = rules.computed(reduce(rules.unify, assigned))
    return common if rules.is_open(common) else rules.settle(common, common, is_variable=True)
