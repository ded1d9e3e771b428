"""External PTX and CUDA C. Either's entries are read from PTX."""

import re
from collections.abc import Callable

from surak.drivers.base import Cached
from surak.drivers.cuda import nvrtc
from surak.drivers.gpu.external import Interface, Slot, Source, symbol_for

_STRING_OR_COMMENT = re.compile(r'("[^"\n]*")|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_ENTRY = re.compile(r"\.entry\s+([\w$%]+)\s*(?:\(([^)]*)\))?((?:\.pragma[^;]*;|[^{;])*)\{")
_PARAMETER = re.compile(r"\.([usbf])(\d+)\b.*?([\w$%]+)\s*(?:\[\s*(\d+)\s*\])?$")
_POOL = re.compile(r"\.extern\s+\.shared\b[^;]*?([\w$%]+)\s*\[\s*\]")
_BLOCK = re.compile(r"\.reqntid\s+(\d+)(?:\s*,\s*(\d+))?(?:\s*,\s*(\d+))?")


def ptx_of(source: Source, sm: int, cached: Cached) -> str:
    """For a GPU of this sm. Comments are blanked, as the assembler takes only ASCII even there."""
    text = source.text
    if source.language == "cuda":
        text = _compiled(source, _target(sm), cached, _to_ptx).decode(errors="replace")
    bare = _STRING_OR_COMMENT.sub(lambda found: found[1] or " " + "\n" * found[0].count("\n"), text)
    return bare.encode("ascii", "replace").decode()


def prepared(source: Source, name: str, sm: int, cached: Cached) -> tuple[bytes, Interface]:
    """The image is a cubin if NVRTC can make one, since a driver may be too old for its PTX."""
    text = ptx_of(source, sm, cached)
    found = interface(text, name)
    if source.language == "cuda" and _target(sm) == sm:
        return _compiled(source, sm, cached, nvrtc.to_cubin), found
    return text.encode(), found


def _target(sm: int) -> int:
    return max((known for known in nvrtc.architectures() if known <= sm), default=sm)


def _to_ptx(text: str, sm: int) -> bytes:
    return nvrtc.to_ptx(text, sm).encode()


def _compiled(source: Source, sm: int, cached: Cached, make: Callable[[str, int], bytes]) -> bytes:
    settings = "NVRTC", nvrtc.version(), nvrtc.OPTIONS, sm, make.__name__
    return cached(f"{settings}\n{source.labelled}", lambda: make(source.labelled, sm))


def interface(text: str, name: str) -> Interface:
    """Of an entry in PTX that has no comments."""
    headings = {heading[1]: heading for heading in _ENTRY.finditer(text)}
    heading = headings[symbol_for(name, headings)]
    body = _body(text, heading.end())
    declared = [" ".join(part.split()) for part in (heading[2] or "").split(",") if part.strip()]
    uses_pool = not set(_POOL.findall(text)).isdisjoint(re.findall(r"[\w$%]+", body))
    block = None
    if required := _BLOCK.search(heading[3]):
        x, y, z = map(int, required.groups("1"))
        block = x, y, z
    slots = tuple(_slot(parameter, body) for parameter in declared)
    return Interface(heading[1], slots, uses_pool=uses_pool, block=block)


def _body(text: str, start: int) -> str:
    depth = 1
    for brace in re.compile("[{}]").finditer(text, start):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return text[start : brace.start()]
    return text[start:]


def _slot(declared: str, body: str) -> Slot:
    if not (found := _PARAMETER.search(declared)):  # a texture, a sampler or a surface
        return Slot(declared, False, 0)
    letter, bits, name, count = found.groups()
    size = int(bits) // 8 * int(count or 1)
    text = declared.removeprefix(".param ").replace(f" {name}", "")
    if size == 8 and (".ptr" in declared or _is_used_as_address(name, body)):
        return Slot(f"{text}, used as an address", True)
    may_point = size == 8 and letter != "f"
    return Slot(text, None if may_point else False, size, None if letter == "b" else letter == "f")


def _is_used_as_address(parameter: str, body: str) -> bool:
    """Whether the next use of a register that it is loaded into makes it a global address."""
    loads = rf"ld\.param[\w.:]*\s+([\w$%]+)\s*,\s*\[\s*{re.escape(parameter)}\s*\]\s*;"
    for load in re.finditer(loads, body):
        register = re.compile(rf"(?<![\w$%]){re.escape(load[1])}(?![\w$])")
        if use := register.search(body, load.end()):
            statement = body[body.rfind(";", 0, use.start()) + 1 : body.find(";", use.end())]
            if "cvta.to.global" in statement and statement.rpartition(",")[2].strip() == load[1]:
                return True
    return False
