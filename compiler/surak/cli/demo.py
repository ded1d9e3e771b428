"""`surak demo`: real kernels, run, held against the interpreter, timed, proved and refuted."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from rich.console import Console

import surak as sk
from surak.cli import demo_kernels as kernels
from surak.cli import png
from surak.cli.loading import BadInput
from surak.drivers import registry
from surak.runtime.placement import default_device


def run_demo(output: Path, requested: str | None) -> int:
    device = registry.canonical(requested or default_device())
    console = Console(markup=False, highlight=False, soft_wrap=True)
    console.print(
        f"Surak {sk.__version__} on {device}: {registry.device(device).info().description}"
    )
    _mandelbrot(console, device, output)
    agrees = _reduction(console, device)
    proved = _proof(console, device)
    x = np.ones(kernels.BLOCK, np.float32)
    caught = [
        _catch(
            console,
            "4. A counterexample: the same sum without one barrier, refused before it runs",
            lambda: kernels.sum_without_barrier[1, kernels.BLOCK](x, x[:1].copy(), device=device),
        ),
        _catch(
            console,
            "5. A barrier that some threads skip",
            lambda: kernels.return_before_barrier[1, kernels.BLOCK](x[:200], device=device),
        ),
    ]
    return 0 if agrees and proved and all(caught) else 1


def _milliseconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return (time.perf_counter() - started) * 1e3


def _report_times(console: Console, launch: Callable[[], object]) -> None:
    first = _milliseconds(launch)
    best = min(_milliseconds(launch) for _ in range(3))
    console.print(
        f"   {best:.1f} ms a launch ({first:.0f} ms for the first, which proves and compiles it)"
    )


def _indented(console: Console, text: object, style: str) -> None:
    for line in str(text).splitlines():
        console.print(f"   {line}", style=style)


def _mandelbrot(console: Console, device: str, output: Path) -> None:
    console.print("\n1. The Mandelbrot set, 1200 x 900", style="bold")
    image = np.zeros((900, 1200, 3), np.uint8)
    _report_times(console, lambda: kernels.mandelbrot.over((1200, 900))(image, device=device))
    small = np.zeros((150, 200, 3), np.uint8)
    _indented(
        console, sk.check(kernels.mandelbrot, (13, 10), (16, 16), small, device=device), "green"
    )
    try:
        output.write_bytes(png.encode(image))
    except OSError as error:
        raise BadInput(f"{output} cannot be written ({error.strerror}); use --output") from None
    console.print(f"   written to {output}")


def _reduction(console: Console, device: str) -> bool:
    console.print("\n2. A sum of 4,000,000 numbers by a tree of barriers", style="bold")
    x = np.random.default_rng(0).random(4_000_000, np.float32)
    out = np.zeros(len(x) // kernels.BLOCK, np.float32)
    _report_times(
        console, lambda: kernels.block_sum[len(out), kernels.BLOCK](x, out, device=device)
    )
    total, expected = out.sum(dtype=np.float64), x.sum(dtype=np.float64)
    console.print(f"   the sum is {total:.1f}; NumPy's is {expected:.1f}")
    report = sk.check(kernels.block_sum, 256, kernels.BLOCK, x[:65_000], out, device=device)
    _indented(console, report, "green")
    return bool(np.isclose(total, expected, rtol=1e-6))


def _proof(console: Console, device: str) -> bool:
    console.print("\n3. A proof of that sum, for every grid and every length", style="bold")
    report = sk.verify(kernels.block_sum, block=kernels.BLOCK, device=device)
    _indented(console, report, "green" if report.proved else "red")
    return report.proved


def _catch(console: Console, title: str, action: Callable[[], object]) -> bool:
    console.print(f"\n{title}", style="bold")
    try:
        action()
    except sk.VerificationError as error:
        _indented(console, f"{type(error).__name__}: {error}", "yellow")
        return True
    console.print("   The bug was NOT caught.", style="red")
    return False
