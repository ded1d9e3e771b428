"""The interpreter reports races and unwritten reads, and nothing else."""

import itertools
import random
import re
import textwrap
from pathlib import Path

import numpy as np
import pytest

import breadth
import surak as sk

TEMPLATE = """
@sk.kernel(verify="off")
def k(a: Array[i32], b: Array[i32], m: Array2[f32]):
    t, g = sk.thread_idx.x, sk.global_idx.x
    last = g == sk.global_dim.x - 1
    s = sk.shared(i32, 8)
{}
"""


def launch(load, body, grid=2, block=4, alias=False):
    """The error if there is one, and the numbers of the lines that end in `# !`."""
    module = load(TEMPLATE.format(textwrap.indent(body, "    ")))
    lines = Path(module.__file__).read_text().split("\n")
    marked = {number for number, line in enumerate(lines, 1) if line.endswith("# !")}
    a, b = np.zeros(16, np.int32), np.zeros(16, np.int32)
    try:
        module.k[grid, block](a, a if alias else b, np.zeros((4, 4), np.float32), device="interp")
    except sk.KernelFault as error:
        return error, marked
    return None, marked


def by(thread, statement):
    return f"if g == {thread}: {statement}  # !\n"


def shown_lines(error):
    return {int(line) for line in re.findall(r"--> .*:(\d+)", str(error))}


ACCESSES = {
    "read": "v = {}[2]",
    "store 1": "{}[2] = 1",
    "store 2": "{}[2] = 2",
    "atomic": "sk.atomic_add({}, 2, 1)",
}


@pytest.mark.parametrize(("first", "second"), list(itertools.product(ACCESSES, repeat=2)))
@pytest.mark.parametrize("array", ["a", "s"])
def test_pairs_of_accesses(load, array, first, second):
    for other, barrier in itertools.product((1, 3, 6), (False, True)):
        body = "s[t] = 0\nsk.barrier()\n" + by(1, ACCESSES[first].format(array))
        body += "sk.barrier()\n" * barrier + by(other, ACCESSES[second].format(array))
        error, marked = launch(load, body)
        unordered = {1: False, 3: not barrier, 6: array == "a"}[other]
        assert (error is not None) == (unordered and first != second), body
        if error:
            assert shown_lines(error) == marked
            names = "thread 1 of block 0", f"thread {other % 4} of block {other // 4}"
            assert all(words in str(error) for words in ("race", f"{array}[2]", *names))


@pytest.mark.parametrize(
    "body",
    [
        "a[0] = t  # !",
        "a[g // 2] = g  # !",
        "a[t] = g  # !",
        "a[0] += 1  # !",
        "a[g] = a[g + 1] + 1  # !",
        "m[t, 1] = f32(g)  # !",
        "m[0, 0] = 0.0 if t else -0.0  # !",
        "s[t] = t  # !\nv = s[3 - t]  # !",
        "for j in range(2):\n  s[t] = j  # !\n  sk.barrier()\n  v = s[3 - t]  # !",
        "a[0] = 1  # !\na[0] = 2  # !",
        "a[g] = 0  # !\nv = a[7 - g]  # !",
        "s[t] = 1  # !\nif sk.block_idx.x == 0:\n  sk.barrier()\nv = s[3 - t]  # !",
    ],
)
def test_racy(load, body):
    error, marked = launch(load, body)
    assert "race" in str(error)
    assert shown_lines(error) == marked


@pytest.mark.parametrize(
    "body",
    [
        "a[g] += b[0]\na[g] *= 2",
        "a[0] = 7\na[0] = 7",
        "m[0, 0] = math.nan",
        "m[g // 4, t] = f32(g)",
        "s[0] = sk.block_idx.x",
        "s[0] = 1\nsk.barrier()\ns[0] = 2\nsk.barrier()\na[g] = s[0]",
        "sk.atomic_add(a, 0, 1)\nsk.atomic_max(a, 0, t)\nsk.atomic_cas(a, 0, 1, 2)",
        "own = sk.local(i32, 1)\nown[0] = t\na[g] = own[0]",
        "for j in range(3):\n  s[t] = j\n  sk.barrier()\n  v = s[3 - t]\n  sk.barrier()",
    ],
)
def test_not_racy(load, body):
    assert launch(load, body)[0] is None


def test_an_array_passed_twice(load):
    body = "v = b[g + 1]  # !\na[g] = v + 1  # !"
    assert launch(load, body)[0] is None
    error, marked = launch(load, body, alias=True)
    assert shown_lines(error) == marked
    assert launch(load, "a[g] = b[g] + 1", alias=True)[0] is None


def test_views_whose_elements_coincide_race_or_are_refused(load):
    k = load(TEMPLATE.format("    a[g] = b[g] + g")).k
    data, m = np.zeros(9, np.int32), np.zeros((1, 1), np.float32)
    repeated = np.lib.stride_tricks.as_strided(data, (8,), (0,))
    for a, b in [(data[1:], data[:8]), (data, data[::-1]), (repeated, data.copy())]:
        with pytest.raises((sk.KernelFault, sk.LaunchError)):
            k[2, 4](a, b, m, device="interp")


@pytest.mark.parametrize(("first", "second"), list(itertools.product(ACCESSES, repeat=2)))
def test_threads_far_apart_in_a_large_launch(load, first, second):
    body = by(5, ACCESSES[first].format("a")) + "sk.barrier()\n"
    error, marked = launch(load, body + by(69_999, ACCESSES[second].format("a")), 700, 100)
    assert (error is not None) == (first != second)
    if error:
        assert shown_lines(error) == marked
        assert "thread 5 of block 0" in str(error)
        assert "thread 99 of block 699" in str(error)


