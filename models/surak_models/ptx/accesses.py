"""Decoding ld, st, atom and red."""

import re
from functools import partial

from surak_models.ptx import bits
from surak_models.ptx.collective import ATOMICS
from surak_models.ptx.domain import Domain, Row, Value
from surak_models.ptx.errors import ParseError
from surak_models.ptx.operands import Scope, bracketed, counted, elements
from surak_models.ptx.program import Instruction, Parameter
from surak_models.ptx.types import TYPES, Type, sized

_SCOPE = r"\.(?:cta|gpu|sys)"
_DATA = r"(?:\.v(?P<count>[24]))?\.(?P<type>[bus](?:8|16|32|64)|f32|f64)"
_LOAD = re.compile(
    rf"ld(?:\.weak|(?P<strong>\.volatile|\.(?:relaxed|acquire){_SCOPE}))?"
    r"(?:\.(?P<space>global|shared|local|const|param))?(?P<cache>\.(?:ca|cg|cs|lu|cv))?"
    rf"(?P<nc>\.nc)?{_DATA}"
)
_STORE = re.compile(
    rf"st(?:\.weak|(?P<strong>\.volatile|\.(?:relaxed|release){_SCOPE}))?"
    rf"(?:\.(?P<space>global|shared|local|const|param))?(?P<cache>\.(?:wb|cg|cs|wt))?{_DATA}"
)
_QUALIFIERS = {
    "order": ("relaxed", "acquire", "release", "acq_rel"),
    "scope": ("cta", "gpu", "sys"),
    "space": ("global", "shared"),
    "name": tuple(ATOMICS),
    "type": tuple(TYPES),
}
_GROUPS = {word: group for group, words in _QUALIFIERS.items() for word in words}


def _shape(scope: Scope, match: re.Match[str] | None) -> tuple[str, Type, int]:
    """The space, the type and the number of elements."""
    if not match:
        raise ParseError("this instruction is not modelled")
    space, t, count = match["space"] or "generic", TYPES[match["type"]], int(match["count"] or 1)
    if match["strong"]:
        is_new = match["strong"] == ".volatile" and scope.module.version >= (9, 1)
        if match["cache"] or space in ("const", "param") or (space == "local" and not is_new):
            raise ParseError(f"{match['strong']} is not allowed with these modifiers")
    if match.groupdict().get("nc") and (match["strong"] or space != "global"):
        raise ParseError(".nc is only for plain loads from global memory")
    if t.size * count > 16:
        raise ParseError("a vector of more than 128 bits is not modelled")
    return space, t, count


def load(scope: Scope, opcode: str, pieces: list[str]) -> Instruction:
    space, t, count = _shape(scope, _LOAD.fullmatch(opcode))
    data, address = counted(pieces, 2)
    read = scope.result if count > 1 else scope.register
    results = tuple(read(x, t, True) for x in counted(elements(data), count))
    if space == "param":
        parameter, low = _parameter(scope, address, t.size * count)
        meaning = partial(_read_parameter, low, count, parameter.type)
        row = Row(opcode, meaning, t, (t,) * count, (parameter.type,))
        return Instruction("compute", results, (parameter,), row)
    base, offset = scope.address(address, space)
    return Instruction("load", results, type=t, space=space, base=base, offset=offset)


def store(scope: Scope, opcode: str, pieces: list[str]) -> Instruction:
    space, t, count = _shape(scope, _STORE.fullmatch(opcode))
    address, data = counted(pieces, 2)
    operands = tuple(scope.operand(x, t, True) for x in counted(elements(data), count))
    if space == "const":
        raise ParseError("const memory cannot be written")
    if space == "param":
        parameter, low = _parameter(scope, address, t.size * count)
        if not parameter.writable:
            raise ParseError(f"the parameter {parameter.name} cannot be written")
        meaning, whole = partial(_write_parameter, low, parameter.type), (parameter.type,)
        if t.bits * count == parameter.type.bits:
            row = Row(opcode, bits.pack, t, whole, (t,) * count)
            return Instruction("compute", (parameter,), operands, row)
        row = Row(opcode, meaning, t, whole, whole + (t,) * count)
        return Instruction("compute", (parameter,), (parameter, *operands), row)
    base, offset = scope.address(address, space)
    return Instruction("store", (), operands, type=t, space=space, base=base, offset=offset)


def _parameter(scope: Scope, address: str, size: int) -> tuple[Parameter, int]:
    """The parameter that an access names, and the first bit that it touches."""
    name, offset = bracketed(address)
    if not isinstance(parameter := scope.names.get(name), Parameter):
        raise ParseError(f"'{name}' is not a parameter")
    if not 0 <= offset <= parameter.size - size:
        raise ParseError(f"the access is out of bounds: {name} has {parameter.size} bytes")
    if offset % size or parameter.alignment % size:
        raise ParseError("the access is misaligned")
    return parameter, 8 * offset


def _read_parameter(low: int, count: int, whole: Type, d: Domain, t: Type, a: Value) -> Value:
    if whole.bits == t.bits:
        return a
    values = tuple(d.field(t, a, low + i * t.bits) for i in range(count))
    return values if count > 1 else values[0]


def _write_parameter(low: int, whole: Type, d: Domain, t: Type, old: Value, *new: Value) -> Value:
    result, high = bits.pack(d, t, *new), low + len(new) * t.bits
    if low:
        result = d.join(sized("b", low), d.field(sized("b", low), old, 0), result)
    if high < whole.bits:
        result = d.join(sized("b", high), result, d.field(sized("b", whole.bits - high), old, high))
    return result


def atomic(scope: Scope, opcode: str, pieces: list[str]) -> Instruction:
    """Compilers write an atomic's modifiers in several orders, and the assembler takes them all."""
    head, *words = opcode.split(".")
    given = {_GROUPS.get(word): word for word in words}
    name, type_ = given.get("name", ""), given.get("type")
    if None in given or len(given) < len(words) or not name or type_ not in ATOMICS[name][1]:
        raise ParseError("this instruction is not modelled")
    if head == "red" and {"exch", "cas", "acquire", "acq_rel"} & set(words):
        raise ParseError("red reads nothing: use atom")
    t, space, first = TYPES[given["type"]], given.get("space", "generic"), int(head == "atom")
    counted(pieces, first + (3 if name == "cas" else 2))
    results = tuple(scope.result(x, t) for x in pieces[:first])
    operands = tuple(scope.operand(x, t) for x in pieces[first + 1 :])
    base, offset = scope.address(pieces[first], space)
    return Instruction("atomic", results, operands, None, t, space, base, offset, name)
