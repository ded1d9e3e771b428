"""What the emitters write: names, line directives, native code, and the rules that tune PTX."""

import re
import runpy

import emulators
import numpy as np
import pytest

import breadth
import surak as sk
from surak import Array, f32, f64, i8, i32
from surak.drivers.cuda import nvrtc
from surak.drivers.hip import hiprtc
from surak_conformance import toolchain

AWKWARD = """
import surak as sk
from surak import Array, f32, i32

@sk.kernel(verify="off")
def main(float: Array[f32], threadIdx: i32, __global__: f32, größe: f32, 名: f32, sk_pool: f32):
    assert threadIdx != 77, 'a "quote" */ and \\\\ a\\n#error line'
    int = sk.shared(f32, threadIdx)
    v0_float = NULL = goto = __global__ + größe + 名 + sk_pool
    int[0] = v0_float + NULL + goto
    float[sk.thread_idx.x] = int[0]
"""


@pytest.mark.needs("ptxas", "nvrtc", "hiprtc")
def test_no_name_or_path_of_the_user_reaches_the_code_as_code(tmp_path):
    path = tmp_path / 'a"b\n#error ??/ é\\'.replace("/", "") / "kernel.py"
    path.parent.mkdir()
    path.write_text(AWKWARD, encoding="utf-8")
    kernel = runpy.run_path(str(path))["main"]
    assert "surak_main" in toolchain.assemble(kernel.emit("ptx", 1), 75).entries
    assert hiprtc.to_code_object(kernel.emit("hip", 1), "gfx90a")
    for kind in ("ptx", "cuda"):
        out = np.zeros(1, np.float32)
        kernel[1, 1](out, 1, 1.0, 2.0, 3.0, 4.0, device=emulators.named(kind))
        assert out[0] == 30


@sk.kernel
def two_lines(x: Array[f32]):
    x[0] = x[1] / 3.0

    x[2] = sk.sqrt(x[3])


DIVIDES = two_lines.__wrapped__.__code__.co_firstlineno + 2


def test_ptx_gives_the_python_line_of_each_instruction():
    text = two_lines.emit("ptx")
    assert f'.file 1 "{__file__}"' in text
    for opcode, line in (("div.rn", DIVIDES), ("sqrt.rn", DIVIDES + 2)):
        assert re.findall(r"\.loc 1 (\d+)", text[: text.index(opcode)])[-1] == str(line)


@pytest.mark.needs("nvrtc")
def test_a_c_compiler_reports_the_python_line():
    with pytest.raises(Exception, match=rf"test_gpu_text.py\({DIVIDES + 2}\): error"):
        nvrtc.to_ptx(two_lines.emit("cuda").replace("__fsqrt_rn", "undeclared"), 75)


def test_a_load_that_may_race_and_steers_an_access_is_made_just_once():
    @sk.kernel
    def chase(links: Array[i32], sums: Array[f32]):
        at = links[sk.global_idx.x]
        links[at] = at
        sums[0] += 1.0

    assert re.findall(r"ld\.(?:volatile\.)?global\S*", chase.emit("ptx")) == [
        "ld.volatile.global.s32",
        "ld.global.f32",
    ]
    assert "(volatile int*)" in chase.emit("cuda")


@sk.func(
    native={
        "ptx": ".reg .b32 twice; add.s32 twice, %1, %1; selp.b32 %0, twice, 0, %2;",
        "cuda": "return on ? x + x : 0;",
    }
)
def doubled(x: i8, on: bool) -> i8:
    return x


@pytest.mark.parametrize("kind", ["ptx", pytest.param("cuda", marks=pytest.mark.needs("nvrtc"))])
def test_native_code_runs_in_place_of_the_body_and_its_result_wraps(kind):
    @sk.kernel
    def use(out: Array[i32]):
        out[0] = doubled(100, True)
        out[1] = doubled(100, False)

    out = np.ones(2, np.int32)
    use.over(1)(out, device=emulators.named(kind))
    assert out.tolist() == [-56, 0]


@pytest.mark.parametrize(
    "name", breadth.part(["i8", "u16", "i32", "u32", "i64", "u64"], "i32", "u64")
)
def test_division_by_a_constant_is_a_product_and_exact(load, name):
    dtype, random = sk.dtype(getattr(sk, name)), np.random.default_rng(0)
    low, high = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    drawn = [int(d) >> k for k, d in enumerate(random.integers(low, high, 6, dtype, True))]
    divisors = [d for d in (3, 7, 10, 64, -2, -7, high, high - 1, low, *drawn) if low <= d <= high]
    divisors = [d for d in divisors if abs(d) > 1]
    rows = "\n".join(
        f"    out[{k}, 0, i], out[{k}, 1, i] = divmod(x[i], {d})" for k, d in enumerate(divisors)
    )
    kernel = load(
        f'@sk.kernel(verify="off")\ndef k(x: Array[{name}], out: Array3[{name}]):\n'
        f"    i = sk.global_idx.x\n{rows}"
    ).k
    assert not re.search(r"\b(div|rem)\.", kernel.emit("ptx"))
    multiples = [
        end // d * d + near for d in divisors for end in (low, high) for near in (-1, 0, 1)
    ]
    values = [v for v in (0, 1, -1, low, high, *multiples) if low <= v <= high]
    x = np.concatenate([np.array(values, dtype), random.integers(low, high, 60, dtype, True)])
    out = np.zeros((len(divisors), 2, len(x)), dtype)
    kernel.over(len(x))(x, out, device=emulators.named("ptx"))
    expected = [[[int(v) // d for v in x], [int(v) % d for v in x]] for d in divisors]
    assert out.tolist() == expected


@pytest.mark.parametrize("real", [f32, f64])
def test_the_remainder_routine_is_exact(real):
    @sk.kernel
    def remainders(x: Array, y: Array, out: Array):
        i = sk.global_idx.x
        out[i] = sk.fmod(x[i], y[i])

    about = np.finfo(real)
    edges = [
        0,
        -0.0,
        1,
        -3,
        0.1,
        np.inf,
        np.nan,
        about.max,
        3 * about.smallest_subnormal,
        about.tiny,
    ]
    x, y = (axis.ravel() for axis in np.meshgrid(*[np.array(edges, real)] * 2))
    out = np.zeros_like(x)
    remainders.over(len(x))(x, y, out, device=emulators.named("ptx"))
    with np.errstate(all="ignore"):
        assert list(map(repr, out)) == list(map(repr, np.fmod(x, y)))
