"""Faults name their line, thread and values, and touch nothing outside the arrays."""

import faulthandler
import textwrap
from pathlib import Path

import numpy as np
import pytest

import breadth
import surak as sk

GRID, BLOCK, MARGIN = 3, 20, 64
TEMPLATE = """
@sk.func
def fetch(array, at):
    return array[at]  # helper

@sk.kernel(verify="off", overflow={overflow!r})
def k(a: Array[i32], c: Array3[i32], bad: i32):
    t, g = sk.thread_idx.x, sk.global_idx.x
    hit = g == bad
{body}
"""

# Only the thread for which `hit` holds faults, on the line marked `# !`.
FAULTS = {
    "load": ("a[g] = c[0, 0, 71 if hit else 0]  # !", ["71", "axis 2", "4"]),
    "store": ("a[g + 17 if hit else g] = 1  # !", ["index 60", "`a`"]),
    "first axis": ("c[2 * hit, 0, 0] = 1  # !", ["index 2", "axis 0"]),
    "an axis that stays inside the buffer": ("c[0, 3 * hit, 0] = 1  # !", ["index 3", "axis 1"]),
    "computed negative": ("a[g - 44 * hit] = 1  # !", ["index -1"]),
    "negative variable": ("back = -1\nif hit:\n  a[back] = 1  # !", ["index -1"]),
    "negative literal": ("if hit:\n  a[-61] = 1  # !", ["index -61", "60"]),
    "wide index": ("a[i64(g) + i64(hit) * 2**32] = 1  # !", [str(2**32 + 43)]),
    "unsigned index": ("a[u64(g) - u64(hit) * 44] = 1  # !", [str(2**64 - 1)]),
    "unused load": ("v = a[g + 99 * hit]  # !", ["142"]),
    "atomic": ("sk.atomic_add(a, 61 * hit, 1)  # !", ["61"]),
    "local": ("own = sk.local(i32, 3)\nown[3 * hit] = 1  # !", ["index 3", "`own`"]),
    "tuple": ("a[g] = (1, 2)[5 * hit]  # !", ["index 5"]),
    "helper": ("v = fetch(a, g - 50 * hit)", ["-7", "v = fetch("]),
    "division": ("a[g] = 77 // (g - bad)  # !", ["77", "zero"]),
    "unused remainder": ("v = u8(77) % u8(not hit)  # !", ["77", "zero"]),
    "literal divisor": ("if hit:\n  a[g] = 77 // 0  # !", ["zero"]),
    "zero step": ("for j in range(0, 3, 1 - hit):  # !\n  a[g] += 1", ["step", "zero"]),
    "step that wraps to zero": (
        "big = 65536\nif hit:\n  for j in range(0, 3, big * big):  # !\n    a[g] += 1",
        ["step", "zero"],
    ),
    "negative power": ("a[g] = 2 ** (1 - 4 * hit)  # !", ["-3"]),
    "assert": ("assert g != bad, f'{{no}} 100% {g * 0.5:.2f}'  # !", ["{no} 100% 21.50", "43"]),
    "trap add": ("a[g] = 2147483647 + hit  # !", ["2147483647 + 1", "i32"]),
    "trap negate": ("a[g] = -(i8(-127) - i8(hit))  # !", ["-128", "i8"]),
    "trap divide": ("v = i64(-(2**63)) // (1 - 2 * hit)  # !", [str(-(2**63)), "i64"]),
    "the first of two": ("v = 5 // (1 - hit)  # !\na[g + 99 * hit] = v", ["zero"]),
    "leaves an endless loop": (
        "j = g\nwhile hit or j < 50:\n  a[j if hit else g] = 0  # !\n  j += 1\n  if not hit:\n"
        "    break\n  j += 30",
        ["index 74"],
    ),
    "a loop that waits for the failed load": (
        "v = 0\nwhile v == 0:\n  v = c[0, 0, 9 * hit]  # !",
        ["index 9"],
    ),
    "between barriers in a loop": (
        "tile = sk.shared(i32, 20)\nfor j in range(3):\n  tile[t + 20 * j * hit] = j  # !\n"
        "  sk.barrier()\n  a[g] = tile[19 - t]\n  sk.barrier()",
        ["index 23", "`tile`"],
    ),
}


@pytest.fixture(autouse=True)
def no_hang():
    faulthandler.dump_traceback_later(120, exit=True, file=2)
    yield
    faulthandler.cancel_dump_traceback_later()


def build(load, body, overflow="wrap"):
    return load(TEMPLATE.format(body=textwrap.indent(body, "    "), overflow=overflow))


