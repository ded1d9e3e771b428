"""A condition on sizes as data: to store, to test on the host, to compile in and to show."""

import math
from collections.abc import Mapping

from surak.ir import build
from surak.ir import nodes as ir
from surak.ir.types import I64
from surak.prover import launches
from surak.prover.launches import Size
from surak.prover.logic.terms import Term, factors, parts
from surak.prover.outcome import Polynomial


def of_condition(condition: Term) -> Polynomial:
    offset, sums = parts(condition.args[0])
    products = sorted((tuple(sorted(f.data for f in factors(p))), n) for p, n in sums.items())
    return (*((times, names) for names, times in products), (offset, ()))


def of_bounds(name: str, low: int, high: int) -> list[Polynomial]:
    return [((1, (name,)), (-low, ())), ((-1, (name,)), (high, ()))]


def holds(polynomial: Polynomial, sizes: Mapping[str, int]) -> bool:
    return sum(times * math.prod(sizes[n] for n in names) for times, names in polynomial) >= 0


def _reach(polynomial: Polynomial, sizes: Mapping[str, Size]) -> int:
    """No partial sum is larger than this in magnitude."""
    most = {name: max(map(abs, launches.bounds(size.type))) for name, size in sizes.items()}
    return sum(abs(times) * math.prod(most[n] for n in names) for times, names in polynomial)


def as_ir(polynomial: Polynomial, sizes: Mapping[str, Size]) -> ir.Expr | None:
    """The test in 64 bits, unless it might overflow them."""
    (times, names), *others = polynomial
    if len(polynomial) == 2 and len(names) == 1 and abs(times) == 1 and not others[0][1]:
        size, bound = sizes[names[0]], -others[0][0] * times
        if size.type.is_integer and size.type.min <= bound <= size.type.max:
            return build.op("le", bound, size) if times > 0 else build.op("le", size, bound)
    if _reach(polynomial, sizes) > I64.max:
        return None
    total: ir.Expr = build.const(0, I64)
    for times, names in polynomial:
        part: ir.Expr = build.const(times, I64)
        for name in names:
            part = build.op("mul", part, build.cast(sizes[name], I64))
        total = build.op("add", total, part)
    return build.op("le", 0, total)


def size_text(size: Size) -> str:
    if isinstance(size, ir.Id):
        return f"sk.{size.kind}.{'xyz'[size.axis]}"
    if isinstance(size, ir.Var):
        return size.name
    return (
        f"len({size.array.name})"
        if size.array.rank == 1
        else f"{size.array.name}.shape[{size.axis}]"
    )


def as_source(polynomial: Polynomial, sizes: Mapping[str, Size], block: ir.Dims) -> str:
    """As a user would write it, in i64 where the kernel's own arithmetic could wrap."""
    offset = sum(times for times, names in polynomial if not names)
    more, less = (
        [
            _product_text(abs(n), [sizes[name] for name in names], block)
            for n, names in polynomial
            if names and n * sign > 0
        ]
        for sign in (1, -1)
    )
    if not more:
        return f"{_sum_text(less, 0)} <= {offset}"
    if not less:
        return f"{_sum_text(more, 0)} >= {-offset}"
    if offset == -1:
        return f"{_sum_text(more, 0)} > {_sum_text(less, 0)}"
    return f"{_sum_text(more, 0)} >= {_sum_text(less, -offset)}"


def _product_text(times: int, sizes: list[Size], block: ir.Dims) -> list[str]:
    words = []
    for size in sizes:
        if isinstance(size, ir.Id) and block[size.axis] > 1 and times % block[size.axis] == 0:
            times, size = times // block[size.axis], ir.Id("global_dim", size.axis, size.type)
        words.append(size_text(size))
    return [*words, str(times)] if times > 1 else words


def _sum_text(products: list[list[str]], offset: int) -> str:
    if len(products) == len(products[0]) == 1 and not offset:
        return products[0][0]
    texts = [" * ".join([f"sk.i64({first})", *others]) for first, *others in products]
    return " + ".join(texts) + (f" {'+' if offset > 0 else '-'} {abs(offset)}" if offset else "")
