"""Kernels whose threads work together: barriers, and shared and local arrays."""

from collections.abc import Sequence
from functools import partial

from surak_conformance.verdicts.generator.sketch import UNIFORM, VARYING, Lines, Sketch, under


def phases(s: Sketch) -> Lines:
    """Writes and reads of other threads' elements, with barriers that some paths go round."""
    is_global = s.chance(0.2)
    s.require(f"len(out) >= {_threads(s)}", is_global)

    def cell(thread: str) -> str:
        return f"out[b * {s.size} + ({thread})]" if is_global else f"tile[{thread}]"

    def sync(names: Sequence[str]) -> Lines:
        if s.chance(0.78):
            return ["barrier()"]
        if s.chance(0.4):
            return s.loop(names, lambda _: ["barrier()"])
        lines = under(f"if {s.test(names)}", "barrier()")
        return lines + (under("else", "barrier()") if s.chance(0.3) else [])

    def exchange(names: Sequence[str], k: str) -> Lines:
        write = [f"{cell(s.pick('t', 't', s.permuted()))} = acc + t + {k or 1}"]
        read = [f"acc += {cell(s.permuted())}"]
        if k and s.chance(0.2):
            write, read = [f"{cell(f'(t + {k}) % {s.size}')} = t"], []
        lines = []
        for access in filter(None, s.shuffled([write, read])):
            lines += under(f"if {s.test(names)}", *access) if s.chance(0.2) else access
            lines += s.jump(s.test(names)) if k and s.chance(0.12) else []
            lines += sync(names)
        return lines

    def body(k: str) -> Lines:
        names = [k, k, k, "n"]
        return (
            s.loop(names, lambda j: exchange([j, k], j)) if s.chance(0.15) else exchange(names, k)
        )

    lines = [f"tile = shared(T, {s.size})"] * (not is_global) + [f"{cell('t')} = t", "barrier()"]
    lines += s.loop(UNIFORM, body) if s.chance(0.85) else exchange(UNIFORM, "")
    return lines + s.pick([], [f"acc += {cell(s.permuted())}"], [f"{cell('t')} = g"])


def _threads(s: Sketch) -> str:
    return "global_dim.x" + " * global_dim.y" * (len(s.launch.block) > 1)


def filling(s: Sketch) -> Lines:
    """An array is filled, wholly or nearly, and then read."""
    is_local, size, each = s.chance(0.35), s.size, s.between(1, 3)
    length = s.between(2, 5) if is_local else size * each - s.below(2) * (each > 1)
    first, stride = ("0", 1) if is_local else ("t", size)
    is_record = s.chance(0.15)

    def store(at: str) -> Lines:
        if not is_record:
            return [f"tile[{at}] = t"]
        return s.pick([f"tile[{at}] = Pair(t, 1)"], [f"tile[{at}].f0 = t", f"tile[{at}].f1 = 1"])

    def load(at: str) -> str:
        return f"acc += tile[{at}]" + f".f{s.below(2)}" * is_record

    strided = f"for i in range({first}, {length}, {stride})"
    fills = [
        under(strided, *store("i")),
        under(f"for i in range({length - 1} - {first}, -1, -{stride})", *store("i")),
        [f"i = {first}", *under(f"while i < {length}", *store("i"), f"i += {stride}")],
        under(strided, *under(f"if {s.test(['i', 'i', 'n'])}", *store("i"))),
        under(strided, *s.jump(s.test(["i", "i", "n"])), *store("i")),
        under(f"for i in range({first}, min(n, {length}), {stride})", *store("i")),
        *[under(strided, *s.shuffled([*store("i"), load("i")]))] * 2,
        [f"i = {first}", *under(f"while i != {length}", *store("i"), f"i += {s.pick(stride, 2)}")],
        under(strided, *under(f"if i >= {stride}", load(f"i - {stride}")), *store("i")),
    ]
    if not is_local:
        chunk = under(f"if t * {each} + i < {length}", *store(f"t * {each} + i"))
        fills += [under(f"for i in range({each})", *chunk)]
        fills += [under("if t == 0", *under(f"for i in range({length})", *store("i")))]
        fills += [store(s.permuted())]
    reads = [
        [load(f"{s.number(VARYING, 1)} % {length}")],
        [load(s.pick(f"{length - 1}", "0", f"({s.permuted()}) % {length}"))],
        under(f"for r in range({s.pick(length, f'min(n, {length})')})", load("r")),
    ]
    declare = (
        f"tile = {'local' if is_local else 'shared'}({'Pair' if is_record else 'T'}, {length})"
    )
    fill, use = s.pick(*fills), ["barrier()"] * (not is_local) + s.pick(*reads)
    if s.chance(0.72):
        return [declare, *fill, *use]
    once = under(f"if turn == {s.pick(0, 0, 1)}", *fill)
    turns = "for turn in range(2)"
    again = s.pick([*once, *use], [*once, *use], [*use, *fill]) + ["barrier()"] * (not is_local)
    return s.pick(under(turns, declare, *again), [declare, *under(turns, *again)])


