"""Every atomic on every type: one instruction, or a loop that compares and swaps."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import z3

from surak.ir import nodes as ir
from surak.ir.types import F32
from surak.position import NOWHERE
from surak.targets.gpu.atomics import HIDES_SUBNORMALS
from surak_models.operations import meanings, terms
from surak_models.operations.scalars import SCALARS
from surak_models.ptx.program import Instruction, Register
from surak_models.ptx.symbolic import State
from surak_proofs.ptx import opaque, rows, running
from surak_proofs.ptx.kernels import Batch
from surak_proofs.ptx.rows import Row
from surak_proofs.theorem import Query, Term, theorem


def _found(bits: int) -> Term:
    return z3.BitVec("found", bits)


class _Thread(running.Thread):
    """Each atomic finds anything in its element, as other threads may have left it."""

    def __init__(self, batch: Batch) -> None:
        self.inputs, self.exact = running.any_inputs(batch), opaque.Machine()
        super().__init__(batch, self.exact, self.inputs)
        self.touched: dict[int, Term] = {}

    def atomic(
        self, instruction: Instruction, when: Term, address: Term, operands: Sequence[Term]
    ) -> Term:
        at = self.place(instruction, address)
        self.duties.append(z3.Not(z3.And(self.touched.get(at, False), when)))
        self.touched[at] = z3.Or(self.touched.get(at, False), when)
        self.memory[at] = _found(instruction.type.bits)
        return super().atomic(instruction, when, address, operands)

    def updated(self, row: Row, bits: Term) -> Term:
        """What the model leaves in an element that held these bits."""
        given = running.operands(row, self.inputs)[1:]
        meaning = meanings.ATOMICS[row.name]
        return meaning(opaque.Model(), SCALARS[row.type.name], self.typed(row, bits), *given)

    def typed(self, row: Row, bits: Term) -> Term:
        return self.exact.real(bits) if row.type.is_float else bits

    def is_done(self, row: Row) -> Term:
        """That the atomic gave what it found, and left the model's value for that."""
        found, (result, left) = _found(row.type.bits), self.batch.results[row]
        return z3.And(self.holds(result, found), self.holds(left, self.updated(row, found)))


def _hides_subnormals(model: terms.Terms, old: Term, value: Term) -> Term:
    """That a large enough value swallows a subnormal, and that the sum is never one."""
    total = model.add(SCALARS["f32"], old, value)
    is_tiny = z3.Or(z3.fpIsSubnormal(old), z3.fpIsZero(old))
    hides = z3.If(is_tiny, total == value, z3.Not(z3.fpIsSubnormal(total)))
    return z3.Implies(terms.constant("f32", HIDES_SUBNORMALS) <= z3.fpAbs(value), hides)


def may_loop(row: Row) -> bool:
    """A guess. Were it wrong, the machine would refuse to follow a loop with no stop."""
    return row.type.is_float or row.name in ("inc", "dec")


def _directly(chosen: Iterable[Row]) -> Query:
    thread = _Thread(Batch(chosen))
    thread.run()
    goals = map(thread.is_done, thread.batch.results)
    return Query(
        "atomics that are one instruction", z3.BoolVal(True), z3.And(*goals, *thread.duties)
    )


def by_rounds(row: Row, is_fenced: bool = False) -> Query:
    """From the start to the end or the loop, and then one round of the loop from any state."""
    batch = Batch([row])
    if is_fenced:
        batch.kernel = replace(batch.kernel, body=(ir.Fence("device", NOWHERE), *batch.kernel.body))
    thread = _Thread(batch)
    heads = [thread.function.labels[h] for h in thread.code.correspondences[None].heads.values()]
    stopped = thread.executor.follow(State(), heads)
    goals = [z3.Implies(thread.has_ended, thread.is_done(row))]
    goals.append(z3.Or(thread.has_ended, *(state.condition for state in stopped.values())))
    for state in stopped.values():
        goals += _looping(thread, row, state)
    goal = z3.And(*goals, *thread.duties)
    premises = terms.facts(goal) if row.type.is_float else []
    if (row.type, row.space) == (F32, "global") and row.name in ("add", "sub"):
        _, value = running.operands(row, thread.inputs)
        olds = thread.typed(row, _found(32)), *(terms.constant("f32", x) for x in (0.0, -0.0))
        added = value if row.name == "add" else -value
        premises += [_hides_subnormals(opaque.Model(), old, added) for old in olds]
    return Query(f"{row}{', after a fence' * is_fenced}", z3.And(*premises, True), goal)


def _looping(thread: _Thread, row: Row, first: State) -> list[Term]:
    """The invariant is that the swap offers the model's value for what it expects."""
    swap = next(i for i in thread.function.instructions[first.index :] if i.kind == "atomic")
    expected, offered = (x.name for x in swap.operands if isinstance(x, Register))

    def invariant(state: State) -> Term:
        wanted = thread.updated(row, state.registers[expected])
        return thread.typed(row, state.registers[offered]) == wanted

    is_untouched = z3.Not(z3.Or(*thread.touched.values(), False))
    on_entry = z3.Implies(first.condition, z3.And(invariant(first), is_untouched))
    start = running.any_round(thread.function, first)
    assumed = z3.And(start.condition, invariant(start))
    thread.has_ended, thread.touched = z3.BoolVal(False), {}
    again = thread.executor.follow(start, [first.index])[first.index]
    (at,) = thread.touched
    is_unchanged = thread.exact.bits(thread.memory[at]) == _found(row.type.bits)
    goes_on = z3.And(again.condition, invariant(again), is_unchanged)
    return [on_entry, z3.Implies(assumed, z3.If(thread.has_ended, thread.is_done(row), goes_on))]


@theorem("ptx.atomics")
def atomics() -> Iterator[Query]:
    """The PTX for each atomic gives what it found, and changes that only to the model's value."""
    yield _directly(row for row in rows.atomics() if not may_loop(row))
    yield from map(by_rounds, filter(may_loop, rows.atomics()))


@theorem("ptx.flushing")
def flushing() -> Iterator[Query]:
    """Adding a large enough f32 to a subnormal gives that f32, and to any other no subnormal."""
    old, value = (terms.variable("f32", name) for name in ("old", "value"))
    yield Query("f32", z3.BoolVal(True), _hides_subnormals(terms.TERMS, old, value))
