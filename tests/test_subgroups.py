"""Subgroup operations against a model in plain Python."""

import itertools
import math
import operator
import random
import re
import textwrap
from pathlib import Path

import numpy as np
import pytest

import breadth
import surak as sk
from surak.drivers import registry
from surak.ir.ops import SUBGROUP

DEVICES = {"cpu": 32, "interp": 32, **{f"interp:subgroup={1 << k}": 1 << k for k in range(7)}}
BLOCKS = [1, 5, 32, 33, 100, (8, 8), (5, 7), (3, 4, 5), (64, 2)]
NUMBERS = {
    f"{kind}{bits}": np.dtype(f"{kind}{bits // 8}")
    for kind, bits in [*itertools.product("iu", (8, 16, 32, 64)), ("f", 32), ("f", 64)]
}
PLACE = """
@sk.func
def place():
    d = sk.block_dim
    t = (sk.thread_idx.z * d.y + sk.thread_idx.y) * d.x + sk.thread_idx.x
    return sk.block_idx.x * d.x * d.y * d.z + t
"""


def shuffle(source):
    def model(a, b, size):
        picks = [source(lane, int(k)) for lane, k in enumerate(b)]
        return [a[p] if 0 <= p < len(a) else a[lane] for lane, p in enumerate(picks)]

    return model


def tree(join):
    def model(a, b, size):
        a, d = list(a), size // 2
        while d:
            a = [join(v, a[i + d]) if i + d < len(a) else v for i, v in enumerate(a)]
            d //= 2
        return [a[0]] * len(a)

    return model


MODELS = {
    "shuffle": shuffle(lambda lane, k: k),
    "shuffle_up": shuffle(operator.sub),
    "shuffle_down": shuffle(operator.add),
    "shuffle_xor": shuffle(operator.xor),
    "any": lambda a, b, size: [any(a)] * len(a),
    "all": lambda a, b, size: [all(a)] * len(a),
    "ballot": lambda a, b, size: [sum(int(v) << i for i, v in enumerate(a))] * len(a),
    "reduce_add": tree(operator.add),
    "reduce_min": tree(lambda a, b: b if b < a or b != b else a),
    "reduce_max": tree(lambda a, b: b if b > a or b != b else a),
    "reduce_and": tree(operator.and_),
    "reduce_or": tree(operator.or_),
    "reduce_xor": tree(operator.xor),
}
SHUFFLES = [name for name in MODELS if name.startswith("shuffle")]


def threads(block):
    return math.prod(block) if isinstance(block, tuple) else block


def groups(total, block, size):
    n = threads(block)
    return [
        slice(base + at, base + min(at + size, n))
        for base in range(0, total, n)
        for at in range(0, n, size)
    ]


def model(name, a, b, block, size):
    b = np.broadcast_to(b, len(a))
    with np.errstate(all="ignore"):
        parts = [MODELS[name](a[s], b[s], size) for s in groups(len(a), block, size)]
    return np.array([v for part in parts for v in part], "u8" if name == "ballot" else a.dtype)


def call(name, a, b=None):
    if name.startswith("reduce"):
        return f"sk.subgroup_reduce({a}, {name.removeprefix('reduce_')!r})"
    return f"sk.subgroup_{name}({a}, {b})" if name in SHUFFLES else f"sk.subgroup_{name}({a})"


def data(dtype, n, rng):
    if dtype.kind == "f":
        values = (rng.standard_normal(n) * 10.0 ** rng.integers(-3, 4, n)).astype(dtype)
        values[rng.random(n) < 0.005] = np.nan
        return values
    return rng.integers(0, 256, n * dtype.itemsize, np.uint8).view(dtype)


def assert_same(got, wanted, note):
    np.testing.assert_array_equal(got, wanted, str(note))
    if got.dtype.kind == "f":
        assert (np.signbit(got) == np.signbit(wanted))[~np.isnan(got)].all(), note


def kernel(load, params, lines, options="", before=""):
    body = textwrap.indent("\n".join(lines), "    ")
    head = f"@sk.kernel({options})\ndef k({params}):\n    g = place()\n"
    return load(f"{PLACE}{textwrap.dedent(before)}\n{head}{body}\n")


