"""From GLSL to checked SPIR-V, by Khronos's own two programs. It needs no device."""

import functools
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from surak.drivers.gpu.compiling import Rejected
from surak.errors import lacking_tool

INSTALL = "Install the Vulkan SDK, or Debian's packages glslang-tools and spirv-tools."
_PROGRAMS = {"glslang": ("glslangValidator", "glslang"), "spirv-val": ("spirv-val",)}
_TARGET = "--target-env", "vulkan1.2"

_HEADER_WORDS = 5
_ENTRY_POINT, _EXECUTION_MODE, _CAPABILITY, _TYPE_FLOAT = 15, 16, 17, 22
_CONTROLS = {  # a capability, and an execution mode
    "DenormPreserve": (4464, 4459),
    "SignedZeroInfNanPreserve": (4466, 4461),
    "RoundingModeRTE": (4467, 4462),
}


def program(name: str) -> str:
    for spelt in _PROGRAMS[name]:
        if path := shutil.which(spelt):
            return path
    raise lacking_tool(name, f"{name} is not on the PATH", INSTALL)


@functools.cache
def version() -> str:
    """Of glslang."""
    return _run("glslang", "--version").partition("\n")[0].rpartition(":")[2].strip()


def from_glsl(text: str, controls: Sequence[tuple[str, int]] = ()) -> bytes:
    """`controls` are float controls, each with the width that it is for."""
    with tempfile.TemporaryDirectory() as folder:
        source, module = Path(folder, "kernel.comp"), Path(folder, "kernel.spv")
        source.write_text(text, encoding="utf-8")
        _run("glslang", *_TARGET, "-o", module.name, source.name, folder=folder)
        code = _with_controls(module.read_bytes(), controls)
    validate(code)
    return code


def validate(code: bytes) -> None:
    _run("spirv-val", *_TARGET, "-", given=code)


def _run(name: str, *arguments: str, folder: str | None = None, given: bytes = b"") -> str:
    command = [str(Path(program(name)).absolute()), *arguments]
    try:
        done = subprocess.run(command, cwd=folder, input=given, capture_output=True)
    except OSError as error:
        raise lacking_tool(name, f"{name} cannot be run: {error}", INSTALL) from None
    log = (done.stdout + done.stderr).decode(errors="replace")
    if done.returncode:
        raise Rejected(name, log)
    return log


def _with_controls(code: bytes, controls: Sequence[tuple[str, int]]) -> bytes:
    """GLSL can name an execution mode for only one width, so they are put in afterwards."""
    words = np.frombuffer(code, np.uint32).tolist()
    found = list(_instructions(words))
    widths = {words[start + 2] for opcode, start, _ in found if opcode == _TYPE_FLOAT}
    ((start, end),) = [(start, end) for opcode, start, end in found if opcode == _ENTRY_POINT]
    wanted = [(*_CONTROLS[name], bits) for name, bits in controls if bits in widths]
    for _, mode, bits in wanted:
        words[end:end] = [4 << 16 | _EXECUTION_MODE, words[start + 2], mode, bits]
    for capability in sorted({capability for capability, _, _ in wanted}):
        words[_HEADER_WORDS:_HEADER_WORDS] = [2 << 16 | _CAPABILITY, capability]
    return np.array(words, np.uint32).tobytes()


def _instructions(words: Sequence[int]) -> Iterator[tuple[int, int, int]]:
    """Each one's opcode, start and end."""
    start = _HEADER_WORDS
    while start < len(words):
        length, opcode = divmod(words[start], 1 << 16)
        yield opcode, start, start + length
        start += length
