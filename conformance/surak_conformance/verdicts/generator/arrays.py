"""Kernels that share out the arguments' elements, behind guards or preconditions."""

from surak_conformance.verdicts.generator.sketch import VARYING, Lines, Sketch, under


def _guarded(s: Sketch, array: str, index: str, *body: str) -> Lines:
    """`body` uses `i`, the index."""
    test = s.pick(f"0 <= i < len({array})", f"i >= 0 and i < len({array})", f"i < len({array})")
    return [f"i = {index}", *under(f"if {test}", *body)]


def owners(s: Sketch) -> Lines:
    """Each element has one writer, unless an index wraps or two ranges meet."""
    c, size = s.between(2, 3), s.size
    s.require("0 <= n < 1000", 0.6)
    s.require("1 <= m < 1000", 0.6)
    write = s.pick("out[i] = g", "out[i] += 1", "out[i] = g")
    plain = s.pick(
        f"g * {c} + {s.below(c)}",
        "G - 1 - g",
        f"b * {size} + ({s.permuted()})",
        "g + n",
        "g * m",
        "b * m + t",
        "t * m + b",
        f"g ^ {c}",
        f"g // {c} * {c} + (g + 1) % {c}",
        f"T(u8(g * {s.pick(32, 64, 128)})) // 32",
        f"g * {2 ** (s.bits - 2)}",
        s.number(VARYING, 2),
    )
    chunk = _guarded(s, "out", s.pick("g * m + k", "k * G + g"), write)
    rows = under("if g // m < n", *_guarded(s, "out", "g % m * n + g // m", write))
    return s.pick(
        *[_guarded(s, "out", plain, write)] * 4,
        under("for i in range(g, len(out), G)", write),
        ["i = g", *under("while i < len(out)", write, "i += G")],
        under(f"for k in range({s.pick('m', 'm', 'n')})", *chunk),
        under("for i in range(g * m, min(g * m + m, len(out)))", write),
        rows,
        ["i = g", *s.loop(VARYING, lambda _: [*_guarded(s, "out", "i", write), "i += G"])],
    )


def sized(s: Sketch) -> Lines:
    """Bounds that rest on how sizes compare, which a precondition may or may not say."""
    c = s.between(1, 3)
    test, index, enough = s.pick(
        ("g < n", "g", "n <= len(src)"),
        ("g < len(out)", "g", "len(out) <= len(src)"),
        ("g < len(out)", f"g + {c}", f"len(out) + {c} <= len(src)"),
        ("g < n", f"g * {c} + 1", f"n * {c} < len(src)"),
        ("t < m and b < n", "b * m + t", "n * m <= len(src)"),
        ("g < n", "g + m", "m >= 0 and n + m <= len(src)"),
        ("g < n", "n - 1 - g", "n <= len(src)"),
        ("g > 0 and g < len(src) - 1", s.pick("g - 1", "g + 1"), "n >= 0"),
        ("t >= 0", "g % m", "1 <= m < len(src)"),
        ("t >= 0", s.pick("g", "g // 2", "b", "m", "t + n"), "n >= 0"),
    )
    s.require(enough, 0.45)
    read = [f"acc = src[{index}]", *under("if g < len(aux)", "aux[g] = acc")]
    if s.chance(0.2):
        read = under("for k in range(m)", f"acc += src[{index} + k]")
    return under(f"if {test}", *read)


def planes(s: Sketch) -> Lines:
    across, down = ("global_idx.x", "global_idx.y") if s.launch.block[1:] else ("t", "b")
    s.require("len(plane) >= n and len(plane, 1) >= m", 0.3)
    inside = s.pick("y < len(plane) and x < len(plane, 1)", "y < n and x < m")
    s.require("0 <= n < 100 and 0 <= m < 100", 0.5)
    work = s.pick(
        ["plane[y, x] = g"],
        ["plane[y, x] += plane[y, max(x - 1, 0)]"],
        _guarded(s, "out", s.pick("y * m + x", "x * n + y"), "out[i] = plane[y, x]"),
        _guarded(s, "out", "y * len(plane, 1) + x", "out[i] = plane[y, x]"),
    )
    return [f"x = {across}", f"y = {down}", *under(f"if {inside}", *work)]


def sharing(s: Sketch) -> Lines:
    """Several threads at one element: by fields, with one value, atomically, or through aliases."""
    s.require("len(out) > 1 and len(src) > 1")
    at, value = (
        s.pick("0", "g % 2", "b % 2"),
        s.pick("1", "n", "b", "g % 2", "src[0]", "src[t % 2]"),
    )
    count = f"atomic_{s.pick('add', 'max')}(out[{at}], 1)"
    plain = s.pick("acc = out[1]", "out[1] = 0", "acc = aux[0]", f"acc = out[{at}]")
    halves = [*under("if g % 2 == 0", "cells[i].f0 = g"), *under("else", "cells[i].f1 += 1")]
    whole = s.pick([], [], ["acc = cells[i].f0"], under("if g == 1", "cells[i] = Pair(0, 0)"))
    neighbour = s.pick("g", "g", "g + 1", "0")
    bins = [f"bins = shared(T, {s.size})", "bins[t] = 0", "barrier()"]
    bins += [f"atomic_add(bins[src[g % len(src)] % {s.size}], 1)", "barrier()"]
    return s.pick(
        [f"out[{at}] = {value}"],
        s.loop(VARYING, lambda k: [f"out[{at}] = {s.pick(k, value)}"]),
        ["v = 0", *s.loop(VARYING, lambda k: [f"v += {s.pick(k, 't', '1')}"]), "out[0] = v"],
        [count, *s.pick([], ["barrier()"]), *under(f"if {s.test(['g', 't'])}", plain)],
        ["atomic_add(out[0], 1)", *under("if g == 0", plain)],
        _guarded(s, "aux", "atomic_add(out[0], 1)", "aux[i] = g"),
        _guarded(s, "cells", "g // 2", *halves, *whole),
        *[under("if g < len(out) and g + 1 < len(aux)", f"out[g] = aux[{neighbour}] + 1")] * 2,
        _guarded(s, "out", "src[g % len(src)]", f"out[i] = {s.pick('1', 'i', 'g')}"),
        [*bins, "atomic_add(out[t % 2], bins[t])"],
    )
