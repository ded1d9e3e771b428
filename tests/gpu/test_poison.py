"""A fault never strands a block. The PTX machine fails a barrier that a thread misses."""

import random

import emulators
import numpy as np
import pytest

import breadth
import surak as sk

THREADS = 40  # a whole subgroup and a short one
HEAD = """
@sk.kernel(verify="off")
def k(plan: Array[i32], out: Array[i32], who: i32, when: i32):
    t = sk.thread_idx.x
    total, passed = 0, 0
"""


class Program:
    """Convergent by construction. `level` is the widest group that is still together."""

    def __init__(self, seed):
        self.random, self.lines, self.loops = random.Random(seed), [], 0
        self.body(1, "block", [], 4)
        self.source = HEAD + "\n".join([*self.lines, "    out[t] = total"])

    def put(self, depth, text):
        self.lines.append("    " * depth + text)

    def body(self, depth, level, loops, count):
        for _ in range(count):
            kinds = [self.check, self.check, self.sync, self.sync]
            kinds += [self.branch, self.loop, self.jump] * (depth < 4)
            self.random.choice(kinds)(depth, level, loops)

    def check(self, depth, level, loops):
        self.put(depth, "passed += 1")
        self.put(depth, "total += plan[99 if t == who and passed == when else passed % 8]")

    def sync(self, depth, level, loops):
        choices = {
            "block": ["sk.barrier()"] * 2,
            "subgroup": ["total += sk.subgroup_shuffle_xor(total, 1)", "sk.subgroup_barrier()"],
            "thread": ["total += 1"],
        }
        together = ["block", "subgroup"] if level == "block" else [level]
        self.put(depth, self.random.choice(choices[self.random.choice(together)]))

    def condition(self, level, loops):
        """A load decides it, which a poisoned thread does not make."""
        at = f"({' + '.join([*loops, str(self.random.randrange(8))])}"
        own = {"block": "", "subgroup": " + sk.subgroup_id()", "thread": " + t"}[level]
        return f"plan[{at}{own}) % 8] > 1"

    def narrower(self, level):
        levels = ["block", "block", "block", "subgroup", "thread"]
        return self.random.choice(levels[levels.index(level) :])

    def branch(self, depth, level, loops):
        level = self.narrower(level)
        self.put(depth, f"if {self.condition(level, loops)}:")
        self.body(depth + 1, level, loops, 2)
        if self.random.random() < 0.4:
            self.put(depth, "else:")
            self.body(depth + 1, level, loops, 1)

    def loop(self, depth, level, loops):
        self.loops += 1
        counter = f"j{self.loops}"
        self.put(depth, f"for {counter} in range(plan[{self.random.randrange(8)}]):")
        self.body(depth + 1, level, [*loops, counter], 3)
        if self.random.random() < 0.4:
            self.put(depth + 1, f"if {self.condition('thread', loops)}:")
            self.put(depth + 2, "continue")
            self.check(depth + 1, "thread", loops)

    def jump(self, depth, level, loops):
        if level != "block":
            return self.check(depth, level, loops)
        self.put(depth, f"if {self.condition(level, loops)} and plan[0] > 2:")
        self.check(depth + 1, level, loops)
        return self.put(
            depth + 1, self.random.choice(["break", "continue"] if loops else ["return"])
        )


def outcome(kernel, device, plan, who, when):
    out = np.zeros(THREADS, np.int32)
    try:
        kernel[1, THREADS](plan, out, who, when, device=device)
    except sk.KernelFault as fault:
        return fault.cause, fault.line, fault.marks[0][1]
    return out.tolist()


@pytest.mark.parametrize(
    "kind", ["ptx", "sparse", pytest.param("no-goto", marks=pytest.mark.campaign)]
)
@pytest.mark.parametrize("seed", breadth.part(range(300), *range(6), 88))
def test_a_fault_anywhere_is_reported_and_strands_no_thread(load, kind, seed):
    program, draw = Program(seed), random.Random(seed)
    kernel, device = load(program.source).k, emulators.named(kind)
    for when in (0, 1, 2, 3, 5, 8):
        plan = np.array([draw.randrange(4) for _ in range(8)], np.int32)
        who = draw.choice([0, 7, 31, 32, 39])
        expected = outcome(kernel, "interp", plan, who, when)
        assert outcome(kernel, device, plan, who, when) == expected, program.source


SHAPES = {
    "in the second arm": "if plan[0] > 5:| sk.barrier()|else:| sk.barrier()| FAIL",
    "in the first arm": "if plan[0] < 5:| sk.barrier()| FAIL",
    "before a loop's test": "FAIL|for j in range(plan[1]):| sk.barrier()",
    "after a loop's barrier": "for j in range(plan[1]):| sk.barrier()| FAIL",
    "before a break": "for j in range(plan[1]):| if plan[j] > 0:|  FAIL|  break| sk.barrier()",
    "before a break after the barrier": (
        "for j in range(plan[1]):| sk.barrier()| FAIL| if plan[j] > 0:|  break"
    ),
    "before a break past an else": (
        "for j in range(plan[1]):| if plan[j] > 0:|  FAIL|  break|else:| sk.barrier()"
    ),
    "in a loop that never repeats": "while True:| sk.barrier()| FAIL| break",
    "before a continue": (
        "for j in range(plan[1]):| if plan[j] > 0:|  if plan[2] > 0:|   FAIL|   continue"
        "| sk.barrier()"
    ),
    "before a return that is not taken": "FAIL|if plan[0] > 5:| return",
    "in one subgroup's branch": (
        "if sk.subgroup_id() == 1:| FAIL| if plan[0] < 5:|  total += sk.subgroup_reduce(t, 'add')"
    ),
}


@pytest.mark.parametrize("kind", ["ptx", "sparse"])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_block_with_a_fault_stops_at_its_next_barrier(load, capsys, kind, shape):
    lines = [*SHAPES[shape].split("|"), "sk.barrier()", "print('past')"]
    body = "".join(f"    {line}\n" for line in lines)
    kernel = load(HEAD + body.replace("FAIL", "total += plan[99 if t == who else 0]")).k
    plan, device = np.array([1, 2, 1], np.int32), emulators.named(kind)
    assert "index 99" in outcome(kernel, device, plan, 33, 0)[0]
    assert capsys.readouterr().out == ""
    outcome(kernel, device, plan, -1, 0)
    assert capsys.readouterr().out == "past\n" * THREADS


def test_a_kernel_whose_checks_are_proved_has_no_votes_and_no_log(load):
    kernel = load("""
        @sk.kernel
        def k(out: Array[i32]):
            assert len(out) >= 64
            tile = sk.shared(i32, 64)
            t = sk.thread_idx.x
            tile[t] = t
            sk.barrier()
            out[t] = tile[63 - t]
    """).k
    text = kernel.emit("ptx", block=64)
    assert text.count("bar.sync") == 1
    assert not any(word in text for word in ("bar.red", "atom", "faults"))


def test_a_barrier_after_a_check_votes_at_no_extra_barrier(load):
    kernel = load("""
        @sk.kernel(verify="off")
        def k(x: Array[i32], out: Array[i32]):
            t = sk.thread_idx.x
            for step in range(len(x)):
                out[step + t] += x[step + t]
                sk.barrier()
    """).k
    text = kernel.emit("ptx", block=64)
    assert (text.count("bar.red"), text.count("bar.sync")) == (1, 0)
