"""The shortcuts that the CPU target takes: each is taken, and each keeps the kernel's meaning."""

import re

import numpy as np
import pytest

import breadth
import surak as sk
from surak.drivers.cpu import jit
from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.variant import Variant
from surak.passes.guards import insert_guards
from surak.targets.llvm import Machine, plan
from surak.targets.llvm.prices import Prices

TOP = 2**31 - 1


def kernel(load, params, body, options=""):
    lines = "".join(f"    {line}\n" for line in body.split("\n"))
    opening = (
        "    i, t = sk.global_idx.x, sk.thread_idx.x\n" if "t" in re.findall(r"\w+", body) else ""
    )
    opening = opening or "    i = sk.global_idx.x\n"
    if body.startswith("assert"):
        first, _, rest = lines.partition("\n")
        opening, lines = f"{first}\n{opening}", rest
    return load(f"@sk.kernel({options})\ndef k({params}):\n{opening}{lines}").k


def prepared(k, block=(64, 1, 1), layouts=None):
    code = k._annotated().kernel
    variant = Variant.plain(code, block)
    variant = Variant(block, layouts or variant.layouts, variant.same_as)
    return plan.prepare(insert_guards(code), variant, Machine())


ARRAYS = "a: Array[i32], b: Array[i32], n: i32"
GUARDS = {
    "if i < len(a): a[i] = 1": 0,
    "if i <= len(a): a[i] = 1": 1,
    "if i < len(b): a[i] = 1": 1,
    "assert len(a) == len(b)\nif i < len(b): a[i] = 1": 0,
    "assert len(a) >= sk.global_dim.x\na[i] = 1": 0,
    "if i >= len(a): return\na[i] = 1": 0,
    "if 0 < i < len(a) - 1: b[0] = a[i - 1] + a[i + 1]": 1,
    "if i < len(a): a[i - 1] = 1": 1,
    "if i * 3 < len(a): a[i * 3] = 1": 1,  # the product may wrap to below zero
    "if i + n < len(a): a[i + n] = 1": 1,
    "a[i] += 1": 1,
    "for j in range(len(a)): a[j] = 1": 0,
    "for j in range(len(a) + 1): a[j] = 1": 1,
    "for j in range(len(a) - 1, -1, -1): a[j] = 1": 0,
    "for j in range(i, len(a), sk.global_dim.x): a[j] = 1": 0,
    "j = 0\nwhile j < len(a):\n  a[j] = 1\n  j += 1": 0,
    "j = 0\nwhile j < len(a):\n  a[j] = 1\n  j += n": 1,
    "j = 0\nwhile j < len(a):\n  j += 1\n  a[j] = 1": 1,
    "if len(a) > 0: a[n % len(a)] = 1": 0,
    "s = sk.shared(i32, 64)\ns[t] = 1\ns[63 - t] = 2\ns[n & 63] = 3": 0,
    "s = sk.shared(i32, 63)\ns[t] = 1": 1,
    "s = sk.shared(i32, 64)\nd = 32\nwhile d > 0:\n  if t < d: s[t] += s[t + d]\n  d //= 2": 0,
    "s = sk.shared(i32, 64)\nd = 33\nwhile d > 0:\n  if t < d: s[t] += s[t + d]\n  d //= 2": 1,
}


@pytest.mark.parametrize("body", GUARDS)
def test_a_guard_is_dropped_only_where_it_must_pass(load, body):
    code, _ = prepared(kernel(load, ARRAYS, body))
    checks = {check.message for check in walk.find(code.body, ir.Check)}
    assert len(checks) == GUARDS[body]


def test_an_invariant_guard_leaves_its_loop_and_still_spares_an_empty_one(load):
    body = "s = 0\nfor j in range(n): s += a[i] * j\nif i < len(b): b[i] = s"
    k = kernel(load, ARRAYS, body, 'verify="off"')
    (loop,) = walk.find(prepared(k)[0].body, ir.Loop)
    assert not walk.find(loop.body, ir.Check)
    a, b = np.ones(3, np.int32), np.ones(40, np.int32)
    k.over(40)(a, b, 0)
    assert not b.any()
    with pytest.raises(sk.KernelFault, match="index 3 "):
        k.over(40)(a, b, 1)


def test_consecutive_accesses_are_vectors_and_uniform_ones_scalars(load):
    k = kernel(load, "x: Array[f32], y: Array[f32]", "y[i] = x[i] * x[0]")
    text = k.emit("llvm")
    assert re.search(r"load <(16|32) x float>", text) and "load float" in text
    assert re.search(r"store <(16|32) x float>", text) and "gather" not in text


