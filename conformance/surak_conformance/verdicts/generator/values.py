"""Kernels that compute, and then check a value against just what the model saw it to be.

If the prover leaves out a value that a variable really takes, it proves such a check wrongly.
"""

import re
from collections.abc import Callable, Sequence

from surak_conformance.verdicts.generator.sketch import VARYING, Lines, Sketch, under

Seen = Sequence[tuple[int, int]]
"""Values of `x`, each after the number of the thread that had it."""

SLOTS = 12  # values that are kept, for each thread
_PROBE = re.compile(r"( *)(probe|fork)\(x\)")


def arithmetic(s: Sketch) -> Lines:
    for scalar in "nm":
        s.require(f"0 <= {scalar} < {s.pick(8, 100)}", 0.4)
    names = [*VARYING, "len(src)"]
    lines = []
    if s.chance(0.2):
        s.require("len(src) > 0")
        lines, names = [f"d = src[{s.pick('t', 'b')} % len(src)]"], [*names, "d", "d"]
    lines += [f"x = {s.number(names, s.pick(1, 2, 2))}"]
    if s.chance(0.3):
        lines += under(f"if {s.test(names)}", f"x = {s.number([*names, 'x'], 1)}")
    probe = ["probe(x)"]
    return lines + (under(f"if {s.test([*names, 'x'])}", *probe) if s.chance(0.3) else probe)


def wrapping(s: Sketch) -> Lines:
    """Values at the ends of a type, which some threads' sums and products pass."""
    t = s.pick("T", "T", "u8", "i8", "i16", "u16", "u32")
    bits = s.bits if t == "T" else int(t[1:])
    top, c = 2 ** (bits - (t[0] != "u")) - 1, s.between(1, 3)
    w = f"{t}({s.pick('t', 'g', 't + n', 'g - 2')})"
    ways = [f"{w} + {top - c + 1}", f"{w} * {top // c}", f"{w} << {bits - c}", f"-{w} - {top}"]
    ways += [f"({w} + {top}) // -{c}" if t[0] != "u" else f"{w} - {c}", f"abs({w} + {top})"]
    after = s.pick("", "", " // 3", " % 5", " % -3", f" >> {bits - 2}", " - n")
    return [f"w = {s.pick(*ways)}", f"x = T(w){after}", "probe(x)"]


def products(s: Sketch) -> Lines:
    """Rows of a width that is not known, as flattened indices have."""
    s.require(f"{s.pick(0, 1, 1, -4)} <= m < 100")
    s.require("0 <= n < 100", 0.8)
    row, column = s.pick("t", "g", "b", "n", "(t - 1)"), s.pick("t", "n", "0", "1", "m - 1")
    divisor = s.pick("m", "m", "m", "(m + 1)", "-m", "-3", "-2")
    flat = s.pick(
        f"{row} * m + {column}",
        f"{row} * m + {column} - n * m",
        f"{row} * m - m",
        f"({row} - n) * (m - 1)",
        f"{row} % {divisor} - {divisor}",
        f"{row} % {divisor}",
        f"({row} - n) % {divisor}",
        f"({row} * m + {column}) // {divisor} - {row}",
        f"{row} // {divisor} * m - {row}",
    )
    return under(f"if {divisor} != 0", f"x = {flat}", "probe(x)")


def inequalities(s: Sketch) -> Lines:
    """Facts on products and quotients, as tight as they can be or one tighter.

    Each is tight where `a` is near `2 * m`. That is far from the ends of the sizes' ranges, so the
    prover must reason about it, and cannot come upon it by trying a few cases.
    """
    s.m = s.between(300, 900)
    s.n = 2 * s.m - s.below(2)
    s.required += ["211 <= m < 9974", "250 <= n < 19000", "global_dim.x < 9000 and grid_dim.y < 3"]

    def fails() -> str:
        guard, least_is_zero = s.pick(
            ("a > 2 * m", "a * m - 2 * m * m - m"),
            ("a > 2 * m", "a * n - 2 * m * n - n"),
            ("a < 2 * m", "2 * m * n - a * n - n"),
            ("a > m", "a % m"),
            ("a > m", "m - 1 - a % m"),
            ("a > m", "a - a // m * m"),
            ("a > m", "-(a % -m)"),
            ("t < m", "(a * m + t) // m - a"),
        )
        return f"{guard} and {least_is_zero} {s.pick('<', '<=', '<=')} 0"

    return ["a = g + n", *_wires(fails(), fails(), fails())]


