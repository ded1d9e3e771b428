"""Programs to compare on: each operator on each pair of operands, and generated ones."""

import random
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import Any, TypeVar

from hypothesis import strategies as st

from surak_conformance.edges import edges
from surak_models.type_system import rules
from surak_models.type_system import syntax as s
from surak_models.type_system.rules import BOOL, F16, F32, F64, I32, TYPES, Type

T = TypeVar("T")
Case = tuple[s.Program, dict[str, Any]]
"""A program, and inputs for it."""

_SMALL_INTEGERS = (1, 0, 2, 3, 7, 100)
_SMALL_FLOATS = (0.5, 0.1, 0.0, -2.5, 3.0)
_AWKWARD = (-1, 128, 300, 70_000, 2**24 + 1, 2**31, 2**40, 2**63, 1e-9, 1e10, 1e39, 1e-50, True)
_OPERANDS: tuple[Type | bool | int | float, ...] = (*TYPES, True, 1, -1, 300, 2**40, 0.5, 1e39)
_FORMS = (*rules.OPERATORS, "conditional", "and then", "or else", "assign", "annotate", "store")


def pairs(forms: Sequence[str] = _FORMS) -> Iterator[s.Program]:
    """Each form with each pair of operands: a value of each type, and literals of each kind."""
    for form, a, b in product(forms, _OPERANDS, _OPERANDS):
        needs_type = form in ("annotate", "store")
        if (form in rules.UNARY and a is not b) or (needs_type and not isinstance(a, Type)):
            continue
        given = {"a": a, "b": b, "test": BOOL}
        parameters = {name: each for name, each in given.items() if isinstance(each, Type)}
        x, y = (s.Variable(n) if n in parameters else s.Literal(given[n]) for n in "ab")  # type: ignore[arg-type]
        arrays = {"out": parameters["a"]} if form == "store" else {}
        yield s.Program(parameters, arrays, _pair(form, x, y, parameters.get("a")))


def _pair(form: str, x: s.Expression, y: s.Expression, type_: Type | None) -> s.Block:
    match form:
        case "assign":
            return s.Assign("result", x), s.Assign("result", y)
        case "annotate":
            return (s.Assign("result", y, type_),)
        case "store":
            return (s.Store("out", s.Literal(0), y),)
        case "conditional":
            return (s.Assign("result", s.Conditional(s.Variable("test"), x, y)),)
        case "and then" | "or else":
            return (s.Assign("result", s.Logical(form.split()[0], (x, y))),)
    return (s.Assign("result", s.Operation(form, (x,) if form in rules.UNARY else (x, y))),)


def constructs(program: s.Program) -> set[str]:
    """The kinds of node and the operators in a program, and "annotation" if it has one."""
    found, pending = set[str](), list[Any](program.body)
    while pending:
        node = pending.pop()
        if isinstance(node, s.Expression | s.Statement):
            found.add(type(node).__name__)
            found.update([node.operator] if isinstance(node, s.Operation) else [])
            found.update(["annotation"] if isinstance(node, s.Assign) and node.annotation else [])
            pending += vars(node).values()
        elif isinstance(node, tuple):
            pending += node
    return found


@st.composite
def programs(draw: st.DrawFn) -> Case:
    return _case(lambda count: draw(st.integers(0, count - 1)))


def seeded_programs(seed: int, count: int) -> list[Case]:
    """The same programs under any version of Hypothesis, though they cannot be shrunk."""
    below = random.Random(seed).randrange
    return [_case(below) for _ in range(count)]


def _case(below: Callable[[int], int]) -> Case:
    """It aims to be well typed, but slips now and then."""
    writer = _Writer(below)
    body = writer.block(2, writer.pick((2, 3, 4, 5)))
    last = [writer.store(type_, s.Variable(name)) for name, type_ in writer.assigned.items()]
    program = s.Program(writer.parameters, writer.arrays, (*body, *last))
    inputs: dict[str, Any] = {
        name: writer.pick(edges(type_.name)) for name, type_ in writer.parameters.items()
    }
    for name, type_ in writer.arrays.items():
        inputs[name] = [writer.pick(edges(type_.name)) for _ in range(4)]
    return program, inputs


