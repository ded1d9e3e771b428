"""Measure each maths routine's worst error against mpmath, and print a Markdown table.

python scripts/measure_mathlib.py              the table of docs/maths.md
python scripts/measure_mathlib.py tan erfc     only those rows
"""

import argparse
import math
import sys

import numpy as np
from maths.arguments import Arguments, Real, arguments, edge_arguments, join
from maths.judge import is_ordinary, worst_error
from maths.running import apply

import surak as sk
from surak.ir.ops import LIBRARY, OPS

PROMISES = {
    **dict.fromkeys(LIBRARY, 2.0),
    **dict.fromkeys(["sqrt", "fma"], 0.5),
    **dict.fromkeys(["floor", "ceil", "trunc", "round", "copysign", "fmod"], 0.0),
}
WORDING = {2.0: "2 ULP", 0.5: "correctly rounded", 0.0: "exact"}


def samples_and_edges(name: str, real: Real, count: int, seed: int) -> Arguments:
    edges = edge_arguments(real, (LIBRARY.get(name) or OPS[name]).arity)
    ordinary = is_ordinary(name, edges)
    pairs = zip(arguments(name, real, count, seed), edges, strict=True)
    return tuple(join(real, samples, edge[ordinary]) for samples, edge in pairs)


def measure(name: str, real: Real, options: argparse.Namespace) -> tuple[float, int]:
    """The worst error, and how many arguments it is the worst of."""
    args = samples_and_edges(name, real, options.count, options.seed)
    got = apply(getattr(sk, name), *args, device=options.device)
    return worst_error(name, got, args)[0], len(got)


def rounded_up(error: float) -> str:
    return f"{math.ceil(error * 100) / 100:.2f}" if 0 < error < math.inf else f"{error:g}"


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Measure the maths library against mpmath.")
    parser.add_argument("names", nargs="*", help="the routines to measure (default: all)")
    parser.add_argument("--count", type=int, default=2000, help="samples in each region of a range")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cpu", choices=["cpu", "interp"])
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in PROMISES]:
        parser.error(f"no routine is called {unknown[0]}; choose from {', '.join(PROMISES)}")
    if options.count < 1 or options.seed < 0:
        parser.error("--count must be positive, and --seed must not be negative")
    return options


def main() -> int:
    options, broken = parse(), []
    print("| Function | Promise | Worst in f32 | Worst in f64 | Samples in f32 | Samples in f64 |")
    print("|---|---|--:|--:|--:|--:|")
    for name in options.names or PROMISES:
        results = [measure(name, real, options) for real in (np.float32, np.float64)]
        cells = [f"`{name}`", WORDING[PROMISES[name]], *(rounded_up(error) for error, _ in results)]
        print("|", " | ".join([*cells, *(f"{count:,}" for _, count in results)]), "|", flush=True)
        if any(error > PROMISES[name] for error, _ in results):
            broken.append(name)
    if broken:
        print(f"Worse than promised: {', '.join(broken)}", file=sys.stderr)
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main())