def carried(s: Sketch) -> Lines:
    """Variables that loops change, checked inside the loop or after it."""
    s.require("0 <= n < 50", 0.5)
    is_inside, narrow = s.chance(0.5), s.pick("u8", "i8") if s.chance(0.15) else ""
    first = f"{narrow}({s.pick('t + 120', '250', '1')})" if narrow else s.pick("0", "1", "t", "n")

    def update(k: str) -> Lines:
        names, c = [k, k, "t", "n", "y"], s.between(1, 3)
        steps = [f"v += {c}", f"v -= {c}", "v = 1 - v", "v ^= 1", f"v = (v + 1) % {c + 1}"]
        if not narrow:
            steps += [
                f"v += {k}",
                f"v -= {k}",
                f"v += {k} + 1",
                "v += y",
                f"v += t + {k}",
                "v += t",
                f"v = {k}",
                f"v = max(v, {k})",
                "v = y",
            ]
            steps += [f"v += {2 ** (s.bits - 2)}", f"v = {s.number([*names, 'v'], 1)}"]
        lines = [s.pick(*steps)]
        if s.chance(0.35):
            lines = under(f"if {s.test([*names, 'T(v)'])}", *lines)
            lines += under("else", s.pick(*steps)) if s.chance(0.25) else []
        return lines

    def body(k: str) -> Lines:
        parts = [s.loop([k, "t", "n"], update) if s.chance(0.15) else update(k)]
        parts += [[s.pick("y += 1", "y = T(v)", "y = 1 - y")]] * s.chance(0.3)
        parts += [s.jump(s.test([k, k, "t", "T(v)"]))] * s.chance(0.35)
        parts += [[f"x = {s.pick('T(v)', 'T(v)', f'T(v) - {k}', k, k)}", "probe(x)"]] * is_inside
        return [line for part in s.shuffled(parts) for line in part]

    lines = [f"v = {first}", f"y = {s.below(3)}", *s.loop(VARYING, body)]
    return lines + ["x = T(v)", "probe(x)"] * (not is_inside)


def recording(lines: Lines) -> Lines:
    """The kernel with its probe writing each value to `seen`."""
    keep = under(f"if kept < {SLOTS}", f"seen[g * {SLOTS} + kept] = x", "kept += 1")
    return _with_probe(["kept = 0", *lines], lambda _: keep)


def checking(s: Sketch, lines: Lines, seen: Seen) -> Lines:
    """The kernel with its probe as checks that just hold, or just fail."""
    makers = {"probe": _tripwires if s.chance(0.65) else _limit, "fork": _forks}
    return _with_probe(lines, lambda kind: makers[kind](s, seen or [(0, 0)]))


def _limit(s: Sketch, seen: Seen) -> Lines:
    slack = int(s.chance(0.5))
    low, high = min(x for _, x in seen), max(x for _, x in seen)
    above, below = high - 1 + slack, low + 1 - slack
    safe = s.pick(f"x <= {above}", f"x >= {below}")
    ways = [[f"assert {safe}"], [f"acc = n // (x - {high + slack})"]]
    ways += [under(f"if not {safe}", s.pick("out[0] = g", "barrier()"))]
    if 0 <= above - low < 64:
        ways += [[f"own = local(T, {above - low + 1})", f"own[x - {low}] = 1"]] * 2
    return s.pick(*ways)


def _tripwires(s: Sketch, seen: Seen) -> Lines:
    """Each is proved if the prover cannot see one thread have one value."""

    def trips(thread: int, value: int) -> str:
        here = f"(n == {s.n} and m == {s.m}) and " * s.chance(0.85)
        return f"{here}(g == {thread} and x == {value + s.chance(0.15)})"

    distinct = list({x: (g, x) for g, x in s.shuffled(seen)}.values())
    first, second, third = (trips(*pair) for pair in (seen[-1], *(s.shuffled(distinct) * 2)[:2]))
    # These two hold if threads are wrongly taken to agree.
    lines = s.pick([], ["out[0] = x"], ["out[0] = x"], under(f"if x == {seen[-1][1]}", "barrier()"))
    return lines + _wires(first, second, third)


def _wires(init: str, bounds: str, faults: str) -> Lines:
    """A verdict hides all but one doubt about its property, so each test violates another."""
    lines = under(f"if {init}", "blank = local(T, 1)", "acc = blank[0]")
    return [*lines, *under(f"if {bounds}", "acc = src[len(src)]"), f"assert not ({faults})"]


def _forks(s: Sketch, seen: Seen) -> Lines:
    """Barriers that diverge if `x` differs within a block."""
    low, high = min(x for _, x in seen), max(x for _, x in seen)
    test = s.pick(f"x == {s.pick(*seen)[1]}", f"x > {low}", f"x < {high}")
    return s.pick(
        under(f"if {test}", "barrier()"),
        [*under(f"if {test}", "return"), "barrier()"],
        under(f"for turn in range(min(x - {low}, 3))", "barrier()"),
        under("for turn in range(2)", *s.jump(test), "barrier()"),
    )


def has_probe(lines: Lines) -> bool:
    return any(map(_PROBE.fullmatch, lines))


def _with_probe(lines: Lines, make: Callable[[str], Lines]) -> Lines:
    result: Lines = []
    for line in lines:
        probe = _PROBE.fullmatch(line)
        result += [probe[1] + inner for inner in make(probe[2])] if probe else [line]
    return result
