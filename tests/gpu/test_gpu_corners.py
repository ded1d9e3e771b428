"""Legal kernels and launches of kinds that the generator never makes."""

import itertools
import re

import emulators
import numpy as np
import pytest
import sweep_amd

import breadth
import surak as sk
from surak import Array, i32
from surak.drivers.cuda import nvrtc
from surak.drivers.hip import hiprtc
from surak_conformance import toolchain


@sk.kernel
def successor(source: Array[i32], out: Array[i32], other: Array[i32]):
    i = sk.global_idx.x
    out[i] = source[i] + 1
    other[i] = 7


@pytest.mark.parametrize("step", [1, 2])
def test_an_array_may_be_passed_read_only_and_then_to_be_written(step):
    data, other = np.arange(4 * step, dtype=np.int32), np.zeros(4, np.int32)
    expected, view = data.copy(), data[::step]
    expected[::step] += 1
    view.flags.writeable = False
    successor.over(4)(view, data[::step], other, device=emulators.named("ptx"))
    assert data.tolist() == expected.tolist()


@sk.kernel
def gather(
    source: Array[i32], out: Array[i32], a: Array[i32], b: Array[i32], c: Array[i32], d: Array[i32]
):
    out[0] = source[0] + a[0] + b[0] + c[0]
    d[0] = 7


def test_so_may_one_that_shares_a_buffer_with_others():
    data, *others = (np.full(1, n, np.int32) for n in range(1, 6))
    view = data.view()
    view.flags.writeable = False
    gather.over(1)(view, data, *others, device=emulators.named("sparse"))
    assert (data[0], others[-1][0]) == (10, 7)


@sk.kernel
def wait(out: Array[i32], k: i32):
    """Only the loop keeps the store within bounds, so it has no guard."""
    while k < 0 or k >= len(out):
        pass
    out[k] = 1


@pytest.mark.needs("nvrtc")
def test_nvrtc_keeps_a_loop_that_may_never_end():
    ptx = nvrtc.to_ptx(wait.emit("cuda"), nvrtc.architectures()[-1])
    assert re.search(r"(\$L\w+):.*bra\S*\s+\1;", ptx, re.DOTALL)


@pytest.mark.needs("hiprtc")
def test_hiprtc_keeps_a_loop_that_may_never_end():
    code = hiprtc.to_code_object(wait.emit("hip"), "gfx90a")
    opcodes = sweep_amd.opcodes(code, "gfx90a")["surak_wait"]
    assert sum("branch" in opcode for opcode in opcodes) > 1  # one is for surplus threads


@pytest.mark.needs("ptxas", "nvdisasm", "nvrtc")
@pytest.mark.parametrize("target", breadth.part(["ptx", "cuda"], "ptx"))
def test_ptxas_keeps_a_loop_that_may_never_end(target):
    text = wait.emit(target)
    cubin = toolchain.assemble(text, 75).cubin if target == "ptx" else nvrtc.to_cubin(text, 75)
    opcodes = [each.opcode for each in toolchain.disassemble(cubin)["surak_wait"]]
    assert "MEMBAR" in opcodes[: opcodes.index("STG")]


def test_metal_is_given_a_side_effect_that_needs_no_later_version():
    text = wait.emit("metal")
    assert "volatile" in text and "Metal 2.3" in text and "fence" not in text


LOOP = """
@sk.kernel(verify="off")
def k(out: Array[i32], i: i32, n: i32, x: f32):
    while {}:
        {}
    out[0] = i
"""


@pytest.mark.parametrize(
    ("test", "body", "may_idle"),
    [
        ("i < n", "i += 1", False),
        ("x < 4.0 and i != n + 1", "i -= 3; x *= x", False),
        ("i < n", "i += n; sk.barrier()", False),
        ("i < n", "i += 2", True),
        ("i <= n", "i += 1", True),
        ("i < n", "i += 1; n += 1", True),
        ("i < n", "i += 1; i -= 1", True),
        ("i < n or x < 4.0", "i += 1", True),
        ("(i & 3) < n", "i += 1", True),
        ("x < f32(n)", "x += 1.0", True),
        ("i < n", "if n > 3: continue\n        i += 1", True),
    ],
)
def test_only_a_loop_that_may_idle_for_ever_pays_for_a_side_effect(load, test, body, may_idle):
    assert ("membar" in load(LOOP.format(test, body)).k.emit("ptx")) == may_idle


