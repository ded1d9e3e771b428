"""The lengths that preconditions fix, as `assert image.shape[2] == 3` does. Strides follow."""

from collections.abc import Iterator

from surak.ir import nodes as ir

_LONGEST = 1 << 10  # a longer one gains nothing, and products of these cannot overflow


def fixed_lengths(requires: ir.Body) -> dict[ir.Expr, int]:
    checks = (stmt for stmt in requires if isinstance(stmt, ir.Check))
    pairs = [pair for check in checks for pair in _equalities(check.condition)]
    fixed: dict[ir.Expr, int] = {}
    for _ in pairs:  # a length may be fixed through others
        for a, b in pairs:
            value = b.value if isinstance(b, ir.Const) else fixed.get(b, 0)
            if isinstance(a, ir.Extent) and 0 < value <= _LONGEST:
                fixed[a] = int(value)
    return fixed


def _equalities(condition: ir.Expr) -> Iterator[tuple[ir.Expr, ir.Expr]]:
    match condition:
        case ir.Op("and", (a, b)):
            yield from (*_equalities(a), *_equalities(b))
        case ir.Op("eq", (a, b)):
            yield from ((a, b), (b, a))
