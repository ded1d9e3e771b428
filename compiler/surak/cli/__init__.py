"""The `surak` command. It exits with 0 if all holds, 1 for a finding, and 2 for bad input."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

import surak
from surak.cli.devices import run_devices
from surak.cli.loading import BadInput, load_kernel
from surak.cli.verify import run_verify
from surak.runtime.emit import TARGETS


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    options = _parser().parse_args(argv)
    try:
        status: int = options.run(options)
        sys.stdout.flush()
    except (BadInput, surak.Error) as error:
        name = "surak" if isinstance(error, BadInput) else type(error).__name__
        print(f"{name}: {error}", file=sys.stderr)
        is_input = isinstance(error, BadInput | surak.CompileError | surak.LaunchError)
        return 2 if is_input else 1
    except BrokenPipeError:  # the reader has seen enough, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    return status


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="surak", description=surak.__doc__)
    parser.add_argument("--version", action="version", version=f"surak {surak.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    demo = commands.add_parser("demo", help="run, prove and time some real kernels")
    demo.add_argument("--output", type=Path, default=Path("mandelbrot.png"), metavar="PNG")
    demo.add_argument("--device", help="where to run them (default: SURAK_DEVICE, or cpu)")
    demo.set_defaults(run=_demo)

    devices = commands.add_parser("devices", help="list the devices of this machine")
    devices.add_argument("--json", action="store_true")
    devices.set_defaults(run=_devices)

    verify = commands.add_parser("verify", help="prove kernels safe for all launches, or refute it")
    verify.add_argument("kernels", metavar="FILE[:KERNEL]", help="a Python file, which is imported")
    verify.add_argument(
        "--block", type=_sizes, metavar="X[,Y[,Z]]", help="256, 16,16 or 8,8,4 by the ids it uses"
    )
    verify.add_argument("--device", help="whose subgroup size to take (default: cpu's)")
    verify.add_argument("--json", action="store_true")
    verify.set_defaults(run=_verify)

    emit = commands.add_parser("emit", help="print a kernel's code")
    emit.add_argument("kernel", metavar="FILE:KERNEL", help="a Python file, which is imported")
    emit.add_argument("--target", default="ir", metavar="T", help=", ".join(TARGETS))
    emit.add_argument("--block", type=_sizes, default=(256,), metavar="X[,Y[,Z]]")
    emit.set_defaults(run=_emit)

    playground = commands.add_parser("playground", help="type, prove and run kernels in a browser")
    where = playground.add_mutually_exclusive_group()
    where.add_argument("--port", type=_port, metavar="N", help="0 for any that is free")
    where.add_argument("--export", type=Path, metavar="DIR", help="write it as a static site")
    playground.add_argument("--no-browser", action="store_true", help="only print its address")
    playground.set_defaults(run=_playground)

    for plugin in metadata.entry_points(group="surak.commands"):
        plugin.load()(commands.add_parser)
    return parser


def _sizes(text: str) -> tuple[int, ...]:
    try:
        return tuple(int(part) for part in text.split(","))
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not like 256 or 16,16") from None


def _port(text: str) -> int:
    if not (text.isascii() and text.isdigit() and int(text) < 2**16):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 0 to 65535")
    return int(text)


def _playground(options: argparse.Namespace) -> int:
    from surak.cli.playground import run_export, run_playground

    if options.export is not None:
        return run_export(options.export)
    return run_playground(options.port, not options.no_browser)


def _demo(options: argparse.Namespace) -> int:
    from surak.cli.demo import run_demo

    return run_demo(options.output, options.device)


def _devices(options: argparse.Namespace) -> int:
    return run_devices(options.json)


def _verify(options: argparse.Namespace) -> int:
    return run_verify(options.kernels, options.block, options.device, options.json)


def _emit(options: argparse.Namespace) -> int:
    sys.stdout.write(load_kernel(options.kernel).emit(options.target, options.block))
    return 0
