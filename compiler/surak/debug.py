"""Stage logging on the `surak` logger. `SURAK_DEBUG=1` shows stages, and `2` their output too."""

import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

DUMP = 5  # a level below DEBUG, for the whole text of a stage's output

logger = logging.getLogger("surak")


def _configure() -> None:
    setting = os.environ.get("SURAK_DEBUG", "")
    if setting in ("", "0"):
        return
    logger.setLevel(DUMP if setting == "2" else logging.DEBUG)
    if not logger.hasHandlers():
        handler = logging.StreamHandler()
        handler.setFormatter(logging.Formatter("surak: %(message)s"))
        logger.addHandler(handler)


@contextmanager
def stage(kernel: str, name: str) -> Iterator[None]:
    """Log how long one stage of a kernel's compilation takes."""
    _configure()
    started = time.perf_counter()
    yield
    logger.debug("%s: %s took %.1f ms", kernel, name, (time.perf_counter() - started) * 1e3)


def dump(kernel: str, name: str, text: Callable[[], str]) -> None:
    """Log a stage's output, which is rendered only if someone is listening."""
    if logger.isEnabledFor(DUMP):
        logger.log(DUMP, "%s: after %s\n%s", kernel, name, text())
