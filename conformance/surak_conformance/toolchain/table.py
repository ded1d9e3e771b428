"""Each tool, with how to get it and a probe that runs it on a tiny input."""

import importlib.util
import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from surak_conformance import driver_caches
from surak_conformance.toolchain.nvidia import assemble, disassemble
from surak_conformance.toolchain.programs import (
    MissingTool,
    ToolError,
    c_compiler,
    chromium,
    clang,
    cxx_compiler,
    from_wheel,
    on_path,
    run,
    version_of,
)


def _library_version(module: str) -> str:
    """Loads the library, by way of the driver's module that wraps it."""
    from surak.errors import Error  # slow to import, and most probes do without it

    try:
        version = importlib.import_module(module).version()
    except (ImportError, Error) as error:
        raise MissingTool(str(error).splitlines()[0]) from error
    return ".".join(map(str, version))


def _expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise ToolError(otherwise)


_PTX = """\
.version 7.0
.target sm_75
.address_size 64
.visible .entry probe(.param .u64 cell) {
    .reg .u64 %at;
    .reg .f32 %x;
    ld.param.u64 %at, [cell];
    ld.global.f32 %x, [%at];
    mul.rn.f32 %x, %x, %x;
    st.global.f32 [%at], %x;
    ret;
}
"""
_KERNEL = 'extern "C" __global__ void probe(float *cell) { *cell = *cell * *cell; }'
_OPENCL_KERNEL = "__kernel void probe(__global int* cell) { *cell = *cell * *cell; }"
_ELF = b"\x7fELF"
_EM_AMDGPU = (224).to_bytes(2, "little")


def _probe_ptxas() -> None:
    made = assemble(_PTX, 75)
    _expect(made.cubin.startswith(_ELF) and "probe" in made.entries, "it assembled no kernel")


def _probe_nvdisasm() -> None:
    listing = disassemble(assemble(_PTX, 75).cubin).get("probe", [])
    _expect(any(each.opcode == "FMUL" for each in listing), "its listing has no multiplication")


def _probe_nvrtc() -> None:
    from surak.drivers.cuda import nvrtc

    text = nvrtc.to_ptx(_KERNEL, 75)
    _expect(".entry probe" in text and "mul." in text, "its PTX has no multiplication")


def _probe_hiprtc() -> None:
    from surak.drivers.hip import hiprtc

    code = hiprtc.to_code_object(_KERNEL, "gfx1100")  # on which hiprtc 5.2 aborts
    is_for_amd = code.startswith(_ELF) and code[18:20] == _EM_AMDGPU
    _expect(is_for_amd and b"probe.kd" in code, "it made no kernel for an AMD GPU")


def _opencl_version() -> str:
    from surak.drivers import families

    driver_caches.keep_out_of_home()
    if isinstance(first := families.members("opencl")[0], families.Absence):
        raise MissingTool(first.cause)
    return first.info().description


def _probe_opencl() -> None:
    import numpy as np

    from surak.drivers.opencl import binding, building

    cl, cell = binding.started().cl, np.array([7], np.int32)
    context = cl.Context(binding.started().devices[:1])
    built = building.program(context, _OPENCL_KERNEL, "", "", lambda _, build: build())
    queue, buffer = (
        cl.CommandQueue(context),
        cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, 4, cell),
    )
    cl.Kernel(built, "probe")(queue, (1,), (1,), buffer)
    cl.enqueue_copy(queue, cell, buffer)
    _expect(cell[0] == 49, "its kernel gave a wrong result")


def _oclgrind_version() -> str:
    found = re.search(r"Oclgrind (\S+)", run(on_path("oclgrind"), "--version"))
    return found[1] if found else "of unknown version"


def _probe_oclgrind() -> None:
    with tempfile.TemporaryDirectory() as folder:
        source, launch = Path(folder, "probe.cl"), Path(folder, "probe.sim")
        source.write_text(_OPENCL_KERNEL)
        launch.write_text(f"{source}\nprobe\n2 1 1\n1 1 1\n<size=4 fill=7>\n")
        report = run(on_path("oclgrind-kernel"), "--data-races", launch)
    _expect("data race" in report, "it missed a race")


def _device_version(name: str) -> str:
    from surak.drivers import registry
    from surak.errors import Error

    try:
        return registry.device(name).driver()
    except Error as error:
        raise MissingTool(error.cause) from error


def _probe_device(name: str) -> None:
    from surak.drivers import probes, registry

    found = probes.measure(registry.device(name), "loops", lambda _, build: build())
    _expect(found.readings, f"it ran no kernel: {found.failure}")


_GLSL = "#version 450\nlayout(local_size_x = 1) in;\nvoid main() {}\n"


def _khronos_version(name: str) -> str:
    from surak.drivers.vulkan import spirv
    from surak.errors import Error

    try:
        found = re.search(r"\d+\.\d+(\.\d+)?", run(spirv.program(name), "--version"))
    except Error as error:
        raise MissingTool(error.cause) from error
    return found[0] if found else "of unknown version"


