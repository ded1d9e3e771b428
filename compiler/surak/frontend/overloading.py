"""Operators and functions on records, which their own helpers give a meaning."""

from collections.abc import Sequence

from surak.frontend import aggregates, calls, expressions, operators, places
from surak.frontend.draft import Draft
from surak.frontend.values import Compound, Value
from surak.position import Pos

_ARITHMETIC = {
    **{
        name: name
        for name in ("add", "sub", "mul", "matmul", "floordiv", "mod", "and", "or", "xor")
    },
    "div": "truediv",
    "power": "pow",
    "shl": "lshift",
    "shr": "rshift",
}
_MIRRORS = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le", "eq": "eq", "ne": "ne"}
_METHODS = {
    **{name: (f"__{word}__", f"__r{word}__") for name, word in _ARITHMETIC.items()},
    **{name: (f"__{name}__", f"__{mirror}__") for name, mirror in _MIRRORS.items()},
    **{name: (name, name) for name in ("min", "max")},
    **{name: (f"__{name}__",) for name in ("neg", "pos", "invert", "abs", "float")},
}
"""The left operand's method, and then the right one's. A function's is of its own name."""


def operate(draft: Draft, name: str, args: Sequence[Value], pos: Pos) -> Value:
    """An operation that the source names, on records or on numbers."""
    own = apply(draft, name, args, pos)
    return operators.apply(draft, name, args, pos) if own is None else own


def apply(draft: Draft, name: str, args: Sequence[Value], pos: Pos) -> Value | None:
    """The operation's result, if an operand is a record with a method for it."""
    if not any(isinstance(arg, Compound) for arg in args):
        return None
    for method, ordered in zip(_METHODS.get(name, (name,)), (args, args[::-1]), strict=False):
        owner, *others = ordered
        if isinstance(owner, Compound) and (found := places.method(draft, owner, method, pos)):
            return calls.call_method(draft, found, others, {}, pos)
    return _extreme(draft, name, args[0], args[1], pos) if name in ("min", "max") else None


def _extreme(draft: Draft, name: str, first: Value, second: Value, pos: Pos) -> Value | None:
    """As in Python, the first wins a tie."""
    wins = apply(draft, "lt" if name == "min" else "gt", (second, first), pos)
    if wins is None:
        return None
    return aggregates.select(draft, expressions.truth(draft, wins, pos), second, first, pos)