@pytest.mark.parametrize(
    ("index", "layout", "axis"),
    [("y, x", "contiguous", 0), ("x, y", "contiguous", 1), ("y, x", "columns", 1)],
)
def test_lanes_lie_along_memory(load, index, layout, axis):
    k = kernel(load, "a: Array2[f32]", f"x, y = i, sk.global_idx.y\na[{index}] = x - y")
    assert prepared(k, None, (layout,))[1].axis == axis


STRIDE_LOOPS = {
    "for": "for j in range(i, n, sk.global_dim.x):\n  {}",
    "while": "j = i\nwhile j < n:\n  {}\n  j += sk.global_dim.x",
    "by hand": "d, g = sk.block_dim.x, sk.grid_dim.x\n"
    "for j in range(sk.block_idx.x * d + t, n, d * g):\n  {}",
}


@pytest.mark.parametrize("form", breadth.part(STRIDE_LOOPS, "for", "while"))
def test_a_grid_stride_loop_is_taken_in_step(load, form):
    work = "s = s * 3 + a[j]; a[j] = s"
    k = kernel(load, ARRAYS, "s = i\n" + STRIDE_LOOPS[form].format(work) + "\nb[i] = s")
    assert walk.find(prepared(k)[0].body, ir.Barrier)
    a = np.random.default_rng(0).integers(-9, 9, 100_003, np.int32)
    for grid, block, n in [
        (1, 1, 70),
        (3, 33, -5),
        (3, 33, 98),
        (7, 100, 5000),
        (70, 1000, len(a)),
    ]:
        assert sk.check(k, grid, block, a, np.zeros(grid * block, np.int32), n).identical == (
            "a",
            "b",
        )


@pytest.mark.parametrize(("form", "faults"), [("for", False), ("while", True)])
def test_a_stride_loop_near_the_end_of_i32_keeps_its_own_meaning(load, form, faults):
    """`range` stops short of wrapping. `j +=` wraps, and then names a negative index."""
    body = STRIDE_LOOPS[form].format("if i == 0: b[j >> 30] += 1")
    k = kernel(load, ARRAYS, body, 'verify="off"' * faults)
    threads, counts = 2**24, np.zeros(2, np.int32)
    if faults:
        with pytest.raises(sk.KernelFault, match="index -2 "):
            k.over(threads)(np.zeros(1, np.int32), counts, TOP - 2**24 + 2)
    else:
        k.over(threads)(np.zeros(1, np.int32), counts, TOP - 2**24 + 2)
        assert counts.tolist() == [64, 64]


def test_a_loop_that_threads_reach_apart_is_left_alone(load):
    k = kernel(load, ARRAYS, "if a[i] > 0:\n for j in range(i, n, sk.global_dim.x): b[j] = 1")
    assert not walk.find(prepared(k)[0].body, ir.Barrier)