class _Writer:
    """The types that it keeps are only what it aims for. The checkers are told none of them."""

    def __init__(self, below: Callable[[int], int]) -> None:
        self.below = below
        self.parameters: dict[str, Type] = {}
        self.arrays: dict[str, Type] = {}
        self.variables: dict[str, Type] = {}
        self.assigned: dict[str, Type] = {}
        self.care = self.pick((2, 4, 10))

    def pick(self, options: Sequence[T]) -> T:
        return options[self.below(len(options))]

    def slips(self, one_in: int = 8) -> bool:
        return self.pick(range(one_in * self.care)) == 1

    def any_type(self) -> Type:
        return self.pick((I32, F32, F64, rules.I64, *TYPES))

    def at_most(self, type_: Type) -> Type:
        if self.slips():
            return self.any_type()
        return self.pick((type_, self.pick([t for t in TYPES[::-1] if rules.converts(t, type_)])))

    def block(self, depth: int, length: int) -> s.Block:
        return tuple(self.statement(depth) for _ in range(length))

    def statement(self, depth: int) -> s.Statement:
        forms = ("new", "new", "open", "open", "again", "again", "annotated", "store")
        form = self.pick(forms + ("if", "if", "while", "for") * (depth > 0))
        type_, name = self.any_type(), f"v{len(self.variables)}"
        if form == "store":
            return self.store(type_, self.expression(self.at_most(type_), 2))
        if form in ("if", "while", "for"):
            return self.compound(form, name, depth - 1)
        if form == "again" and self.variables:
            name, type_ = self.pick(list(self.variables.items()))
            value = self.expression(self.at_most(type_), 2)
        elif form == "open":
            type_ = self.pick((I32, F32, F64, rules.I64, rules.U32, rules.U64))
            value = self.literal(type_)
        else:
            value = self.expression(self.at_most(type_) if form == "annotated" else type_, 2)
        self.variables[name] = self.assigned[name] = type_
        return s.Assign(name, value, type_ if form == "annotated" else None)

    def store(self, type_: Type, value: s.Expression) -> s.Store:
        return s.Store(self.array(type_), self.index(), value)

    def compound(self, form: str, counter: str, depth: int) -> s.Statement:
        before = dict(self.assigned)
        if form == "for":
            type_ = self.at_most(self.pick((I32, rules.I64)))
            start, stop = self.count(type_, self.pick((0, 2))), self.count(type_, 2)
            self.variables[counter] = self.assigned[counter] = type_ if type_.bits >= 32 else I32
        else:
            test = self.expression(self.pick((BOOL, BOOL, self.any_type())), 2)
        body = self.block(depth, self.pick((1, 2)))
        after, self.assigned = self.assigned, before
        if form == "if":
            otherwise = self.block(depth, self.pick((0, 1, 2)))
            self.assigned = {name: t for name, t in self.assigned.items() if name in after}
            return s.If(test, body, otherwise)
        if form == "for":
            return s.For(counter, start, stop, body)
        return s.While(s.Logical("and", (self.parameter(BOOL), test)), body)

    def array(self, type_: Type) -> str:
        self.arrays[f"{type_.name}s"] = type_
        return f"{type_.name}s"

    def parameter(self, type_: Type) -> s.Variable:
        self.parameters[f"{type_.name}_in"] = type_
        return s.Variable(f"{type_.name}_in")

    def index(self) -> s.Expression:
        if self.slips(2):
            return self.expression(self.at_most(I32), 1)
        return s.Literal(self.pick((0, 1, 2, 3, -1)))

    def literal(self, type_: Type) -> s.Literal:
        if self.slips(4):
            return s.Literal(self.pick(_AWKWARD))
        if type_ == BOOL:
            return s.Literal(self.pick((True, False)))
        return s.Literal(self.pick(_SMALL_INTEGERS + _SMALL_FLOATS * 2 * (type_ in (F32, F64))))

    def expression(self, type_: Type, depth: int) -> s.Expression:
        forms = ("variable", "variable", "variable", "parameter", "literal", "load")
        form = self.pick(
            forms + (*["operation"] * 7, "cast", "conditional", "logical") * (depth > 0)
        )
        if form == "variable":
            known = self.variables if self.slips(4) else self.assigned
            names = [name for name, aim in known.items() if aim == type_]
            names = names or [name for name, aim in known.items() if rules.converts(aim, type_)]
            return s.Variable(self.pick(names)) if names else self.parameter(type_)
        if form == "parameter":
            return self.parameter(type_)
        if form == "literal":
            return self.literal(type_)
        if form == "load":
            return s.Load(self.array(type_), self.index())
        if form == "cast" or (form == "operation" and type_ == F16):
            return s.Cast(type_, self.expression(self.any_type(), depth - 1))
        if form == "operation":
            return self.operation(type_, depth - 1)
        operands = self.operands(type_, depth - 1)
        if form == "conditional":
            return s.Conditional(self.expression(BOOL, depth - 1), *operands)
        operator = self.pick(("and", "or", "not")[: 2 + (type_ == BOOL)])
        return s.Logical(operator, operands[: 1 if operator == "not" else 2])

    def operands(self, type_: Type, depth: int) -> tuple[s.Expression, s.Expression]:
        a, b = self.expression(type_, depth), self.expression(self.at_most(type_), depth)
        return self.pick(((a, b), (b, a)))

    def operation(self, type_: Type, depth: int) -> s.Operation:
        fitting = [
            name
            for name in rules.OPERATORS
            if rules.result_type(name, rules.operand_type(name, type_, type_)) == type_
            and rules.accepts(name, type_)
        ]
        if type_ == BOOL:
            fitting += rules.COMPARISONS
        operator = self.pick(rules.OPERATORS if self.slips() else fitting)
        if operator in rules.COMPARISONS:
            type_ = self.any_type()
        elif operator == "div":
            type_ = self.pick((type_, rules.I64 if type_ == F64 else I32))
        if operator in rules.UNARY:
            return s.Operation(operator, (self.expression(type_, depth),))
        if operator in ("pow", "shl"):  # Python would fold two large literals for ever
            return s.Operation(operator, (self.expression(type_, depth), self.count(type_, 2)))
        return s.Operation(operator, self.operands(type_, depth))

    def count(self, type_: Type, small: int) -> s.Expression:
        """Not a variable, whose value the compiler may know and the model does not."""
        return self.parameter(self.at_most(type_)) if self.pick((0, 1)) else s.Literal(small)
