"""Evaluating the IR, and recognising each of its values when the PTX comes to compute it.

A register that is proved to hold a value takes that value's name. So both sides go on from the
same small terms, and no pattern of instructions is expected of the emitter.
"""

from dataclasses import dataclass

import z3

from surak.ir import nodes as ir
from surak.ir.types import BOOL, Type
from surak_models.ptx.symbolic import Uninterpreted
from surak_proofs.theorem import Term
from surak_proofs.validation import meaning
from surak_proofs.validation.interface import special
from surak_proofs.validation.names import Names

_SPECIALS = {"thread_idx": "%tid", "block_idx": "%ctaid", "block_dim": "%ntid"}
_ONLY_WIRES = ("cast", "bitcast", "not")


@dataclass(eq=False, slots=True)
class Awaited:
    """A value that the IR has computed, and that the PTX may yet.

    The IR leaves one *open* if it is relaxed or has a precondition. Its name may then be defined
    again as what the PTX gives, but only while it is awaited: no proof has used its definition yet.
    """

    type: Type
    value: Term
    expected: Term  # in a register
    precondition: Term | None = None
    relaxed: bool = False

    def __post_init__(self) -> None:
        self.expected = meaning.in_register(self.type, self.expected)

    @property
    def is_open(self) -> bool:
        return self.relaxed or self.precondition is not None

    def allows(self, term: Term) -> Term:
        same = term == self.expected
        return same if self.precondition is None else z3.Implies(self.precondition, same)


class Values:
    def __init__(self, names: Names, domain: Uninterpreted) -> None:
        self._names, self.domain = names, domain
        self._chosen: dict[tuple[int, int], Awaited] = {}

    def evaluate(
        self, expr: ir.Expr, variables: dict[ir.Var, Term], awaited: list[Awaited]
    ) -> Term:
        if isinstance(expr, ir.Var):
            return variables[expr]
        if isinstance(expr, ir.Const):
            return meaning.constant(expr)
        if isinstance(expr, ir.Id):
            return z3.simplify(special(f"{_SPECIALS[expr.kind]}.{'xyz'[expr.axis]}"))
        assert isinstance(expr, ir.Op), "the lowered IR has no extents"
        args = [self.evaluate(arg, variables, awaited) for arg in expr.args]
        result, precondition = meaning.operation(self.domain, expr, args)
        awaited.append(self._value(expr, z3.simplify(result), precondition))
        return awaited[-1].value

    def from_memory(self, type_: Type, data: Term, awaited: list[Awaited]) -> Term:
        """The value in the low bytes of `data`. Any byte but 0 is a true bool."""
        value = meaning.low(data, 8 * type_.size)
        value = z3.simplify(value != 0 if type_ is BOOL else value)
        awaited.append(Awaited(type_, value, value))
        return value

    def _value(self, expr: ir.Op, result: Term, precondition: Term) -> Awaited:
        is_total = precondition is True or z3.is_true(precondition := z3.simplify(precondition))
        relaxed = expr.relaxed and expr.type.is_float and expr.name in ("add", "sub", "mul")
        if is_total and not relaxed:
            is_wire = expr.name in _ONLY_WIRES and not expr.type.is_float
            return Awaited(expr.type, result if is_wire else self._names.name(result), result)
        name = meaning.unknown(expr.type)
        value = Awaited(expr.type, name, result, None if is_total else precondition, relaxed)
        # The PTX may not compute it again, and go by the last time that it did.
        last = self._chosen.get(_key(value))
        self._names.define(name, last.value if last and last.relaxed == relaxed else result)
        return value

    def recognise(self, term: Term, awaited: list[Awaited]) -> Term:
        """What stands for an instruction's result: a value of the IR, or else the result itself."""
        term = z3.simplify(term)
        found = self._match(term, awaited)
        return self._take(found, term, awaited) if found else term

    def recognise_fusible(self, term: Term, awaited: list[Awaited]) -> Term | None:
        """The same, for a float instruction that the assembler may fuse, and so may give anything.

        None unless it is one of the IR's relaxed operations.
        """
        found = self._match(z3.simplify(term), [value for value in awaited if value.relaxed])
        return found and self._take(found, meaning.unknown(found.type), awaited)

    def _match(self, term: Term, awaited: list[Awaited]) -> Awaited | None:
        key = term.get_id()
        for value in awaited:
            if value.expected.get_id() == key or (value.is_open and self._proves(value, term)):
                return value
        return next((x for x in awaited if not x.is_open and self._proves(x, term)), None)

    def _proves(self, value: Awaited, term: Term) -> bool:
        """The solver is asked only about a term that has all of the value's operands."""
        operands, atoms = self._names.atoms(value.expected), self._names.atoms(term)
        if not operands.keys() <= atoms.keys() or (not operands and not value.is_open):
            return False
        return term.sort() == value.expected.sort() and self._names.holds_as_it_stands(
            value.allows(term)
        )

    def _take(self, value: Awaited, term: Term, awaited: list[Awaited]) -> Term:
        awaited.remove(value)
        if value.is_open:
            self._names.define(value.value, meaning.from_register(value.type, term))
            self._chosen[_key(value)] = value
        return meaning.in_register(value.type, value.value)


def _key(value: Awaited) -> tuple[int, int]:
    precondition = -1 if value.precondition is None else value.precondition.get_id()
    return value.expected.get_id(), precondition
