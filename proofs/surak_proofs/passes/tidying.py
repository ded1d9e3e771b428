"""The passes that tidy a body: `simplify`, `dead_code`, `branches` and `link`."""

from collections.abc import Callable, Iterator
from functools import partial

import surak as sk
from surak import Array, i32
from surak.ir import nodes as ir
from surak.ir import walk
from surak.passes import branches
from surak.passes.dead_code import remove_dead_code
from surak.passes.link import link
from surak.passes.simplify import simplify, simplify_kernel
from surak_proofs.passes.comparing import Comparison, Program, differ, guarded, on_body
from surak_proofs.theorem import Query, theorem


def copies(a: Array[i32], n: i32) -> None:
    x = a[0] + n
    y, twice = x, 2 * n + sk.thread_idx.x
    x = a[1] + n
    a[twice] = x - y


def overwritten(a: Array[i32], n: i32) -> None:
    x, y, z = 1, 2, 3
    x = a[0]
    y = x + n
    if n > 0:
        a[1] = z
        z = 4
    a[x] = y + z


def stale_sum(a: Array[i32], n: i32) -> None:
    x = a[0] // 3
    y, copy = x + 1, n
    x = copy // 3
    a[x] = y


def around_a_loop(a: Array[i32], n: i32) -> None:
    last, fixed = 7, 5
    for i in range(n):
        a[fixed] = last
        last = i
    a[0] = last


def settled(a: Array[i32], n: i32) -> None:
    four = 4
    assert four > 3
    if four < 3:
        a[0] = 1
    else:
        a[1] = n // four
    if four > 3:
        return
    a[2] = 3


def unused(a: Array[i32], n: i32) -> None:
    for i in range(n):
        _idle = i * 2
    if n > 3:
        _spare = n
    _read = a[n]
    _old = sk.atomic_add(a, 0, 1)
    step = sk.atomic_add(a, 1, 1) + 1
    if step > 0:
        sk.fence_device()


@theorem("passes.simplify")
def simplifying() -> Iterator[Query]:
    """Forwarding values, and taking branches that are settled, changes nothing."""
    for program in (copies, overwritten, stale_sum, around_a_loop, settled):
        old = guarded(program)
        new = on_body(simplify, old)
        yield Comparison().query(old, new, differ(on_body(remove_dead_code, old), new))


@theorem("passes.dead_code")
def removing_dead_code() -> Iterator[Query]:
    """Removing what nothing depends on changes nothing."""
    old = guarded(unused)
    new = on_body(remove_dead_code, old)
    gone = [not walk.find(new.body, kind) for kind in (ir.For, ir.Load)]
    unnamed = [atomic.target is None for atomic in walk.find(new.body, ir.Atomic)]
    yield Comparison().query(old, new, *gone, unnamed == [True, False])


def returns(a: Array[i32], n: i32) -> None:
    if n < 0:
        return
    a[0] = 1
    if n > 5:
        a[1] = 2
    else:
        return
    a[2] = 3


def may_return(a: Array[i32], n: i32) -> None:
    if n > 0:
        if n > 5:
            return
        a[0] = 1
    a[1] = 2
    if n < -5:
        return
    a[2] = 3


def continues(a: Array[i32], n: i32) -> None:
    for i in range(n):
        if a[i] == 0:
            continue
        a[i] = 2
        break


def one_element(a: Array[i32], n: i32) -> None:
    i = a[0] + n
    if n > 0:
        i += a[1]
        a[i] = 1
    else:
        a[i] = n


def other_elements(a: Array[i32], b: Array[i32], n: i32) -> None:
    if n > 0:
        a[n] = 1
    else:
        a[0] = 2
    if n > 1:
        a[n] = 3
    else:
        b[n] = 4


def only_computes(a: Array[i32], n: i32, k: i32) -> None:
    x = a[0]
    if x > 0:
        assert n > 3
        x = 0
    else:
        assert k > 3
    a[1] = x


def checks_its_own(a: Array[i32], n: i32) -> None:
    x = a[0]
    if n > 0:
        x += n
        assert x > 3
    a[1] = x


@sk.func
def _leave_or_check(n: i32) -> i32:
    if n > 0:
        if n > 9:
            return 1
        assert n < 5
    return 2


def may_skip_its_check(a: Array[i32], n: i32) -> None:
    a[0] = _leave_or_check(n)


_RESHAPED: list[tuple[Program, Callable[[ir.Stmt], ir.Body], bool]] = [
    (only_computes, branches._lift_checks, True),
    (checks_its_own, branches._lift_checks, False),
    (may_skip_its_check, branches._lift_checks, False),
    (one_element, branches._sink_stores, True),
    (other_elements, branches._sink_stores, False),
    (returns, branches._without_early_exits, True),
    (may_return, branches._without_early_exits, True),
    (continues, branches._without_early_exits, True),
]


@theorem("passes.branches")
def reshaping() -> Iterator[Query]:
    """Lifting checks, sinking stores and turning exits into `else` change nothing."""
    for program, rewrite, applies in _RESHAPED:
        old = simplify_kernel(guarded(program))
        fired = differ(old, on_body(partial(walk.map_body, change=rewrite), old))
        yield Comparison().query(old, on_body(branches.reshape_branches, old), fired == applies)


@sk.func(native={"ptx": "unused"})
def _distance(x: i32, y: i32) -> i32:
    x -= y
    if x < 0:
        return -x
    return x


@sk.func(native={"ptx": "unused"})
def _detour(x: i32, y: i32) -> i32:
    return _distance(x, 0) + _distance(y, x)


def calls(a: Array[i32], n: i32) -> None:
    x = a[0]
    y = _distance(x, n)
    x = _detour(y, x)
    a[1] = _distance(n, y) - x


@theorem("passes.link")
def linking() -> Iterator[Query]:
    """Inlining routines, which call others and assign their parameters, changes nothing."""
    old = guarded(calls)
    new = on_body(partial(link, target="llvm"), old)
    had, has = (bool(walk.find(kernel.body, ir.Call)) for kernel in (old, new))
    yield Comparison().query(old, new, had, not has)
