"""The passes that know of the launch: `specialise`, `in_step` and `phases`."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import z3

import surak as sk
from surak import Array, i32
from surak.analysis import accesses, uniformity
from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.types import BOOL
from surak.ir.variant import Variant
from surak.passes.in_step import count_while_loops, keep_in_step
from surak.passes.legalise import legalise
from surak.passes.phases import split_at_barriers
from surak.passes.simplify import simplify_kernel
from surak.passes.specialise import global_ids, specialise, with_subgroup_size
from surak_proofs.passes.comparing import BLOCK, Comparison, Program, differ, guarded, on_body
from surak_proofs.passes.machine import Machine, State
from surak_proofs.theorem import Query, theorem


def every_id(a: Array[i32], b: Array[i32], c: Array[i32]) -> None:
    print(sk.thread_idx.x, sk.thread_idx.y, sk.thread_idx.z, sk.lane_id(), sk.subgroup_size())
    print(sk.block_dim.x, sk.block_dim.y, sk.block_dim.z, len(a), len(b), len(c))
    c[0] = a[1] + b[2]


def spelt_out() -> None:
    print(sk.block_idx.x * sk.block_dim.x + sk.thread_idx.x, sk.grid_dim.x * sk.block_dim.x)
    print(sk.thread_idx.y + sk.block_dim.y * sk.block_idx.y, sk.grid_dim.y * sk.block_dim.y)
    print(sk.block_idx.z * sk.block_dim.z + sk.thread_idx.z, sk.grid_dim.z * sk.block_dim.z)


def misspelt() -> None:
    print(sk.block_idx.x * sk.block_dim.y + sk.thread_idx.x, sk.grid_dim.x * sk.block_dim.y)
    print(sk.block_idx.y * sk.block_dim.x + sk.thread_idx.x, sk.block_idx.y, sk.grid_dim.y)


def _kinds(kernel: ir.Kernel) -> set[str]:
    return {expr.kind for expr in walk.expressions(kernel.body) if isinstance(expr, ir.Id)}


@theorem("passes.specialise")
def specialising() -> Iterator[Query]:
    """Building in the block, the subgroup's size and aliases, and naming global ids, is sound."""
    for block in (BLOCK, (1, 3, 5)):
        old = guarded(every_id)
        variant = Variant(block, ("contiguous",) * 3, (0, 1, 0))
        new = specialise(old, variant)
        arrays = {access.array.name for access in accesses.accesses(new.body)}
        comparison = Comparison(block, variant.aliases(old))
        yield comparison.query(old, new, "block_dim" not in _kinds(new), arrays == {"a", "b"})
        for program in (spelt_out, misspelt):
            old = guarded(program)
            old = simplify_kernel(specialise(old, Variant.plain(old, block)))
            new = on_body(partial(global_ids, block=block), old)
            is_global = _kinds(new) == {"global_idx", "global_dim"}
            yield Comparison(block).query(old, new, is_global == (program is spelt_out))
    old = guarded(every_id)
    new = with_subgroup_size(old, 16)
    yield Comparison(subgroup_size=16).query(old, new, "subgroup_size" not in _kinds(new))


def grid_stride(a: Array[i32], n: i32) -> None:
    for i in range(sk.global_idx.x, n, sk.global_dim.x):
        a[i] = i


def block_stride(a: Array[i32], n: i32) -> None:
    for i in range(sk.thread_idx.x, n, 64):
        a[i] = i


def leaves_early(a: Array[i32], n: i32) -> None:
    for i in range(sk.global_idx.x, n, sk.global_dim.x):
        if a[i] == 0:
            break


def by_hand(a: Array[i32], n: i32) -> None:
    i = sk.global_idx.x
    while i < n:
        a[i] = i
        i += sk.global_dim.x


def read_afterwards(a: Array[i32], n: i32) -> None:
    i = sk.global_idx.x
    while i < n:
        a[i] = i
        i += sk.global_dim.x
    a[0] = i


