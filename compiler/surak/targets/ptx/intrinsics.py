"""The instructions for each operation, atomic and subgroup operation that lowering leaves."""

from surak.ir.types import F16, U32, Type
from surak.targets.gpu.form import SUBGROUP_SIZE
from surak.targets.ptx.registers import Value, Writer, storage, suffix
from surak.targets.ptx.registry import Use, handles

_WHOLE = {"floor": "rmi", "ceil": "rpi", "trunc": "rzi", "round": "rni"}
_SHUFFLES = {"shuffle": "idx", "shuffle_up": "up", "shuffle_down": "down", "shuffle_xor": "bfly"}


@handles("operation", "add", "sub", "mul")
def _arithmetic(w: Writer, use: Use) -> None:
    """The assembler never fuses float operations that name their rounding."""
    type_ = use.result.type
    if type_.is_float:
        modifier = "" if use.relaxed else ".rn"
    else:
        modifier = ".lo" if use.name == "mul" else ""
    w.put(f"{use.name}{modifier}.{suffix(type_)}", use.result, *use.args)


@handles("operation", "div", "sqrt", "fma")
def _rounded(w: Writer, use: Use) -> None:
    w.put(f"{use.name}.rn.{suffix(use.result.type)}", use.result, *use.args)


@handles("operation", "neg", "abs")
def _signed(w: Writer, use: Use) -> None:
    type_ = use.result.type
    name = type_.name if type_.is_float else f"s{type_.bits}"
    w.put(f"{use.name}.{name}", use.result, *use.args)


@handles("operation", "min", "max", "quot", "rem", "mulhi")
def _by_sign(w: Writer, use: Use) -> None:
    opcode = {"quot": "div", "mulhi": "mul.hi"}.get(use.name, use.name)
    w.put(f"{opcode}.{suffix(use.result.type)}", use.result, *use.args)


@handles("operation", "and", "or", "xor", "not")
def _logic(w: Writer, use: Use) -> None:
    w.put(f"{use.name}.{storage(use.result.type)}", use.result, *use.args)


@handles("operation", "shl_in", "shr_in")
def _shift(w: Writer, use: Use) -> None:
    (value, count), type_ = use.args, use.result.type
    if type_.bits == 64 and not count.is_constant:
        count = w.make(U32, "cvt.u32.u64", count)
    opcode = f"shl.{storage(type_)}" if use.name == "shl_in" else f"shr.{suffix(type_)}"
    w.put(opcode, use.result, value, count)


@handles("operation", "eq", "ne", "lt", "le")
def _compare(w: Writer, use: Use) -> None:
    type_ = use.args[0].type
    test = "neu" if use.name == "ne" and type_.is_float else use.name  # true of a NaN
    w.put(f"setp.{test}.{suffix(type_)}", use.result, *use.args)


@handles("operation", "select")
def _select(w: Writer, use: Use) -> None:
    test, yes, no = use.args
    w.put(f"selp.{storage(use.result.type)}", use.result, yes, no, test)


@handles("operation", "floor", "ceil", "trunc", "round")
def _whole(w: Writer, use: Use) -> None:
    name = use.result.type.name
    w.put(f"cvt.{_WHOLE[use.name]}.{name}.{name}", use.result, w.held(use.args[0]))


@handles("operation", "copysign")
def _copysign(w: Writer, use: Use) -> None:
    magnitude, sign = use.args
    w.put(f"copysign.{use.result.type.name}", use.result, sign, magnitude)


@handles("operation", "clz", "popcount")
def _count_bits(w: Writer, use: Use) -> None:
    opcode = f"{'clz' if use.name == 'clz' else 'popc'}.{storage(use.result.type)}"
    if use.result.type.bits == 32:
        w.put(opcode, use.result, *use.args)
    else:
        w.put("cvt.u64.u32", use.result, w.make(U32, opcode, *use.args))


@handles("operation", "widen")
def _widen(w: Writer, use: Use) -> None:
    w.put("cvt.u64.u32", use.result, w.held(use.args[0]))


@handles("operation", "to_int")
def _to_int(w: Writer, use: Use) -> None:
    value = w.held(use.args[0])
    w.put(f"cvt.rzi.{_extended(use.result.type)}.{value.type.name}", use.result, value)


@handles("operation", "cast", "bitcast")
def _convert(w: Writer, use: Use) -> None:
    value, result = w.held(use.args[0]), use.result
    if value.type.is_integer and result.type.is_integer:
        resize(w, result, value)
    elif value.type is result.type:
        w.move(result, value)
    elif use.name == "bitcast":
        _reinterpret(w, result, value)
    else:
        is_exact = value.type.is_float and value.type.bits < result.type.bits
        rounding = "" if is_exact else ".rn"
        w.put(f"cvt{rounding}.{result.type.name}.{_extended(value.type)}", result, value)


def resize(w: Writer, result: Value, value: Value) -> None:
    """From one integer type to another, wrapping."""
    source, target = value.type, result.type
    if target.bits < 32 and not target.holds(source):
        low = w.make(U32, "cvt.u32.u64", value) if source.bits == 64 else value
        w.put(f"cvt.{_extended(target)}.{suffix(target)}", result, low)
    elif storage(source) == storage(target):
        w.move(result, value)
    elif target.bits == 64:
        w.put("cvt.s64.s32" if source.is_signed else "cvt.u64.u32", result, value)
    else:
        w.put("cvt.u32.u64", result, value)


def _reinterpret(w: Writer, result: Value, value: Value) -> None:
    if result.type is F16:
        w.put("cvt.u16.u32", result, value)
    elif value.type is F16:
        w.put(f"cvt.{_extended(result.type)}.{suffix(result.type)}", result, value)
    else:
        w.put(f"mov.b{result.type.bits}", result, value)


def _extended(type_: Type) -> str:
    """The type as its register holds it."""
    if type_.is_integer and type_.bits < 32:
        return "s32" if type_.is_signed else "u32"
    return suffix(type_)


@handles("atomic", "add", "min", "max", "inc", "dec", "and", "or", "xor", "exch", "cas")
def _atomic(w: Writer, use: Use) -> None:
    """With no qualifier, an atomic is relaxed and its scope is the device."""
    type_, (space, address) = use.result.type, use.place
    if use.name in ("and", "or", "xor", "exch", "cas"):
        name = storage(type_)
    else:
        name = f"u{type_.bits}" if use.name == "add" and type_.is_integer else suffix(type_)
    w.put(f"atom.{space}.{use.name}.{name}", use.result, address, *use.args)


@handles("subgroup", *_SHUFFLES)
def _shuffle(w: Writer, use: Use) -> None:
    value, lane, mask = use.args
    bound = 0 if use.name == "shuffle_up" else SUBGROUP_SIZE - 1
    w.put(f"shfl.sync.{_SHUFFLES[use.name]}.b32", use.result, w.held(value), lane, bound, mask)


@handles("subgroup", "any", "all", "ballot")
def _vote(w: Writer, use: Use) -> None:
    w.put(f"vote.sync.{use.name}.{storage(use.result.type)}", use.result, *use.args)


@handles("subgroup", "barrier")
def _subgroup_barrier(w: Writer, use: Use) -> None:
    w.put("bar.warp.sync", *use.args)
