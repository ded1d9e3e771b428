"""A launch: its checks, its memory, and its blocks one after another."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Literal

from surak_models.ptx.blocks import WARP, Member, run_block
from surak_models.ptx.context import Launch, Thread
from surak_models.ptx.errors import LaunchError
from surak_models.ptx.memory import Memory, Regions, initial, place
from surak_models.ptx.numbers import junk
from surak_models.ptx.program import Function, Module
from surak_models.ptx.threads import run

_MAX_GRID, _MAX_BLOCK = (2**31 - 1, 65535, 65535), (1024, 1024, 64)
_MAX_STATIC_SHARED, _MAX_SHARED = 48 << 10, 227 << 10


def launch(
    module: Module,
    entry_name: str,
    grid: int | Sequence[int],
    block: int | Sequence[int],
    arguments: Sequence[bytes],
    memory: Memory,
    dynamic_shared: int = 0,
    order: Literal["forward", "backward"] = "forward",
    max_steps: int = 100_000_000,
) -> int:
    """Runs an entry to its end, and gives the number of instructions, of all threads together."""
    if not (entry := module.entries.get(entry_name)):
        raise LaunchError(f"there is no entry {entry_name}: the module has {list(module.entries)}")
    if order not in ("forward", "backward"):
        raise LaunchError(f"the order must be 'forward' or 'backward', not {order!r}")
    grid, block = _shape("grid", grid, _MAX_GRID), _shape("block", block, _MAX_BLOCK)
    _check(entry, block, arguments, dynamic_shared)
    values = [int.from_bytes(argument, "little") for argument in arguments]
    has_nc = any(".nc." in i.opcode for f in module.functions.values() for i in f.instructions)
    state = Launch(module, memory, max_steps, has_nc)
    spaces = {"global": memory.regions, "const": _lasting_variables(state, entry)}
    sizes, direction = (
        _named("nctaid", grid) | _named("ntid", block),
        1 if order == "forward" else -1,
    )
    ids = [_named("tid", x) | {"%laneid": i % WARP} for i, x in enumerate(_points(block, 1))]
    for point in _points(grid, direction):
        common = sizes | _named("ctaid", point)
        spaces["shared"] = _shared_variables(state, entry, dynamic_shared)
        threads = [Thread(state, common | own, spaces | {"local": {}}) for own in ids]
        run_block([Member(thread, run(thread, entry, values)) for thread in threads], direction)
    return max_steps - state.steps_left


def _shape(name: str, given: int | Sequence[int], limits: tuple[int, ...]) -> tuple[int, ...]:
    shape = (given,) if isinstance(given, int) else tuple(map(int, given))
    shape += (1,) * (3 - len(shape))
    if len(shape) > 3 or not all(1 <= n <= most for n, most in zip(shape, limits, strict=True)):
        raise LaunchError(f"the {name} is {shape}, and must be from (1, 1, 1) to {limits}")
    return shape


def _check(entry: Function, block: Sequence[int], arguments: Sequence[bytes], dynamic: int) -> None:
    if entry.reqntid and block != entry.reqntid:
        raise LaunchError(f"the block is {block}, but .reqntid is {entry.reqntid}")
    if math.prod(block) > entry.max_threads:
        raise LaunchError(f"the block {block} has over {entry.max_threads} threads")
    given, wanted = [len(x) for x in arguments], [p.size for p in entry.parameters]
    if given != wanted:
        raise LaunchError(f"the arguments have {given} bytes, but {entry.name} takes {wanted}")
    static = entry.shared_bytes
    if static > _MAX_STATIC_SHARED or not 0 <= dynamic <= _MAX_SHARED - static:
        raise LaunchError(
            f"no GPU has {static} static and {dynamic} dynamic bytes of shared memory"
        )


def _named(name: str, point: Sequence[int]) -> dict[str, int]:
    return {f"%{name}.{axis}": n for axis, n in zip("xyz", point, strict=True)}


def _points(shape: Sequence[int], direction: int) -> Iterator[tuple[int, int, int]]:
    xs, ys, zs = (range(n)[::direction] for n in shape)
    return ((x, y, z) for z, y in itertools.product(zs, ys) for x in xs)


def _lasting_variables(state: Launch, entry: Function) -> Regions:
    """Gives the global and const variables their addresses, and returns const memory."""
    regions: Regions = {}
    for variable in entry.reachable:
        if variable.space == "global":
            state.addresses[variable] = state.memory.address_of(variable)
        elif variable.space == "const":
            state.addresses[variable] = place(regions, variable.alignment, initial(variable))
    return regions


def _shared_variables(state: Launch, entry: Function, dynamic_shared: int) -> Regions:
    """A block's shared memory. All dynamic arrays start at one address."""
    regions: Regions = {}
    for variable in entry.reachable:
        if variable.space == "shared" and not variable.dynamic:
            state.addresses[variable] = place(regions, variable.alignment, initial(variable))
    if dynamic := [variable for variable in entry.reachable if variable.dynamic]:
        start = place(regions, max(v.alignment for v in dynamic), junk(dynamic_shared))
        state.addresses |= dict.fromkeys(dynamic, start)
    return regions
