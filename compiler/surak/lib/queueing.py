"""The kernels of a worklist: a round handles the items of one queue, and fills another.

A queue is a table of words with a row for each item, and a tally. It is written with atomics alone,
so whatever the prover doubts of a round is in the user's helper.
"""

import functools
from typing import Any

import surak as sk
from surak import Array, Array2, i32, u32
from surak.frontend import annotations, source
from surak.runtime import written
from surak.runtime.words import Codec

_PUSHED, _LAST_LOST = 0, 1  # in a tally. The count may wrap, so a loss is noted by itself.


@sk.func
def push(queue: Any, item: Any) -> None:
    """Add an item to the next round of a worklist."""
    rows, tally, store = queue
    slot = sk.atomic_add(tally, _PUSHED, 1)
    if slot < u32(rows.shape[0]):
        store(rows, i32(slot), 0, item)
    else:
        sk.atomic_max(tally, _LAST_LOST, slot)


@functools.lru_cache(maxsize=64)
def seeder(codec: Codec) -> sk.Kernel:
    store, width = codec.store, codec.width

    @sk.kernel
    def seed(items: Array[Any], rows: Array2[u32]) -> None:
        assert rows.shape[0] >= len(items) >= sk.global_dim.x and rows.shape[1] == width
        store(rows, sk.global_idx.x, 0, items[sk.global_idx.x])

    return seed


def declared_parameters(handle: Any) -> dict[str, Any]:
    """The helper's positional parameters, each with its annotation."""
    origin, pos = source.read(handle.definition), handle.definition.pos
    named = (*origin.tree.args.posonlyargs, *origin.tree.args.args)
    return {node.arg: annotations.declared(origin, node.arg, pos) for node in named}


@functools.lru_cache(maxsize=64)
def round_kernel(handle: Any, codec: Codec, arguments: int) -> sk.Kernel:
    """It takes two queues' rows, a tally, and then the helper's own arguments.

    A kernel's parameters cannot vary in number, so it is written out. It has the helper's names,
    which are then the ones in any message.
    """
    name = source.read(handle.definition).tree.name
    theirs = dict(list(declared_parameters(handle).items())[2 : 2 + arguments])
    q = "queue_"
    while any(taken.startswith(q) for taken in theirs):
        q += "_"
    notes = {f"{q}now": Array2[u32], f"{q}later": Array2[u32], f"{q}tally": Array[u32], **theirs}
    item, queue = f"{q}load({q}now, {q}id.x, 0)", f"({q}later, {q}tally, {q}store)"
    lines = [
        f"def {name}({', '.join(notes)}):",
        f"    assert {q}now.shape[0] >= {q}count.x and {q}tally.size == 2",
        f"    assert {q}now.shape[1] == {q}later.shape[1] == {codec.width}",
        f"    {q}handle({', '.join([item, queue, *theirs])})",
    ]
    ours = {"id": sk.global_idx, "count": sk.global_dim, "handle": handle, **vars(codec)}
    function = written.function(__name__, lines, {q + key: each for key, each in ours.items()})
    function.__annotations__ = notes
    return sk.kernel(function)
