"""The text that `emit("wgsl")` gives, in Chromium, which is stricter than wgpu."""

import json
import os
import random
import subprocess
import sys
import urllib.error
import urllib.request
from dataclasses import replace

import numpy as np
import pytest
import sweep_batches as batches
import test_poison
import wgsl_rows

import breadth
import surak as sk
from surak.drivers import registry
from surak.drivers.gpu.compiling import Rejected
from surak.ir import nodes as ir
from surak.ir.build import const, op
from surak.ir.proof import Proof
from surak.ir.types import I32
from surak.ir.variant import Variant
from surak.position import NOWHERE
from surak.targets import cfamily
from surak.targets.cfamily.wgsl import WGSL
from surak.targets.gpu import lowering
from surak_conformance import emulation, toolchain
from surak_conformance.browser import backend, page
from surak_proofs.ptx.kernels import Batch

in_chromium = pytest.mark.needs("chromium")
BROWSER = emulation.provide("wgsl")
THREADS = 8


@in_chromium
@pytest.mark.parametrize("group", breadth.part(batches.GROUPS, "atomics", "subgroups", "accesses"))
def test_every_row_that_is_not_refused_compiles(group):
    rows = wgsl_rows.offered(group, WGSL.lacks)
    assert rows
    backend.check(batches.emit(Batch(rows, wgsl_rows.THREADS), "wgsl").text)


def moderate(value):
    """Chromium's renderer flushes subnormals, which no operation makes of these."""
    is_extreme = isinstance(value, float) and (0 < abs(value) < 1e-15 or 1e15 < abs(value) < np.inf)
    return 1.5 if is_extreme else value


@in_chromium
@pytest.mark.campaign
@pytest.mark.parametrize("group", ["operations", "atomics", "subgroups", "accesses"])
def test_every_row_gives_the_models_values(group):
    for batch in wgsl_rows.in_batches(wgsl_rows.offered(group, WGSL.lacks), 60):
        assert wgsl_rows.mistakes(registry.device(BROWSER), batch, 16, moderate) == []


@pytest.mark.parametrize(
    ("line", "feature"),
    [
        ("x[0] = i64(f64(x[1]) * 0.5)", "f64"),
        ("sk.atomic_add(x, 0, 1)", "64-bit atomics"),
        ("sk.fence_block()", "block fences"),
        ("sk.fence_device()", "device fences"),
    ],
)
def test_what_the_language_lacks_is_refused_with_its_source(load, line, feature):
    kernel = load(f"@sk.kernel(verify='off')\ndef k(x: Array[i64]):\n    {line}").k
    with pytest.raises(sk.Refusal) as caught:
        kernel.emit("wgsl")
    assert (caught.value.feature, caught.value.kind) == (feature, "language")
    assert "WGSL specification" in caught.value.source


HEAD = """
@sk.kernel(verify={verify!r})
def k(plan: Array[i32], out: Array[i32], scale: f32):
    assert len(plan) == 4 and len(out) == 8 and sk.grid_dim.x == 1 and sk.block_dim.x == 8
    t = sk.thread_idx.x
    cells = sk.shared(i32, 8)
    total = t
"""
PASS_ON = "cells[t] = total|sk.barrier()|total += cells[(t + 1) % 8]|sk.barrier()"

# Each with whether WGSL needs a vote to see that the block keeps together.
SHAPES = {
    "in a loop": ("for j in range(plan[1]):| PASS", False),
    "after early exits": (
        "for j in range(9):| if plan[0] == j:|  continue| if j > plan[2]:|  break| PASS"
        "|if plan[3] > 5:| return|PASS",
        False,
    ),
    "after a loop that threads leave apart": ("for j in range(t):| total += j|PASS", False),
    "after a fault": ("total += plan[plan[0] + t // 7]|for j in range(plan[1]):| PASS", True),
    "before a fault": ("for j in range(plan[1]):| PASS| total += plan[plan[0] + t // 7]", True),
    "under a float": ("if scale * 2.0 > 1.0:| PASS", True),
    "under a routine": ("for j in range(i32(scale % 2.0 * 2.0)):| PASS", True),
    "under a load from shared memory": (
        "cells[t] = plan[1] + t|sk.barrier()|n = cells[0]|sk.barrier()|for j in range(n):| PASS",
        True,
    ),
    "under a load from a written array": (
        "out[t] = t|sk.barrier()|n = out[2]|sk.barrier()|if n > 1:| PASS",
        True,
    ),
    "cleared by the solver": ("for j in range(t, 8 * (plan[1] & 3), 8):| PASS", True),
    "after an exit that the solver clears": ("if (t + 8 * plan[0]) // 8 == 5:| return|PASS", True),
}


def shaped(load, shape):
    lines = []
    for line in [*SHAPES[shape][0].split("|"), "out[t] = total"]:
        indent = "    " + line.removesuffix("PASS")
        lines += [indent + x for x in PASS_ON.split("|")] if "PASS" in line else [f"    {line}"]
    return load(HEAD.format(verify="default") + "\n".join(lines)).k