def converging(s: Sketch) -> Lines:
    """Barriers under conditions that only seem to vary, or that only seem not to."""
    size, lines = s.size, []
    seeming = [f"t // {size}", f"g // {size}", "(g - t)", "min(t, 0) + n", "(t * 2 & 1)", "n", "b"]
    seeming += ["t", f"t // {size - 1}", f"(t + n) // {size}", f"T(u8(t + 254)) // {254 + size}"]
    seeming += ["t", f"(g + 1) // {size}", f"(t - 1) // {size}", "t % 2"]
    value = s.pick(*seeming)
    match s.below(8):
        case 0:
            lines = ["flag = shared(T, 2)", *under("if t < 2", "flag[t] = n + t"), "barrier()"]
            lines += under("if t == 1", "flag[0] += 1") if s.chance(0.3) else []
            value = s.pick("flag[0]", "flag[0]", "flag[t % 2]")
        case 1:
            s.require("len(src) > 0")
            value = f"src[({value}) % len(src)]"
        case 2:
            lines = ["v = 0", *s.loop([s.pick("n", *seeming)], partial(_tally, s, value))]
            value = "v"
        case 4 | 5:  # too long to unroll, for all launches
            lines, value = ["v = 0", *under("for k in range(n + 1)", *_tally(s, value, "k"))], "v"
        case 3:
            mine = s.pick("own = local(T, 1)", "own = shared(T, 1)")
            lines, value = [mine, f"own[0] = {value}", "barrier()"], "own[0]"
    if s.chance(0.55):
        return [*lines, f"x = {value}", "fork(x)"]
    lines += [f"u = {value}"]
    if s.chance(0.12):
        lines += ["flag = shared(T, 1)"] * (not any("flag" in line for line in lines))
        vote = under(f"if t == {s.below(size)}", "flag[0] = k")
        turn = [*vote, "barrier()", *under("if flag[0] >= u", "break"), "barrier()"]
        return lines + under("for k in range(3)", *turn)
    return lines + s.pick(
        under(f"if {s.test(['u'])}", "barrier()"),
        [*under(f"if {s.test(['u'])}", "return"), "barrier()"],
        s.loop(["u"], lambda _: ["barrier()"]),
        s.loop(UNIFORM, lambda k: [*s.jump(s.test(["u", f"(u + {k})"])), "barrier()"]),
        under(f"for k in range(t, {s.pick('n', 'u', 2 * size)}, {size})", "barrier()"),
    )


def _tally(s: Sketch, value: str, k: str) -> Lines:
    return s.pick(
        [f"v += {s.pick('1', value)}"],
        [f"v += {value} + {k}"],
        [f"v = max(v, {value})"],
        under(f"if {value} > {s.pick('0', k)}", "v += 1"),
    )


def subgroups(s: Sketch) -> Lines:
    mate = s.pick("t ^ 1", "t ^ 2", "t - lane_id()", "t + 1", s.permuted())
    lines = [f"tile = shared(T, {s.size})"]

    def exchange(k: str) -> Lines:
        read = under(f"if ({mate}) < {s.size}", f"acc += tile[{mate}]")
        return [f"tile[t] = t + {k}", "subgroup_barrier()", *read, "subgroup_barrier()"]

    work = s.loop(UNIFORM, exchange) if s.chance(0.5) else exchange("1")
    if s.chance(0.6):
        return lines + work
    value = s.pick("subgroup_id()", "t // subgroup_size()", "t // 2", "t // 4", "lane_id()")
    value = s.pick(value, value, "subgroup_reduce_max(t)", "subgroup_shuffle_xor(t, 1)")
    return [
        *lines,
        f"u = {value}",
        *under(f"if {s.test(['u'])}", *s.pick(work, work, ["barrier()"])),
    ]


def networks(s: Sketch) -> Lines:
    """A tree reduction, two scans, a double buffer and a butterfly."""
    size = s.size
    start = [f"tile = shared(T, {2 * size})", "tile[t] = g", f"tile[t + {size}] = t", "barrier()"]
    halving, doubling = f"d = {size // 2}", ["d = 1", f"while d < {size}:"]
    add = under("if t < d", "tile[t] += tile[t + d]")
    take = under("if t >= d", "acc = tile[t - d]")
    sweep = ["i = (t + 1) * d * 2 - 1", *under(f"if i < {2 * size}", "tile[i] += tile[i - d]")]
    flip = [f"tile[(1 - p) * {size} + t] = tile[p * {size} + ({s.permuted()})] + 1", "p = 1 - p"]
    swap = under(f"if t < (t ^ d) and (t ^ d) < {size}", "acc = tile[t]", "tile[t ^ d] = acc + 1")

    def doubled(*body: str) -> Lines:
        return [*doubling, *(f"    {line}" for line in (*body, "barrier()", "d *= 2"))]

    work = s.pick(
        [halving, *under("while d > 0", *add, "barrier()", "d //= 2")],
        doubled(*take, "barrier()", "tile[t] += acc"),
        doubled(*sweep),
        doubled(*swap),
        ["p = 0", *s.loop(UNIFORM, lambda _: [*flip, "barrier()"])],
    )
    return [*start, *work, *under("if t == 0 and b < len(out)", "out[b] = tile[0]")]
