"""Work that makes more work. Each round is a launch, so no thread ever waits for another."""

import contextlib
import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import surak as sk
from surak import u32
from surak.errors import CompileError, Error
from surak.frontend import annotations
from surak.lang.functions import Helper
from surak.lib.calling import Call, Data, Device
from surak.lib.queueing import declared_parameters, round_kernel, seeder
from surak.position import calling_line
from surak.runtime import interop, placement, streams, words

_MOST_WORDS = 2**31 - 1


class WorklistError(Error):
    """Work was left undone. If the queue was full, `needed` is what that round had to hold."""

    needed: int | None = None


def run_worklist(
    handle: Any,
    items: Any,
    *args: Any,
    capacity: int,
    max_rounds: int | None = None,
    device: Device = None,
) -> int:
    """Call `handle(item, queue, *args)` for each item, then for each that it pushed, and so on.

    `handle` is an `@sk.func`, which may call `push(queue, item)`. A round may have up to `capacity`
    items. The result is the number of rounds.
    """
    call = Call("run_worklist", device)
    _check_handle(call, handle, args)
    items = _first_items(call, handle, items)
    args = tuple(_taken(call, f"args[{k}]", arg) for k, arg in enumerate(args))
    codec = words.codec(call.element("items"))
    capacity = call.count("capacity", capacity, 1, _MOST_WORDS // codec.width)
    if max_rounds is not None:
        max_rounds = call.count("max_rounds", max_rounds, 1)
    if len(items) > capacity:
        raise _overflow(f"there are {len(items):,} items to start with", len(items), capacity)

    kernel = round_kernel(handle, codec, len(args))
    now, later = (call.scratch((capacity, codec.width), u32) for _ in range(2))
    resident, changing = _on_device(call, kernel, [now, later, call.scratch(2, u32)], args)
    try:
        seeder(codec).over(len(items))(items, now, device=call.device)
        count, rounds = len(items), 0
        while count:
            if rounds == max_rounds:
                raise _unfinished(count, rounds)
            tally = call.scratch(2, u32)
            kernel.over(count)(now, later, tally, *resident, device=call.device)
            count, last_lost = np.array(tally).tolist()
            now, later, rounds = later, now, rounds + 1
            if last_lost:
                problem = f"round {rounds:,} pushed {last_lost + 1:,} items"
                raise _overflow(problem, last_lost + 1, capacity)
    finally:
        for array, copy in changing:
            array[...] = copy.numpy()
    return rounds


def _check_handle(call: Call, handle: object, args: Sequence[Any]) -> None:
    if not isinstance(handle, Helper):
        raise call.error(f"`handle` cannot be {handle!r}", "Give a function marked @sk.func.")
    function = handle.definition.function
    try:
        inspect.signature(function).bind("item", "queue", *args)
    except TypeError as error:
        problem = (
            f"`{function.__name__}` cannot take an item, a queue and {len(args)} more: {error}"
        )
        raise call.error(problem, "Give one argument for each parameter after those two.") from None


def _type_named(annotation: object, handle: Any) -> Any:
    """The type that an annotation names, or None if it leaves that open."""
    with contextlib.suppress(CompileError):
        names = annotations.Names(handle.definition.function.__globals__, {})
        return annotations.read_type(annotation, names, handle.definition.pos)
    return None


def _first_items(call: Call, handle: Any, items: Any) -> Data:
    """As an array of the type that the helper asks for, if it asks for one."""
    wanted = _type_named(next(iter(declared_parameters(handle).values()), None), handle)
    is_structured = isinstance(items, np.ndarray) and items.dtype.kind == "V"
    if isinstance(items, list | tuple | range) or (is_structured and wanted):
        items = sk.vector(items, wanted)
    array = call.input("items", items)
    if wanted and (found := _type_named(call.element("items"), handle)) is not wanted:
        problem = f"`items` holds {found}, but `{handle.__name__}` takes {wanted}"
        raise call.error(problem, "Give a list, or an array of that type.")
    return array


def _taken(call: Call, name: str, arg: Any) -> Any:
    """An array has a say in which device is used."""
    array = interop.as_array(arg)
    return arg if array is None else call.input(name, array, axes=(1, 2, 3))


def _on_device(
    call: Call, kernel: sk.Kernel, queues: Sequence[Data], args: Sequence[Any]
) -> tuple[Sequence[Any], list[tuple[NDArray[Any], sk.Vector]]]:
    """The arguments, with the host's arrays copied once, and the copies that must go back."""
    kernel.over(0)(*queues, *args, device=call.device)  # a launch's checks, which copies would pass
    if placement.backend_of(call.device) is None:
        return args, []
    compiled, _ = kernel._specialised([*queues, *args])
    written = {array.name for array in compiled.writes}
    described = zip(kernel._parameters, compiled.given, strict=True)
    copies: dict[object, sk.Vector] = {}
    resident, changing = [], []
    for arg, (parameter, given) in zip(args, list(described)[len(queues) :], strict=True):
        if isinstance(arg, np.ndarray) and isinstance(given, annotations.ArrayOf):
            view = arg.ctypes.data, arg.shape, arg.strides, given.element
            if view not in copies:
                streams.settle(arg)
                copies[view] = sk.vector(arg, given.element)
            changing += [(arg, copies[view])] * (parameter.name in written)
            arg = copies[view]
        resident.append(arg)
    return resident, changing


def _overflow(problem: str, needed: int, capacity: int) -> WorklistError:
    cause = f"run_worklist: {problem}, and the capacity is {capacity:,}"
    remedy = f"Start again with a capacity of at least {needed:,}. Later rounds may need more."
    error = WorklistError(cause, calling_line(), remedy)
    error.needed = needed
    return error


def _unfinished(count: int, rounds: int) -> WorklistError:
    cause = f"run_worklist: max_rounds is {rounds:,}, and the next round still has {count:,} to do"
    return WorklistError(
        cause, calling_line(), "Raise it, or see that the pushing comes to an end."
    )