def _probe_glslang() -> None:
    from surak.drivers.vulkan import spirv

    _expect(b"main" in spirv.from_glsl(_GLSL), "it made no entry point")


def _probe_spirv_val() -> None:
    from surak.drivers.gpu.compiling import Rejected
    from surak.drivers.vulkan import spirv

    try:
        spirv.validate(spirv.from_glsl(_GLSL)[:-4])
    except Rejected as rejected:
        _expect("OpFunctionEnd" in rejected.log, f"it rejected a sound module: {rejected}")
    else:
        raise ToolError("it passed a function that has no end")


def _probe_chromium() -> None:
    from surak_conformance.browser import backend

    backend.check("@compute @workgroup_size(1) fn probe() { workgroupBarrier(); }")


def _probe_npm() -> None:
    _expect("pack" in run(on_path("npm"), "pack", "--help"), "it cannot fetch a package")


_METAL_KERNEL = """#include <metal_stdlib>
kernel void probe(device uchar* cell [[buffer(0)]]) {
  *cell = *(%s uchar*)cell * *cell;
}"""


def _probe_shim() -> None:
    import numpy as np

    from surak_conformance.shim import metal

    cell = np.array([7], np.uint8)
    metal.Function(_METAL_KERNEL % "device").launch((1, 1, 1), (1, 1, 1), 0, [cell])
    _expect(cell[0] == 49, "its kernel gave a wrong result")


def _probe_clang() -> None:
    from surak.drivers.gpu.compiling import Rejected
    from surak_conformance.shim import metal

    metal.check_address_spaces(_METAL_KERNEL % "device")
    try:
        metal.check_address_spaces(_METAL_KERNEL % "threadgroup")
    except Rejected:
        return
    raise ToolError("it missed a wrong address space")


def _probe_c() -> None:
    with tempfile.TemporaryDirectory() as folder:
        source, program = Path(folder, "probe.c"), Path(folder, "probe")
        source.write_text('#include <stdio.h>\nint main(void) { printf("%d", 6 * 7); }\n')
        run(c_compiler(), source, "-o", program)
        _expect(program.exists() and run(program) == "42", "it made no working program")


@dataclass(frozen=True)
class Tool:
    remedy: str
    version: Callable[[], str]
    """Finds the tool, or raises `MissingTool`."""
    probe: Callable[[], None]
    """Runs it on a tiny input, and raises unless the output is right."""


TOOLS = {
    "ptxas": Tool(
        "pip install 'surak[cuda-tools]'", lambda: version_of(from_wheel("ptxas")), _probe_ptxas
    ),
    "nvdisasm": Tool(
        "pip install 'surak[cuda-tools]'",
        lambda: version_of(from_wheel("nvdisasm")),
        _probe_nvdisasm,
    ),
    "nvrtc": Tool(
        "pip install 'surak[cuda]'",
        lambda: _library_version("surak.drivers.cuda.nvrtc"),
        _probe_nvrtc,
    ),
    "hiprtc": Tool(
        "install micromamba and run scripts/test, or name a ROCm in ROCM_PATH",
        lambda: _library_version("surak.drivers.hip.hiprtc"),
        _probe_hiprtc,
    ),
    "opencl": Tool(
        "install micromamba and run scripts/test, or pip install 'pyopencl[pocl]'",
        _opencl_version,
        _probe_opencl,
    ),
    "oclgrind": Tool("apt install oclgrind", _oclgrind_version, _probe_oclgrind),
    "webgpu": Tool(
        "pip install 'surak[webgpu]', and apt install mesa-vulkan-drivers",
        lambda: _device_version("webgpu"),
        lambda: _probe_device("webgpu"),
    ),
    "glslang": Tool(
        "apt install glslang-tools", lambda: _khronos_version("glslang"), _probe_glslang
    ),
    "spirv-val": Tool(
        "apt install spirv-tools", lambda: _khronos_version("spirv-val"), _probe_spirv_val
    ),
    "vulkan": Tool(
        "pip install 'surak[vulkan]'; apt install mesa-vulkan-drivers glslang-tools spirv-tools",
        lambda: _device_version("vulkan"),
        lambda: _probe_device("vulkan"),
    ),
    "chromium": Tool(
        "apt install chromium, or name one in SURAK_CHROMIUM",
        lambda: version_of(chromium()),
        _probe_chromium,
    ),
    "npm": Tool("install Node.js", lambda: version_of(on_path("npm")), _probe_npm),
    "g++": Tool(
        "install g++ 12 or later, on Linux", lambda: version_of(cxx_compiler()), _probe_shim
    ),
    "clang": Tool("install clang 14 or later", lambda: version_of(clang()), _probe_clang),
    "cc": Tool(
        "install gcc or clang, or name one in CC", lambda: version_of(c_compiler()), _probe_c
    ),
}
