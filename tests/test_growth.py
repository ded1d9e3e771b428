"""A kernel ten times the size takes about ten times the work, which is counted and not timed."""

import cProfile
import textwrap
import tracemalloc

import pytest

import breadth
import surak as sk
from surak import limits
from surak.frontend.draft import Draft
from surak.prover.logic import terms
from surak.prover.races import Races
from surak.prover.trace import walker


def kernel(lines, before="", element="i32"):
    head = f"@sk.kernel\ndef k(x: Array[{element}], out: Array[{element}], n: i32):\n"
    opening = ["assert len(x) == len(out) == sk.global_dim.x", "i = sk.global_idx.x"]
    return before + head + textwrap.indent("\n".join([*opening, *lines]), "    ") + "\n"


def repeated(line):
    return lambda size: kernel(["s = x[i]", *map(line.format, range(size)), "out[i] = s"])


def helpers(depth):
    step = "@sk.func\ndef f{1}(v):\n    if v == {0}: return v\n    return f{0}(v + 1)\n"
    rest = (step.format(j, j + 1) for j in range(depth))
    return kernel([f"out[i] = f{depth}(x[i])"], "".join(["f0 = abs\n", *rest]))


def record(width, *lines):
    fields = "".join(f"    f{j}: i32\n" for j in range(width))
    lines = lines or ["r = out[i]", "r.f0 += x[i].f1", "out[i] = r"]
    return kernel(lines, f"@sk.record\nclass R:\n{fields}", "R")


# Each shape, and its usual size.
SHAPES = {
    "sum": (repeated("s += n ^ {}"), 100),
    "accesses": (repeated("s += x[i + {}]"), 100),
    "updates": (repeated("out[i] += n ^ {}"), 100),
    "returns": (repeated("if s == {}: return"), 200),
    "returns on loads": (repeated("if x[i] == {}: return"), 200),
    "branches": (repeated("if s > {}: s += n"), 100),
    "loops": (repeated("for j in range(n): s += j ^ {}"), 20),
    "helpers": (helpers, 8),
    "record": (record, 100),
}


@pytest.fixture(autouse=True)
def no_cache(monkeypatch):
    monkeypatch.setenv("SURAK_CACHE_MB", "0")


def counting(monkeypatch, owner, name, weight=lambda *args: 1):
    count, real = [0], getattr(owner, name)

    def counted(*args):
        count[0] += weight(*args)
        return real(*args)

    monkeypatch.setattr(owner, name, counted)
    return count


def verdicts(module):
    return sk.verify(module.k, block=64).verdicts


ROWS = [(shape, target) for shape in SHAPES for target in ("llvm", "ptx")]


@pytest.mark.parametrize(("shape", "target"), breadth.rows(ROWS, ROWS.index(("helpers", "llvm"))))
def test_calls_and_code_grow_in_proportion(load, shape, target):
    def work(size):
        module = load(source(size))
        with cProfile.Profile() as profile:
            code = module.k.emit(target, block=64)
        return sum(entry.callcount for entry in profile.getstats()), len(code)

    source, usual = SHAPES[shape]
    work(2)  # which imports the target
    for small, large in zip(work(usual), work(10 * usual), strict=True):
        assert large < 15 * small


@pytest.mark.parametrize(("shape", "size"), [("sum", 50), ("returns", 150)])
def test_the_provers_terms_do_not_grow_with_the_kernel(load, monkeypatch, shape, size):
    operands = counting(monkeypatch, terms, "make", lambda kind, data, args, *_: len(args))
    counts = []
    for times in (1, 3):
        operands[0] = 0
        assert sk.verify(load(SHAPES[shape][0](times * size)).k, block=64).proved
        counts.append(operands[0])
    assert counts[1] < 4.5 * counts[0]


def test_a_wide_record_needs_no_more_pairs_tried_than_a_narrow_one(load, monkeypatch):
    pairs, counts = counting(monkeypatch, Races, "_race"), []
    for width in (8, 160):
        pairs[0] = 0
        assert sk.verify(load(record(width)).k, block=64).proved
        counts.append(pairs[0])
    assert counts[0] == counts[1] > 0


FIELDS = {
    "apart": (["out[i].f0 = out[i].f1 = out[0].f2 + out[0].f3"], "proved"),
    "one in common": (["out[i].f0 = out[i].f3 = out[0].f2 + out[0].f3 + 1"], "refuted"),
    "whole": (["r = x[i]", "r.f3 = i", "out[i // 2] = r"], "refuted"),
    "by turns": (["out[i].f0 = 1", "if i > 0: out[i].f1 = out[i - 1].f1 + 1"], "refuted"),
    "the same values": (["out[0].f0 = 1", "out[0].f1 = 2"], "proved"),
}


@pytest.mark.parametrize("kind", FIELDS)
def test_threads_that_meet_at_an_element_are_judged_by_field(load, kind):
    lines, verdict = FIELDS[kind]
    assert verdicts(load(record(4, *lines)))["races"] == verdict


@pytest.mark.parametrize(("place", "is_kept"), [(0, True), (4, False), (12, True)])
def test_what_is_forgotten_of_a_long_path_is_not_assumed(load, monkeypatch, place, is_kept):
    for name, value in [("_LONGEST_PATH", 6), ("_FIRST_KEPT", 2), ("_LAST_KEPT", 2)]:
        monkeypatch.setattr(walker, name, value)
    exits = [f"if n == {j + 1}: return" for j in range(12)]
    guarded = [*exits[:place], "if i > 0: return", *exits[place:], "out[0] = i"]
    assert verdicts(load(kernel(guarded)))["races"] == ("proved" if is_kept else "unknown")
    assert verdicts(load(kernel([*exits, "out[0] = i"])))["races"] != "proved"


def test_a_long_line_is_held_once(load):
    module = load(kernel([f"out[i] = max({'n + 1, ' * 200})  # {'.' * 100_000}"]))
    tracemalloc.start()
    try:
        module.k.emit("ir")
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()


def test_a_kernel_far_past_the_limit_is_walked_no_further_than_the_limit(load, monkeypatch):
    monkeypatch.setattr(limits, "KERNEL_OPERATIONS", 100)
    steps = counting(monkeypatch, Draft, "spend")
    with pytest.raises(sk.CompileError, match="100"):
        load(SHAPES["accesses"][0](1000)).k.emit("ptx")
    assert steps[0] < 200
