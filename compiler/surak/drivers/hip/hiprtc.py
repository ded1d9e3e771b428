"""hiprtc, which compiles HIP C with no GPU."""

import subprocess
import sys

from surak.drivers.gpu.compiling import Rejected
from surak.drivers.hip import hiprtc_process, rocm
from surak.errors import lacking_tool

OPTIONS = (
    "-O3",
    "-std=c++17",
    "-fno-strict-aliasing",
    "-ffp-contract=off",
    "-fno-gpu-flush-denormals-to-zero",
    "-fhip-fp32-correctly-rounded-divide-sqrt",
)
"""Each operation is rounded as written, and subnormals are kept."""


def version() -> tuple[int, ...]:
    return rocm.version()


def check_architecture(architecture: str) -> None:
    _run("", architecture)


def to_code_object(source: str, architecture: str) -> bytes:
    """For a chip such as `gfx1100`, or one with its features, as in `gfx90a:sramecc+:xnack-`."""
    return _run(source, architecture)


def _run(source: str, architecture: str) -> bytes:
    script = [sys.executable, "-I", "-S", hiprtc_process.__file__]
    command = [*script, *rocm.compiler_files(), architecture, *OPTIONS]
    done = subprocess.run(command, input=source.encode(), capture_output=True)
    if done.returncode == hiprtc_process.UNKNOWN_CHIP:
        cause = f"ROCm {'.'.join(map(str, version()))} does not compile for {architecture!r}"
        raise lacking_tool("hiprtc", cause, "Install a ROCm that supports this GPU.")
    if done.returncode == hiprtc_process.REJECTED:
        raise Rejected("hiprtc", done.stdout.decode(errors="replace"))
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        cause = f"hiprtc ended with status {done.returncode}: {said}"
        raise lacking_tool("hiprtc", cause, rocm.INSTALL)
    return done.stdout
