"""Progress and preservation, rule by rule.

Each rule is given to the model's checker with variables for its operands, which stand for any
well-typed expressions that have been evaluated. Every choice of their types is tried. Whatever the
checker accepts is run on the model's evaluator, with symbolic values and down every branch.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import product
from typing import Any, NamedTuple

import z3

from surak_models.operations import terms
from surak_models.operations.scalars import SCALARS
from surak_models.type_system import rules
from surak_models.type_system import syntax as s
from surak_models.type_system.checker import Checker
from surak_models.type_system.evaluator import Fault, Machine, Stuck, Value
from surak_models.type_system.rules import BOOL, I32, TYPES, IllTyped, Type
from surak_proofs.symbolic import Int, holds, term
from surak_proofs.theorem import Query, Term, theorem

_A, _B, _X = s.Variable("a"), s.Variable("b"), s.Variable("x")
_OPERANDS = frozenset(("a", "b", "test"))
_DECISIONS = 3  # enough for a loop to start, go round once more, and stop


class _Instance(NamedTuple):
    """`a`, `b` and `test` have values. `x` has none yet. `out` is an array."""

    node: Any
    types: dict[Any, Type]
    element: Type = I32


class _Branch(Exception):
    """The run needs a decision that it was not given."""


@cache
def _any_value(tag: str, name: str) -> Value:
    return Value(tag, terms.variable(tag, f"{name}_{tag}"))


def _is_of(value: Value, type_: Type) -> bool:
    """A Python number is a constant, which `_literal` answers for."""
    is_constant = not z3.is_expr(value.payload)
    has_sort = is_constant or value.payload.sort() == _any_value(value.tag, "a").payload.sort()
    return value.tag == type_.name and has_sort


@dataclass
class _Work:
    """What the runs of one rule need to be true, and the terms that they have built so far."""

    needs: list[Term] = field(default_factory=list)
    built: dict[object, Any] = field(default_factory=dict)

    def require(self, condition: Any) -> None:
        if condition is not True:
            self.needs.append(term(condition))


@dataclass
class _Symbolic(Machine):
    """Takes each branch that it is told to, whatever the values, so no real run is left out."""

    work: _Work
    decisions: list[bool]

    def require(self, condition: Any, why: str) -> None:
        if condition is False:
            raise Stuck(why)
        self.work.require(condition)

    def decide(self, condition: Any) -> bool:
        if isinstance(condition, bool):
            return condition
        if not self.decisions:
            raise _Branch
        return self.decisions.pop(0)

    def convert(self, value: Value, target: str) -> Value:
        key = value.tag, id(value.payload), target
        if key not in self.work.built:
            self.work.built[key] = value, super().convert(value, target)
        converted: Value = self.work.built[key][1]
        return converted

    def compute(self, operator: str, tag: str, payloads: list[Any]) -> Any:
        """Any value at all. A fault only ends a run early, so it can be left out."""
        if all(isinstance(payload, int) for payload in payloads):
            return super().compute(operator, tag, payloads)
        return _any_value("bool" if operator in rules.COMPARISONS else tag, "result").payload


def _runs(work: _Work, instance: _Instance, checked: Any) -> Iterator[tuple[Machine, Any]]:
    """Each run that neither faults nor is cut short, and the value that it gives."""
    slots = {name: type_.name for name, type_ in instance.types.items() if isinstance(name, str)}
    pending: list[list[bool]] = [[]]
    while pending:
        decisions = pending.pop()
        variables = {name: _any_value(slots[name], name) for name in _OPERANDS & slots.keys()}
        arrays = {"out": [_any_value(instance.element.name, "element")]}
        machine = _Symbolic(slots, variables, arrays, work, list(decisions))
        try:
            is_block = isinstance(checked, tuple)
            yield machine, (machine.run if is_block else machine.evaluate)(checked)
        except _Branch:
            pending += [[*decisions, way] for way in (True, False) if len(decisions) < _DECISIONS]
        except Stuck:
            work.require(False)
        except Fault:
            pass


def _expression(work: _Work, checker: Checker, instance: _Instance) -> None:
    checked, type_ = checker.expression(instance.node, _OPERANDS)
    for _, value in _runs(work, instance, checked):
        work.require(_is_of(value, type_))


def _block(work: _Work, checker: Checker, instance: _Instance) -> None:
    checked, assigned = checker.block(instance.node, _OPERANDS)
    for machine, _ in _runs(work, instance, checked):
        work.require(assigned - _OPERANDS <= machine.variables.keys())
        work.require(all(_is_of(v, instance.types[n]) for n, v in machine.variables.items()))
        work.require(_is_of(machine.arrays["out"][0], instance.element))


def _rule(name: str, instances: Iterable[_Instance]) -> Query:
    work, accepted = _Work(), 0
    for instance in instances:
        checker = Checker(instance.types, {"out": instance.element})
        try:
            (_block if isinstance(instance.node, tuple) else _expression)(work, checker, instance)
        except IllTyped:
            continue
        accepted += 1
    return Query(name, z3.BoolVal(accepted > 0), z3.And(*work.needs, True))


def _over(node: Any, names: str, **fixed: Type) -> Iterator[_Instance]:
    """The construct with every choice of types for these names. `out` is the array's."""
    for choice in product(TYPES, repeat=len(names.split())):
        types: dict[Any, Type] = {**fixed, **dict(zip(names.split(), choice, strict=True))}
        yield _Instance(node, types, types.pop("out", I32))


