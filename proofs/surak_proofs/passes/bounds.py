"""The passes that make, drop and move checks: `guards` and `narrow`.

The functions that return nothing are kernels. Many are near misses, one step away from a kernel
that the rule applies to.
"""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated

import surak as sk
from surak import Array, Array2, i8, i32, i64, u8, u32, u64
from surak.frontend import Options
from surak.ir import build, walk
from surak.ir import nodes as ir
from surak.ir.types import I32, I64
from surak.passes.guards import hoist_checks, insert_guards
from surak.passes.narrow import narrow
from surak.passes.simplify import simplify_kernel
from surak_proofs.passes.comparing import BLOCK, Comparison, Program, compiled, guarded, on_body
from surak_proofs.theorem import Query, theorem


@sk.record
class Row:
    weight: i32
    cells: Annotated[Array[i32], 3]


def each_index_type(a: Array[i32], i: i32, j: u32, k: i64, m: u64, small: u8) -> None:
    a[i] = a[j] + a[k]
    sk.atomic_add(a, m, a[small])


def each_axis(a: Array2[i32], i: i32, j: u32) -> None:
    a[i, j] = a[j, -1]


def each_space(rows: Array[Row], n: i32, i: i32, j: i32, k: i32) -> None:
    tile, own = sk.shared(i32, sk.block_dim.x), sk.local(i32, 3)
    tile[i] = own[j]
    rows[n].weight = rows[i].cells[k]


@theorem("passes.guards")
def guards() -> Iterator[Query]:
    """With its guards, a kernel faults just where an access would be out of bounds."""
    comparison = Comparison(makes_guards=True, another_fault=True)
    programs: list[Program] = [each_axis, each_index_type, each_space]
    for program, index_type in itertools.product(programs, (I32, I64)):
        old = replace(compiled(program, Options(index_type)), requires=())
        yield comparison.query(old, insert_guards(old))


def tested(a: Array[i32]) -> None:
    i = sk.global_idx.x
    if i < len(a):
        a[i] = 1
    if i <= len(a):
        a[i] = 2


def sum_may_wrap(a: Array[i32], n: i32) -> None:
    if n >= 0 and n + 1 <= len(a):
        a[n] = 1
    if 0 <= n < 1000:
        if n + 1 <= len(a):
            a[n] = 2


def early_return(a: Array[i32], b: Array[i32]) -> None:
    assert len(b) >= len(a)
    i = sk.global_idx.x
    if i >= len(a):
        return
    b[i] = a[i] + a[i - 1]


def checked_once(a: Array[i32], i: i32) -> None:
    a[i] += 1
    i = a[i]
    a[i] = 0


def stale_test(a: Array[i32], i: i32, j: i32) -> None:
    fits = 0 <= i < len(a)
    if fits:
        a[i] = 1
    if j > 0:
        i = j
    if fits:
        a[i] = 2


def changed_test(a: Array[i32], i: i32, j: i32) -> None:
    fits = i < len(a)
    if j > 0:
        fits = j > 5
    if fits and i >= 0:
        a[i] = 1


def joined(a: Array[i32], n: i32) -> None:
    assert len(a) == 8
    i, j = 3, 3
    if n > 0:
        i, j = 7, 8
    a[i] = 1
    a[j] = 2


def counted(a: Array[i32]) -> None:
    for i in range(len(a) - 1, -1, -1):
        a[i] = 1
    for i in range(len(a)):
        a[i] = a[i + 1]


def bound_changes(a: Array[i32], n: i32) -> None:
    n //= 3
    for i in range(n):
        if n <= len(a):
            a[i] = 1
        n -= 1


def same_operands(a: Array[i32], m: i32, n: i32, k: i32) -> None:
    if 0 <= m + n < len(a):
        a[m + n] = a[m - n] + a[m + k]


def other_cast(a: Array[i32], n: i32) -> None:
    if u8(n) < len(a):
        a[u8(n)] = a[i8(n)]


@sk.func
def _maybe_read(a: Array[i32], i: i32, n: i32) -> i32:
    x = a[i]
    for _ in range(n):
        if x > 0:
            return 0
    return a[n]


def left_early(a: Array[i32], i: i32, n: i32) -> None:
    x = _maybe_read(a, i, n)
    a[n] = x


def carried(a: Array[i32], n: i32) -> None:
    up, down = 0, 0
    while up < len(a):
        a[up] = 1
        if down < len(a):
            a[down] = 2
        up, down = up + 1, down - n


def broken_off(a: Array[i32], n: i32) -> None:
    assert len(a) == 4
    found = 0
    for i in range(n):
        if a[0] == i:
            found = 4
            break
    a[found] = 1


def clamped(a: Array[i32], n: i32) -> None:
    assert len(a) > 0
    a[max(min(n, len(a) - 1), 0)] = sk.global_idx.x // 3
    a[n % 8] = n // 3


_CHECKS_LEFT: dict[Program, int] = {
    sum_may_wrap: 1,
    carried: 1,
    tested: 1,
    early_return: 1,
    checked_once: 2,
    stale_test: 1,
    changed_test: 1,
    joined: 1,
    counted: 1,
    bound_changes: 1,
    same_operands: 2,
    other_cast: 1,
    left_early: 3,
    broken_off: 1,
    clamped: 2,
}


@theorem("passes.narrow")
def narrowing() -> Iterator[Query]:
    """Dropping the checks that ranges settle changes nothing, and lets no access stray."""
    for program, count in _CHECKS_LEFT.items():
        old = simplify_kernel(guarded(program))
        new = narrow(old, BLOCK)
        left = [c for c in walk.find(new.body, ir.Check) if c.condition != build.TRUE]
        yield Comparison().query(old, new, len(left) == count)


def fixed_index(a: Array[i32], n: i32, k: i32) -> None:
    for i in range(n):
        a[i] = a[k]


def falling(a: Array[i32], n: i32, k: i32) -> None:
    for i in range(n, 0, -2):
        a[k] = i


def after_a_break(a: Array[i32], n: i32, k: i32) -> None:
    for i in range(n):
        if i == k:
            break
        a[k] = i


def moving_index(a: Array[i32], n: i32, k: i32) -> None:
    for i in range(n):
        a[k] = i
        k = n


def either_way(a: Array[i32], n: i32, k: i32) -> None:
    assert k != 0
    for i in range(0, n, k):
        a[k] = i


def printing(a: Array[i32], n: i32, k: i32) -> None:
    for i in range(n):
        print(i)
        a[k] = i


_HOISTED: dict[Program, int] = {
    fixed_index: 1,
    falling: 1,
    after_a_break: 0,
    moving_index: 0,
    either_way: 0,
    printing: 0,
}


def _checks_outside(kernel: ir.Kernel) -> int:
    loops = walk.find(kernel.body, ir.For)
    return len(walk.find(kernel.body, ir.Check)) - len(walk.find(loops, ir.Check))


@theorem("passes.hoist")
def hoisting() -> Iterator[Query]:
    """Moving a check out of a loop changes no effect, nor whether the thread faults."""
    for program, count in _HOISTED.items():
        old = simplify_kernel(guarded(program))
        new = on_body(hoist_checks, old)
        moved = _checks_outside(new) - _checks_outside(old)
        yield Comparison(another_fault=True).query(old, new, moved == count)
