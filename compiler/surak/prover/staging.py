"""The launches that a doubt is replayed on: copies of a real one, or one made from a witness."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surak import interp
from surak.analysis import accesses
from surak.analysis.steering import steering_variables
from surak.errors import LaunchError
from surak.ir import layout
from surak.ir import nodes as ir
from surak.ir.geometry import Geometry
from surak.ir.types import SCALARS
from surak.prover import launches, polynomials
from surak.prover.launches import Launches
from surak.prover.outcome import Doubt, Witness

_MOST_FILLED = 1 << 22  # a larger array is left as zeros, which cost nothing until touched
_SMALL_LAUNCH = 1 << 16
_FLOATS = {"counting": 1.0, "zeros": 0.0, "mixed": -0.5}
_CELLS_SHOWN = 3


@dataclass(frozen=True)
class Stage:
    """`blocks` are those to run, or None for all. `text` says what the launch is."""

    geometry: Geometry
    args: list[Any]
    blocks: list[int] | None
    text: str


def of_launch(
    kernel: ir.Kernel, these: Launches, doubt: Doubt, geometry: Geometry, args: Sequence[Any]
) -> Iterator[Stage]:
    """The solver is free to invent data, so with the real data the other blocks are tried too."""
    choices: list[list[int] | None] = [_blocks(doubt.witness, geometry)] if doubt.witness else []
    if doubt.on_data or not choices:
        choices.append(None if geometry.threads <= _SMALL_LAUNCH else [0, _last_block(geometry)])
    for blocks in choices:
        copies = written_copied(kernel, these.aliases(kernel), args, np.copy)
        yield Stage(geometry, list(copies.values()), blocks, launch_text(geometry))


def written_copied(
    kernel: ir.Kernel,
    aliases: Mapping[ir.Array, ir.Array],
    args: Sequence[Any],
    copy: Callable[[NDArray[Any]], NDArray[Any]],
) -> dict[ir.Var | ir.Array, Any]:
    """The arguments, with each written array copied, and still passed twice if it was."""
    copies = dict(zip(kernel.params, args, strict=True))
    for array in accesses.changing(kernel.body, aliases) & copies.keys() - aliases.keys():
        copies[array] = copy(copies[array])
    copies.update({alias: copies[array] for alias, array in aliases.items()})
    return copies


def of_witness(kernel: ir.Kernel, these: Launches, doubt: Doubt) -> Iterator[Stage]:
    """The solver knows nothing of floats, so a few fillings of the arrays are tried."""
    if (witness := doubt.witness) is None:
        return
    sizes, block = dict(witness.sizes), these.block or (1, 1, 1)
    x, y, z = (sizes[launches.grid_name(axis)] * block[axis] for axis in range(3))
    geometry = Geometry((x, y, z), these.block)
    for filling in _FLOATS:
        args = [_argument(number, p, sizes, filling) for number, p in enumerate(kernel.params)]
        cells = _set_cells(kernel, args, witness)
        try:
            interp.check_preconditions(kernel, geometry, args)
        except LaunchError:
            continue
        text = ", ".join([launch_text(geometry), *_size_texts(kernel, args), *cells[:_CELLS_SHOWN]])
        yield Stage(geometry, args, _blocks(witness, geometry), text)


def _last_block(geometry: Geometry) -> int:
    return geometry.threads // math.prod(geometry.block or (1,)) - 1


def _blocks(witness: Witness, geometry: Geometry) -> list[int]:
    numbers = []
    for thread in witness.threads:
        number = 0
        for axis in (2, 1, 0):
            within = thread[axis] // geometry.size("block_dim", axis)
            number = number * geometry.size("grid_dim", axis) + within
        numbers.append(min(number, _last_block(geometry)))
    return sorted(set(numbers))


def dims_text(dims: Sequence[int], rank: int) -> str:
    return str(dims[0]) if rank == 1 else str(tuple(dims[:rank]))


def launch_text(geometry: Geometry) -> str:
    rank = max([1] + [axis + 1 for axis in range(3) if geometry.extent[axis] > 1])
    if geometry.block is None:
        return f"over({dims_text(geometry.extent, rank)})"
    grid = [geometry.size("grid_dim", axis) for axis in range(3)]
    return f"grid={dims_text(grid, rank)}, block={dims_text(geometry.block, rank)}"


def _size_texts(kernel: ir.Kernel, args: Sequence[Any]) -> Iterator[str]:
    steering = steering_variables(kernel)
    for param, arg in zip(kernel.params, args, strict=True):
        if isinstance(param, ir.Array) and param.rank > 1:
            yield f"{param.name}.shape={arg.shape}"
        elif isinstance(param, ir.Array):
            yield f"{polynomials.size_text(ir.Extent(param, 0, kernel.index_type))}={len(arg)}"
        elif param in steering:
            yield f"{param.name}={arg}"


def _argument(number: int, param: ir.Var | ir.Array, sizes: dict[str, int], filling: str) -> Any:
    if isinstance(param, ir.Var):
        value = _FLOATS[filling] if param.type.is_float else sizes[launches.argument_name(number)]
        return param.type.dtype.type(value)
    shape = [sizes[launches.length_name(number, axis)] for axis in range(param.rank)]
    array = np.zeros(shape, param.type.dtype)
    if filling != "zeros" and 0 < array.size <= _MOST_FILLED:
        _fill(array, param, filling, np.random.default_rng(number))
    return array


def _fill(array: NDArray[Any], param: ir.Array, filling: str, rng: np.random.Generator) -> None:
    """A variant's tag is left at its first case."""
    for scalar in layout.scalars(param.type):
        if not scalar.name.endswith(".tag"):
            counting = np.arange(array.size) % 2048 + scalar.type.is_float
            values = counting if filling == "counting" else rng.normal(0, 4, array.size).round(2)
            whole = values if scalar.type.is_float else values.astype(np.int64)
            view = array.getfield(scalar.type.dtype, scalar.offset)
            view[...] = whole.astype(scalar.type.dtype).reshape(array.shape)


def _set_cells(kernel: ir.Kernel, args: list[Any], witness: Witness) -> list[str]:
    """Put in the arrays what the solver would have them hold, and say what that is."""
    dtypes, texts = {type_.name: type_.dtype for type_ in SCALARS}, {}
    for number, offset, type_, index, value in witness.cells:
        array, param = args[number], kernel.params[number]
        if all(0 <= at < length for at, length in zip(index, array.shape, strict=True)):
            array.getfield(dtypes[type_], offset)[index] = value
            paths = (s.name for s in layout.scalars(param.type) if s.offset == offset)
            texts[f"{param.name}{list(index)}{next(paths, '')}"] = value
    return [f"{element}={value}" for element, value in texts.items()]
