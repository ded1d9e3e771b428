"""The pass that drops the guards which a proof has settled. `exposed` is a kernel."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import z3

import surak as sk
from surak import Array, Array2, i32
from surak.ir import build, walk
from surak.ir import nodes as ir
from surak.ir.proof import Proof
from surak.passes.proved import drop_proved, guard_unproved
from surak_proofs.passes.comparing import Comparison, compiled
from surak_proofs.passes.machine import Machine, State
from surak_proofs.theorem import Query, Term, theorem

_Guard = tuple[ir.Stmt, int]  # a check, or an access and one of its axes


def exposed(a: Array[i32], b: Array2[i32], i: i32, j: i32, n: i32) -> None:
    tile = sk.shared(i32, 4)
    if n > 0:
        tile[i] = b[j, n]
    else:
        assert i != j
    sk.barrier()
    for _ in range(2):
        if j > 0:
            a[n] = j


@dataclass
class _Trusting(Machine):
    """Runs a kernel that has no explicit guards, and can fault only at those that are `left`."""

    left: frozenset[_Guard] = frozenset()

    def statement(self, stmt: ir.Stmt, state: State) -> State | None:
        is_settled = isinstance(stmt, ir.Check) and (stmt, 0) not in self.left
        return state if is_settled else super().statement(stmt, state)

    def _check_bounds(self, access: ir.Access, state: State, indices: list[Term]) -> None:
        for axis, inside in enumerate(self._inside(access, state, indices)):
            if (access, axis) in self.left:
                self._require(state, inside, state.world)


def _guards(kernel: ir.Kernel) -> Iterator[_Guard]:
    for stmt in walk.statements(kernel.body):
        count = len(stmt.index) if isinstance(stmt, ir.Access) else isinstance(stmt, ir.Check)
        yield from ((stmt, axis) for axis in range(count))


def _keeps(old: ir.Kernel, left: frozenset[_Guard], proof: Proof) -> Query:
    new = drop_proved(guard_unproved(old, proof))
    given, inputs = Comparison().inputs(old)
    before, after = (
        _Trusting(inputs, old.index_type, 2, left=left),
        Machine(inputs, old.index_type, 2),
    )
    same_effects = before.run(old.body) == after.run(new.body)
    admission = new.requires[len(old.requires) :]
    marks = [e for e in walk.expressions(new.body) if isinstance(e, ir.Op) and e.name == "agreed"]
    goal = z3.And(
        len(marks) == len(proof.agreed),
        before.faulted == after.faulted,
        z3.Or(before.faulted, same_effects),
        len(walk.find(new.body, ir.Check)) == len(left),
        new.requires[: len(old.requires)] == old.requires,
        tuple(check.condition for check in walk.find(admission, ir.Check)) == proof.conditions,
        [each.zeroed for each in walk.find(new.body, ir.Declare)] == [not proof.is_initialised],
    )
    return Query(str(proof.unproved), z3.And(given, *before.loads_in_range), goal)


@theorem("passes.proved")
def proved() -> Iterator[Query]:
    """Given a proof, a kernel has the same effects, and faults at just the guards that are left."""
    kernel = compiled(exposed)
    sites, guards = walk.numbered(kernel.body), list(_guards(kernel))
    yield _keeps(kernel, frozenset(guards), Proof())
    n = next(param for param in reversed(kernel.params) if isinstance(param, ir.Var))
    branches = [(site,) for stmt, site in sites.items() if isinstance(stmt, ir.If | ir.For)]
    proof = Proof(is_initialised=True, conditions=(build.op("lt", n, 9),))
    for left, agreed in zip(([], *([guard] for guard in guards)), itertools.cycle(branches)):
        unproved = frozenset((sites[stmt], axis) for stmt, axis in left)
        yield _keeps(kernel, frozenset(left), replace(proof, unproved=unproved, agreed=agreed))
