"""Proposing a type for each variable and each literal. It never fails; the checker may.

Types first flow forwards, from values to what is made of them. What literals leave open then takes
the type that its uses ask for: integers first, since the width of a quotient depends on theirs.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import reduce
from typing import TypeAlias

from surak_models.type_system import rules
from surak_models.type_system import syntax as s
from surak_models.type_system.rules import ANY_FLOAT, ANY_INTEGER, BOOL, F16, F32, I32, Type

Key: TypeAlias = str | s.Expression | s.For
"""What has a type: a variable by its name, any other expression, or a loop for its counter."""

_WIDE = Type(rules.SIGNED, 0)  # an open integer that will have 32 bits or more
_NARROWEST_FIRST = sorted(filter(rules.is_integer, rules.TYPES), key=lambda t: (t.bits, -t.kind))


def infer(program: s.Program) -> dict[Key, Type]:
    inference = _Inference(program)
    inference.flow_forwards()
    inference.close(rules.is_integer, inference.integer_for)
    inference.flow_forwards()
    inference.knows_integers = True
    inference.flow_forwards()
    inference.close(ANY_FLOAT.__eq__, inference.float_for)
    return inference.types


def _meet(a: Type, b: Type) -> Type:
    """`unify`, for types that may be open."""
    if {a, b} == {ANY_FLOAT, F16}:
        return F32
    if _WIDE in (a, b):
        other = b if a == _WIDE else a
        return other if other.kind == rules.FLOATING or other.bits >= 32 else _WIDE
    return rules.unify(a, b)


def _is_integer_literal(key: Key) -> bool:
    return isinstance(key, s.Literal) and type(key.value) is int


class _Inference:
    def __init__(self, program: s.Program) -> None:
        self.arrays = program.arrays
        self.types: dict[Key, Type] = dict(program.parameters.items())
        self.parts: dict[Key, list[Key]] = {}  # what meets in each thing whose type is inferred
        self.uses: list[tuple[Key, Key | Type]] = []  # each value, and what it is converted to
        self.whole_numbers: set[Key] = set()  # indices, and the results of bit operations
        self.knows_integers = False
        for statement in s.statements(program.body):
            self._statement(statement)

    def _statement(self, node: s.Statement) -> None:
        match node:
            case s.Assign(name, value, annotation):
                if annotation is not None:
                    self.types.setdefault(name, annotation)
                self._assign(name, self._expression(value))
            case s.Store(array, index, value):
                self.whole_numbers.add(self._expression(index))
                self._convert(self._expression(value), self.arrays[array])
            case s.If(test) | s.While(test):
                self._expression(test)
            case s.For(name, start, stop):
                self._made_of(node, _WIDE, map(self._expression, (start, stop)))
                self._assign(name, node)

    def _assign(self, name: str, value: Key) -> None:
        if name in self.parts or name not in self.types:
            self._made_of(name, BOOL, [value])
        else:
            self._convert(value, self.types[name])

    def _convert(self, value: Key, type_: Type) -> None:
        if type_ == F16 and isinstance(value, s.Literal) and self.types[value] == ANY_FLOAT:
            self.types[value] = F16  # nothing else that is an open float can become one
        self.uses.append((value, type_))

    def _made_of(self, key: Key, least: Type, parts: Iterable[Key]) -> None:
        parts = list(parts)
        self.types.setdefault(key, least)
        self.parts.setdefault(key, []).extend(parts)
        self.uses += [(part, key) for part in parts]

    def _expression(self, node: s.Expression) -> Key:
        match node:
            case s.Variable(name):
                return name
            case _ if node in self.types:
                pass  # `and` and `or` use their first operand twice
            case s.Literal(value):
                self.types[node] = {bool: BOOL, int: ANY_INTEGER, float: ANY_FLOAT}[type(value)]
            case s.Load(array, index):
                self.whole_numbers.add(self._expression(index))
                self.types[node] = self.arrays[array]
            case s.Cast(type_, operand):
                self.types[node], key = type_, self._expression(operand)
                if isinstance(operand, s.Literal):
                    is_direct = rules.converts(self.types[key], type_)
                    self._convert(key, type_ if is_direct else rules.F64)
            case s.Operation("div", operands):
                self._divide(node, [self._expression(operand) for operand in operands])
            case s.Operation(operator, operands):
                self._made_of(node, BOOL, map(self._expression, operands))
                if operator in rules.BITWISE + rules.ON_INTEGERS:
                    self.whole_numbers.add(node)
            case s.Conditional(test, then, otherwise):
                self._expression(test)
                self._made_of(node, BOOL, map(self._expression, (then, otherwise)))
        return node

    def _divide(self, node: s.Operation, operands: list[Key]) -> None:
        """The operands' common type sets the width, in which an integer literal has no say."""
        common = s.Operation("min", node.operands)
        self._made_of(common, BOOL, [key for key in operands if not _is_integer_literal(key)])
        self._made_of(node, ANY_FLOAT, [common])
        self.uses += [(operand, node) for operand in operands]

    def _gives(self, key: Key) -> Type:
        """An operation's entry in `types` is the type of its operands."""
        type_ = self.types.get(key, BOOL)
        return rules.result_type(key.operator, type_) if isinstance(key, s.Operation) else type_

    def flow_forwards(self) -> None:
        before = None
        while before != self.types:
            before = dict(self.types)
            for key in self.parts:
                is_quotient = isinstance(key, s.Operation) and key.operator == "div"
                self.types[key] = self._quotient(key) if is_quotient else self._holding(key)

    def _quotient(self, key: Key) -> Type:
        (meeting,) = self.parts[key]
        common = self.types[meeting] if self.parts[meeting] else ANY_FLOAT
        is_known = self.knows_integers or common.kind == rules.FLOATING
        return rules.operand_type("div", common, common) if is_known else ANY_FLOAT

    def _holding(self, key: Key) -> Type:
        parts = [self._gives(part) for part in self.parts[key]]
        if isinstance(key, str) and parts[0] == ANY_INTEGER:
            parts = [_WIDE, *parts]
        common = reduce(_meet, parts, self.types[key])
        return rules.computed(common) if isinstance(key, s.Operation) else common

    def close(
        self, is_of_kind: Callable[[Type], bool], choose: Callable[[set[Key], set[Type]], Type]
    ) -> None:
        """Open things of one kind that meet form a group, and each group takes one type."""
        is_open = {key for key, t in self.types.items() if rules.is_open(t) and is_of_kind(t)}
        groups = {key: {key} for key in is_open}
        asked: dict[Key, set[Type]] = defaultdict(set)
        for value, user in self.uses:
            if value not in is_open or not rules.is_open(self._gives(value)):
                continue
            if not isinstance(user, Type) and user in is_open:
                group = groups[value] | groups[user]
                groups.update(dict.fromkeys(group, group))
            else:
                asked[value].add(user if isinstance(user, Type) else self.types[user])
        chosen = {
            key: choose(group, {type_ for member in group for type_ in asked[member]})
            for key, group in groups.items()
        }
        self.types.update(chosen)

    def integer_for(self, group: set[Key], asked: set[Type]) -> Type:
        """The narrowest type that is asked for, and that holds all that goes into the group."""
        is_wide = any(self.types[key] == _WIDE for key in group)
        candidates = [t for t in _NARROWEST_FIRST if t in asked and (t.bits >= 32 or not is_wide)]
        if not candidates:
            floats = [type_ for type_ in asked if type_.kind == rules.FLOATING]
            if is_wide or not floats or group & self.whole_numbers:
                return I32
            return F16 if floats == [F16] else ANY_FLOAT
        literals = [key.value for key in group if isinstance(key, s.Literal)]
        inputs = [self._gives(part) for key in group for part in self.parts.get(key, ())]

        def holds_all(type_: Type) -> bool:
            holds_inputs = all(rules.is_open(t) or rules.converts(t, type_) for t in inputs)
            return holds_inputs and all(rules.fits(value, type_) for value in literals)

        return next(filter(holds_all, candidates + [I32] * is_wide), candidates[-1])

    def float_for(self, group: set[Key], asked: set[Type]) -> Type:
        return rules.F64 if rules.F64 in asked else F32