def test_every_operation_has_a_model():
    assert set(SUBGROUP) == {"barrier", *MODELS}


def sweep(load, type_, blocks, options=""):
    dtype = NUMBERS[type_]
    names = [n for n, row in SUBGROUP.items() if type_ in map(str, row.types)]
    assert "reduce_add" in names
    lines = [f"out[{i}, g] = {call(name, 'a[g]', 'b[g]')}" for i, name in enumerate(names)]
    lines += [f"votes[{i}, g] = u64({call(n, 'c[g]')})" for i, n in enumerate(VOTES)]
    lines += [f"ids[{i}, g] = sk.{n}()" for i, n in enumerate(IDS)]
    params = f"a: Array[{type_}], b: Array[i32], c: Array[bool], out: Array2[{type_}], "
    options = f'verify="off", {options}'  # or each size of subgroup would take its own proof
    k = kernel(load, params + "votes: Array2[u64], ids: Array2[i64]", lines, options).k
    rng = np.random.default_rng(0)
    for block, (device, size) in itertools.product(blocks, DEVICES.items()):
        n = 3 * threads(block)
        a, b = data(dtype, n, rng), rng.integers(-3, size + 3, n, np.int32)
        c = rng.random(n) < np.repeat([0.03, 0.5, 0.98], n // 3)
        out, votes = np.zeros((len(names), n), dtype), np.zeros((3, n), "u8")
        ids = np.zeros((3, n), "i8")
        k[3, block](a, b, c, out, votes, ids, device=device)
        for name, got in zip(names, out, strict=True):
            assert_same(got, model(name, a, b, block, size), (name, block, device))
        for name, got in zip(VOTES, votes, strict=True):
            assert_same(got, model(name, c, 0, block, size), (name, block, device))
        t = np.arange(n) % threads(block)
        assert_same(ids, np.array([t * 0 + size, t // size, t % size]), (block, device))


VOTES = ("any", "all", "ballot")
IDS = ("subgroup_size", "subgroup_id", "lane_id")


@pytest.mark.parametrize("block", breadth.part(BLOCKS, (3, 4, 5)), ids=str)
def test_every_operation_in_every_block(load, block):
    sweep(load, "i32", [block])


@pytest.mark.parametrize("type_", breadth.part([t for t in NUMBERS if t != "i32"], "f64"))
def test_every_operation_on_every_type(load, type_):
    sweep(load, type_, [(7, 7)])


@pytest.mark.campaign
def test_wide_index(load):
    sweep(load, "f32", [33, (5, 7)], "index=i64")


@pytest.mark.campaign
@pytest.mark.parametrize("options", ["", "index=i64"])
@pytest.mark.parametrize("type_", NUMBERS)
def test_every_type_in_every_block(load, type_, options):
    sweep(load, type_, [*BLOCKS, 1024, (1, 40), (1, 1, 33), (48, 3)], options)


@pytest.mark.parametrize("type_", breadth.part(["i8", "u8", "i32", "u32", "i64", "u64"], "i8"))
def test_shuffle_operands_are_not_wrapped(load, type_):
    dtype = NUMBERS[type_]
    info = np.iinfo(dtype)
    edges = [
        s * (1 << p) + d for s in (1, -1) for p in (0, 5, 7, 8, 31, 32, 63, 64) for d in (-1, 0, 1)
    ]
    edges = [v for v in edges if info.min <= v <= info.max]
    cases = list(itertools.product(SHUFFLES, ("b[g]", "u")))
    lines = [f"out[{i}, g] = {call(name, 'g', b)}" for i, (name, b) in enumerate(cases)]
    k = kernel(load, f"b: Array[{type_}], u: {type_}, out: Array2[i32]", lines).k
    a = np.arange(40, dtype=np.int32)
    for device, (at, u) in itertools.product(["cpu", "interp"], enumerate(edges)):
        b, out = np.resize(np.roll(np.array(edges, dtype), at), 40), np.zeros((8, 40), "i4")
        k[1, 40](b, u, out, device=device)
        for (name, operand), got in zip(cases, out, strict=True):
            wanted = model(name, a, b if operand == "b[g]" else dtype.type(u), 40, 32)
            assert_same(got, wanted, (name, operand, u, device))


@pytest.mark.parametrize("type_", breadth.part(["u8", "i16", "f32", "f64"], "f64"))
def test_a_shuffle_by_each_distance_that_only_the_launch_gives(load, type_):
    lines = [f"out[{i}, g] = {call(name, 'a[g]', 'u')}" for i, name in enumerate(SHUFFLES)]
    k = kernel(load, f"a: Array[{type_}], u: i32, out: Array2[{type_}]", lines).k
    a = np.arange(45).astype(NUMBERS[type_])
    for u in range(-33, 34):
        k[1, 45](a, u, out := np.zeros((4, 45), a.dtype), device="cpu")
        for name, got in zip(SHUFFLES, out, strict=True):
            assert_same(got, model(name, a, np.int32(u), 45, 32), (name, u))


@pytest.fixture
def lanes(device):
    return registry.device(device).info().subgroup_size


def test_literal_operands_and_uniform_values(load, lanes):
    cases = list(itertools.product(SHUFFLES, (0, 1, -1, 31, 32, 2**31 - 1, -(2**31))))
    lines = [f"out[{i}, g] = {call(name, 'g * 3', b)}" for i, (name, b) in enumerate(cases)]
    rest = [name for name in MODELS if name not in VOTES]
    lines += [f"same[{i}, g] = {call(name, 'u', 'g')}" for i, name in enumerate(rest)]
    lines += [f"literal[{i}, g] = {call(name, '7', 'g')}" for i, name in enumerate(rest)]
    lines += [f"votes[{i}, g] = u64({call(name, 'u > 0')})" for i, name in enumerate(VOTES)]
    params = "u: i32, out: Array2[i32], same: Array2[i32], literal: Array2[i32], votes: Array2[u64]"
    out, same, literal = np.zeros((3, len(cases), 37), "i4")
    votes, g = np.zeros((3, 37), "u8"), np.arange(37, dtype="i4")
    kernel(load, params, lines).k[1, 37](7, out, same, literal, votes)
    for i, (name, b) in enumerate(cases):
        assert_same(out[i], model(name, g * 3, b, 37, lanes), (name, b))
    for i, name in enumerate(rest):
        assert_same(same[i], model(name, g * 0 + 7, g, 37, lanes), name)
        assert_same(literal[i], same[i], name)
    for i, name in enumerate(VOTES):
        assert_same(votes[i], model(name, g >= 0, 0, 37, lanes), name)


def test_ties_between_zeros_follow_the_tree(load, lanes):
    names = ["reduce_min", "reduce_max", "reduce_add"]
    lines = [f"out[{i}, g] = {call(name, 'a[g]')}" for i, name in enumerate(names)]
    a = np.random.default_rng(1).choice(np.array([0.0, -0.0], "f4"), 35 * 40)
    out = np.ones((3, len(a)), "f4")
    kernel(load, "a: Array[f32], out: Array2[f32]", lines).k[40, 35](a, out)
    for name, got in zip(names, out, strict=True):
        assert_same(got, model(name, a, 0, 35, lanes), name)


def test_records_variants_halves_and_bools_are_shuffled(load, lanes):
    before = """
    @sk.record
    class A:
        h: sk.f16
        pair: tuple[u8, f64]
        flag: bool
    @sk.record
    class B:
        n: i64
    """
    lines = [
        "a = A(h[g], (u8(g), f64(g) / 4), g % 3 == 0)",
        "v = a if g % 2 == 0 else B(-g)",
        "out[g] = sk.subgroup_shuffle_xor(a, 5)",
        "h2[g] = sk.subgroup_shuffle_down(h[g], 2)",
        "match sk.subgroup_shuffle_up(v, 3):",
        "    case A(pair=(n, _)): tags[g] = n",
        "    case B(m): tags[g] = m",
        "total[g] = sk.subgroup_reduce(h[g], 'add')",
    ]
    params = "h: Array[sk.f16], out: Array[A], h2: Array[sk.f16], tags: Array[i64], "
    m = kernel(load, params + "total: Array[f32]", lines, before=before)
    g = np.arange(45)
    h, h2, out = (g / 7).astype("f2"), np.zeros(45, "f2"), np.zeros(45, sk.dtype(m.A))
    tags, total = np.zeros(45, "i8"), np.zeros(45, "f4")
    m.k[1, 45](h, out, h2, tags, total)
    wanted = [(h[i], (i, i / 4), i % 3 == 0) for i in model("shuffle_xor", g, 5, 45, lanes)]
    assert out.tolist() == wanted
    assert_same(h2, model("shuffle_down", h, 2, 45, lanes), "f16")
    assert_same(tags, model("shuffle_up", np.where(g % 2, -g, g), 3, 45, lanes), "variant")
    assert_same(total, model("reduce_add", h.astype("f4"), 0, 45, lanes), "sum of f16")


CONTROL = """
@sk.func
def scan(v):
    d = 1
    while d < sk.subgroup_size():
        below = sk.subgroup_shuffle_up(v, d)
        if sk.lane_id() >= d:
            v += below
        d *= 2
    return v

@sk.kernel
def k(a: Array[i32], out: Array2[i32]):
    g = place()
    sums = sk.shared(i32, 128)
    out[0, g] = scan(a[g])
    total = sk.subgroup_reduce(a[g], "add")
    if sk.lane_id() == 0:
        sums[sk.subgroup_id()] = total
    sk.barrier()
    before = 0
    for s in range(sk.subgroup_id()):
        before += sums[s]
    sk.barrier()
    out[1, g] = before + scan(a[g]) + total - sk.subgroup_reduce(a[g], "add")
    v, rounds = a[g], 0
    while sk.subgroup_any(v > 0):
        v >>= 1
        rounds += 1
    out[2, g] = rounds
    if sk.subgroup_id() % 2 == 1:
        out[3, g] = sk.subgroup_reduce(a[g], "max")
    else:
        out[3, g] = sk.subgroup_shuffle(a[g], 0)
    acc = 0
    for j in range(sk.subgroup_id() % 3 + 1):
        acc += sk.subgroup_reduce(a[g] + j, "min")
        if total % 2 == 0:
            break
    out[4, g] = acc
    w = 0
    if a[g] % 2 == 0:
        w = 5
    out[5, g] = sk.subgroup_reduce(w, "add")
    if total % 3 == 0:
        return
    out[6, g] = i32(sk.popcount(sk.subgroup_ballot(a[g] > 20)))
"""


@pytest.mark.parametrize("block", breadth.part([100, (5, 7), (40, 3)], (40, 3)), ids=str)
def test_in_loops_helpers_and_between_barriers(load, block):
    k, n = load(PLACE + CONTROL).k, threads(block)
    a = np.random.default_rng(2).integers(0, 70, 3 * n, np.int32)
    for device, size in DEVICES.items():
        out, wanted = np.zeros((2, 7, 3 * n), "i4")
        k[3, block](a, out, device=device)
        wanted[1] = a.reshape(3, n).cumsum(1).ravel()
        for s in groups(3 * n, block, size):
            v, number = a[s], s.start % n // size
            trips = number % 3 + 1 if v.sum() % 2 else 1
            wanted[0, s] = v.cumsum()
            wanted[2, s] = int(v.max()).bit_length()
            wanted[3, s] = v.max() if number % 2 else v[0]
            wanted[4, s] = sum(v.min() + j for j in range(trips))
            wanted[5, s] = 5 * (v % 2 == 0).sum()
            wanted[6, s] = (v > 20).sum() if v.sum() % 3 else 0
        assert_same(out, wanted, device)


@pytest.mark.parametrize("block", [64, 45, (5, 7)], ids=str)
def test_exchange_through_memory_at_a_subgroup_barrier(load, block):
    lines = [
        "s = sk.shared(i32, 64)",
        "t = sk.subgroup_id() * sk.subgroup_size() + sk.lane_id()",
        "count = sk.subgroup_reduce(1, 'add')",
        "v = g",
        "for _ in range(3):",
        "    s[t] = v",
        "    sk.subgroup_barrier()",
        "    v = s[t - sk.lane_id() + (sk.lane_id() + 1) % count]",
        "    sk.subgroup_barrier()",
        "out[g] = v",
    ]
    # The prover does not follow a subgroup's sum, and would warn. `interp` still looks for races.
    k, n = kernel(load, "out: Array[i32]", lines, "verify='off'").k, 2 * threads(block)
    for device, size in DEVICES.items():
        out = np.zeros(n, "i4")
        k[2, block](out, device=device)
        wanted = np.concatenate([np.roll(np.arange(n)[s], -3) for s in groups(n, block, size)])
        assert_same(out, wanted, device)


def test_grid_stride_loop_then_reduction(load, device):
    lines = [
        "v = 0",
        "for i in range(sk.global_idx.x, len(a), sk.global_dim.x):",
        "    v += a[i]",
        "v = sk.subgroup_reduce(v, 'add')",
        "if sk.lane_id() == 0: sk.atomic_add(out, 0, v)",
    ]
    a, out = np.arange(10007, dtype="i4"), np.zeros(1, "i4")
    kernel(load, "a: Array[i32], out: Array[i32]", lines).k[5, 100](a, out)
    assert out[0] == a.sum()


@pytest.mark.parametrize("block", [(5, 7), (8, 8), (3, 4, 5)], ids=str)
def test_a_fault_names_its_thread(load, device, block):
    lines = [
        "v = sk.subgroup_shuffle_xor(g, 1)",
        "out[g + 1000 * (g == bad)] = v",
        "while sk.subgroup_any(v > 0): v -= 7",
    ]
    params, n = "out: Array[i32], bad: i32", threads(block)
    k = kernel(load, params, lines, 'verify="off"').k
    plain = kernel(load, params, ["out[g + 1000 * (g == bad)] = 1"], 'verify="off"').k
    for bad in (0, 11, 33, n + 34):
        causes = []
        for each, where in ((k, device), (plain, "interp")):
            with pytest.raises(sk.KernelFault) as caught:
                each[2, block](np.zeros(2 * n, "i4"), bad, device=where)
            causes.append(caught.value.cause)
        assert causes[0] == causes[1]
        assert str(1000 + bad) in causes[0]


def guarded(load, body, options=""):
    lines = ["t = sk.thread_idx.x", *body.replace("OP", "sk.subgroup_any(a[g] > 0)").split("\n")]
    module = kernel(load, "a: Array[i32], out: Array[i32], n: i32, m: i32", lines, options)
    text = Path(module.__file__).read_text().split("\n")
    return module.k, {i for i, line in enumerate(text, 1) if line.endswith("# !")}


DIVERGENT = [
    *(f"if t < 3:  # !\n    {call(name, 'a[g]', 1)}  # !" for name in MODELS),
    "if t < 3:  # !\n    sk.subgroup_barrier()  # !",
    "if sk.lane_id() == 0:  # !\n    OP  # !",
    "if t < 32:  # !\n    OP  # !",
    "if t <= sk.subgroup_size():  # !\n    OP  # !",
    "if t % sk.subgroup_size() == 0:  # !\n    OP  # !",
    "if (t + 1) // sk.subgroup_size() == 0:  # !\n    OP  # !",
    "if sk.global_idx.x // sk.subgroup_size() == 1:  # !\n    OP  # !",
    "if t > n:  # !\n    return\nOP  # !",
    "for i in range(t):  # !\n    OP  # !",
    "for i in range(4):\n    if a[g] == i:  # !\n        continue\n    OP  # !",
    "for i in range(4):\n    OP  # !\n    if a[g] == i:  # !\n        break",
    "v = t > 2 and OP  # !",
    "v = OP if t > 2 else False  # !",
    "if sk.subgroup_shuffle_down(t, 1) > 3:  # !\n    OP  # !",
    "if sk.subgroup_shuffle(t, 100) > 3:  # !\n    OP  # !",
    "if sk.atomic_add(out, 0, 1) == 0:  # !\n    OP  # !",
    "if sk.subgroup_id() == 0:  # !\n    sk.barrier()  # !",
    "if OP:  # !\n    sk.barrier()  # !",
    "t += 1\nif t < sk.subgroup_size():  # !\n    OP  # !",
    "if t < n:  # !\n    OP  # !\nn = sk.subgroup_size()",
    "if n > 99:\n    n = sk.subgroup_size()\nif t // n == 0:  # !\n    OP  # !",
    "if t < 2:\n    n = t\nif n < sk.subgroup_size() - 31:  # !\n    OP  # !",
    "if t < 2:\n    m = t\nif m < sk.subgroup_size():  # !\n    OP  # !",
]


@pytest.mark.parametrize("body", DIVERGENT)
def test_divergent_uses_are_refused(load, body):
    k, marked = guarded(load, body, 'verify="off"')
    with pytest.raises(sk.VerificationError) as caught:
        k[2, 40](np.zeros(80, "i4"), np.zeros(80, "i4"), 3, 1000, device="interp")
    assert marked <= {int(line) for line in re.findall(r"--> .*:(\d+)", str(caught.value))}


@pytest.mark.parametrize("body", DIVERGENT)
def test_the_solver_clears_no_use_that_can_diverge(load, body):
    is_safe = body.startswith("if t < 32:")
    k, _ = guarded(load, body)
    report = sk.verify(k, 2, 40, np.zeros(80, "i4"), np.zeros(80, "i4"), 3, 1000, device="interp")
    assert (report.verdicts["barriers"] == "proved") == is_safe


def test_rows_do_not_make_subgroups(load):
    for condition in ("t < sk.subgroup_size()", "sk.thread_idx.y == 0"):
        k, _ = guarded(load, f"if {condition}:\n    OP")
        with pytest.raises(sk.VerificationError):
            k[1, (40, 2)](np.zeros(80, "i4"), np.zeros(80, "i4"), 3, 0, device="interp")


CONVERGENT = {  # whether each holds in a subgroup, given its threads' global ids and its number
    "n > 2": lambda ids, number: True,
    "a[0] == 0": lambda ids, number: True,
    "sk.block_idx.x == 1": lambda ids, number: ids[0] >= 40,
    "sk.thread_idx.y == 0": lambda ids, number: True,
    "sk.subgroup_id() == 1": lambda ids, number: number == 1,
    "t < sk.subgroup_size()": lambda ids, number: number == 0,
    "t // sk.subgroup_size() == 1": lambda ids, number: number == 1,
    "sk.subgroup_all(a[g] > 3)": lambda ids, number: ids[0] > 3,
    "sk.subgroup_ballot(a[g] == 33) != 0": lambda ids, number: 33 in ids,
    "sk.subgroup_reduce(a[g], 'max') > 39": lambda ids, number: ids[-1] > 39,
}


def test_convergent_look_alikes_run(load, lanes):
    text = "if {}:\n    out[g] += i32(OP) << {}"
    k, _ = guarded(load, "\n".join(text.format(c, i) for i, c in enumerate(CONVERGENT)))
    out = np.zeros(80, "i4")
    k[2, 40](np.arange(80, dtype="i4"), out, 3, 0)
    for block, first in itertools.product((range(40), range(40, 80)), range(0, 40, lanes)):
        ids = block[first : first + lanes]
        held = sum(f(ids, first // lanes) << i for i, f in enumerate(CONVERGENT.values()))
        assert out[ids].tolist() == [held if ids[-1] > 0 else 0] * len(ids)


@pytest.mark.parametrize(
    "line",
    [
        "sk.subgroup_reduce(a[g], 'mul')",
        "sk.subgroup_reduce(a[g], 3)",
        "sk.subgroup_reduce(a[g], n)",
        "sk.subgroup_reduce(f32(g), 'xor')",
        "sk.subgroup_reduce((g, g), 'add')",
        "sk.subgroup_reduce(a, 'add')",
        "sk.subgroup_reduce()",
        "sk.subgroup_shuffle(g, 1.5)",
        "sk.subgroup_shuffle(g, f32(g))",
        "sk.subgroup_shuffle(a, 1)",
        "sk.subgroup_shuffle('text', 1)",
        "sk.subgroup_shuffle(g, (1, 2))",
        "sk.subgroup_shuffle(g)",
        "sk.subgroup_any(a)",
        "sk.subgroup_barrier(1)",
        "out[g] = sk.subgroup_barrier()",
        "out[g] = sk.subgroup_ballot(True)",
        "sk.lane_id(0)",
        "out[g] = sk.lane_id",
    ],
)
def test_misuse_is_a_compile_error(load, line):
    k, marked = guarded(load, f"{line}  # !")
    with pytest.raises(sk.CompileError) as caught:
        k[1, 8](np.zeros(8, "i4"), np.zeros(8, "i4"), 3, 0, device="interp")
    assert {caught.value.line} == marked


@pytest.mark.parametrize("use", ["sk.lane_id()", "sk.subgroup_size()", call("reduce_add", "1")])
def test_a_launch_without_blocks_has_no_subgroups(load, device, use):
    k = load(f"@sk.kernel\ndef k(a: Array[i32]):\n    a[sk.global_idx.x] = {use}").k
    with pytest.raises(sk.Error):
        k.over(5)(np.zeros(5, "i4"))


@pytest.mark.parametrize("size", ["0", "3", "128", "-2", "x", ""])
def test_bad_subgroup_sizes(load, size):
    k = kernel(load, "a: Array[i32]", ["a[g] = 1"]).k
    with pytest.raises(sk.Error):
        k[1, 1](np.zeros(1, "i4"), device=f"interp:subgroup={size}")


STEPS = """
@sk.kernel(verify="off")
def k(program: Array2[i32], a: Array[i32]):
    for step in range(program.shape[0]):
        what, who = program[step, 0], program[step, 1]
        if what == 0:
            sk.barrier()
        elif what == 1:
            if (who >> sk.subgroup_id()) & 1:
                sk.subgroup_barrier()
        elif who == sk.global_idx.x:
            if what == 2:
                v = a[0]
            elif what == 3:
                a[0] = 100 * (step + 1)
            else:
                sk.atomic_add(a, 0, 1)
"""


def has_race(program, block, size):
    for (i, (p, s)), (j, (q, t)) in itertools.combinations(enumerate(program), 2):
        if min(p, q) < 2 or s == t or (p == q and p != 3):
            continue
        mine, theirs = s % block // size, t % block // size
        ordered = s // block == t // block and any(
            what == 0 or (what == 1 and mine == theirs and who >> mine & 1)
            for what, who in program[i:j]
        )
        if not ordered:
            return True
    return False


def test_a_subgroup_barrier_orders_only_its_subgroup(load):
    k, rng, outcomes = load(STEPS).k, random.Random(0), []
    for _ in range(500):
        block, size = rng.choice([(4, 2), (5, 2), (6, 4), (3, 4)])
        among = rng.sample(range(block + (rng.random() < 0.2)), 3)
        kinds = rng.choices(range(5), [2, 6, 4, 1, 1], k=rng.randint(3, 10))
        program = [(w, rng.choice([7, 7, 1, 2, 5]) if w < 2 else rng.choice(among)) for w in kinds]
        try:
            k[2, block](
                np.array(program, "i4"), np.zeros(1, "i4"), device=f"interp:subgroup={size}"
            )
            raced = False
        except sk.KernelFault as error:
            raced = "race" in str(error)
        assert raced == has_race(program, block, size), (program, block, size)
        outcomes.append(raced)
    assert 100 < sum(outcomes) < 400


@pytest.mark.parametrize("name", breadth.part(["i8", "i32", "i64"], "i32"))
def test_a_trapping_sum_faults_exactly_when_its_total_does_not_fit(load, device, name):
    if registry.device(device).info().subgroup_size < 3:
        pytest.skip("the sum needs three lanes")
    kernel = load(f"""
        @sk.kernel(overflow="trap")
        def k(a: Array[{name}]):
            a[sk.lane_id()] = sk.subgroup_reduce(a[sk.lane_id()])
    """).k
    info = np.iinfo(getattr(sk, name))
    low, high = info.min, info.max
    for values in ([high, 0, 0], [high, 1, 0], [low, -1, 1], [low, 0, -1], [high, high, low]):
        a = np.array(values, info.dtype)
        if low <= sum(values) <= high:
            kernel[1, 3](a)
            assert a.tolist() == [sum(values)] * 3
        else:
            with pytest.raises(sk.KernelFault, match="overflows"):
                kernel[1, 3](a)