@pytest.mark.parametrize("width", [1, 2, 31, 32, 33, 200, 222, 223, 224, 225, 1000])
def test_guesses_about_rows_and_clamps_fall_back(load, width):
    body = "assert n > 0\nb[i] = a[min(max(i - 40, 0), 900)] + i // n * 1000 + i % n + i // 150"
    a, b, i = np.arange(901, dtype=np.int32) * 7, np.zeros(1003, np.int32), np.arange(1003)
    kernel(load, ARRAYS, body).over(1003)(a, b, width)
    assert np.array_equal(b, a[np.clip(i - 40, 0, 900)] + i // width * 1000 + i % width + i // 150)


@pytest.mark.parametrize("bins", breadth.part([1, 7, 8192, 8193, 50_000], 7, 8193))
@pytest.mark.parametrize("threads", [5, 600_001])
def test_counting_in_private_copies(load, bins, threads):
    k = kernel(
        load, "a: Array[i32], b: Array[i32]", "sk.atomic_add(b, a[i], 3)\nsk.atomic_sub(b, 0, 1)"
    )
    keys = np.random.default_rng(bins).integers(0, bins, threads, np.int32)
    counts = np.full(bins, 10, np.int32)
    k.over(threads)(keys, counts)
    expected = 10 + 3 * np.bincount(keys, minlength=bins)
    expected[0] -= threads
    assert np.array_equal(counts, expected)


def test_local_arrays_too_large_for_the_stack(load):
    body = "own = sk.local(i32, 4000)\nown[t] = i\nsk.barrier()\na[i] = own[t]"
    a = np.zeros(600, np.int32)
    kernel(load, "a: Array[i32]", body)[2, 300](a)
    assert np.array_equal(a, np.arange(600))


def test_unwritten_memory_reads_as_zero_on_cpu(load):
    body = "s, own = sk.shared(i32, 8), sk.local(i32, 8)\na[i] = s[t] + own[t]\ns[t] = own[t] = 9"
    a = np.ones(800, np.int32)
    kernel(load, "a: Array[i32]", body, 'verify="off"')[100, 8](a, device="cpu")
    assert not a.any()


@pytest.mark.parametrize(("options", "fused"), [("", False), ("fastmath=True", True)])
def test_only_fastmath_lets_floats_contract(load, options, fused):
    k = kernel(load, "x: Array[f32]", "x[i] = x[i] * x[i] + 1.0", options)
    jit.host()
    with jit.optimised(k.emit("llvm"), 2) as (module, _):
        assert ("contract" in str(module)) == fused


def test_trapping_code_stays_in_vectors(load):
    k = kernel(load, ARRAYS, "a[i] = a[i] * n + b[i]", 'overflow="trap"')
    assert re.search(r"smul\.with\.overflow\.v(16|32)i32", k.emit("llvm"))


@pytest.mark.parametrize("threads", [1, 9, 33])
@pytest.mark.parametrize("value", ["sk.mulhi(n, i)", "i32(i64(n) * i64(i) >> 7)"])
def test_a_lone_last_lane_stores_only_its_own_element(load, threads, value):
    """With AVX-512, LLVM stores the value of a constant one-lane mask without narrowing it."""
    body = f"a[i] = {value}\nsk.subgroup_barrier()"
    k, n = kernel(load, "a: Array[i32], n: i32", body, "verify='off'"), 1 << 30
    found, expected = np.full(40, 7, np.int32), np.full(40, 7, np.int32)
    k[1, threads](found, n, device="cpu")
    k[1, threads](expected, n, device="interp")
    np.testing.assert_array_equal(found, expected)


def horner(load, type_, degree, ending="out[j] = y"):
    steps = "".join(f"\ny = y * x + {1 / k}" for k in range(1, degree + 1))
    params = f"a: Array[{type_}], places: Array[i32], out: Array[{type_}]"
    body = f"j = places[i]\nx = a[j]\ny = x{steps}\n{ending}"
    return kernel(load, params, body, 'verify="off"')


@pytest.mark.parametrize(
    ("type_", "degree", "width"), [("f32", 30, 128), ("f64", 30, 64), ("f32", 9, 32)]
)
def test_a_long_chain_of_floats_fills_several_registers(load, type_, degree, width):
    code = horner(load, type_, degree)._annotated().kernel
    wide = Machine(vector_bytes=64, registers=32)
    assert plan.prepare(insert_guards(code), Variant.plain(code, None), wide)[1].width == width


def test_a_chain_keeps_its_meaning_in_every_lane(load, monkeypatch):
    """Whatever the processor, with more lanes than a word has bits."""
    machine = jit.host().machine
    size = machine.registers // 4 * machine.vector_bytes // 128
    monkeypatch.setattr(plan.chains, "element_size", lambda body: size)
    k = horner(load, "f32", 3, "if j % 3: out[j] = y")
    a, places = (
        np.linspace(-1, 1, 700, dtype=np.float32),
        np.arange(700, dtype=np.int32)[::-1].copy(),
    )
    sk.check(k, 7, 100, a, places, np.zeros_like(a), device="cpu")
    places[100] = 700
    with pytest.raises(sk.KernelFault, match="100"):
        k.over(700)(a, places, np.zeros_like(a), device="cpu")


MATRICES = "a: Array2[i32], b: Array2[i32], out: Array2[i32]"
BANDS = {
    "out[i, y] = a[y, i]": 16,
    "s = 0\nfor k in range(3): s += a[y, k] * b[k, i]\nout[y, i] = s": 16,
    "out[y, i] = a[y, i] + b[0, i] + b[y, 0]": 1,
}


@pytest.mark.parametrize("body", BANDS)
def test_rows_that_share_memory_run_in_bands(load, body):
    k = kernel(
        load, MATRICES, f"y = sk.global_idx.y + 20 * sk.global_idx.z\n{body}", 'verify="off"'
    )
    assert prepared(k, None)[1].band == BANDS[body]
    a = np.arange(70 * 70, dtype=np.int32).reshape(70, 70)
    sk.check(k, (67, 19, 2), 1, a, a[::-1].copy(), np.zeros_like(a), device="cpu")


LINES_FETCHED = {
    "a[i] = b[i] + b[i + 1]": 4,
    "a[2 * i] = b[0]": 4,
    "a[40 * i] = b[0]": 0,
    "for k in range(n): a[k * 256 + i] = k": 2,
    "for k in range(n): a[k * n + i] = k": 0,
    "j = i\nwhile a[j] > 0: j += n": 0,
}


@pytest.mark.parametrize("body", LINES_FETCHED)
def test_a_stream_is_fetched_ahead(load, body):
    ahead = re.findall(
        r"getelementptr i8, ptr \S+, i64 1\d\d\d\n", kernel(load, ARRAYS, body).emit("llvm")
    )
    assert len(ahead) == LINES_FETCHED[body]


def test_a_block_of_one_thread_is_scalar_code():
    @sk.kernel
    def last_seen(keys: sk.Array[sk.i32], out: sk.Array[sk.i32]) -> None:
        seen = sk.shared(sk.i32, 1)
        seen[0] = 0
        for i in range(3 * sk.block_idx.x, min(3 * sk.block_idx.x + 3, len(keys))):
            seen[0] += keys[i]
        out[sk.block_idx.x] = seen[0]

    assert " x i1>" not in last_seen.emit("llvm", block=1).partition("@surak.work(ptr noalias")[2]
    out = np.zeros(3, np.int32)
    last_seen[3, 1](np.arange(8, dtype=np.int32), out, device="cpu")
    assert out.tolist() == [3, 12, 13]


@pytest.mark.parametrize(
    ("body", "locks"),
    [
        ("sk.atomic_exch(a, b[i], i)", False),
        ("b[i] = sk.atomic_exch(a, b[i], i)", True),
        ("sk.atomic_exch(a, b[i], i)\nsk.fence_device()", True),
    ],
)
def test_an_exchange_that_reads_and_orders_nothing_is_a_store(load, body, locks):
    k = kernel(load, ARRAYS, body, 'verify="off"')
    assert ("atomicrmw xchg" in k.emit("llvm")) == locks
    a, places = np.zeros(70, np.int32), np.arange(70, dtype=np.int32)[::-1].copy()
    k.over(70)(a, places, 0, device="cpu")
    assert a.tolist() == list(range(69, -1, -1))


@pytest.mark.parametrize("opening", breadth.part(["", "sk.barrier()\n"], ""))
def test_a_kernel_of_many_scattered_accesses_is_scalar_code(load, opening):
    stores = "\n".join(f"if b[0] != {k}: a[50 * i + {k}] = i * {k}" for k in range(0, 50, 5))
    stores += "".join(f"\na[50 * i + {k}] += i" for k in range(1, 45, 2))
    k = kernel(load, ARRAYS, opening + stores, 'verify="off"')
    assert prepared(k, (7, 1, 1))[1].width == 1
    a, b = np.ones(50 * 21, np.int32), np.full(1, 10, np.int32)
    sk.check(k, 3, 7, a, b, 0, device="cpu")
    with pytest.raises(sk.KernelFault):
        k[4, 7](a, b, 0, device="cpu")


@pytest.mark.parametrize(
    ("loop", "barriers"),
    [
        ("for k in range(n):", 1),
        ("for k in range(t % 3):", 0),
        ("if t > 9: return\nfor k in range(n):", 0),
    ],
)
def test_a_loop_that_steps_by_the_block_is_taken_in_step(load, loop, barriers):
    body = "\n    b[i] = b[i] * 3 + a[(sk.block_idx.x * 4 + k) * sk.block_dim.x + t]"
    k = kernel(load, ARRAYS, loop + body)
    assert len(walk.find(prepared(k)[0].body, ir.Barrier)) == barriers
    sk.check(k, 3, 64, np.arange(768, dtype=np.int32), np.zeros(192, np.int32), 4, device="cpu")


@pytest.mark.parametrize(
    ("bound", "pays"),
    [("min(256, b[0] - n)", False), ("max(256, b[0] - n)", True), ("min(2**30, b[0])", True)],
)
def test_a_loop_that_a_minimum_keeps_short_holds_no_poll(load, bound, pays):
    """Round a poll's call, LLVM would keep the loop's vectors in memory."""
    code, chosen = prepared(kernel(load, ARRAYS, f"for j in range({bound}):\n    a[i] += j"))
    assert bool(Prices(code, chosen.vectors, False).tolls) == pays
