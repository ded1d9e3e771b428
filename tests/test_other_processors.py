"""The `cpu` device's code for other processors and systems. It is compiled and read, not run."""

import functools
import re
import struct

import llvmlite.binding as llvm
import pytest

import breadth
import surak as sk
from surak import Array, f16, f32, f64, i32, i64, u8
from surak.drivers.cpu import entry, jit, pool
from surak.ir.variant import Variant
from surak.targets.llvm import Source

AVX2 = "+avx,+avx2,+fma,+f16c,+bmi,+bmi2"
AVX512 = f"{AVX2},+avx512f,+avx512vl,+avx512bw,+avx512dq"
WINDOWS = "x86_64-pc-windows-msvc-elf"  # llvmlite adds the last part, on Windows
HOSTS = {
    "linux-neon": ("aarch64-unknown-linux-gnu", "generic", ""),
    "apple-neon": ("arm64-apple-darwin23.0.0", "apple-m1", ""),
    "linux-avx512": ("x86_64-unknown-linux-gnu", "skylake-avx512", AVX512),
    "windows-avx2": (WINDOWS, "znver3", AVX2),
    "linux-sse2": ("x86_64-unknown-linux-gnu", "x86-64", ""),
    "linux-avx2": ("x86_64-unknown-linux-gnu", "haswell", AVX2),
    "apple-avx2": ("x86_64-apple-darwin21.0.0", "haswell", AVX2),
    "windows-sse2": (WINDOWS, "x86-64", ""),
    "windows-avx512": (WINDOWS, "skylake-avx512", AVX512),
}
each_host = pytest.mark.parametrize("host", breadth.part(HOSTS, *list(HOSTS)[1:5]), indirect=True)

MATHS = "fma fmod floor ceil trunc rint".split()
C99 = {"malloc", "free", "memset", "memcpy", "memmove", *MATHS, *(f"{name}f" for name in MATHS)}
SYSTEM = {"linux": set(), "apple": {"bzero", "__bzero"}, "windows": {"__chkstk"}}
CALLED_BACK = {"surak.pool.run", "surak.poll", "surak.print"}


@sk.kernel(verify="off")
def together(x: Array[f32], where: Array[i32], bins: Array[i32], halves: Array[f16]):
    """A gather, a barrier in a loop, f16, atomics, a fence and a frame of many pages."""
    tile, t = sk.shared(f32, 8192), sk.thread_idx.x
    tile[t] = x[where[t]] * 3.0 + f32(halves[t])
    while where[0] > 0:
        sk.barrier()
    if tile[t] > 1.0:
        halves[t] = f16(tile[t])
    if t == 0:
        sk.atomic_add(x, 0, 1.0)
        sk.fence_device()
        print(sk.atomic_add(bins, 0, 1))


@sk.kernel(verify="off")
def maths(x: Array[f32]):
    v = x[sk.global_idx.x]
    x[sk.global_idx.x] = sk.exp(v) + sk.fma(sk.sqrt(v), sk.round(v), sk.floor(v))


@sk.kernel(verify="off", index=i64, overflow="trap")
def wide(x: Array[f64], n: Array[i64], halves: Array[f16], small: Array[u8]):
    """What a processor is likeliest to leave to a library."""
    i, own = sk.global_idx.x, sk.local(f64, 2000)
    own[n[i]] = sk.sin(x[i]) + x[i] % 3.0 + sk.ceil(x[i]) + sk.trunc(x[i]) + f64(sk.u64(n[i]))
    halves[i] = f16(own[i])
    n[i] = sk.mulhi(n[i], n[0]) * n[1] // n[2] + sk.popcount(n[i]) + i64(sk.u64(x[i]))
    small[i] = u8(sk.subgroup_shuffle_down(i32(small[i]), 1))
    sk.atomic_max(x, i, x[0])


@pytest.fixture
def host(request, monkeypatch):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    made = jit.Host.of(*HOSTS[request.param])
    monkeypatch.setattr(jit, "host", lambda: made)
    return request.param


@functools.cache
def compiled(kernel, host):
    """The assembly of the kernel's own function, and what the object needs from outside."""
    code = kernel._annotated().kernel
    source = Source(code, Variant.plain(code, (64, 1, 1)), jit.host().machine)
    module = source.module()
    entry.add_entry(module, source)
    with jit.optimised(module.text(), 2) as (optimised, machine):
        with optimised.clone() as copy:
            text = machine.emit_assembly(copy)
        return text[text.index("surak.work:") :], undefined(machine.emit_object(optimised))


