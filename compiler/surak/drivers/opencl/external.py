"""External OpenCL C. Its driver tells each parameter's address space and the name of its type."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import astuple
from functools import partial
from typing import Any, TypeAlias

from surak.drivers.base import Cached
from surak.drivers.gpu.external import Entry, Interface, Slot, Source, symbol_for
from surak.drivers.opencl import abilities, binding, building
from surak.ir.nodes import Dims

_INTEGERS = {"char": 1, "short": 2, "int": 4, "long": 8}
_FLOATS = {"half": 2, "float": 4, "double": 8}
_NUMBER = re.compile(rf"(?:u|unsigned |signed )?({'|'.join(_INTEGERS | _FLOATS)})(\d*)\*?")
_OPAQUE = re.compile(r"image\w+_t|sampler_t")
_SPACES = ("global", "constant", "local", "private")

Launch: TypeAlias = Callable[[Dims, Dims, int, Sequence[Any]], None]


def load(
    context: Any,
    driver: str,
    source: Source,
    name: str,
    cached: Cached,
    launcher: Callable[[Any], Launch],
) -> Entry:
    """`launcher` gives the backend's `launch` for one of pyopencl's kernels."""
    cl, (device,) = binding.started().cl, context.devices
    able = abilities.query(device)
    options = " ".join(["-w", "-cl-kernel-arg-info", *able.options])
    build = partial(building.program, context, source.labelled, options, driver)
    program = build(cached)
    symbols = program.get_info(cl.program_info.KERNEL_NAMES).replace(";", " ").split()
    symbol = symbol_for(name, symbols)
    kernel = cl.Kernel(program, symbol)

    def describe() -> bytes:
        try:
            return _described(kernel)
        except cl.Error:  # a program that was built from a binary need not know its parameters
            return _described(cl.Kernel(build(_afresh), symbol))

    key = f"the parameters of {symbol}\n{driver}\n{options}\n{source.labelled}"
    described = json.loads(cached(key, describe))
    places = [number for number, (is_local, _) in enumerate(described) if is_local]
    slots = tuple(Slot(*slot) for is_local, slot in described if not is_local)
    shared = tuple(Slot(*described[number][1]) for number in places)
    block, threads, fixed_bytes = (
        kernel.get_work_group_info(getattr(cl.kernel_work_group_info, what), device)
        for what in ("COMPILE_WORK_GROUP_SIZE", "WORK_GROUP_SIZE", "LOCAL_MEM_SIZE")
    )
    interface = Interface(symbol, slots, shared, block=tuple(block) if any(block) else None)
    run = partial(_run, launcher(kernel), places)
    return Entry(interface, run, threads, fixed_bytes, able.block)


def _afresh(_: str, build: Callable[[], bytes]) -> bytes:
    return build()


def _run(
    launch: Launch,
    places: Sequence[int],
    grid: Dims,
    block: Dims,
    shared: Sequence[int],
    arguments: Sequence[Any],
) -> None:
    values = list(arguments)
    for place, size in zip(places, shared, strict=True):
        values.insert(place, binding.started().cl.LocalMemory(size))
    launch(grid, block, 0, values)


def _described(kernel: Any) -> bytes:
    """For each parameter, whether it is `local`, and its slot."""
    cl = binding.started().cl
    spaces = {getattr(cl.kernel_arg_address_qualifier, space.upper()): space for space in _SPACES}
    described = []
    for number in range(kernel.num_args):
        space, type_, name = (
            kernel.get_arg_info(number, getattr(cl.kernel_arg_info, what))
            for what in ("ADDRESS_QUALIFIER", "TYPE_NAME", "NAME")
        )
        slot = _slot(kernel, number, spaces[space], type_, name)
        described.append((spaces[space] == "local", astuple(slot)))
    return json.dumps(described).encode()


def _slot(kernel: Any, number: int, space: str, type_: str, name: str) -> Slot:
    """A pointer to vectors, as `float4*` is, takes an array of their scalars."""
    is_pointer = space != "private"
    text = f"{space} {type_} {name}".removeprefix("private ")
    if _OPAQUE.fullmatch(type_):
        return Slot(text, False, 0)
    if not (found := _NUMBER.fullmatch(type_)):
        return Slot(text, is_pointer, None if is_pointer else _size_taken(kernel, number))
    is_vector = bool(found[2]) and not is_pointer
    size = 0 if is_vector else (_INTEGERS | _FLOATS)[found[1]]
    return Slot(text, is_pointer, size, found[1] in _FLOATS)


def _size_taken(kernel: Any, number: int) -> int | None:
    """Of a type that the file defines. The driver refuses an argument of any other size."""
    cl, taken = binding.started().cl, []
    for size in _INTEGERS.values():
        try:
            kernel.set_arg(number, bytes(size))
        except cl.Error:
            continue
        taken.append(size)
    return sum(taken) if len(taken) < 2 else None
