"""Shuffles and votes, for any one lane of a subgroup that is whole or short.

The code has no branch, so another lane's register is this one's term with the other's number.
"""

from collections.abc import Iterable, Iterator

import z3

from surak.ir.build import const
from surak.ir.types import F64, I8, I32, Type
from surak.targets.gpu.form import SUBGROUP_SIZE
from surak_models import ptx as machine
from surak_models.kernels.subgroups import _SOURCES
from surak_models.operations import meanings, terms
from surak_models.operations.scalars import SCALARS
from surak_models.ptx.program import Instruction
from surak_models.ptx.symbolic import Uninterpreted
from surak_proofs.ptx import kernels, rows, running
from surak_proofs.ptx.rows import Row
from surak_proofs.theorem import Query, Term, theorem

NUMBER, _LANE = z3.BitVec("thread", 32), z3.BitVec("lane", 5)


class Lane(running.Thread):
    def __init__(self, batch: kernels.Batch, first: int, domain: Uninterpreted) -> None:
        self.first, self.lanes = first, min(SUBGROUP_SIZE, batch.threads - first)
        self.lane = NUMBER - first
        self.inputs = {
            key: z3.Function(array.name, NUMBER.sort(), z3.BitVecSort(8 * key[0].size))(NUMBER)
            for key, array in batch.inputs.items()
        }
        super().__init__(batch, domain, self.inputs, NUMBER)

    def in_lane(self, lane: Term, term: Term) -> Term:
        number = z3.BitVecVal(self.first, 32) + lane
        return z3.substitute(term, (NUMBER, number))

    def gives(self, row: Row, wanted: Term) -> Term:
        result, shown = (SCALARS[t.name] for t in (row.result, kernels.shown_as(row)))
        (slot,) = self.batch.results[row]
        return self.holds(slot, meanings.cast(terms.TERMS, result, wanted, shown))

    def query(self, case: str, goal: Term) -> Query:
        where = f"in the subgroup from thread {self.first} of {self.batch.threads}"
        number = z3.Concat(z3.BitVecVal(self.first // SUBGROUP_SIZE, 27), _LANE)
        exists = z3.ULE(_LANE, self.lanes - 1)
        return Query(f"{case} {where}", exists, z3.substitute(goal, (NUMBER, number)))

    def warp_barrier(self, instruction: Instruction, when: Term, mask: Term) -> None:
        """Every lane must come, and name just the lanes that exist."""
        self.duties.append(z3.And(when, mask == (1 << self.lanes) - 1))

    def shuffle(
        self, instruction: Instruction, when: Term, a: Term, b: Term, c: Term, mask: Term
    ) -> tuple[Term, Term]:
        self.warp_barrier(instruction, when, mask)
        source, is_within = machine.shuffle_source(self.domain, instruction.name, self.lane, b, c)
        self.duties.append(z3.ULT(source, self.lanes))
        return self.moved(source, a), is_within

    def moved(self, source: Term, word: Term) -> Term:
        return self.in_lane(source, word)

    def vote(self, instruction: Instruction, when: Term, vote: Term, mask: Term) -> Term:
        self.warp_barrier(instruction, when, mask)
        votes = {lane: self.in_lane(lane, vote) for lane in range(self.lanes)}
        return machine.vote(self.domain, instruction.name, votes)


def _wanted(thread: Lane, row: Row) -> Term:
    own, *more = running.operands(row, thread.inputs)
    if row.name == "barrier":
        return own
    if row.name in _SOURCES:
        source: Term = _SOURCES[row.name](z3.SignExt(1, thread.lane), z3.SignExt(1, *more))
        theirs = thread.in_lane(z3.Extract(31, 0, source), own)
        return z3.If(z3.And(source >= 0, source < thread.lanes), theirs, own)
    values = [thread.in_lane(lane, own) for lane in range(thread.lanes)]
    if row.name == "ballot":
        bits = [z3.If(vote, z3.BitVecVal(1, 1), 0) for vote in reversed(values)]
        return z3.Concat(z3.BitVecVal(0, 64 - len(bits)), *bits)
    return {"any": z3.Or, "all": z3.And}[row.name](*values)


def queries(chosen: Iterable[Row], threads: int) -> Iterator[Query]:
    """For each subgroup of a block of that many threads. No row may be a reduction."""
    batch = kernels.Batch(chosen, threads)
    for first in range(0, threads, SUBGROUP_SIZE):
        thread = Lane(batch, first, Uninterpreted())
        thread.run()
        for row in batch.results:
            yield thread.query(str(row), thread.gives(row, _wanted(thread, row)))
        yield thread.query("the masks and the addresses", z3.And(*thread.duties))


def usual() -> list[Row]:
    """The votes and the barrier, each shuffle of an i32, and one of a narrow and a wide type."""
    return [
        row
        for row in rows.subgroups()
        if (row.name in _SOURCES and row.type is I32)
        or (row.name == "shuffle" and row.type in (I8, F64))
        or row.name in ("barrier", "any", "all", "ballot")
    ]


def by_constant(type_: Type, lanes: Iterable[int]) -> list[Row]:
    """The shuffles that a whole subgroup may leave to the hardware."""
    operands = [(type_, const(lane, I32)) for lane in lanes]
    return [Row("subgroup", name, pair, type_) for name in _SOURCES for pair in operands]


@theorem("ptx.shuffles_and_votes")
def shuffles_and_votes() -> Iterator[Query]:
    """The PTX for shuffles and votes gives each lane its value, and reads no absent lane."""
    yield from queries(by_constant(I32, [3]), SUBGROUP_SIZE)
    yield from queries(usual(), SUBGROUP_SIZE + 5)