def undefined(code):
    def name(at):
        return code[at : code.index(0, at)].decode()

    if code.startswith(b"\x7fELF"):
        (start,), (count,) = struct.unpack_from("<Q", code, 40), struct.unpack_from("<H", code, 60)
        sections = [struct.unpack_from("<4xI16xQQI", code, start + 64 * k) for k in range(count)]
        _, at, size, link = next(section for section in sections if section[0] == 2)
        symbols = struct.iter_unpack("<I2xH16x", code[at : at + size])
        return {name(sections[link][1] + text) for text, home in symbols if text and not home}
    at = 32  # in Mach-O, the first of its commands
    while (command := struct.unpack_from("<6I", code, at))[0] != 2:
        at += command[1]
    _, _, start, count, names, _ = command
    symbols = struct.iter_unpack("<IB11x", code[start : start + 16 * count])
    return {name(names + text)[1:] for text, kind in symbols if kind == 1}


def assert_links(symbols, host):
    assert symbols & {"surak.py.PyEval_SaveThread"}
    assert not symbols - C99 - SYSTEM[host.partition("-")[0]] - CALLED_BACK - set(entry.symbols())


def lacking(text, patterns):
    return [pattern for pattern in patterns if not re.search(pattern, text)]


X86 = [r"lock\s+(xadd|cmpxchg)", r"mfence|lock\s+or"]
TOGETHER = {
    "neon": [r"fmul.*\.4s", r"fcvtl", r"fcvtn", r"ldadd|ldxr", r"dmb\s+ish"],
    "avx512": [
        r"vmulps.*[yz]mm",
        r"vgatherdps.*[yz]mm.*\{%k\d\}",
        r"vcmp\w+ps.*%k\d",
        "vcvtph2ps",
        *X86,
    ],
    "avx2": [r"vmulps.*ymm", r"vcvtph2ps", r"vcvtps2ph", *X86],
    "sse2": [r"\smulps.*xmm", *X86],
}
MATHEMATICS = {
    "neon": [r"fsqrt.*\.4s", r"fmla.*\.4s", r"frintm.*\.4s"],
    "avx512": [r"vsqrtps.*zmm", r"vfmadd\d+ps.*zmm", r"vrndscaleps.*zmm"],
    "avx2": [r"vsqrtps.*ymm", r"vfmadd\d+ps.*ymm", r"vroundps.*ymm"],
    "sse2": [r"\ssqrtps"],
}
BEYOND = {"neon": r"\bz\d+\.", "avx512": "$^", "avx2": r"zmm|%k\d", "sse2": r"[yz]mm|\sv\w+\s+%"}


def assert_vectors(kernel, host, expected):
    (text, symbols), vectors = compiled(kernel, host), host.partition("-")[2]
    assert not lacking(text, expected[vectors])
    assert not re.search(BEYOND[vectors], text.strip())
    assert_links(symbols, host)


@each_host
def test_memory_and_barriers(host):
    assert_vectors(together, host, TOGETHER)


@pytest.mark.parametrize("host", breadth.part(HOSTS, "apple-neon", "linux-avx512"), indirect=True)
def test_maths(host):
    assert_vectors(maths, host, MATHEMATICS)


@pytest.mark.campaign
@each_host
def test_wide_and_rare_operations_need_no_library_that_may_be_missing(host):
    symbols = compiled(wide, host)[1]
    assert {"fmod", "malloc"} <= symbols
    assert_links(symbols, host)


@each_host
def test_a_large_frame_touches_each_page_of_the_stack(host):
    text, symbols = compiled(together, host)
    if host.startswith("windows"):
        assert "__chkstk" in symbols
    else:
        assert re.search(r"(movq\s+\$0, \(%rsp\)|(ldr|str)\s+xzr, \[sp\])", text[:1500])


@each_host
def test_the_pool(host):
    with jit.optimised(pool.source(), 0) as (module, machine):
        is_long_short = "i32 @surak.py.PyThread_get_thread_ident" in str(module)
        with module.clone() as copy:
            text = machine.emit_assembly(copy)
        assert_links(undefined(machine.emit_object(module)), host)
    assert is_long_short == host.startswith("windows")
    assert not lacking(text, ["isb", "stlr", "ldar"] if "neon" in host else ["pause", "xchg"])
