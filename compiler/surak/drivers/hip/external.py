"""External CUDA C, compiled as HIP. A code object describes its kernels in a MessagePack note."""

import io
from typing import Any

from surak.drivers.gpu.external import Interface, Slot, symbol_for

_NOTE = b"\x20\0\0\0AMDGPU\0\0"  # the note's type, NT_AMDGPU_METADATA, and its owner
_CONSTANTS = {0xC0: None, 0xC2: False, 0xC3: True}
_SHORT = {0x8: "map", 0x9: "array", 0xA: "text", 0xB: "text"}  # by a tag's upper four bits
_LONG = {
    **{0xCC + k: ("number", 1 << k) for k in range(4)},
    **{0xD9 + k: ("text", 1 << k) for k in range(3)},
    **{0xDC + k: ("array", 2 << k) for k in range(2)},
    **{0xDE + k: ("map", 2 << k) for k in range(2)},
}
"""For a tag, what it starts, and how many bytes give the value or the length."""


def described(image: bytes, name: str) -> tuple[Interface, int]:
    """An entry of a code object, and the bytes of shared memory that it declares."""
    note = image.partition(_NOTE)[2]
    listed = _read(io.BytesIO(note))["amdhsa.kernels"] if note else ()
    kernels = {kernel[".name"]: kernel for kernel in listed}
    kernel = kernels[symbol_for(name, kernels)]
    given = [each for each in kernel.get(".args", ()) if "hidden" not in each[".value_kind"]]
    interface = Interface(kernel[".name"], tuple(map(_slot, given)))
    return interface, kernel[".group_segment_fixed_size"]


def _slot(parameter: dict[str, Any]) -> Slot:
    if parameter[".value_kind"] == "global_buffer":
        return Slot("a pointer", True)
    return Slot(f"a value of {parameter['.size']} byte(s)", False, parameter[".size"])


def _read(stream: io.BytesIO) -> Any:
    (tag,) = stream.read(1)
    if tag < 0x80 or tag in _CONSTANTS:
        return _CONSTANTS.get(tag, tag)
    if tag in _LONG:
        kind, width = _LONG[tag]
        number = int.from_bytes(stream.read(width), "big")
    else:
        kind = _SHORT[tag >> 4]
        number = tag % (32 if kind == "text" else 16)
    if kind == "map":
        return {_read(stream): _read(stream) for _ in range(number)}
    if kind == "array":
        return [_read(stream) for _ in range(number)]
    return stream.read(number).decode(errors="replace") if kind == "text" else number