@sk.kernel
def collatz(x: Array[i32], out: Array[i32]):
    i = sk.global_idx.x
    n = x[i]
    while n != 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        out[i] += 1


@pytest.mark.parametrize(
    "device",
    [
        "emulated-ptx",
        pytest.param("emulated-metal", marks=pytest.mark.needs("g++")),
        pytest.param("opencl", marks=[pytest.mark.needs("opencl"), pytest.mark.campaign]),
    ],
)
def test_a_loop_with_that_side_effect_still_counts_rightly(device):
    out = np.zeros(3, np.int32)
    collatz.over(3)(np.array([1, 6, 27], np.int32), out, device=device)
    assert out.tolist() == [0, 8, 111]


def nested_branches(helpers, branches):
    """What follows an early return is nested too, so the code is deeper than its source."""
    lines = ["@sk.func", "def f0(a):", " a[0] = 1"]
    for number in range(1, helpers + 1):
        lines += ["@sk.func", f"def f{number}(a):"]
        for depth in range(1, branches + 1):
            lines += [" " * depth + text for text in ("if a[0] < 1:", " if a[1]: return")]
        lines.append(" " * (branches + 1) + f"f{number - 1}(a)")
    lines += ["@sk.kernel(verify='off')", "def deep(a: Array[i32]):", " assert len(a) > 1"]
    return "\n".join([*lines, f" f{helpers}(a)", ""])


@pytest.mark.campaign
@pytest.mark.parametrize("target", ["hip", "opencl", "metal"])
def test_braces_nest_no_deeper_than_clang_takes(load, target):
    text = load(nested_branches(helpers=17, branches=9)).deep.emit(target)
    assert max(itertools.accumulate((c == "{") - (c == "}") for c in text)) <= 256


IN_A_ROW = {
    "guards": ("", "    out[at[{0}]] += 1\n"),
    "returns": ("", "    if at[{0}] == 9: return\n    out[0] += 1\n"),
    "breaks": ("    while True:\n", "        if at[{0}] == 9: break\n        out[0] += 1\n"),
}


@pytest.mark.campaign
@pytest.mark.parametrize("kind", IN_A_ROW)
@pytest.mark.parametrize(
    "device",
    [
        pytest.param("vulkan", marks=pytest.mark.needs("vulkan")),
        pytest.param("webgpu", marks=pytest.mark.needs("webgpu")),
    ],
)
def test_more_exits_in_a_row_than_lavapipe_can_nest(load, device, kind):
    (opening, step), count = IN_A_ROW[kind], 100
    source = "@sk.kernel(verify='off')\ndef k(out: Array[i32], at: Array[i32]):\n"
    source += f"    assert len(out) > 0 and len(at) == {count}\n{opening}"
    source += "".join(map(step.format, range(count)))
    out, at = np.zeros(10, np.int32), np.zeros(count, np.int32)
    at[-1] = 9
    load(source).k.over(1)(out, at, device=device)
    assert out[0] == count - 1


@sk.kernel(verify="off", index=sk.i64)
def compare_widened(n: sk.i64, word: sk.u32, out: Array[i32]):
    zero = sk.i64(sk.lane_id())
    out[0] = min(sk.i64(sk.u8(n)), 32) == 5
    out[1] = zero < 1
    out[2] = zero <= 0
    out[3] = sk.i64(word) < 9
    out[4] = sk.i64(word) >= 9
    out[5] = sk.u64(word) < 9


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=pytest.mark.needs(name)) for name in ("vulkan", "webgpu")]
)
def test_a_widened_word_is_compared_with_a_constant(name):
    """Mesa 22.3 gets this wrong, whether the word is extended by its sign or by zeros."""
    out = np.full(6, 7, np.int32)
    compare_widened[1, 1](5, 3, out, device=name)
    assert out.tolist() == [1, 1, 1, 1, 0, 1]
