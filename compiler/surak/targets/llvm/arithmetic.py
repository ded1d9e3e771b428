"""The operations of the IR, on values across lanes.

Lanes that are not running compute too, on whatever they hold, so nothing here may trap or give
LLVM's poison, even where an operation's precondition is not met.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from surak.analysis.uniformity import stride_of
from surak.ir import nodes as ir
from surak.ir.types import BOOL, F16, F64, Type
from surak.targets.llvm.lanes import Lanes, Value, constant, scalar_type

_LONG_ROW = 4  # vectors
_RELAXED = "reassoc contract arcp nsz "
_PLAIN = {"add": "add", "sub": "sub", "mul": "mul", "and": "and", "or": "or", "xor": "xor"}
_FLOAT = {"add": "fadd", "sub": "fsub", "mul": "fmul", "div": "fdiv", "fmod": "frem"}
_FLOAT_INTRINSICS = {name: name for name in ("sqrt", "fma", "floor", "ceil", "trunc", "copysign")}
_FLOAT_INTRINSICS |= {"abs": "fabs", "round": "rint"}
_FLOAT_TESTS = {"eq": "oeq", "ne": "une", "lt": "olt", "le": "ole"}


Assume = Callable[[str], None]
"""Goes on only if a scalar condition holds. The fast form can, as it may start again otherwise."""


def evaluate(
    lanes: Lanes, expr: ir.Expr, leaf: Callable[[Any], Value], assume: Assume | None = None
) -> Value:
    """`leaf` gives the value of a variable, an id or an extent."""
    if not isinstance(expr, ir.Op):
        return constant(expr.value, expr.type) if isinstance(expr, ir.Const) else leaf(expr)
    args = [evaluate(lanes, arg, leaf, assume) for arg in expr.args]
    return (assume and _guess(lanes, expr, args, assume)) or _apply(lanes, expr, args)


def _guess(lanes: Lanes, expr: ir.Op, args: list[Value], assume: Assume) -> Value | None:
    """Keep a strided index strided where most vectors allow: inside a clamp, or inside one row."""
    if len(args) != 2 or None in (args[0].stride, args[1].stride):
        return None
    a, b = args
    if expr.name in ("min", "max") and (a.stride == 0) != (b.stride == 0):
        moving, limit = (a, b) if a.stride else (b, a)
        ordered = (moving, limit) if expr.name == "min" else (limit, moving)
        assume(_Ends(lanes, *ordered).at_most()[0])
        return moving
    divisor = expr.args[1]
    is_short = isinstance(divisor, ir.Const) and divisor.value < _LONG_ROW * lanes.width
    if expr.name not in ("quot", "rem") or (a.stride, b.stride) != (1, 0) or is_short:
        return None
    first = lanes.lane(a, 0)
    column = Value(a.type, _apply(lanes, replace(expr, name="rem"), [first, b]).text, 1)
    not_negative = _Ends(lanes, constant(0, a.type), a).at_most()[0]
    assume(lanes.b.both(not_negative, _Ends(lanes, column, b).less()[0]))
    return column if expr.name == "rem" else _apply(lanes, expr, [first, b])


def _apply(lanes: Lanes, expr: ir.Op, args: Sequence[Value]) -> Value:
    name, source = expr.name, args[0].type
    if name == "agreed":
        return args[0]
    if name == "select":
        return lanes.select(*args)
    if source is BOOL and name in ("and", "or"):
        return (lanes.both if name == "and" else lanes.either)(*args)
    if source is BOOL and name == "not":
        return lanes.invert(args[0])
    stride = stride_of(expr, [arg.stride for arg in args])
    if name == "widen" and stride:
        return widen(lanes, args[0], expr.type)
    operands = [lanes.vector(arg) for arg in args] if stride is None else args
    text = _Operation(lanes, expr, operands, None if stride is None else 0).text()
    if stride is None and name in _HINTS and None not in (args[0].stride, args[1].stride):
        return Value(BOOL, text, None, *_HINTS[name](_Ends(lanes, *args)))
    return Value(expr.type, text, stride)


def widen(lanes: Lanes, value: Value, type_: Type) -> Value:
    """A strided 32-bit value in 64 bits, given that its running lanes are in 0 to 2**31 - 1.

    The lowest lane is then at worst a little below 0, so it cannot have wrapped. The highest might.
    """
    lowest = lanes.width - 1 if (value.stride or 0) < 0 else 0
    wide = lanes.b.let(f"sext {lanes.typed(lanes.lane(value, lowest))} to i64")
    if lowest and value.stride:
        wide = lanes.b.let(f"sub i64 {wide}, {value.stride * lowest}")
    return Value(type_, wide, value.stride)


class _Operation:
    """One instruction or a few, on operands that are all scalars or all vectors."""

    def __init__(self, lanes: Lanes, expr: ir.Op, args: Sequence[Value], form: int | None) -> None:
        self._lanes = lanes
        self._let = lanes.b.let
        self._expr = expr
        self._form = form
        self._source = args[0].type
        self._type = lanes.type_of(self._source, form)
        self._args = [arg.text for arg in args]

    def text(self) -> str:
        name = self._expr.name
        if name in ("cast", "widen", "to_int", "bitcast"):
            return self._convert()
        return self._float(name) if self._source.is_float else self._integer(name)

    def _constant(self, value: int) -> str:
        number = constant(value, self._source)
        return (number if self._form == 0 else self._lanes.vector(number)).text

    def _binary(self, opcode: str, a: str, b: str) -> str:
        return self._let(f"{opcode} {self._type} {a}, {b}")

    def _select(self, test: str, a: str, b: str) -> str:
        bools = self._lanes.type_of(BOOL, self._form)
        return self._let(f"select {bools} {test}, {self._type} {a}, {self._type} {b}")

    def _intrinsic(self, name: str, *extra: str, flags: str = "", result: str = "") -> str:
        full_name = f"llvm.{name}.{self._lanes.suffix(self._source, self._form)}"
        operands = [f"{self._type} {arg}" for arg in self._args]
        return self._lanes.b.call(result or self._type, full_name, *operands, *extra, flags=flags)

    def _float(self, name: str) -> str:
        flags = _RELAXED if self._expr.relaxed else ""
        a, b = self._args[0], self._args[-1]
        if name in _FLOAT:
            return self._binary(f"{_FLOAT[name]} {flags}", a, b)
        if name in _FLOAT_TESTS:
            return self._binary(f"fcmp {_FLOAT_TESTS[name]}", a, b)
        if name == "neg":
            return self._let(f"fneg {self._type} {a}")
        if name in ("min", "max"):
            beyond = self._binary("fcmp olt" if name == "min" else "fcmp ogt", b, a)
            return self._select(self._binary("fcmp uno", b, b), b, self._select(beyond, b, a))
        return self._intrinsic(_FLOAT_INTRINSICS[name], flags=flags)

    def _integer(self, name: str) -> str:
        a, b = self._args[0], self._args[-1]
        sign = "s" if self._source.is_signed else "u"
        match name:
            case "eq" | "ne":
                return self._binary(f"icmp {name}", a, b)
            case "lt" | "le":
                return self._binary(f"icmp {sign}{name}", a, b)
            case "below":
                return self._binary("icmp ult", a, b)
            case "neg":
                return self._binary("sub", "zeroinitializer", a)
            case "not":
                return self._binary("xor", a, self._constant(-1))
            case "abs":
                return self._intrinsic("abs", "i1 false") if sign == "s" else a
            case "min" | "max":
                return self._intrinsic(sign + name)
            case "shl_in" | "shr_in":
                opcode = "shl" if name == "shl_in" else "ashr" if sign == "s" else "lshr"
                count = self._binary("and", b, self._constant(self._source.bits - 1))
                return self._binary(opcode, a, count)
            case "clz" | "ctz":
                return self._intrinsic("ctlz" if name == "clz" else "cttz", "i1 false")
            case "popcount":
                return self._intrinsic("ctpop")
            case "mulhi":
                return self._high_product("sext" if sign == "s" else "zext")
            case "quot" | "rem":
                return self._divide(name, sign)
            case "mul_overflows":
                pair = f"{{{self._type}, {self._lanes.type_of(BOOL, self._form)}}}"
                both = self._intrinsic("smul.with.overflow", result=pair)
                return self._let(f"extractvalue {pair} {both}, 1")
        return self._binary(_PLAIN[name], a, b)

    def _high_product(self, extend: str) -> str:
        bits = self._source.bits
        wide, places = f"i{2 * bits}", str(bits)
        if self._form is None:
            wide, places = self._lanes.vector_of(wide), self._lanes.splat(wide, places)
        a, b = (self._let(f"{extend} {self._type} {arg} to {wide}") for arg in self._args)
        high = self._let(f"lshr {wide} {self._let(f'mul {wide} {a}, {b}')}, {places}")
        return self._let(f"trunc {wide} {high} to {self._type}")

    def _half(self, result: str) -> str:
        halves = "half" if self._form == 0 else self._lanes.vector_of("half")
        if self._source is F16:
            half = self._let(f"bitcast {self._type} {self._args[0]} to {halves}")
            return self._let(f"fpext {halves} {half} to {result}")
        half = self._let(f"fptrunc {self._type} {self._args[0]} to {halves}")
        return self._let(f"bitcast {halves} {half} to {result}")

    def _divide(self, name: str, sign: str) -> str:
        a, b = self._args
        # Neither 0 nor, if signed, -1 is the divisor of a running lane, and either would trap.
        shifted = self._binary("add", b, self._constant(sign == "s"))
        harmful = self._binary("icmp ule", shifted, self._constant(sign == "s"))
        b = self._select(harmful, self._constant(1), b)
        by_constant = isinstance(self._expr.args[1], ir.Const)
        if self._form == 0 or by_constant or self._source.bits == 64:
            return self._binary(f"{sign}{'div' if name == 'quot' else 'rem'}", a, b)
        # There is no vector integer division, but a double's quotient of these truncates exactly.
        doubles = self._lanes.type_of(F64, None)
        x, y = (self._let(f"{sign}itofp {self._type} {v} to {doubles}") for v in (a, b))
        ratio = self._let(f"fdiv {doubles} {x}, {y}")
        quotient = self._let(f"fpto{sign}i {doubles} {ratio} to {self._type}")
        return (
            quotient if name == "quot" else self._binary("sub", a, self._binary("mul", quotient, b))
        )

    def _convert(self) -> str:
        source, target, (value,) = self._source, self._expr.type, self._args
        result = self._lanes.type_of(target, self._form)
        if target is BOOL:
            return self._binary(
                "fcmp une" if source.is_float else "icmp ne", value, "zeroinitializer"
            )
        if self._expr.name == "cast" and F16 in (source, target):
            return self._half(result)
        if result == self._type:
            return value
        opcode = "bitcast" if self._expr.name == "bitcast" else _conversion(source, target)
        converted = self._let(f"{opcode} {self._type} {value} to {result}")
        return (
            self._let(f"freeze {result} {converted}") if self._expr.name == "to_int" else converted
        )


def _conversion(source: Type, target: Type) -> str:
    if source.is_float and target.is_float:
        return "fpext" if target.bits > source.bits else "fptrunc"
    if source.is_float:
        return "fptosi" if target.is_signed else "fptoui"
    if target.is_float:
        return "sitofp" if source.is_signed else "uitofp"
    return "trunc" if target.bits < source.bits else "sext" if source.is_signed else "zext"


class _Ends:
    """Compares two strided values in every lane by comparing them in the first and the last."""

    def __init__(self, lanes: Lanes, a: Value, b: Value) -> None:
        self._b = lanes.b
        self._type = scalar_type(a.type)
        self._sign = "s" if a.type.is_signed else "u"
        self._strides = a.stride or 0, b.stride or 0
        self._ends = [[lanes.lane(v, lane).text for lane in (0, lanes.width - 1)] for v in (a, b)]

    def _test(self, predicate: str, a: str, b: str) -> str:
        return self._b.let(f"icmp {predicate} {self._type} {a}, {b}")

    def _unwrapped(self) -> str:
        return self._b.both(
            *(
                self._test(f"{self._sign}{'le' if stride > 0 else 'ge'}", first, last)
                for stride, (first, last) in zip(self._strides, self._ends, strict=True)
                if stride
            )
        )

    def _always(self, relation: str) -> str:
        """Whether a relation holds in the lane where it is closest to failing, and none wraps."""
        gains = self._strides[0] > self._strides[1]
        a, b = (ends[gains == relation.startswith("l")] for ends in self._ends)
        return self._b.both(self._test(self._sign + relation, a, b), self._unwrapped())

    def less(self) -> tuple[str, str]:
        return self._always("lt"), self._always("ge")

    def at_most(self) -> tuple[str, str]:
        return self._always("le"), self._always("gt")

    def equal(self) -> tuple[str, str]:
        return "false", self._b.either(self._always("lt"), self._always("gt"))

    def unequal(self) -> tuple[str, str]:
        return self.equal()[::-1]

    def below(self) -> tuple[str, str]:
        if self._strides[1]:
            return "false", "false"
        (first, last), (limit, _) = self._ends
        return self._b.both(
            self._test("ult", first, limit), self._test("ult", last, limit)
        ), "false"


_HINTS: dict[str, Callable[[_Ends], tuple[str, str]]] = {
    "lt": _Ends.less,
    "le": _Ends.at_most,
    "eq": _Ends.equal,
    "ne": _Ends.unequal,
    "below": _Ends.below,
}