def outcome(kernel, device, first):
    out = np.zeros(THREADS, np.int32)
    try:
        kernel[1, THREADS](np.array([first, 3, 4, 1], np.int32), out, 1.5, device=device)
    except sk.KernelFault as fault:
        return fault.cause, fault.line
    return out.tolist()


@in_chromium
@pytest.mark.parametrize("shape", breadth.part(SHAPES, *list(SHAPES)[::2]))
def test_each_shape_of_barrier_gives_the_interpreters_values(load, shape):
    kernel = shaped(load, shape)
    for first in (1, 3, 5):
        assert outcome(kernel, BROWSER, first) == outcome(kernel, "interp", first)


@in_chromium
@pytest.mark.parametrize("shape", SHAPES)
def test_a_vote_is_taken_just_where_chromium_needs_one(load, shape, monkeypatch):
    kernel = shaped(load, shape)
    with_votes = kernel.emit("wgsl", block=THREADS)
    monkeypatch.setattr(lowering, "evident_barriers", lambda body: body)
    without = kernel.emit("wgsl", block=THREADS)
    assert (with_votes != without) == SHAPES[shape][1]
    if with_votes != without:
        with pytest.raises(Rejected, match="uniform control flow"):
            backend.check(without)


@in_chromium
@pytest.mark.parametrize("seed", breadth.part(range(200), *range(6)))
def test_barriers_among_faults_compile(load, seed):
    program = test_poison.Program(seed)
    for source in (program.source, program.source.replace("plan[0] > 2", "f32(who) > 2.5")):
        backend.check(load(source).k.emit("wgsl", block=test_poison.THREADS))


