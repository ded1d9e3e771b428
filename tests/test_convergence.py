"""A barrier that may diverge is refused, and one that only looks so is not."""

import textwrap
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import breadth
import surak as sk

BLOCK, GRID = 5, 2
TEMPLATE = """
@sk.func
def meet(v):
    sk.barrier()  # in meet
    return v
@sk.func
def sign(v):
    if v > 1:
        return 1
    return 0

@sk.kernel(verify="off")
def k(out: Array[i32], fixed: Array[i32], w: Array[i32], n: i32):
    t, g = sk.thread_idx.x, sk.global_idx.x
    out[g] = 1
    u = 0
{}
"""

# `# ?` marks the condition, and `# !` the barrier, unless that is the one in `meet`.
DIVERGENT = {
    "if": "if t < 2:  # ?\n  BARRIER",
    "else": "if t < 2:  # ?\n  pass\nelse:\n  BARRIER",
    "both arms": "if g < 2:  # ?\n  BARRIER\nelse:\n  BARRIER",
    "uniform inside varying": "if t:  # ?\n  if n:\n    BARRIER",
    "assignments": "p, q = n, t * 2\np, q = q, p\nif p > 1:  # ?\n  BARRIER",
    "assigned by some": "if t:\n  u = 1\nif u:  # ?\n  BARRIER",
    "chosen by id": "u = 1 if t else 2\nif u == 1:  # ?\n  BARRIER",
    "through floats": "if sk.exp(f32(t)) > 2:  # ?\n  BARRIER",
    "through a table": "if (0, 1)[t % 2]:  # ?\n  BARRIER",
    "through a power": "if 2**t > 2:  # ?\n  BARRIER",
    "parameter reassigned": "n += t\nif n > 3:  # ?\n  BARRIER",
    "while": "while u < t:  # ?\n  BARRIER\n  u += 1",
    "stop": "for j in range(t):  # ?\n  BARRIER",
    "start": "for j in range(t, 8, 5):  # ?\n  BARRIER",
    "step": "for j in range(0, 8, t + 1):  # ?\n  BARRIER",
    "carried": "while u < 4:  # ?\n  BARRIER\n  u += t + 1",
    "carried far": (
        "p = q = 0\nfor j in range(5):\n  if u:  # ?\n    BARRIER\n  u, p, q = p, q, t"
    ),
    "trip count": "for j in range(t):\n  u += 1\nif u:  # ?\n  BARRIER",
    "counter at a break": "for u in range(9):\n  if u == t:\n    break\nif u:  # ?\n  BARRIER",
    "skipped by continue": (
        "for j in range(3):\n  if j == t:\n    continue\n  u += 1\nif u == 3:  # ?\n  BARRIER"
    ),
    "break before": "for j in range(3):\n  if j == t:  # ?\n    break\n  BARRIER",
    "break after": "for j in range(3):\n  BARRIER\n  if j == t:  # ?\n    break",
    "continue": "for j in range(5):\n  if j == t:  # ?\n    continue\n  BARRIER",
    "return": "if g >= n:  # ?\n  return\nBARRIER",
    "return in a loop": "for j in range(t):  # ?\n  return\nBARRIER",
    "return later in a loop": (
        "while u < 3:\n  BARRIER\n  for j in range(2):\n    if t:  # ?\n      return\n  u += 1"
    ),
    "for else": "for j in range(3):\n  if j == t:  # ?\n    break\nelse:\n  BARRIER",
    "break in an else": (
        "for j in range(3):\n  BARRIER\n  for m in range(2):\n    if m == t:  # ?\n      break\n"
        "  else:\n    break"
    ),
    "inner bound": "for j in range(2):\n  for m in range(u):  # ?\n    BARRIER\n  u = t",
    "helper": "if t:  # ?\n  meet(0)",
    "helper's result": "if sign(t):  # ?\n  BARRIER",
    "and": "u = t and meet(1)  # ?",
    "or": "if t > 1 or meet(1):  # ?\n  pass",
    "chain": "if 1 < t < meet(9):  # ?\n  pass",
    "conditional": "u = meet(1) if t else 0  # ?",
    "while test": "while meet(u) < t:  # ?\n  u += 1",
    "assert message": "assert t < 9, f'{meet(1)}'  # ?",
    "match": "match t:  # ?\n  case 0:\n    pass\n  case _:\n    BARRIER",
    "match guard": "match n:\n  case 3 if t:  # ?\n    BARRIER",
    "barrier in a guard": "match t:  # ?\n  case 3 if meet(1):\n    pass",
    "load by id": "if fixed[t]:  # ?\n  BARRIER",
    "written array": "if w[0]:  # ?\n  BARRIER\nw[g] = 1",
    "atomically written array": "sk.atomic_add(w, 0, 1)\nif w[0] > 2:  # ?\n  BARRIER",
    "shared": "s = sk.shared(i32, 1)\ns[0] = t\nif s[0]:  # ?\n  BARRIER",
    "local": "own = sk.local(i32, 1)\nown[0] = t\nif own[0]:  # ?\n  BARRIER",
    "atomic": "if sk.atomic_add(w, 0, 1):  # ?\n  BARRIER",
    "spin": "while sk.atomic_cas(w, 0, 0, 1):  # ?\n  BARRIER",
}
SAFE = {
    "scalars and sizes": "if n < len(w) + sk.block_dim.x and sk.block_idx.x:\n  SHIFT",
    "read-only array": "for j in range(fixed[sk.block_idx.x + 1]):\n  SHIFT",
    "after a branch": "if t:\n  u = 2\nSHIFT",
    "overwritten": "p = t\nif t:\n  p = 3\np = n\nif p:\n  SHIFT",
    "after a varying loop": "for j in range(9):\n  if j == t:\n    break\n  u += 1\nSHIFT",
    "varying continue after": "for j in range(n):\n  SHIFT\n  if j == t:\n    continue\n  u += 1",
    "varying inner break": (
        "for j in range(n):\n  while True:\n    u += 1\n    if u > t:\n      break\n  SHIFT"
    ),
    "uniform jumps": (
        "for j in range(9):\n  if j == 1:\n    continue\n  if j > n:\n    break\n  SHIFT\n"
        "else:\n  SHIFT"
    ),
    "block returns": "if sk.block_idx.x:\n  return\nSHIFT",
    "varying return after": "SHIFT\nif t > 2:\n  return",
    "helper with varying returns": "u = sign(t)\nif sign(n):\n  SHIFT",
    "short circuits": "u = (n and meet(t)) + (meet(t) if n > 5 else 1) + (meet(t) or 7)\nSHIFT",
    "match": (
        "match n:\n  case 1:\n    pass\n  case v if v > 2:\n    SHIFT\n"
        "match t:\n  case 1:\n    u = 9"
    ),
}
SHIFT = "w[g] = u + t; sk.barrier(); u = 2 * w[g - t + (t + 1) % 5]; sk.barrier()"