def test_shared_memory_is_fresh_throughout_a_large_launch(load):
    assert launch(load, "if t == 0: s[0] = g\nsk.barrier()\nv = s[0]", 700, 100)[0] is None
    error, _ = launch(load, "if g < 69_900: s[0] = 1\nsk.barrier()\nif last: v = s[0]", 700, 100)
    assert "unwritten" in str(error)
    assert "thread 99 of block 699" in str(error)


def test_threads_are_named_on_every_axis(load):
    body = "if t == 1 and sk.global_idx.y == 3: a[0] = 1\nif g + sk.global_idx.y == 0: a[0] = 2"
    error, _ = launch(load, body, (1, 2), (2, 2))
    assert "thread (1, 1) of block (0, 1)" in str(error)
    assert "thread (0, 0) of block (0, 0)" in str(error)


@pytest.mark.parametrize(
    ("body", "thread", "element"),
    [
        ("s[t] = 1\nsk.barrier()\nv = s[t + 1]  # !", 3, "s[4]"),
        ("if t != 2: s[t] = 1\ns[t] += 1  # !", 2, "s[2]"),
        ("if g == 1: sk.atomic_add(s, 5, 1)  # !", 1, "s[5]"),
        (
            "own = sk.local(i32, (2, 2))\nif g != 3: own[1, 0] = 1\nv = own[1, 0]  # !",
            3,
            "own[1, 0]",
        ),
        (
            "for j in range(2):\n  own = sk.local(i32, 1)\n  if j == 0 or g != 2: own[0] = 1\n"
            "  v = own[0]  # !",
            2,
            "own[0]",
        ),
    ],
)
def test_unwritten_reads(load, body, thread, element):
    error, marked = launch(load, body)
    assert all(
        words in str(error) for words in ("unwritten", f"thread {thread} of block 0", element)
    )
    assert shown_lines(error) == marked


def test_a_shared_array_declared_in_a_loop_lasts_for_the_block(load, device):
    kernel = load("""
        @sk.kernel
        def k(out: Array[i32]):
            for j in range(2):
                tile = sk.shared(i32, 4)
                if j == 0:
                    tile[sk.thread_idx.x] = 5 + sk.thread_idx.x
                sk.barrier()
                out[sk.thread_idx.x] = tile[3 - sk.thread_idx.x]
    """).k
    out = np.zeros(4, np.int32)
    kernel[1, 4](out)
    assert out.tolist() == [8, 7, 6, 5]


SCRIPTED = """
@sk.kernel(verify="off")
def k(script: Array3[i32], a: Array[i32], alias: Array[i32], spacing: i32):
    s = sk.shared(i32, 2)
    s[0] = s[1] = 0
    sk.barrier()
    if sk.block_idx.x % spacing:
        return
    block = sk.block_idx.x // spacing
    for step in range(script.shape[1]):
        if script[block * sk.block_dim.x, step, 3]:
            sk.barrier()
        me = block * sk.block_dim.x + sk.thread_idx.x
        at, v = script[me, step, 1], script[me, step, 2]
        match script[me, step, 0], at < 2:
            case 1, True: v = alias[at]
            case 2, True: a[at] = v
            case 3, True: sk.atomic_add(a, at, v)
            case 1, False: v = s[at - 2]
            case 2, False: s[at - 2] = v
            case 3, False: sk.atomic_add(s, at - 2, v)
"""
BLOCKS, BLOCK, STEPS = 3, 3, 5
READ, STORE, ATOMIC = 1, 2, 3


def any_pair_races(accesses):
    for p, q in itertools.combinations(accesses, 2):
        (thread, phase, kind, at, v), (thread2, phase2, kind2, at2, v2) = p, q
        together = thread // BLOCK == thread2 // BLOCK
        if thread == thread2 or at != at2 or (phase != phase2 if together else at >= 2):
            continue
        if kind != kind2 or (kind == STORE and v != v2):
            return True
    return False


def random_script(rng):
    """Accesses are added while no pair races, and then, half the time, one that does."""
    script = np.zeros((BLOCKS * BLOCK, STEPS, 4), np.int32)
    script[::BLOCK, :, 3] = [[rng.random() < 0.4 for _ in range(STEPS)] for _ in range(BLOCKS)]
    phases = script[::BLOCK, :, 3].cumsum(axis=1)
    kinds = rng.choice([[READ, STORE, ATOMIC], [STORE], [READ, READ, STORE], [ATOMIC, READ]])
    places = rng.choice([[0], [2], [0, 1, 2, 3]])
    slots = rng.sample(list(itertools.product(range(BLOCKS * BLOCK), range(STEPS))), 14)
    accesses, racy_from = [], rng.choice([rng.randrange(10), len(slots)])
    for count, (thread, step) in enumerate(slots):
        access = rng.choice(kinds), rng.choice(places), rng.randrange(2)
        tried = [*accesses, (thread, phases[thread // BLOCK, step], *access)]
        races = any_pair_races(tried)
        if not races or count >= racy_from:
            accesses, script[thread, step, :3] = tried, access
            if races:
                return script, True
    return script, False


@pytest.mark.parametrize(
    ("spacing", "count"), [(1, breadth.count(150, campaign=600)), (22_000, 12)]
)
def test_agrees_with_a_check_of_all_pairs(load, spacing, count):
    k, rng, seen = load(SCRIPTED).k, random.Random(spacing), set()
    for _ in range(count):
        script, races = random_script(rng)
        a, found = np.zeros(2, np.int32), ""
        try:
            k[(BLOCKS - 1) * spacing + 1, BLOCK](script, a, a, spacing, device="interp")
        except sk.KernelFault as error:
            found = str(error)
        assert "race" in found if races else not found, script.tolist()
        seen.add(races)
    assert seen == {False, True}
