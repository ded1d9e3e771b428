"""`surak ledger`."""

import argparse
from collections.abc import Callable


def register(add_parser: Callable[..., argparse.ArgumentParser]) -> None:
    """Runs for every `surak` command, so this module imports nothing slow or optional."""
    add_parser("ledger", help="derive each of the project's claims again")
