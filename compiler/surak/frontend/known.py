"""Integers whose values are known before their types are."""

import operator
from collections.abc import Callable, Mapping
from typing import NamedTuple

from surak.frontend.infer import Hole
from surak.ir import nodes as ir
from surak.ir.types import I32

_EXACT: dict[str, Callable[[int, int], int]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul")},
    "floordiv": lambda a, b: a // b if b else -1,
    "mod": lambda a, b: a % b if b else -1,
    "shl": lambda a, b: a << b if 0 <= b < 64 else -1,
    "shr": lambda a, b: a >> b if b >= 0 else -1,
    "min": min,
    "max": max,
}


class Known(NamedTuple):
    """Whatever type the value is given, that type holds every number from 0 to `safe`."""

    value: int
    safe: int


def evaluate(expr: ir.Expr, variables: Mapping[ir.Var, Known]) -> Known | None:
    """None unless no step can wrap. A literal by itself cannot: it fits or it is an error."""
    is_open = isinstance(expr.type, Hole)
    if not (is_open or expr.type.is_integer):
        return None
    if isinstance(expr, ir.Const):
        safe = I32.max if is_open else expr.type.max
        return Known(expr.value, safe) if type(expr.value) is int else None
    if not isinstance(expr, ir.Op):
        return variables.get(expr) if isinstance(expr, ir.Var) else None
    args = [known for arg in expr.args if (known := evaluate(arg, variables)) is not None]
    if len(args) < len(expr.args):
        return None
    safe = min(arg.safe for arg in args) if is_open else expr.type.max
    if expr.name == "convert":
        return Known(args[0].value, safe)
    if expr.name == "cast":
        value = args[0].value
    else:
        value = _EXACT[expr.name](args[0].value, args[1].value) if expr.name in _EXACT else -1
    return Known(value, safe) if 0 <= value <= safe else None
