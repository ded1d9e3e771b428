"""The vendors' machine code rounds where the kernel does. It is read here, and never run."""

import functools
import re
from unittest import mock

import pytest
import sweep_amd

import breadth
import surak as sk
from surak import Array, f16, f32, f64
from surak.drivers.cuda import nvrtc
from surak.drivers.hip import hiprtc
from surak_conformance import toolchain


@sk.func
def tempting(x, i):
    """Each shape that a compiler would fuse. No product is shared, which would keep it apart."""
    a, b, c, d = x[i], x[i + 1], x[i + 2], x[i + 3]
    x[i] = a * b + c
    x[i + 1] = a * c - d
    x[i + 2] = b - a * d
    x[i + 3] = -(b * c) + c * 3.0


@sk.kernel(verify="off")
def as_written(x: Array[f32], y: Array[f64]) -> None:
    tempting(x, sk.thread_idx.x)
    tempting(y, sk.thread_idx.x)


@sk.kernel(verify="off", fastmath=True)
def relaxed(x: Array[f32], y: Array[f64]) -> None:
    i = sk.thread_idx.x
    x[i] = x[i] * x[i + 1] + x[i + 2]
    y[i] = y[i] * y[i + 1] + y[i + 2]


@sk.kernel(verify="off")
def asked(x: Array[f32], y: Array[f64]) -> None:
    i = sk.thread_idx.x
    x[i] = sk.fma(x[i], x[i + 1], x[i + 2])
    y[i] = sk.fma(y[i], y[i + 1], y[i + 2])


@sk.kernel(verify="off")
def one_cast(h: Array[f16]) -> None:
    i = sk.thread_idx.x
    h[i] = f16((h[i] * h[i + 1] + h[i + 2]) * h[i + 3])


@sk.kernel(verify="off")
def two_casts(h: Array[f16]) -> None:
    i = sk.thread_idx.x
    h[i] = f16(f16(h[i] * h[i + 1]) + h[i + 2])


@sk.kernel(verify="off")
def quotients(x: Array[f32], y: Array[f64]) -> None:
    i = sk.thread_idx.x
    x[i] = x[i] / x[i + 1]
    y[i] = y[i] / y[i + 1]


@sk.kernel(verify="off")
def roots(x: Array[f32], y: Array[f64]) -> None:
    i = sk.thread_idx.x
    x[i] = sk.sqrt(x[i])
    y[i] = sk.sqrt(y[i])


@sk.kernel(verify="off")
def sums(x: Array[f32], y: Array[f64]) -> None:
    sk.atomic_add(x, 0, 1.5)
    sk.atomic_add(y, 0, 1.5)


ON_NVIDIA = as_written, relaxed, asked, one_cast, two_casts
ON_AMD = (*ON_NVIDIA, quotients, roots, sums)


def in_one_module(kernels):
    """A disassembler is slow to start."""
    texts = [kernel.emit("ptx", block=32).partition(".visible") for kernel in kernels]
    module = texts[0][0] + "".join(f".visible{entry}" for _, _, entry in texts)
    return re.sub(r"^\s*\.(file|loc) .*", "", module, flags=re.MULTILINE)


def in_one_file(kernels, target):
    return "".join(
        f"namespace of_{kernel.__name__} {{\n{kernel.emit(target, block=32)}}}\n"
        for kernel in kernels
    )


@functools.cache
def sass(target, sm):
    """The float instructions of each kernel. NVRTC is told that it may fuse what it can."""
    if target == "ptx":
        cubin = toolchain.assemble(in_one_module(ON_NVIDIA), sm).cubin
    else:
        options = [option for option in nvrtc.OPTIONS if not option.startswith("--fmad")]
        with mock.patch.object(nvrtc, "OPTIONS", (*options, "--fmad=true")):
            cubin = nvrtc.to_cubin(in_one_file(ON_NVIDIA, "cuda"), sm)
    return {
        name.removeprefix("surak_"): sorted(filter(None, map(float_work, instructions)))
        for name, instructions in toolchain.disassemble(cubin).items()
    }


def float_work(instruction):
    """ptxas sets a register with an HFMA2 of two zeros, and widens an f16 with an HADD2.F32."""
    opcode, modifiers = instruction.opcode, instruction.modifiers
    if not re.fullmatch(r"[FDH](ADD|MUL|FMA)2?(32I|_32I)?|F2FP?", opcode):
        return None
    if opcode == "HFMA2" and "-RZ, RZ," in instruction.operands:
        return None
    if opcode == "HADD2" and "F32" in modifiers and "-RZ" in instruction.operands:
        return None
    if opcode.startswith("F2F") and modifiers[:2] == ("F16", "F32"):
        return "narrow"
    return opcode + ".FTZ" * ("FTZ" in modifiers)


def on_nvidia(test):
    test = pytest.mark.parametrize("sm", breadth.part((75, 90, 120), 90))(test)
    test = pytest.mark.parametrize("target", ["ptx", "cuda"])(test)
    return pytest.mark.needs("ptxas", "nvdisasm", "nvrtc")(test)