def moving_bound(a: Array[i32], n: i32) -> None:
    i = sk.global_idx.x
    while i < n:
        n = a[i]
        i += sk.global_dim.x


@theorem("passes.in_step")
def keeping_in_step() -> Iterator[Query]:
    """Counting a `while`, or putting a barrier in a grid-stride loop, keeps each thread's work."""
    counted: dict[Program, bool] = {by_hand: True, read_afterwards: False, moving_bound: False}
    for program, applies in counted.items():
        old = simplify_kernel(guarded(program))
        new = on_body(count_while_loops, old)
        yield Comparison().query(old, new, differ(old, new) == applies)
    stepped: dict[Program, bool] = {grid_stride: True, block_stride: True, leaves_early: False}
    for program, applies in stepped.items():
        old = simplify_kernel(guarded(program))
        new = on_body(partial(keep_in_step, block=BLOCK), old)
        comparison = Comparison(more_trips=1, other_barriers=True)
        yield comparison.query(old, new, differ(old, new) == applies)


# In these, a fence stands straight after each barrier, to mark its place once it has gone.
def straight(a: Array[i32], n: i32) -> None:
    x = a[sk.thread_idx.x]
    if n > 0:
        a[0] = x
        sk.barrier()
        sk.fence_block()
    a[1] = x


def block_breaks(a: Array[i32], n: i32) -> None:
    for i in range(n):
        a[sk.thread_idx.x] = i
        sk.barrier()
        sk.fence_block()
        if i + 2 > n:
            break
        a[0] = i


def threads_continue(a: Array[i32], n: i32) -> None:
    for i in range(n):
        if n > 1:
            sk.barrier()
            sk.fence_block()
            if sk.thread_idx.x > i:
                continue
        a[sk.thread_idx.x] = i


def all_leave_apart(a: Array[i32], n: i32) -> None:
    for i in range(n):
        if i == 1:
            if sk.thread_idx.x > n:
                return
            break
        sk.barrier()
        sk.fence_block()
    a[sk.thread_idx.x] = n


def all_return_apart(a: Array[i32], n: i32) -> None:
    if n > 5:
        if sk.thread_idx.x > n:
            return
        a[0] = n
        return
    if n > 0:
        sk.barrier()
        sk.fence_block()


def threads_return(a: Array[i32], n: i32) -> None:
    if n > 0:
        sk.barrier()
        sk.fence_block()
        if sk.thread_idx.x > n:
            return
    a[sk.thread_idx.x] = n


_USED = ir.Var("the phase has touched memory", BOOL)


@dataclass
class _Phased(Machine):
    """An access counts as a stray if it shares a phase with a barrier's mark that follows it."""

    phases: frozenset[ir.Label] = field(default_factory=frozenset)

    def statement(self, stmt: ir.Stmt, state: State) -> State | None:
        if isinstance(stmt, ir.Block) and stmt.label in self.phases:
            state.variables[_USED] = z3.BoolVal(False)
        elif isinstance(stmt, ir.Fence):
            self.strays.append(z3.And(state.reached, state.variables[_USED]))
        elif isinstance(stmt, ir.Access):
            state.variables[_USED] = z3.BoolVal(True)
        return super().statement(stmt, state)


@theorem("passes.phases")
def splitting() -> Iterator[Query]:
    """Split into phases, a thread does the same work, and a phase ends wherever a barrier stood."""
    parting = (threads_return, threads_continue, all_leave_apart, all_return_apart)
    for program in (*parting, block_breaks, straight):
        old = simplify_kernel(on_body(legalise, guarded(program)))
        group = uniformity.block_group(BLOCK, accesses.changing(old.body, {}))
        phases = split_at_barriers(old.body, uniformity.analyse(old.body, group).apart)
        has_flags = any(var.name == "gone" for var in walk.assigned(phases.body))
        expected = has_flags == (program in parting)
        comparison = Comparison(
            trips=3, other_barriers=True, machine=partial(_Phased, phases=phases.labels)
        )
        yield comparison.query(old, replace(old, body=phases.body), expected)
