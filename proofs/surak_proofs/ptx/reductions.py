"""A subgroup's reductions, one level of the tree at a time: the whole is beyond the solver."""

import itertools
from collections.abc import Iterable, Iterator

import z3

from surak.ir.types import F32
from surak.targets.gpu.form import SUBGROUP_SIZE
from surak_models import ptx as machine
from surak_models.operations import meanings, terms
from surak_models.operations.scalars import SCALARS, Scalar
from surak_models.ptx.symbolic import Uninterpreted
from surak_models.ptx.types import Type
from surak_proofs.ptx import meaning, opaque
from surak_proofs.ptx.kernels import Batch
from surak_proofs.ptx.rows import Row
from surak_proofs.ptx.subgroups import NUMBER, Lane
from surak_proofs.theorem import Query, Term, theorem


class _Machine(Uninterpreted):
    def add(self, t: Type, a: Term, b: Term) -> Term:
        return _sum(a, b)


def _sum(a: Term, b: Term) -> Term:
    """The solver cannot see that two wide adders agree."""
    return opaque.opaque(a + b) if a.size() == 64 else a + b


_BITS = _Machine()


class _OnBits(terms.Terms):
    """A float is its bits, and is added and compared by the machine's unknown functions."""

    def add(self, t: Scalar, a: Term, b: Term) -> Term:
        return _BITS.rounded("add", "rn", machine.TYPES[t.name], a, b) if t.is_float else _sum(a, b)

    def equal(self, t: Scalar, a: Term, b: Term) -> Term:
        return _BITS.compare("eq", machine.TYPES[t.name], a, b) if t.is_float else a == b

    def less(self, t: Scalar, a: Term, b: Term) -> Term:
        if t.is_float:
            return _BITS.compare("lt", machine.TYPES[t.name], a, b)
        return super().less(t, a, b)


def _join(name: str, type_: str, a: Term, b: Term) -> Term:
    return meanings.OPERATIONS[name](_OnBits(), SCALARS[type_], a, b)


class _Reducing(Lane):
    """`partial[k]` names what a thread should hold after k levels, if it still matters.

    A shuffle must send that, and so what it receives may be taken to be that too.
    """

    def __init__(self, row: Row, batch: Batch, first: int) -> None:
        super().__init__(batch, first, _Machine())
        self.row, (own,) = row, self.inputs.values()
        self.distances = [d for d in (16, 8, 4, 2, 1) if d < batch.threads]
        self.partial = [own.decl()]
        self.partial += [
            z3.Function(f"after_{d}", NUMBER.sort(), own.sort()) for d in self.distances
        ]
        self.sent: list[list[Term]] = [[] for _ in self.partial]

    def matters(self, level: int, lane: Term) -> Term:
        reach = 2 * self.distances[level] if level < len(self.distances) else 1
        return z3.ULT(lane, min(reach, self.lanes))

    def moved(self, source: Term, word: Term) -> Term:
        """The words of each level are taken to be sent in turn. If not, the proof fails."""
        count = 2 if self.row.type.bits == 64 else 1
        level, which = divmod(sum(map(len, self.sent)), count)
        whole = self.partial[level](NUMBER)
        extend = z3.SignExt if self.row.type.is_signed else z3.ZeroExt
        wanted = z3.Extract(32 * which + 31, 32 * which, extend(64 - whole.size(), whole))
        self.sent[level].append(z3.Implies(self.matters(level, self.lane), word == wanted))
        anything = z3.FreshConst(word.sort(), "anything")
        return z3.If(self.matters(level, source), self.in_lane(source, wanted), anything)

    def definition(self, level: int, number: Term) -> Term:
        """Of `partial[level + 1]`."""
        before, distance = self.partial[level], self.distances[level]
        name, own = self.row.name.removeprefix("reduce_"), before(number)
        joined = _join(name, self.row.type.name, own, before(number + distance))
        return z3.If(z3.ULT(number - self.first + distance, self.lanes), joined, own)

    def is_the_models(self, total: Term) -> Term:
        for level in reversed(range(len(self.distances))):
            body = self.definition(level, z3.Var(0, NUMBER.sort()))
            total = z3.substitute_funs(total, (self.partial[level + 1], body))
        lanes = [[self.partial[0](self.first + lane)] for lane in range(self.lanes)]
        return total == meaning.in_subgroup(self.row, lanes, SUBGROUP_SIZE, _join)[0]


def queries(chosen: Iterable[Row], threads: int) -> Iterator[Query]:
    """For each subgroup of a block of that many threads."""
    for row in chosen:
        batch = Batch([row], threads)
        for first in range(0, threads, SUBGROUP_SIZE):
            thread = _Reducing(row, batch, first)
            thread.run()
            sent, total = [z3.And(*words) for words in thread.sent], thread.partial[-1](first)
            for level, (before, after) in enumerate(itertools.pairwise(sent)):
                defined = thread.partial[level + 1](NUMBER) == thread.definition(level, NUMBER)
                step = z3.Implies(z3.And(before, defined), after)
                yield thread.query(f"level {level} of {row}", step)
            ends = sent[0], thread.gives(row, total), thread.is_the_models(total)
            yield thread.query(f"the ends of {row}", z3.And(*ends, *thread.duties))


@theorem("ptx.reductions")
def reductions() -> Iterator[Query]:
    """The PTX for a sum of f32 gives each lane the model's tree of additions."""
    row = Row("subgroup", "reduce_add", (F32,), F32)
    yield from queries([row], SUBGROUP_SIZE)
    yield from queries([row], SUBGROUP_SIZE + 5)