def source_of(body):
    body = body.replace("BARRIER", "sk.barrier()  # !").replace("SHIFT", SHIFT)
    return TEMPLATE.format(textwrap.indent(body, "    "))


def arguments():
    out, w = np.zeros((2, GRID * BLOCK), np.int32)
    return [out.copy(), np.arange(GRID * BLOCK, dtype=np.int32), w.copy(), 3]


def python_kernel(source, ids, barrier):
    """The kernel as a plain Python function."""
    fake = SimpleNamespace(func=lambda f: f, kernel=lambda **_: lambda f: f, barrier=barrier)
    fake.thread_idx, fake.global_idx, fake.block_idx = ids
    fake.block_dim = SimpleNamespace(x=BLOCK)
    names = {"sk": fake}
    exec("from __future__ import annotations\n" + source, names)
    return names["k"]


def run_in_python(source, args):
    for block in range(GRID):
        barrier = threading.Barrier(BLOCK, timeout=10)
        threads = []
        for t in range(BLOCK):
            ids = [SimpleNamespace(x=x) for x in (t, block * BLOCK + t, block)]
            k = python_kernel(source, ids, barrier.wait)
            threads.append(threading.Thread(target=k, args=args))
            threads[-1].start()
        for thread in threads:
            thread.join()


def check_refused(module, args, block=BLOCK):
    with pytest.raises(sk.VerificationError) as caught:
        module.k[GRID, block](*args)
    lines = Path(module.__file__).read_text().split("\n")
    barrier = "# !" if any("# !" in line for line in lines) else "# in meet"
    for mark in (barrier, "# ?"):
        shown = [f"{module.__file__}:{n}\n" for n, line in enumerate(lines, 1) if mark in line]
        assert any(place in str(caught.value) for place in shown), caught.value
    assert not args[0].any()


@pytest.mark.parametrize("name", DIVERGENT)
def test_divergent(load, device, name):
    check_refused(load(source_of(DIVERGENT[name])), arguments())


def test_divergent_in_the_default_mode(load, device):
    check_refused(load(source_of(DIVERGENT["if"]).replace('verify="off"', "")), arguments())


@pytest.mark.parametrize("name", breadth.interpreted(SAFE))
def test_safe(load, device, name):
    source = source_of(SAFE[name] + "\nout[g] = u")
    found, expected = arguments(), arguments()
    run_in_python(source, expected)
    load(source).k[GRID, BLOCK](*found)
    assert found[0].tolist() == expected[0].tolist()


def test_an_array_passed_twice_is_written_under_both_names(load, device):
    module = load(source_of("if fixed[1]:  # ?\n  BARRIER\nw[g] = 0"))
    for _ in range(2):
        module.k[GRID, BLOCK](*arguments())
    out, fixed, _, n = arguments()
    check_refused(module, [out, fixed, fixed, n])
    check_refused(module, [out, fixed[:], fixed, n])
    for view in (fixed[::-1], fixed[1:], fixed[:5]):
        with pytest.raises((sk.VerificationError, sk.LaunchError)):
            module.k[GRID, BLOCK](out, view, fixed, n)
    assert not out.any()


@pytest.mark.parametrize(("axis", "block"), [("y", (BLOCK, 2)), ("z", (BLOCK, 1, 2))])
def test_a_launch_with_one_axis_does_not_vouch_for_another(load, device, axis, block):
    module = load(source_of(f"if sk.global_idx.{axis} == 0:  # ?\n  BARRIER"))
    for _ in range(2):
        module.k[GRID, BLOCK](*arguments())
    check_refused(module, arguments(), block)
