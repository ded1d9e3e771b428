"""`surak conform`."""

import argparse
from collections.abc import Callable


def register(add_parser: Callable[..., argparse.ArgumentParser]) -> None:
    """Runs for every `surak` command, so this module imports nothing slow or optional."""
    add_parser("conform", help="run generated kernels on a device, against the model")
