"""Arithmetic on one type of float. The interpreter, which is NumPy, gives the right results.

Each formula loads operands of its own, since a product that two of them shared would not be fused.
"""

import linecache
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from surak import interp
from surak.drivers.probes import samples
from surak.drivers.probes.bench import Bench, Reading, compiled, differ
from surak.ir.geometry import Geometry
from surak.lang import arrays, intrinsics, scalars

_ONE_STEP = {
    "rounding": ("a + b", "a - b", "a - c", "a * b"),
    "signs": ("-a", "abs(a)", "copysign(a, b if b == b else 1.0)"),
    "comparison": ("a < b", "a <= b", "a == b", "a != b", "min(a, b)", "max(a, b)"),
    "whole numbers": ("floor(a)", "ceil(a)", "trunc(a)", "round(a)", "i16(a)"),
    "division": ("a / b", "1.0 / a", "a / 3.0"),
    "sqrt": ("sqrt(a)",),
    "fma": ("fma(a, b, c)",),
    "int to float": ("i32(n)", "u32(n)", "n", "u64(n)"),
}
"""An error that shows only with unusual values is laid to those, and not to the operation."""

_IDENTITIES = ("a * 0.0", "a + 0.0", "0.0 - a", "a - a", "a == a")
"""What a compiler may simplify, if it takes every float to be a real number."""

_SEVERAL_STEPS = {
    "contraction": ("a * b + c", "c - a * b"),
    "reassociation": ("(a + b) + c", "a + (b + c)", "(a * b) * c", "a * (b * c)", "(a + b) - b"),
    "algebra": ("(a + 1e8) - 1e8", "(a + 0.1) + 0.7", "(a * 0.1) * 0.7"),
    "narrowing": ("f32(a)",),
}
"""These are judged on values of moderate size alone."""

_MODERATE = 2.0**20


class _Formula(NamedTuple):
    flaw: str
    text: str

    @property
    def names(self) -> list[str]:
        return sorted(set(re.findall(r"\b[abcn]\b", self.text)))


def read(bench: Bench, type_name: str) -> list[Reading]:
    table = {**_ONE_STEP, **_SEVERAL_STEPS, "identities": _IDENTITIES}
    if type_name == "f32":
        del table["narrowing"]
    formulas = [_Formula(flaw, text) for flaw, texts in table.items() for text in texts]
    abc = samples.floats(np.dtype(type_name.replace("f", "float")))
    count = abc.shape[1]
    given = {**dict(zip("abc", abc, strict=True)), "n": samples.integers(count)}
    kernel = compiled(_function(formulas, type_name, count))
    x = np.concatenate([given[name] for f in formulas for name in f.names if name != "n"])
    right, got = (np.full((len(formulas), count), 77, abc.dtype) for _ in range(2))
    interp.run(kernel, Geometry((count, 1, 1), None), [x, given["n"], right.reshape(-1)], 1)
    bench.run(kernel, count, x, given["n"], got.reshape(-1))
    found: dict[str, Reading] = {}
    for formula, mine, theirs in zip(formulas, right, got, strict=True):
        for new in _judge(formula, type_name, {n: given[n] for n in formula.names}, mine, theirs):
            old = found.get(new.flaw, Reading(new.flaw, type_name, 0, 0))
            counts = old.wrong + new.wrong, old.tried + new.tried
            found[new.flaw] = Reading(new.flaw, type_name, *counts, old.example or new.example)
    return list(found.values())


def _function(formulas: list[_Formula], t: str, count: int) -> Callable[..., None]:
    lines, loads = ["i = global_idx.x", "n = ints[i]"], 0
    for row, formula in enumerate(formulas):
        for name in (name for name in formula.names if name != "n"):
            lines.append(f"{name} = x[{loads * count} + i]")
            loads += 1
        lines.append(f"out[{row * count} + i] = {t}({formula.text})")
    sizes = {"global_dim.x": 1, "len(ints)": 1, "len(x)": loads, "len(out)": len(formulas)}
    body = [*(f"assert {size} == {rows * count}" for size, rows in sizes.items()), *lines]
    text = f"def probe(x: Array[{t}], ints: Array[i64], out: Array[{t}]) -> None:\n"
    text += "".join(f"    {line}\n" for line in body)
    file, names = f"<the probe of {t}>", vars(arrays) | vars(intrinsics) | vars(scalars)
    linecache.cache[file] = len(text), None, text.splitlines(keepends=True), file
    exec(compile(text, file, "exec"), names)
    function: Callable[..., None] = names["probe"]
    return function


def _judge(
    formula: _Formula,
    t: str,
    given: dict[str, NDArray[Any]],
    right: NDArray[Any],
    got: NDArray[Any],
) -> Iterator[Reading]:
    wrong = differ(got, right)
    operands = np.array([v for name, v in given.items() if name != "n"] or [right])
    for flaw, cases in _blame(formula.flaw, operands, right, got):
        shown = np.flatnonzero(cases & wrong)
        example = ""
        if len(shown):
            values = ", ".join(f"{name} = {v[shown[0]]!s}" for name, v in given.items())
            example = (
                f"{formula.text} gave {got[shown[0]]!s}, not {right[shown[0]]!s}, for {values}"
            )
        yield Reading(flaw, t, len(shown), int(cases.sum()), example)


def _blame(
    flaw: str, operands: NDArray[Any], right: NDArray[Any], got: NDArray[Any]
) -> Iterator[tuple[str, Any]]:
    """Shares the cases out, each to the flaw that an error in it would show."""
    if flaw in _SEVERAL_STEPS:
        yield flaw, ((abs(operands) > 1 / _MODERATE) & (abs(operands) < _MODERATE)).all(axis=0)
        return
    values = np.vstack([operands, right])
    subnormal = (values != 0) & (abs(values) < np.finfo(right.dtype).smallest_normal)
    unusual = {"subnormal inputs": subnormal[:-1].any(axis=0), "subnormal results": subnormal[-1]}
    if flaw == "identities":
        yield flaw, ~subnormal.any(axis=0)
        return
    unusual["NaN"], unusual["infinity"] = np.isnan(values).any(axis=0), np.isinf(values).any(axis=0)
    unusual["signed zero"] = (right == 0) & (got == 0)
    shares, rest = {}, np.ones(len(right), bool)
    for name, cases in unusual.items():
        shares[name], rest = cases & rest, rest & ~cases
    if (rest & differ(got, right)).any():
        yield flaw, np.ones(len(right), bool)
    else:
        yield from {**shares, flaw: rest}.items()