@on_nvidia
def test_nvidia_fuses_only_where_it_is_asked_to(target, sm):
    code = sass(target, sm)
    assert code["as_written"] == ["DADD"] * 4 + ["DMUL"] * 5 + ["FADD"] * 4 + ["FMUL"] * 5
    assert code["asked"] == code["relaxed"] == ["DFMA", "FFMA"]


@on_nvidia
def test_nvidia_narrows_to_f16_only_at_a_cast(target, sm):
    code = sass(target, sm)
    assert code["one_cast"] == ["FADD", "FMUL", "FMUL", "narrow"]
    assert code["two_casts"] == ["FADD", "FMUL", "narrow", "narrow"]


@functools.cache
def code_object(chip, *more_options):
    with mock.patch.object(hiprtc, "OPTIONS", (*hiprtc.OPTIONS, *more_options)):
        return hiprtc.to_code_object(in_one_file(ON_AMD, "hip"), chip)


@functools.cache
def amd(chip, *more_options):
    """The float instructions of each kernel, without the names of their encodings."""
    return {
        name.removeprefix("surak_"): [
            re.sub(r"^v_(dual_)?|_(e32|e64|sdwa)$", "", opcode)
            for opcode in opcodes
            if re.search(r"_f(16|32|64)|_mix|atomic", opcode)
        ]
        for name, opcodes in sweep_amd.opcodes(code_object(chip, *more_options), chip).items()
    }


def fused(opcodes):
    return [opcode for opcode in opcodes if re.match(r"(pk_)?(fma|mac|mad|dot)", opcode)]


def widths(opcodes):
    return sorted(opcode[-3:] for opcode in opcodes)


def on_amd(test):
    chips = breadth.part(("gfx90a", "gfx942", "gfx1100"), "gfx1100")
    return pytest.mark.needs("hiprtc")(pytest.mark.parametrize("chip", chips)(test))


@on_amd
def test_amd_fuses_only_where_it_is_asked_to(chip):
    code = amd(chip)
    assert code["as_written"].count("mul_f64") == 5
    assert fused(code["as_written"]) == []
    assert widths(fused(code["asked"])) == widths(fused(code["relaxed"])) == ["f32", "f64"]


@on_amd
def test_amd_narrows_to_f16_only_at_a_cast(chip):
    for kernel, casts in (("one_cast", 1), ("two_casts", 2)):
        opcodes = amd(chip)[kernel]
        halves = [opcode for opcode in opcodes if "f16" in opcode and opcode != "cvt_f32_f16"]
        assert halves == ["cvt_f16_f32"] * casts
        assert fused(opcodes) == []


def is_refined(code):
    """The instructions by which LLVM corrects an estimate. Their results are not checked here."""
    division = {f"div_{step}_f{n}" for step in ("scale", "fmas", "fixup") for n in (32, 64)}
    return {
        "division": division <= set(code["quotients"]),
        "root": set(widths(fused(code["roots"]))) == {"f32", "f64"},
    }


def float_atomics(code):
    return [opcode for opcode in code["sums"] if "atomic" in opcode and "cmpswap" not in opcode]


@on_amd
def test_amd_refines_its_division_and_square_root(chip):
    assert is_refined(amd(chip)) == {"division": True, "root": True}


@on_amd
def test_amd_keeps_subnormals_and_rounds_to_even(chip):
    modes = sweep_amd.float_modes(code_object(chip), "surak_as_written")
    assert modes == {"round_32": 0, "round_16_64": 0, "denorm_32": 3, "denorm_16_64": 3}


@pytest.mark.needs("hiprtc")
@pytest.mark.parametrize("chip", breadth.part(("gfx90a", "gfx1100"), "gfx1100"))
def test_amd_adds_floats_atomically_by_swapping(chip):
    """These chips' own atomic add may flush subnormals, and does nothing in some memory."""
    assert any("cmpswap" in opcode for opcode in amd(chip)["sums"])
    assert float_atomics(amd(chip)) == []


@on_amd
def test_amd_adds_each_thread_s_float_by_itself(chip):
    """Given one address, LLVM would add a wave's total, which rounds as no order of adds does."""
    assert [opcode for opcode in amd(chip)["sums"] if re.match("mul|cvt", opcode)] == []


@pytest.mark.needs("hiprtc")
def test_careless_options_would_show_on_amd():
    careless = (
        "-fno-hip-fp32-correctly-rounded-divide-sqrt",
        "-fgpu-flush-denormals-to-zero",
        "-munsafe-fp-atomics",
        "-ffp-contract=fast",
    )
    code = amd("gfx90a", *careless)
    assert is_refined(code) == {"division": False, "root": False}
    assert float_atomics(code) and fused(code["as_written"])
    modes = sweep_amd.float_modes(code_object("gfx90a", *careless), "surak_as_written")
    assert modes["denorm_32"] == 0