def _operations() -> Iterator[_Instance]:
    for name in rules.OPERATORS:
        if name in rules.UNARY:
            yield from _over(s.Operation(name, (_A,)), "a")
        else:
            yield from _over(s.Operation(name, (_A, _B)), "a b")


def _bodies() -> list[s.Block]:
    """Names are tracked one by one, so a body is anything that assigns `x`, reads it or neither."""
    return [(), (s.Assign("x", _A),), (s.Assign("a", _X),)]


def _counted_loops() -> Iterator[_Instance]:
    loop = s.For("x", _A, _B, ())
    for counter, other in product(TYPES, repeat=2):
        for name in ("a", "b", "x"):
            yield _Instance((loop,), {**dict.fromkeys((loop, "a", "b", "x"), counter), name: other})
    stops: list[s.Expression] = [_B, s.Literal(0), s.Literal(2)]
    for body, stop in product(_bodies(), stops):
        start = s.Literal(0)
        loop = s.For("i", start, stop, body)
        yield _Instance((loop,), dict.fromkeys((loop, start, stop, "i", "a", "b", "x"), I32))


def _literal(type_: Type, number: Any) -> Any:
    literal = s.Literal(number)
    try:
        checked, _ = Checker({literal: type_}, {}).expression(literal, _OPERANDS)
        tag, payload = Machine({}, {}, {}).evaluate(checked)
    except IllTyped:
        return (number < SCALARS[type_.name].lowest) | (number > SCALARS[type_.name].highest)
    except Stuck:
        return False
    return (payload == number) & (tag == type_.name)


@theorem("typing.safety")
def safety() -> Iterator[Query]:
    """No rule that the checker accepts gets stuck, and each leaves values of the types it says."""
    test, small = s.Variable("test"), {"a": I32, "x": I32}
    for type_ in TYPES:
        if type_.kind != rules.FLOATING:
            yield holds(f"a literal of {type_.name}", partial(_literal, type_, Int("number")))
    yield _rule("variable", (i for name in (_A, _X) for i in _over(name, "a x")))
    yield _rule("load", _over(s.Load("out", _A), "a out"))
    yield _rule("cast", (i for type_ in TYPES for i in _over(s.Cast(type_, _A), "a")))
    yield _rule("operation", _operations())
    choice = s.Conditional(test, _A, _B)
    yield _rule(
        "conditional", [*_over(choice, "a b", test=BOOL), *_over(choice, "test", a=I32, b=I32)]
    )
    yield _rule("assignment", _over((s.Assign("x", _A),), "a x"))
    store = (s.Store("out", _B, _A),)
    yield _rule("store", [*_over(store, "a out", b=I32), *_over(store, "b", a=I32)])
    pairs = list(product(_bodies(), repeat=2))
    yield _rule("sequence", (i for first, then in pairs for i in _over(first + then, "", **small)))
    yield _rule("if", (i for arms in pairs for i in _over((s.If(test, *arms),), "test", **small)))
    loops = [(s.While(test, body),) for body in _bodies()]
    yield _rule("while", (i for loop in loops for i in _over(loop, "test", **small)))
    yield _rule("for", _counted_loops())
