"""Reading the logs that `targets.gpu.logs` describes."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surak.errors import KernelFault, Refusal
from surak.ir import messages
from surak.ir import nodes as ir
from surak.ir.geometry import Geometry
from surak.targets.gpu import Lowered, logs, words
from surak.targets.gpu.loop_cap import Cut

Log = NDArray[np.uint32]


def fault_log(lowered: Lowered) -> Log:
    return np.zeros(logs.FAULT_HEAD + logs.most_words(lowered.faults), np.uint32)


def print_log(lowered: Lowered) -> Log:
    return np.zeros(1 + logs.PRINTS * (1 + logs.most_words(lowered.prints)), np.uint32)


def fault(
    lowered: Lowered, log: Log, geometry: Geometry, block: ir.Dims, first: ir.Dims
) -> KernelFault | Refusal:
    """`block` is the one that the launch is counted in, and `first` the piece's first block."""
    message, who = lowered.faults[int(log[0]) - 1], log[1 : logs.FAULT_HEAD].tolist()
    if isinstance(message, Cut):
        return _cut_short(lowered.original, message)
    thread = who[:3]
    if lowered.counted_block not in (None, block):
        thread = [int(k) for k in np.unravel_index(thread[0], block[::-1])[::-1]]
    place = [(first[axis] + who[3 + axis]) * block[axis] + thread[axis] for axis in range(3)]
    name = messages.thread_name(place, geometry.extent, geometry.block)
    values = _values(message, log[logs.FAULT_HEAD :])
    return messages.fault(lowered.original.name, message, values, name)


def _cut_short(kernel: ir.Kernel, cut: Cut) -> Refusal:
    return Refusal(
        f"{kernel.name} loops for longer than this device's driver allows. No array was changed",
        cut.pos,
        "Share the work among more threads or launches, or update the driver. Older releases of "
        "Mesa's llvmpipe allow 65,535 trips, for all the loops of a vector of threads together.",
        feature="long loops",
        kind="measured",
        source="the driver ended a loop of this launch early",
    )


def show_prints(lowered: Lowered, log: Log) -> None:
    for entry in log[1:].reshape(logs.PRINTS, -1)[: log[0]]:
        message = lowered.prints[int(entry[0]) - 1]
        sys.stdout.write(messages.render(message, _values(message, entry[1:])))
    if log[0] > logs.PRINTS:
        name = lowered.original.name
        print(f"surak: only the first {logs.PRINTS} prints of {name} are shown", file=sys.stderr)


def _values(message: ir.Message, held: Log) -> list[Any]:
    values, at = [], 0
    for type_ in message.types:
        values.append(np.frombuffer(held, type_.dtype, 1, 4 * at)[0])
        at += words.count(type_)
    return values
