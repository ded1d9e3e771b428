"""The table of elementwise operations: what each takes, and how a kernel and the host do it."""

import math
import operator
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np


class Operation(NamedTuple):
    """`cost` is about how many instructions it takes. `takes` has NumPy's letters for kinds."""

    text: str
    takes: str
    on_host: Callable[..., Any]
    cost: int = 1
    gives: Literal["same", "float", "bool"] = "same"
    faults_on_integers: bool = False


def _maths(name: str, cost: int, arity: int = 1, home: str = "sk") -> tuple[str, Operation]:
    text = f"{home}.{name}({', '.join(['{}'] * arity)})"
    return name, Operation(
        text, "iuf", getattr(np, name, None) or getattr(math, name), cost, "float"
    )


def _test(text: str, on_host: Callable[..., Any], takes: str = "iuf") -> Operation:
    return Operation(text, takes, on_host, gives="bool")


def _either(on_integers: Callable[..., int], on_floats: Callable[..., Any]) -> Callable[..., Any]:
    """Python's integers have no bounds, and NumPy's floats raise nothing."""
    return lambda *args: (on_floats if isinstance(args[0], float) else on_integers)(*args)


def _whole_power(base: int, exponent: int) -> int:
    if exponent < 0:
        raise ValueError("an integer has no negative power")
    return int(base**exponent)


def _rounding(name: str) -> tuple[str, Operation]:
    return name, Operation(f"sk.{name}({{}})", "f", getattr(np, name))


TABLE: dict[str, Operation] = {
    "add": Operation("{} + {}", "iuf", operator.add),
    "subtract": Operation("{} - {}", "iuf", operator.sub),
    "multiply": Operation("{} * {}", "iuf", operator.mul),
    "divide": Operation("{} / {}", "iuf", np.divide, 4, "float"),
    "floor_divide": Operation(
        "{} // {}", "iuf", _either(operator.floordiv, np.floor_divide), 8, faults_on_integers=True
    ),
    "remainder": Operation(
        "{} % {}", "iuf", _either(operator.mod, np.remainder), 8, faults_on_integers=True
    ),
    "pow": Operation(
        "{} ** {}", "iuf", _either(_whole_power, np.float_power), 80, faults_on_integers=True
    ),
    "negative": Operation("-{}", "iuf", operator.neg),
    "abs": Operation("abs({})", "iuf", abs),
    "sign": Operation("routines.sign({})", "iuf", lambda x: 1 if x > 0 else -1 if x < 0 else x, 3),
    "minimum": Operation("min({}, {})", "iuf", lambda x, y: y if y < x or y != y else x),
    "maximum": Operation("max({}, {})", "iuf", lambda x, y: y if y > x or y != y else x),
    "mulhi": Operation("sk.mulhi({}, {})", "u", lambda x, y: x * y >> 32, 2),
    "bitwise_and": Operation("{} & {}", "biu", operator.and_),
    "bitwise_or": Operation("{} | {}", "biu", operator.or_),
    "bitwise_xor": Operation("{} ^ {}", "biu", operator.xor),
    "bitwise_invert": Operation("~{}", "iu", operator.invert),
    "bitwise_left_shift": Operation("{} << {}", "iu", operator.lshift),
    "bitwise_right_shift": Operation("{} >> {}", "iu", operator.rshift),
    "logical_not": Operation("not {}", "b", operator.not_),
    "equal": _test("{} == {}", operator.eq, "biuf"),
    "not_equal": _test("{} != {}", operator.ne, "biuf"),
    "less": _test("{} < {}", operator.lt),
    "less_equal": _test("{} <= {}", operator.le),
    "greater": _test("{} > {}", operator.gt),
    "greater_equal": _test("{} >= {}", operator.ge),
    "isnan": _test("sk.isnan({})", math.isnan, "f"),
    "isinf": _test("sk.isinf({})", math.isinf, "f"),
    "isfinite": _test("sk.isfinite({})", math.isfinite, "f"),
    "signbit": _test("routines.signbit({})", np.signbit, "f"),
    **dict(map(_rounding, ("floor", "ceil", "trunc", "round"))),
    **dict([_maths("sqrt", 4), _maths("copysign", 1, 2), _maths("hypot", 30, 2)]),
    **dict(_maths(name, 25) for name in ("exp", "expm1", "log", "log1p", "log2", "log10")),
    **dict(_maths(name, 50) for name in ("sin", "cos", "tan", "asin", "acos", "atan")),
    **dict(_maths(name, 50) for name in ("sinh", "cosh", "tanh", "erf", "erfc")),
    **dict(_maths(name, 50, home="routines") for name in ("asinh", "acosh", "atanh")),
    **dict([_maths("atan2", 60, 2), _maths("logaddexp", 60, 2, "routines")]),
    "nextafter": Operation("routines.nextafter({}, {}, {dtype})", "iuf", np.nextafter, 10, "float"),
}
