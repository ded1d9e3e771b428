"""Shared arrays whose lengths the launch decides."""

import textwrap
from types import SimpleNamespace

import numpy as np
import pytest

import breadth
import surak as sk


def kernel(load, body, options="", n="i32", before=""):
    head = f"@sk.kernel({options})\ndef k(out: Array[i64], n: {n}, m: i32):\n"
    body = "t, b = sk.thread_idx.x, sk.block_idx.x\n" + textwrap.dedent(body)
    return load(textwrap.dedent(before) + head + textwrap.indent(body, "    ")).k


SUM = """
s = sk.shared(i32, {})
for j in range(t, len(s), sk.block_dim.x):
    s[j] = i32(j + b)
sk.barrier()
if t == 0:
    total = i64(0)
    for j in range(len(s)):
        total += s[j] * (j + 1)
    out[b] = total + s[-1] + s[m]
"""
LENGTHS = [
    "sk.block_dim.x",
    "n",
    "len(out)",
    "out.shape[0] * 2 + out.size",
    "sk.grid_dim.x + sk.global_dim.x",
    "(sk.block_dim.x + 31) // 32 + n % 3",
    "max(n, sk.block_dim.x) - min(n, 2) + (1 << (n & 3))",
]


def total(length, b, m):
    return sum((j + b) * (j + 1) for j in range(length)) + length - 1 + b + m + b


@pytest.mark.parametrize("length", breadth.part(LENGTHS, LENGTHS[1], interp=LENGTHS[3:6:2]))
def test_lengths_and_their_exact_bounds(load, device, length):
    k, guarded = (kernel(load, SUM.format(length), options) for options in ("", 'verify="off"'))
    for grid, n in [(3, 5), (3, 5), (2, 300), (3, 1), (7, 77), (3, 5)]:
        out = np.zeros(grid, "i8")
        sizes = {"block_dim": 40, "grid_dim": grid, "global_dim": 40 * grid}
        ids = SimpleNamespace(**{name: SimpleNamespace(x=x) for name, x in sizes.items()})
        count = eval(length, {"sk": ids, "n": n, "out": out})
        for each in (k, guarded):
            out[:] = 0
            each[grid, 40](out, n, count - 1)
            assert out.tolist() == [total(count, b, count - 1) for b in range(grid)]
        for beyond in (count, -1):
            with pytest.raises(sk.KernelFault, match=str(count)):
                guarded[grid, 40](out, n, beyond)
    with pytest.raises(sk.VerificationError, match=str(count)):
        k[grid, 40](out, n, count)


@pytest.mark.parametrize(
    ("options", "type_"),
    breadth.rows(
        [("index=i64", "i64"), ("overflow='trap'", "i32"), ("", "u8"), ("", "sk.Const[int]")],
        0,
        2,
        3,
    ),
)
def test_options_and_argument_types(load, device, options, type_):
    k = kernel(load, SUM.format("n + sk.block_dim.x"), options, type_)
    for n, block in [(9, 4), (200, 4)]:
        out = np.zeros(2, "i8")
        k[2, block](out, n, 0)
        assert out.tolist() == [total(n + block, b, 0) for b in range(2)]


def test_several_arrays_axes_and_records(load, device):
    before = """
    @sk.record
    class Cell:
        tag: u8
        mass: f64

    @sk.func
    def mirrored(value, count):
        s = sk.shared(type(value), count)
        s[sk.thread_idx.x] = value
        sk.barrier()
        return s[count - 1 - sk.thread_idx.x]
    """
    body = """
    width = sk.block_dim.x
    small, fixed = sk.shared(u8, n), sk.shared(i16, 3)
    cube, cells = sk.shared(i64, (n, 2, m)), sk.shared(Cell, (m, width))
    if t == 0:
        fixed[2] = 7
        for x in range(n):
            small[x] = u8(x)
            for z in range(m):
                cube[x, 0, z], cube[x, 1, z] = x * 100 + z, b
    for z in range(m):
        cells[z, t] = Cell(u8(t), f64(z))
    sk.barrier()
    cell = cells[m - 1, width - 1 - t]
    v = cube[t % n, 0, t % m] + cube[n - 1, 1, m - 1] + small[t % n] + fixed[2] + cell.tag
    out[sk.global_idx.x] = v + i64(cell.mass) + mirrored(t, width) + cube.size + cells.shape[1]
    """
    k = kernel(load, body, before=before)
    for block, n, m in [(33, 3, 5), (33, 1, 1), (33, 41, 7), (8, 3, 5), (33, 3, 5)]:
        out = np.zeros(20 * block, "i8")
        k[20, block](out, n, m)
        b, t = np.divmod(np.arange(len(out)), block)
        wanted = t % n * 101 + t % m + b + 7 + 2 * (block - 1 - t) + m - 1 + 2 * n * m + block
        assert (out == wanted).all()


def test_each_axis_is_checked(load, device):
    k = kernel(load, "s = sk.shared(i32, (n, m))\ns[out[0], out[1]] = 1")
    k[1, 1](np.array([2, 4]), 3, 5)
    for index in ([3, 0], [0, 5], [1, -1], [2**32, 0]):
        with pytest.raises(sk.KernelFault):
            k[1, 1](np.array(index), 3, 5)


