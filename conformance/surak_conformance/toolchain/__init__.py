"""The outside tools that judge generated code: where each is, and whether it works."""

from surak_conformance.toolchain.examining import examine, in_ci, main
from surak_conformance.toolchain.nvidia import Assembly, Instruction, Usage, assemble, disassemble
from surak_conformance.toolchain.programs import (
    MissingTool,
    ToolError,
    c_compiler,
    chromium,
    clang,
    cxx_compiler,
    from_wheel,
)
from surak_conformance.toolchain.table import TOOLS, Tool

__all__ = [
    "TOOLS",
    "Assembly",
    "Instruction",
    "MissingTool",
    "Tool",
    "ToolError",
    "Usage",
    "assemble",
    "c_compiler",
    "chromium",
    "clang",
    "cxx_compiler",
    "disassemble",
    "examine",
    "from_wheel",
    "in_ci",
    "main",
]