def arrays():
    """Two arrays inside one buffer, and a function that tells whether the rest is untouched."""
    buffer = np.full(3 * MARGIN + 84, 7, np.int32)
    a, c = buffer[MARGIN : MARGIN + 60], buffer[-MARGIN - 24 : -MARGIN].reshape(2, 3, 4)

    def margins_are_intact():
        a[...] = c[...] = 7
        return (buffer == 7).all()

    return a, c, margins_are_intact


USUALLY_COMPILED = ["load", "store", "atomic", "local", "division", "zero step", "assert"]
USUALLY_COMPILED += ["trap add", "leaves an endless loop", "between barriers in a loop"]


@pytest.mark.parametrize("name", breadth.interpreted(FAULTS, cpu=USUALLY_COMPILED))
def test_fault(load, device, name):
    body, words = FAULTS[name]
    module = build(load, body, "trap" if name.startswith("trap") else "wrap")
    a, c, margins_are_intact = arrays()
    with pytest.raises(sk.KernelFault) as caught:
        module.k[GRID, BLOCK](a, c, 43)
    assert margins_are_intact()
    error = caught.value
    line = Path(error.file).read_text().split("\n")[error.line - 1]
    assert line.endswith("# helper" if name == "helper" else "# !")
    assert f"{module.__file__}:{error.line}" in str(error)
    assert "thread 3 of block 2" in str(error)
    assert all(
        word in error.cause or word in str(error).split(line.strip())[1] for word in words
    ), error
    module.k[GRID, BLOCK](a, c, -1)


@pytest.mark.parametrize(
    "body",
    [
        "n = c[9, 0, 0]\nwhile n != 5:\n  sk.barrier()\n  n += 2",
        "step = 1 // (bad - 43)\nj = 0\nwhile j < 9:\n  j += step\n  sk.barrier()",
        "while True:\n  a[g] = 1\n  sk.barrier()\n  g += 60",
        "assert t > 99\nwhile True:\n  pass",
    ],
)
def test_a_launch_ends_when_every_thread_has_faulted(load, device, body):
    a, c, margins_are_intact = arrays()
    with pytest.raises(sk.KernelFault):
        build(load, body).k[GRID, BLOCK](a, c, 43)
    assert margins_are_intact()


def test_what_is_not_evaluated_does_not_fault(load, device):
    body = """\
zero = bad - 43
a[g] = (zero and 1 // zero) + (a[99] if zero else 1) + i32(zero > 0 > a[-99])
assert zero == 0, f"{1 // zero}"
for j in range(zero):
  a[99] = 1 % zero
a[g] += i32(1.0 / zero > 1e30) + i32(u8(255) + u8(t + 1) == t)
c[-2, -3, -4] = 1"""
    a, c, _ = arrays()
    build(load, body, "trap").k[GRID, BLOCK](a, c, 43)
    assert a.tolist() == [3] * 60
    assert c[0, 0, 0] == 1


def test_an_empty_array_and_a_launch_without_blocks(load, device):
    k = load("""
        @sk.kernel(verify="off")
        def k(a: Array[i32]):
            if sk.global_idx.x == 33 and sk.global_idx.y == 2:
                a[-1] = 1
    """).k
    with pytest.raises(sk.KernelFault, match=r"thread \(33, 2\)"):
        k.over((35, 3))(np.zeros(0, np.int32))


def test_preconditions(load, device):
    k = load('''
        @sk.kernel
        def k(a: Array2[i32], n: i32, x: f32):
            """A docstring may come first."""
            assert 0 < n <= a.shape[1], f"n was {n}"
            assert len(a) >= sk.grid_dim.x and sk.block_dim.x % 2 == 0
            assert 12 // (n - 1) > 0 and x == x
            n = 0
            a[sk.block_idx.x, 0] = 1
    ''').k
    a = np.zeros((2, 3), np.int32)
    for _ in range(2):
        k[2, 4](a, 2, 0.0)
    assert a[:, 0].all()
    a[:] = 0
    for sizes, args, words in [
        ((2, 4), (a, 4, 0.0), "n was 4"),
        ((2, 4), (a[:1], 2, 0.0), "len"),
        ((3, 4), (a, 2, 0.0), "grid_dim"),
        ((2, 3), (a, 2, 0.0), "block_dim"),
        ((2, 4), (a, 1, 0.0), "zero"),
        ((2, 4), (a, 2, float("nan")), "nan"),
    ]:
        with pytest.raises(sk.LaunchError, match=words) as caught:
            k[sizes](*args)
        assert "assert" in str(caught.value)
    assert not a.any()


@pytest.mark.parametrize("opening", ["assert a[0] > 0", "assert sk.global_idx.x < 1"])
def test_an_opening_assert_on_data_or_ids_is_a_fault(load, device, opening):
    k = load(f'@sk.kernel(verify="off")\ndef k(a: Array[i32]):\n    {opening}\n').k
    with pytest.raises(sk.KernelFault):
        k.over(2)(np.zeros(1, np.int32))
