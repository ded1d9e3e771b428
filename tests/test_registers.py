"""Small local arrays become variables where they can, and the kernel means what it did."""

import random

import numpy as np
import pytest

import breadth
import surak as sk
from devices import on
from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.variant import Variant
from surak.ir.wellformed import check_kernel
from surak.passes import pipeline
from surak.passes.guards import insert_guards

compiled = on("cpu", "emulated-ptx", by_default=["cpu"])

BLOCK = 40
FILL = "own = sk.local(i32, 4)\nfor r in range(4): own[r] = a[t, r]\n"
DRAIN = "\nfor r in range(4): a[t, r] = own[r]"

# What lies between FILL and DRAIN, and the arrays that must stay in memory.
CASES = {
    "own[0], own[-1] = own[-1], own[0]": [],
    "for k in range(n):\n  for r in range(3, 0, -2): own[r] += own[r - 1] * k": [],
    "for r in range(2):\n  for c in range(2):\n    at = 2 * r + c\n    own[at] *= 3 + at": [],
    "for r in range(4):\n  for c in range(r): own[r] ^= own[c] + 1": [],
    "for r in range(4):\n  if own[r] % 3 == 0: break\n  own[r] = r\nelse: own[0] = -1": [],
    "for r in range(4):\n  if own[r] % 2: continue\n  if own[r] % 5 == 0: return\n  own[r] = 7": [],
    "for r in range(4):\n  if r > 0: own[r - 1] = own[r]": [],
    "for r in range(4):\n  while own[r] > 9: own[r] //= 2": [],
    "for s in range(2):\n  for r in range(2): own[r + r // (1 << s) * (2 >> s) % 3] += own[s]": [],
    "for r in range(4, 4): own[r] = 0": [],
    "r = 0\nfor r in range(3): own[r] = 1\na[t, 4] = r": [],
    "for k in range(n):\n  sk.barrier()\n  own[t % 1] += own[3]": ["own"],
    "for k in range(n):\n  sk.barrier()\n  if t % 3: own[0] += own[3]": [],
    "for r in range(4):\n  two = sk.local(f32, (1, 2))\n"
    "  for c in range(2): two[0, c] = own[r] + c\n  own[r] = i32(two[0, 0] / two[0, 1] * 99)": [],
    "own[t & 3] = 0": ["own"],
    "for r in range(min(n, 4)): own[r] = 0": ["own"],
    "for r in range(3000): own[r & 3] += r": ["own"],
    "for r in range(4):\n  sk.barrier()\n  own[r] += 1": ["own"],
    "if n < 0: own[n - n + 4] = 1": ["own"],
    "big = sk.local(i32, 65)\nbig[64] = own[1]\nown[2] = big[64]": ["big"],
    "for r in range(4):\n  any_ = sk.local(i32, 2)\n  any_[t & 1] = r\n  own[r] = any_[t & 1]": [
        "own",
        "any_",
    ],
}


def kernel(load, body):
    lines = "".join(f"    {line}\n" for line in f"t = sk.thread_idx.x\n{body}".split("\n"))
    return load(f"@sk.kernel(verify='off')\ndef k(a: Array2[i32], n: i32):\n{lines}").k


def optimised(k):
    code = k._annotated().kernel
    result = pipeline.optimise(insert_guards(code), Variant.plain(code, (BLOCK, 1, 1)), "llvm")
    check_kernel(pipeline.lower(result, True), without="source")
    return result.body


def in_memory(k):
    return [stmt.array.name for stmt in walk.find(optimised(k), ir.Declare)]


def agrees(k, device):
    a = np.random.default_rng(0).integers(1, 1000, (BLOCK, 5), dtype=np.int32)
    return sk.check(k, 1, BLOCK, a, 3, device=device).identical == ("a",)


@on("cpu", "emulated-ptx", by_default=["emulated-ptx"])
@pytest.mark.parametrize("middle", CASES)
def test_an_array_goes_just_when_its_indices_can_be_constants(load, device, middle):
    k = kernel(load, FILL + middle + DRAIN)
    assert in_memory(k) == CASES[middle]
    assert agrees(k, device)


def in_numpy(a, n):
    for r in range(3, 0, -2):
        a[:, r] += a[:, r - 1] * n
    return a


def test_the_ledgers_sample(load):
    k = kernel(load, FILL + "for r in range(3, 0, -2): own[r] += own[r - 1] * n" + DRAIN)
    a = np.random.default_rng(0).integers(1, 1000, (BLOCK, 5), dtype=np.int32)
    expected = in_numpy(a.copy(), 3)
    k[1, BLOCK](a, 3, device="cpu")
    assert np.array_equal(a, expected)


def test_only_the_loops_that_give_indices_are_unrolled(load):
    body = "for k in range(2):\n  for r in range(4): own[r] += k"
    assert len(walk.find(optimised(kernel(load, FILL + body + DRAIN)), ir.For)) == 1
    stays = kernel(load, FILL + body + "\nown[t & 3] = 0" + DRAIN)
    assert len(walk.find(optimised(stays), ir.For)) == 4


@compiled
def test_a_loop_that_passes_the_end_still_faults(load, device):
    k = kernel(load, FILL + "for r in range(5): own[r] = 1" + DRAIN)
    with pytest.raises(sk.KernelFault, match=r"index 4.*`own`"):
        k[1, BLOCK](np.zeros((BLOCK, 5), np.int32), 0, device=device)


def test_an_array_in_a_loop_is_zeroed_each_time(load):
    body = "for r in range(n):\n  own = sk.local(i32, 2)\n  a[t, r] = own[1]\n  own[1] = 9"
    k, a = kernel(load, body), np.ones((BLOCK, 5), np.int32)
    k[1, BLOCK](a, 5, device="cpu")
    assert not in_memory(k) and not a.any()


def drawn(rng, counters, depth):
    """Lines whose indices are made of the counters of constant loops."""

    def element():
        terms = rng.sample([*counters, "1", "2"], 2)
        return f"own[({terms[0]} {rng.choice('+-*')} {terms[1]}) % 4]"

    def under(head, more):
        return [head, *(f"  {line}" for line in drawn(rng, [*counters, *more], depth - 1))]

    lines = []
    for _ in range(rng.randint(1, 3)):
        kind = rng.choice(["set", "leave", *["loop", "loop", "if", "rolled"] * (depth > 0)])
        if kind == "loop":
            span = rng.choice(["2", "3", "3, 0, -2", "1, 1", *counters])
            lines += under(f"for c{depth} in range({span}):", [f"c{depth}"])
        elif kind == "if":
            lines += under(f"if {rng.choice([element(), 't', 'n', *counters])} % 3:", [])
        elif kind == "rolled":
            lines += under(f"for _ in range({rng.choice(['n', 't % 3'])}):", [])
        elif kind == "leave" and counters:
            test = rng.choice([element(), *counters])
            lines.append(f"if {test} % 3 == 1: {rng.choice(['break', 'continue'])}")
        else:
            lines.append(f"{element()} += {element()} * 3 + {rng.choice(['t', 'n', *counters])}")
    return lines


@compiled
@pytest.mark.parametrize("seed", range(breadth.count(1, campaign=40)))
def test_random_nests_agree_with_the_interpreter(load, device, seed):
    k = kernel(load, FILL + "\n".join(drawn(random.Random(seed), [], 3)) + DRAIN)
    assert not in_memory(k)
    assert agrees(k, device)
