"""Reading the declarations of registers, parameters, variables and functions."""

import re

from surak_models.ptx.errors import ParseError
from surak_models.ptx.operands import NAME, count, elements, integer, literal, split
from surak_models.ptx.program import Function, Parameter, Register, Variable
from surak_models.ptx.types import PRED, TYPES, Type, sized

_REGISTERS = re.compile(r"\.reg\s*\.(\w+)\s+(.*)", re.DOTALL)
_REGISTER = re.compile(rf"({NAME})(?:<(\d+)>)?")
_STORAGE = r"(?:\s+\.align\s+(?P<align>\d+))?\s+\.(?P<type>\w+)"
_DECLARED = rf"\s+(?P<name>{NAME})\s*(?:\[(?P<length>\d*)\])?"
_POINTER = r"(?:\s*\.ptr(?:\s*\.(?:global|shared|local|const))?(?:\s*\.align\s+\d+)?)?"
_PARAMETER = re.compile(rf"\.param{_STORAGE}{_POINTER}{_DECLARED}")
_VARIABLE = re.compile(
    r"(?:\.(?P<linkage>visible|extern|weak)\s+)?\.(?P<space>global|const|shared|local)"
    rf"{_STORAGE}{_DECLARED}(?:\s*=\s*(?P<initial>.*))?",
    re.DOTALL,
)
_HEADER = re.compile(
    rf"(?:\.(?:visible|weak)\s+)?\.(?:(entry)|func\s*(?:\(([^()]*)\))?)\s*({NAME})"
    r"\s*(?:\(([^()]*)\))?(.*)",
    re.DOTALL,
)
_TUNING = re.compile(r"(maxntid|reqntid|minnctapersm|maxnreg)\s+(\d+(?:\s*,\s*\d+){0,2})\s*")
_MOST_REGISTERS = 1 << 20
_MOST_PARAMETER = 1 << 16  # elements
_MOST_VARIABLE = 1 << 26


def _matched(pattern: re.Pattern[str], text: str) -> re.Match[str]:
    if not (match := pattern.fullmatch(text)):
        raise ParseError(f"the declaration '{text}' is not modelled")
    return match


def _type(name: str) -> Type:
    if name not in TYPES:
        raise ParseError(f"the type .{name} is not modelled")
    return TYPES[name]


def _storage(match: re.Match[str]) -> tuple[Type, int]:
    """The type of an element, and the alignment."""
    t = _type(match["type"])
    alignment = count(match["align"] or str(t.size), _MOST_VARIABLE, "an alignment")
    if t is PRED:
        raise ParseError("only a register can be a .pred")
    if alignment.bit_count() != 1:
        raise ParseError("an alignment must be a power of two")
    return t, max(alignment, t.size)


def registers(text: str) -> list[Register]:
    type_, names = _matched(_REGISTERS, text).groups()
    t = _type(type_)
    declared: list[str] = []
    for piece in split(names):
        name, digits = _matched(_REGISTER, piece).groups()
        numbers = range(count(digits, _MOST_REGISTERS, "a count of registers")) if digits else [""]
        declared += [f"{name}{number}" for number in numbers]
    return [Register(name, t) for name in declared]


def parameter(text: str, writable: bool) -> Parameter:
    match = _matched(_PARAMETER, text)
    t, alignment = _storage(match)
    if match["length"] is not None:
        if not (length := count(match["length"] or "0", _MOST_PARAMETER, "a parameter's length")):
            raise ParseError("a parameter with no size is not modelled")
        t = sized("b", t.bits * length)
    return Parameter(match["name"], t, alignment, writable)


def variable(text: str) -> Variable:
    match = _matched(_VARIABLE, text)
    (t, alignment), space = _storage(match), match["space"]
    values = [literal(x, t) for x in elements(match["initial"])] if match["initial"] else []
    digits = "1" if match["length"] is None else match["length"] or str(len(values))
    length = count(digits, _MOST_VARIABLE, "an array's length")
    dynamic = match["linkage"] == "extern"
    if dynamic and (space != "shared" or length):
        raise ParseError("of .extern variables, only a shared array with no size is modelled")
    if (not length and not dynamic) or len(values) > length:
        raise ParseError("the array's size is missing or too small")
    if values and space in ("shared", "local"):
        raise ParseError(f"{space} memory cannot be initialised")
    initial = b"".join(value.to_bytes(t.size, "little") for value in values)
    return Variable(match["name"], space, length * t.size, alignment, dynamic, initial)


def header(text: str) -> Function:
    entry, results, name, parameters, tuning = _matched(_HEADER, text).groups()
    function = Function(name, is_entry=bool(entry))
    function.parameters = [parameter(x, writable=False) for x in split(parameters or "")]
    function.results = [parameter(x, writable=True) for x in split(results or "")]
    stray, *directives = tuning.split(".")
    if stray.strip() or (directives and not entry):
        raise ParseError(f"'{tuning.strip()}' is not modelled here")
    for directive in directives:
        word, numbers = _matched(_TUNING, directive).groups()
        shape = (*map(integer, split(numbers)), 1, 1)[:3]
        if word == "maxntid":
            function.maxntid = shape
        elif word == "reqntid":
            function.reqntid = shape
    if function.maxntid and function.reqntid:
        raise ParseError("an entry cannot have both .maxntid and .reqntid")
    return function