class Tangle:
    """Branches, exits and barriers at random. Nothing makes it convergent, so it is never run."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.variables = [ir.Var(name, I32) for name in "abcd"]
        self.plan, out = (ir.Array(name, I32, 1, "global", None, NOWHERE) for name in "po")
        zero = const(0, I32)
        body = (
            *(
                ir.Load(v, self.plan, (const(k, I32),), NOWHERE)
                for k, v in enumerate(self.variables)
            ),
            *self.body([], 4),
            *(ir.Atomic(None, "add", out, (zero,), (v,), NOWHERE) for v in self.variables),
        )
        self.kernel = ir.Kernel("tangle", (self.plan, out), (), body, I32, NOWHERE)

    def value(self):
        return self.random.choice([*self.variables * 3, ir.Id("thread_idx", 0, I32)])

    def body(self, labels, room):
        kinds = [self.assign] * 4 + [self.barrier] + [self.branch, self.branch, self.around] * room
        return tuple(self.random.choice(kinds)(labels, room - 1) for _ in range(3))

    def assign(self, labels, room):
        return ir.Assign(self.random.choice(self.variables), op("xor", self.value(), 5), NOWHERE)

    def barrier(self, labels, room):
        return ir.Barrier(NOWHERE)

    def branch(self, labels, room):
        test, arm = (
            op("lt", self.value(), self.random.randrange(1, 8)),
            self.body(labels, room // 2),
        )
        if labels and self.random.random() < 0.7:
            arm = (*arm[: self.random.randrange(2)], ir.Exit(self.random.choice(labels), NOWHERE))
        return ir.If(test, arm, (), NOWHERE)

    def around(self, labels, room):
        label, kind = ir.Label("around"), self.random.choice([ir.Block, ir.Loop])
        leave = ir.If(op("lt", self.value(), 3), (ir.Exit(label, NOWHERE),), (), NOWHERE)
        return kind(label, (*self.body([*labels, label], room), leave), NOWHERE)


@in_chromium
def test_chromium_sees_every_barrier_as_uniform_in_any_control_flow():
    for seed in (214, *range(breadth.count(20, campaign=1500))):  # 214 has a loop of one trip
        kernel = Tangle(seed).kernel
        variant = Variant.plain(kernel, (THREADS, 1, 1))
        proof = Proof(unproved=frozenset(), is_initialised=True, is_race_free=True)
        backend.check(cfamily.emit(kernel, replace(variant, proof=proof), WGSL).text)


@in_chromium
@pytest.mark.parametrize("seed", breadth.part(range(30), 1))
def test_a_fault_among_barriers_is_reported(load, seed):
    kernel, draw = load(test_poison.Program(seed).source).k, random.Random(seed)
    for when in (0, 1, 2, 3, 5):
        args = np.array([draw.randrange(4) for _ in range(8)], np.int32), 7, when
        wanted = test_poison.outcome(kernel, "interp:subgroup=1", *args)
        assert test_poison.outcome(kernel, BROWSER, *args) == wanted


@in_chromium
def test_constants_that_wgsl_would_reject_are_computed_as_it_runs(load):
    kernel = load("""
        @sk.kernel(verify="off")
        def k(loop: Array[f32], var: Array[u32], filter: i32):
            small = sk.local(u32, 2)
            big, zero, most, far = f32(3e38), f32(0.0), u32(4294967295), 2
            loop[0], loop[1], loop[2] = big * big, zero / zero, sk.sqrt(zero - big)
            loop[3], loop[4] = f32(most - u32(filter)), loop[4] / zero
            var[0], var[1] = (most << 4) + most, u32(big) ^ sk.mulhi(most, most)
            while filter < 0:
                var[2] = small[far] + (var[2] << 40) + var[2] // 0
            if filter == 77:
                while True:
                    var[3] += 1
    """).k
    results = []
    for device in (BROWSER, "interp"):
        floats, words = np.ones(5, np.float32), np.ones(4, np.uint32)
        kernel.over(1)(floats, words, 2**31 - 130, device=device)
        results.append(repr((floats.tolist(), words.tolist())))
    assert results[0] == results[1]


@in_chromium
def test_many_arrays_fit_the_default_number_of_buffers(load):
    names = [f"a{k}" for k in range(20)]
    copies = "".join(f"    {names[k + 10]}[i] = {names[k]}[i] + 1\n" for k in range(10))
    params = ", ".join(f"{name}: Array[u32]" for name in names)
    kernel = load(f"@sk.kernel\ndef k({params}):\n    i = sk.global_idx.x\n{copies}").k
    arrays = [np.full(3, k, np.uint32) for k in range(20)]
    kernel.over(3)(*arrays, device=BROWSER)
    assert [a.tolist() for a in arrays[10:]] == [[k + 1] * 3 for k in range(10)]


@in_chromium
def test_a_long_chain_of_branches_is_flattened(load):
    arms = "".join(f"    elif x[0] == {k}:\n        x[1] = {k * k}\n" for k in range(1, 70))
    head = "@sk.kernel(verify='off')\ndef k(x: Array[i32]):\n    assert len(x) == 2\n"
    kernel = load(f"{head}    if x[0] == 0:\n        return\n{arms}    x[1] += 1").k
    for key, wanted in ((0, -5), (1, 2), (69, 69 * 69 + 1), (70, -4)):
        kernel.over(1)(x := np.array([key, -5], np.int32), device=BROWSER)
        assert x[1] == wanted


def nested(load, depth, heading):
    """A helper for each level, since Python limits how deeply loops nest."""
    helper = "@sk.func\ndef f{0}(x):\n    {1}:\n        f{2}(x)\n        x[0] += 1\n"
    helpers = "".join(helper.format(k, heading.format(k), k + 1) for k in range(depth))
    ending = f"@sk.func\ndef f{depth}(x):\n    x[0] += 1\n"
    kernel = "@sk.kernel(verify='off')\ndef k(x: Array[i32]):\n    assert len(x) == 1\n    f0(x)"
    return load(helpers + ending + kernel).k


@in_chromium
def test_only_loops_can_nest_too_deeply(load):
    backend.check(nested(load, 45, "if x[0] > {}").emit("wgsl"))
    backend.check(nested(load, WGSL.traits.deepest - 2, "while x[0] < {}").emit("wgsl"))
    with pytest.raises(sk.Refusal, match="more loops within one another") as caught:
        nested(load, WGSL.traits.deepest + 1, "while x[0] < {}").emit("wgsl")
    assert caught.value.kind == "language"


@in_chromium
def test_native_code_is_a_body_and_its_errors_are_the_users(load):
    source = """
        @sk.func(native={"wgsl": "return BODY;"})
        def twice(a: i32) -> i32:
            return 0

        @sk.kernel
        def k(x: Array[i32]):
            x[0] = twice(x[0])
    """
    load(source.replace("BODY", "a + a")).k.over(1)(x := np.array([21], np.int32), device=BROWSER)
    assert x[0] == 42
    with pytest.raises(sk.CompileError, match="Chromium rejected"):
        load(source.replace("BODY", "nonsense")).k.over(1)(x, device=BROWSER)


@in_chromium
def test_the_page_is_served_only_at_its_own_address():
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(urllib.error.HTTPError, match="404") as caught:
        direct.open(backend.page().address[:-1], b"{}")
    caught.value.close()


def test_a_browser_that_ends_is_reported_and_leaves_nothing(tmp_path, monkeypatch):
    (program := tmp_path / "browser").write_text("#!/bin/sh\necho no display\n")
    program.chmod(0o755)
    monkeypatch.setenv("SURAK_CHROMIUM", str(program))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with pytest.raises(toolchain.ToolError, match="Chromium ended:\nno display"):
        page.Page()
    assert os.listdir(tmp_path) == ["browser"]


@in_chromium
@pytest.mark.campaign
def test_conform_runs_generated_kernels_in_the_browser(tmp_path):
    options = ["--target", "wgsl", "--count", "30", "--seed", "1", "--json", "--output", tmp_path]
    done = subprocess.run([sys.executable, "-m", "surak", "conform", *options], capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert json.loads(done.stdout)["compared"]["in_full"] > 20
