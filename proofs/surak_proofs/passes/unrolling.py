"""The pass that writes out the trips of short loops."""

from collections.abc import Iterator

from surak import Array, i32
from surak.ir import nodes as ir
from surak.ir import walk
from surak.passes.simplify import simplify_kernel
from surak.passes.unrolling import unroll_short_loops
from surak_proofs.passes.comparing import Comparison, guarded, on_body
from surak_proofs.theorem import Query, theorem


def carries_a_value(a: Array[i32], n: i32) -> None:
    total = n
    for i in range(1, 8, 3):
        total += a[i]
        a[0] = total


def counts_down(a: Array[i32], n: i32) -> None:
    for i in range(4, -1, -2):
        a[i] = n
    for i in range(3, 3):
        a[i] = 0


def leaves_early(a: Array[i32], n: i32) -> None:
    for i in range(3):
        if a[i] == 0:
            continue
        if a[i] == n:
            break
        if a[i] < 0:
            return
        a[i] = i
    a[3] = 1


def triangle(a: Array[i32], n: i32) -> None:
    for i in range(3):
        for j in range(i):
            a[3 * i + j] = n


def in_another_loop(a: Array[i32], n: i32) -> None:
    for i in range(n):
        for j in range(2):
            a[i] = j


# The triangle's inner range is not constant to begin with, so each outer trip keeps that loop.
_LOOPS_LEFT = {carries_a_value: 0, counts_down: 0, leaves_early: 0, triangle: 3, in_another_loop: 1}


@theorem("passes.unrolling")
def unrolling() -> Iterator[Query]:
    """Writing out each trip of a loop whose range is constant changes nothing."""
    for program, left in _LOOPS_LEFT.items():
        old = simplify_kernel(guarded(program))
        new = on_body(unroll_short_loops, old)
        loops = len(walk.find(new.body, ir.For))
        yield Comparison(trips=3).query(old, new, loops == left)
