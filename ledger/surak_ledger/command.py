"""`surak ledger`."""

import argparse
import importlib.util
import json
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path

from surak.cli.loading import BadInput

_LIBRARIES = ("pytest", "hypothesis", "crosshair")
_CVC5_STEPS = 1_000_000


def register(add_parser: Callable[..., argparse.ArgumentParser]) -> None:
    """Runs for every `surak` command, so this module imports nothing slow or optional."""
    parser = add_parser("ledger", help="derive each of the project's claims again")
    add = parser.add_argument
    add("--json", action="store_true", help="print the report as JSON")
    add("--html", type=Path, metavar="FILE", help="also write the report as one page")
    scope = parser.add_mutually_exclusive_group().add_argument
    scope("--write", action="store_true", help="refresh the README's figures, if all else holds")
    scope("--only", metavar="TEXT", help="just the claims with this in their id or file name")
    scope("--digest", nargs="+", metavar="SOURCE", help="just print a record's digest of these")
    add("--jobs", type=_positive, metavar="N", help="how many run at once (default: one a core)")
    add("--timeout", type=_positive, default=300, metavar="S", help="for each job (default: 300)")
    add("--deep", action="store_true", help="also ask cvc5, and mutate the linked modules")
    add("--mutants", type=_count, metavar="N", help="with --deep, try a sample of N mutants")
    add("--seed", type=int, metavar="S", help="chooses that sample (default: 0)")
    add("--cvc5-steps", type=_count, metavar="N", help=f"with --deep (default: {_CVC5_STEPS})")
    parser.set_defaults(run=_run)


def _count(text: str, least: int = 0) -> int:
    if not text.isdecimal() or not least <= int(text) < 2**31:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {least} up")
    return int(text)


def _positive(text: str) -> int:
    return _count(text, 1)


def _run(options: argparse.Namespace) -> int:
    sys.dont_write_bytecode = True  # the gate may be installed from the checkout that it judges
    from surak_ledger.checkout import BadLedger

    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return _print_digest(options.digest) if options.digest else _judge(options)
    except BadLedger as error:
        raise BadInput(error) from None
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    finally:
        signal.signal(signal.SIGTERM, before)


def _print_digest(sources: list[str]) -> int:
    from surak_ledger import records
    from surak_ledger.checkout import Checkout

    checkout = Checkout.around(Path.cwd())
    if missing := records.missing(checkout, sources):
        raise BadInput(f"there is no {missing[0]}. Name each source from {checkout.root}.")
    print(records.digest(checkout, sources))
    return 0


def _judge(options: argparse.Namespace) -> int:
    _check_usage(options)
    from surak_ledger import document, gate, page, text
    from surak_ledger.checkout import Checkout

    settings = gate.Options(
        options.jobs or _cores(),
        options.timeout,
        options.only,
        options.write,
        options.deep,
        options.mutants,
        options.seed or 0,
        _cvc5_steps(options),
    )
    data = document.of(gate.judge(Checkout.around(Path.cwd()), settings))
    print(json.dumps(data, indent=2) if options.json else text.render(data))
    if options.html:
        try:
            options.html.write_text(page.render(data), "utf-8", "backslashreplace")
        except OSError as error:
            raise BadInput(f"{options.html} cannot be written: {error.strerror}.") from None
    return 0 if data["holds"] else 1


def _cvc5_steps(options: argparse.Namespace) -> int:
    default = _CVC5_STEPS if options.deep else 0
    return default if options.cvc5_steps is None else int(options.cvc5_steps)


def _check_usage(options: argparse.Namespace) -> None:
    if not options.deep and (options.mutants, options.seed) != (None, None):
        raise BadInput("--mutants and --seed choose among the mutants of --deep. Add --deep.")
    if options.cvc5_steps is not None and not options.deep:
        raise BadInput("--cvc5-steps limits the second solver of --deep. Add --deep.")
    if options.html and (options.html.is_dir() or not options.html.parent.is_dir()):
        raise BadInput(f"{options.html} cannot be written. Name a file in a folder that exists.")
    if not hasattr(os, "fork"):
        raise BadInput("the gate forks, which this system cannot. Run it on Linux.")
    for library in (*_LIBRARIES, *["cvc5"] * bool(_cvc5_steps(options))):
        if importlib.util.find_spec(library) is None:
            raise BadInput(
                f"the gate needs {library}. In the checkout, run: pip install '.[harness]'"
            )


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
