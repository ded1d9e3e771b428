"""`sk.spread`: one piece of work, cut along the first axis and run on several devices at once."""

import contextvars
import inspect
import itertools
import math
import numbers
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from surak.drivers import registry
from surak.drivers.base import DeviceInfo
from surak.errors import Error
from surak.position import DEFERRED, calling_line
from surak.runtime.kernel import Kernel, Launch
from surak.runtime.splitting import Arguments, joined, wrong
from surak.runtime.streams import stream


@dataclass(frozen=True)
class Part:
    """One device's share: `size` elements along the first axis, from `offset` on."""

    device: str
    offset: int
    size: int


def spread(
    work: Callable[..., Any],
    /,
    *args: Any,
    devices: Sequence[str | DeviceInfo],
    weights: Sequence[float] | None = None,
    combine: Callable[[list[Any]], Any] | None = None,
    **whole: Any,
) -> Any:
    """Call `work` once for each device, all at once, each with its share of the arrays and ranges.

    Other arguments, and all keywords, are passed whole. Launches within `work` go to the part's
    device. If it has a parameter called `part`, that is given a `Part`. A kernel may be the work,
    and then has a thread for each element of the part's first axis.

    `combine` takes the list of the results, in the parts' order. By default they are concatenated.
    """
    try:
        _check_work(work, combine, whole)
        names, arguments = _names(devices), Arguments(args, whole)
        parts = _parts(arguments.length, names, _shares(weights, len(names)))
        results = _run_all(work, parts, arguments)
        return joined(results) if combine is None else combine(results)
    except Error as error:
        raise error.bare() from None


def _check_work(work: object, combine: object, whole: dict[str, Any]) -> None:
    if isinstance(work, Launch):
        remedy = "Give the kernel itself, or a function that launches it for the part's size."
        raise wrong("a launch has the sizes of the whole, not of a part", remedy)
    if not callable(work):
        raise wrong(f"{type(work).__name__} cannot be called", "Give a function or a kernel first.")
    if not (combine is None or callable(combine)):
        raise wrong(f"`combine` cannot be {combine!r}", "Give a function of a list, such as sum.")
    if whole and isinstance(work, Kernel):
        remedy = "To pass an array whole, give a function that launches the kernel."
        raise wrong(f"a kernel takes no keyword `{next(iter(whole))}`", remedy)
    if "part" in whole:
        raise wrong("the keyword `part` is taken", "Give that parameter another name.")


def _names(devices: object) -> list[str]:
    if not (isinstance(devices, list | tuple) and devices and all(devices)):
        remedy = 'List one or more by name, as in devices=["cpu", "opencl"].'
        raise wrong(f"`devices` cannot be {devices!r}", remedy)
    return [registry.canonical(device) for device in devices]


def _shares(weights: Any, count: int) -> list[Fraction]:
    if weights is None:
        return [Fraction(1)] * count
    given = list(weights) if hasattr(weights, "__iter__") and not isinstance(weights, dict) else []
    are_numbers = all(isinstance(w, numbers.Real) and 0 <= float(w) < math.inf for w in given)
    if len(given) != count or not are_numbers or not any(given):
        remedy = f"Give a number from 0 up for each of the {count} devices, and not all 0."
        raise wrong(f"`weights` cannot be {weights!r}", remedy)
    return [Fraction(float(weight)) for weight in given]


def _parts(length: int, devices: list[str], shares: list[Fraction]) -> list[Part]:
    """Those that are not empty. With no elements there is one, to give the result its type."""
    ends = [round(length * so_far / sum(shares)) for so_far in itertools.accumulate(shares)]
    spans = zip(devices, [0, *ends], ends, strict=False)
    parts = [Part(device, start, end - start) for device, start, end in spans if end > start]
    return parts or [Part(devices[shares.index(max(shares))], 0, 0)]


def _run_all(work: Callable[..., Any], parts: list[Part], arguments: Arguments) -> list[Any]:
    pieces = [arguments.piece(part.offset, part.size) for part in parts]
    context = contextvars.copy_context()
    is_ours = str(getattr(work, "__module__", "")).startswith("surak.")
    if is_ours or isinstance(work, Kernel):  # no line of the user's runs in the part's thread
        context.run(DEFERRED.set, calling_line())
    with ThreadPoolExecutor(len(parts), "surak-part") as threads:
        runs = [
            threads.submit(context.copy().run, _run, work, part, piece, arguments.whole)
            for part, piece in zip(parts, pieces, strict=True)
        ]
    _raise_first(parts, runs)
    for part, piece in zip(parts, pieces, strict=True):
        arguments.write_back(part.offset, piece)
    return [run.result() for run in runs]


def _run(work: Callable[..., Any], part: Part, args: list[Any], whole: dict[str, Any]) -> Any:
    if isinstance(work, Kernel):
        work = work.over(part.size)
    elif _names_part(work):
        whole = {**whole, "part": part}
    with stream(part.device) as queue:
        try:
            return work(*args, **whole)
        finally:
            queue.wait()


def _names_part(work: Callable[..., Any]) -> bool:
    try:
        return "part" in inspect.signature(work).parameters
    except ValueError:  # some built-in functions have no signature
        return False


def _raise_first(parts: list[Part], runs: list[Future[Any]]) -> None:
    """The first in the parts' order, whichever came first in time."""
    pairs = zip(parts, runs, strict=True)
    failures = [(part, error) for part, run in pairs if (error := run.exception()) is not None]
    if not failures:
        return
    (part, first), *others = failures
    first.add_note(f"   = in {_described(part)}")
    for part, error in others:
        summary = str(error).partition("\n")[0]
        first.add_note(f"   = {_described(part)} failed too: {type(error).__name__}: {summary}")
    raise first


def _described(part: Part) -> str:
    return f"the part [{part.offset}:{part.offset + part.size}] on `{part.device}`"
