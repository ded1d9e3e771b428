"""`scan`: the tiles' totals are scanned first, so that each block knows what comes before it.

That reads the input twice, but no block waits for another. The kernel here combines as seldom as
it can, for a user's operator. That in `row_scans` is for plain numbers, which are cheap to combine.
"""

# A factory's kernel is annotated with the types that the factory is given.
# mypy: disable-error-code="valid-type"

import functools
from typing import Any

import surak as sk
from surak import Array
from surak.lib import operators, row_scans
from surak.lib.calling import Call, Data, Device, blocks
from surak.lib.operators import Operator
from surak.lib.reducing import RUN, THREADS, TILES, Reading, reading, tile_totals

TILE = TILES["neighbours"]


def scan(
    x: object,
    op: Any = "add",
    identity: Any = None,
    *,
    exclusive: bool = False,
    dtype: Any = None,
    out: object = None,
    device: Device = None,
) -> Any:
    """Element i is x[0] to x[i] combined in order, or if `exclusive`, x[0] to x[i - 1].

    `op`, `identity` and `dtype` are as for `reduce`.
    """
    call = Call("scan", device, out)
    values = call.input("x", x)
    operator, identity = operators.read(call, values, op, identity, dtype)
    result = call.output(len(values), operator.element)
    if len(values):
        _scan(
            call,
            call.resident(values, operator.source),
            operator,
            identity,
            bool(exclusive),
            result,
        )
    return call.finish(result)


def _scan(
    call: Call, x: Data, operator: Operator, identity: Any, exclusive: bool, out: Data
) -> None:
    how: Reading = "rows" if operator.commutes else "neighbours"
    tiles = blocks(len(x), TILES[how])
    through = call.scratch(tiles, operator.element)
    if tiles > 1:
        totals = tile_totals(call, x, operator, identity, how)
        _scan(call, totals, operator.on_results, identity, False, through)
    if operator.commutes:
        block = row_scans.CPU_BLOCK if call.is_cpu else row_scans.BLOCK
        launch = row_scans.row_scanning(operator, call.is_cpu)[tiles, block]
    else:
        launch = scanning(operator)[tiles, THREADS]
    try:
        launch(x, identity, through, exclusive, out, device=call.device)
    except sk.CompileError as error:
        raise operators.misfit(call, operator, error) from None


@functools.lru_cache(maxsize=256)
def scanning(operator: Operator) -> sk.Kernel:
    combine, source, element = operator.combine, operator.source, operator.element
    read = reading(operator)

    @sk.kernel
    def scan_tiles(
        x: Array[source],
        identity: element,
        through: Array[element],
        exclusive: bool,
        out: Array[element],
    ) -> None:
        """`through[b]` combines the tiles up to and including b."""
        assert sk.grid_dim.x <= len(through) <= 2**31 // TILE and len(out) == len(x)
        t, first = sk.thread_idx.x, sk.global_idx.x * RUN
        items = sk.local(element, RUN)
        total = identity
        for k in range(RUN):
            total = combine(total, read(x, first + k, identity))
            items[k] = total

        # The lower half stands for threads before the first, so that no step has a branch.
        totals = sk.shared(element, 2 * THREADS)
        totals[t] = identity
        totals[THREADS + t] = total
        sk.barrier()
        step = 1
        while step < THREADS:
            total = combine(totals[THREADS + t - step], total)
            sk.barrier()
            totals[THREADS + t] = total
            sk.barrier()
            step *= 2

        before = totals[THREADS + t - 1]
        if sk.block_idx.x > 0:
            before = combine(through[sk.block_idx.x - 1], before)
        previous = before
        for k in range(RUN):
            current = combine(before, items[k])
            if first + k < len(out):
                out[first + k] = previous if exclusive else current
            previous = current

    return scan_tiles