@pytest.mark.parametrize(
    ("verify", "error"), [("off", sk.KernelFault), ("default", sk.VerificationError)]
)
def test_negative_literals_are_checked(load, device, verify, error):
    k = kernel(load, "s = sk.shared(i32, n)\ns[-3] = 1\ns[2] = 1", f"verify={verify!r}")
    k[1, 1](np.zeros(1, "i8"), 3, 0)
    with pytest.raises(error):
        k[1, 1](np.zeros(1, "i8"), 2, 0)


def test_unwritten_elements(load):
    k = kernel(load, "s = sk.shared(i64, n)\nout[b] = s[n - 1]\ns[n - 1] = 5", 'verify="off"')
    for n in (1, 5000, 17):
        out = np.ones(50, "i8")
        k[50, 1](out, n, 0, device="cpu")
        assert not out.any()
        with pytest.raises(sk.KernelFault):
            k[50, 1](out, n, 0, device="interp")


@pytest.mark.parametrize(
    ("declarations", "fits", "refused"),
    [
        ("s = sk.shared(i32, n)", (16384, 0), [(0, 0), (-1, 0), (16385, 0), (2**30, 0)]),
        ("s = sk.shared(u8, (n, m))", (256, 256), [(-2, -2), (65536, 65536), (257, 256), (1, 0)]),
        ("s = sk.shared(i64, n); r = sk.shared(u8, m)", (8191, 8), [(8191, 9), (8193, -8)]),
        ("r = sk.shared(u8, n); s = sk.shared(i64, m)", (8, 8191), [(9, 8191)]),
        ("s = sk.shared(u8, n); r = sk.shared(u8, 65000)", (536, 0), [(537, 0)]),
        ("s = sk.shared(u8, n - sk.block_dim.x)", (2, 0), [(1, 0), (0, 0)]),
    ],
)
def test_sizes_out_of_range(load, device, declarations, fits, refused):
    k = kernel(load, f"{declarations}\nout[0] = s.size")
    for _cold_then_warm in range(2):
        for sizes in refused:
            out = np.zeros(1, "i8")
            with pytest.raises(sk.LaunchError, match="shared"):
                k[1, 1](out, *sizes)
            assert out[0] == 0
        k[1, 1](out, *fits)
        assert out[0] > 0


@pytest.mark.parametrize(
    "body",
    [
        "s = sk.shared(i32, t + 1)",
        "s = sk.shared(i32, b + 1)",
        "s = sk.shared(i32, sk.lane_id() + 1)",
        "s = sk.shared(i32, i32(out[0]))",
        "s = sk.shared(i32, (n, t + 1))",
        "s = sk.shared(i32, n / 2)",
        "s = sk.shared(i32, f32(n))",
        "s = sk.shared(i32, (n, n, n, n))",
        "s = sk.shared(i32, (n, 0))",
        "s = sk.local(i32, n)",
        "n = t + 1\ns = sk.shared(i32, n)",
        "n += t\ns = sk.shared(i32, n)",
        "c = n\nif t > 0:\n    c = m\ns = sk.shared(i32, c)",
        "for j in range(1, 3):\n    s = sk.shared(i32, j)",
        "for j in range(3):\n    s = sk.shared(i32, n)\n    n += t",
        "c = n\nfor j in range(3):\n    s = sk.shared(i32, c)\n    c += t",
    ],
)
def test_lengths_that_the_launch_does_not_decide(load, body):
    with pytest.raises(sk.CompileError):
        kernel(load, body)[1, 2](np.ones(1, "i8"), 2, 3, device="interp")


@pytest.mark.parametrize(
    ("body", "length"),
    [
        ("s = sk.shared(i32, n)\nn = 100", 6),
        ("n = 9\ns = sk.shared(i32, n)", 9),
        ("n += 1\ns = sk.shared(i32, n)", 7),
        ("c = n\nn = 100\ns = sk.shared(i32, c)", 6),
        ("n = m\nc = n + 1\ns = sk.shared(i32, c)", 3),
        ("r = sk.shared(i32, n)\ns = sk.shared(i32, len(r) + 1)", 7),
        ("s = sk.shared(i32, n // m)", 3),
        ("s = sk.shared(i32, n if n < m else m)", 2),
        ("s = sk.shared(i32, i32(f32(n) * 1.5))", 9),
        ("s = sk.shared(i32, sk.subgroup_size())", 32),
    ],
)
def test_a_length_is_right_or_refused(load, device, body, length):
    k, out = kernel(load, f"{body}\ns[-1] = 1\nout[0] = len(s)"), np.zeros(1, "i8")
    try:
        k[1, 1](out, 6, 2)
    except sk.CompileError:
        return
    assert out[0] == length


def test_a_length_may_be_divided_by_an_argument(load, device):
    k, out = kernel(load, "s = sk.shared(i32, n // m)\nout[0] = len(s)"), np.zeros(1, "i8")
    k[1, 1](out, 6, 2)
    assert out[0] == 3
    with pytest.raises(sk.LaunchError):
        k[1, 1](out, 6, 0)
