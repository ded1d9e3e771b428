"""A kernel while it is text, and the expressions and loops that every family draws on.

Each kernel has `t`, `b` and `g`, the numbers of the thread in its block, of the block, and of the
thread in the launch; `G` threads in all; scalars `n` and `m`; and `acc`, to read things into.
"""

import itertools
import math
from collections.abc import Callable, Sequence

from surak_conformance.kernels.generator.choices import Choices
from surak_models.kernels.tree import Launch

Lines = list[str]

UNIFORM = ("n", "m", "b")
VARYING = ("t", "t", "g", "n", "m")

_BLOCKS: list[tuple[int, ...]] = [(n,) for n in (2, 2, 3, 3, 4, 4, 4, 4, 5, 6, 8)]
_BLOCKS += [(2, 2), (3, 2)]


def under(head: str, *body: str) -> Lines:
    return [f"{head}:", *(f"    {line}" for line in body or ["pass"])]


class Sketch(Choices):
    def __init__(self, below: Callable[[int], int]) -> None:
        super().__init__(below)
        block = self.pick(*_BLOCKS)
        grid = (self.pick(1, 2, 2, 3),) if len(block) == 1 else self.pick((1, 1), (2, 1), (1, 2))
        self.launch, self.size = Launch(grid, block), math.prod(block)
        self.index_type = "i64" if self.chance(0.12) else "i32"
        self.bits = int(self.index_type[1:])
        self.n = self.pick(0, 1, 2, 3, 3, 4, 5, self.launch.threads)
        self.m = self.pick(1, 1, 2, 2, 3, 4, self.size)
        self.required: Lines = []
        self._numbers = itertools.count()
        # Without these, little that uses the sizes could be proved for all launches.
        self.require(" and ".join(f"grid_dim.{axis} <= 6" for axis in "xy"[: len(grid)]), 0.4)

    def name(self, stem: str) -> str:
        return f"{stem}{next(self._numbers)}"

    def opening(self) -> Lines:
        ids = ["thread_idx.x", "block_idx.x", "global_idx.x", "global_dim.x"]
        if len(self.launch.block) > 1:
            ids[0] += " + thread_idx.y * block_dim.x"
            ids[1] += " + block_idx.y * grid_dim.x"
            ids[2] += " + global_idx.y * global_dim.x"
            ids[3] += " * global_dim.y"
        named = [f"{name} = {value}" for name, value in zip("tbgG", ids, strict=True)]
        return [*(f"assert {test}" for test in self.required), *named, "acc = 0"]

    def require(self, test: str, probability: float = 1) -> None:
        if self.chance(probability) and test not in self.required:
            self.required.append(test)

    def number(self, names: Sequence[str], depth: int = 2) -> str:
        """Any integer expression that cannot fault."""
        if depth == 0:
            return self.pick(*names)
        x, y = self.number(names, depth - 1), self.number(names, self.below(depth))
        c, d = self.between(1, 5), self.pick(2, 3, 4, self.size)
        huge = 2 ** (self.bits - self.pick(1, 2, 2, 3)) - self.below(3) - 1
        narrow = self.pick("u8", "i8", "i8", "u16", "i16", "u32")
        plain = [f"{x} + {c}", f"{x} - {c}", f"{x} + {y}", f"{x} - {y}", f"{x} * {d} + {y}"]
        divided = [f"{x} // {d}", f"{x} % {d}", f"({x} - {c}) // {self.pick(d, -d)}", f"{x} % -{d}"]
        divided += [f"{x} {self.pick('//', '%')} {self.pick(f'max({y}, 1)', f'({y} | 1)')}"] * 2
        bits = [f"{x} ^ {c}", f"{x} ^ {y}", f"{x} & {self.pick(c, -c, y)}", f"{x} | {y}", f"~{x}"]
        bits += [f"{x} << {self.pick(c, y)}", f"{x} >> {self.pick(c, y)}", f"1 << {x}"]
        products = [f"{x} * {y}", f"{x} * {self.pick(*names)} + {y}", f"({x} - {c}) * {y}"]
        wrapping = [f"{x} * {huge}", f"{x} + {huge}", f"T({narrow}({x} * 50))"]
        wrapping += [f"T({narrow}({x}) - {c})", f"T({narrow}({x}) + 125)"]
        chosen = [
            f"min({x}, {y})",
            f"max({x}, {c})",
            f"abs({x} - {c})",
            f"{x} if {y} < {c} else {y}",
        ]
        kinds = (plain, plain, divided, bits, products, wrapping, chosen)
        return f"({self.pick(*self.pick(*kinds))})"

    def test(self, names: Sequence[str]) -> str:
        if self.chance(0.3):
            return f"{self.pick(*names)} % 2 == {self.below(2)}"
        other = self.pick(*names) if self.chance(0.3) else self.below(4)
        comparison = self.pick("<", "<", "<=", ">", ">=", "==", "!=")
        return f"{self.number(names, self.chance(0.3))} {comparison} {other}"

    def permuted(self, t: str = "t") -> str:
        """One of the block's threads, and another for each."""
        size, c = self.size, self.between(1, self.size - 1)
        ways = [f"{size - 1} - {t}", f"({t} + {c}) % {size}", f"({t} - {c}) % {size}"]
        if size & (size - 1) == 0:
            ways += [f"{t} ^ {c}", f"({t} * 3 + 1) & {size - 1}"]
        if size % 2 == 0:
            ways += [f"{t} % 2 * {size // 2} + {t} // 2"]
        return self.pick(*ways)

    def loop(self, names: Sequence[str], body: Callable[[str], Lines]) -> Lines:
        """A few trips, or none. `body` is given the counter, and may break or continue."""
        k, c = self.name("k"), self.pick(2, 3, 4, 4, 5)
        size = self.pick(*names)
        end = self.pick(f"{c}", f"{c}", size, f"({size} + 2)", f"{size} % {c}")
        start, step = self.pick(0, 0, 1, self.pick(*names)), self.pick(1, 2, 3)
        if self.chance(0.6):
            bounds = [end, end, f"{start}, {end} + 2, {step}", f"{end}, {start} - 1, -{step}"]
            return under(f"for {k} in range({self.pick(*bounds)})", *body(k))
        first, goes_on, advance = self.pick(
            (start, f"< {end}", f"+= {step}"),
            (end, "> 0", f"-= {step}"),
            (self.pick(8, 5, end), "> 0", self.pick("//= 2", ">>= 1")),
            (1, f"< {self.pick(8, 5, end)}", self.pick("*= 2", "<<= 1")),
        )
        now = self.name("j")
        inside = [f"{now} = {k}", f"{k} {advance}", *body(now)]
        return [f"{k} = {first}", *under(f"while {k} {goes_on}", *inside)]

    def jump(self, test: str) -> Lines:
        return under(f"if {test}", self.pick("break", "break", "continue", "continue", "return"))
