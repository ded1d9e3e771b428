"""Holding an external kernel's stub against what its code says of itself."""

from surak.drivers.gpu.external import Interface, Slot, plain_name
from surak.errors import CompileError
from surak.ir import nodes as ir
from surak.ir.layout import Aggregate
from surak.ir.types import Type
from surak.runtime.external.stub import Stub

_BY_POSITION = "Give the stub the code's parameters, in their order."
_NO_SUCH_TYPE = "A stub can pass only scalars and pointers, so change the code to take those."


def check(stub: Stub, interface: Interface, file: str) -> None:
    entry, params = f"`{plain_name(interface.symbol)}` in {file}", stub.kernel.params
    if len(params) != len(interface.slots):
        cause = f"the stub has {len(params)} parameter(s), but {entry} takes {len(interface.slots)}"
        raise CompileError(cause + _listed(interface.slots), stub.pos, _BY_POSITION)
    _check_shared(stub, interface, entry)
    shared = () if interface.shared is None else zip(stub.shared, interface.shared, strict=True)
    for param, slot in (*zip(params, interface.slots, strict=True), *shared):
        if not _fits(param, slot):
            kind = f"an array of {param.type}" if isinstance(param, ir.Array) else param.type
            cause = f"`{param.name}` is declared as {kind}, but {entry} takes `{slot.text}` there"
            is_passable = slot.size in (None, 1, 2, 4, 8)
            raise CompileError(cause, param.pos, _BY_POSITION if is_passable else _NO_SUCH_TYPE)


def _check_shared(stub: Stub, interface: Interface, entry: str) -> None:
    remedy = "Declare each in the stub's body, as in `tile = sk.shared(f32, sk.block_dim.x)`."
    if interface.uses_pool and not stub.shared:
        cause = f"{entry} uses dynamic shared memory, but the stub declares no shared array"
        raise CompileError(cause, stub.pos, remedy)
    if interface.shared is not None and len(interface.shared) != len(stub.shared):
        cause = (
            f"the stub declares {len(stub.shared)} shared array(s), "
            f"but {entry} takes {len(interface.shared)}{_listed(interface.shared)}"
        )
        raise CompileError(cause, stub.pos, remedy)


def _listed(slots: tuple[Slot, ...]) -> str:
    return "".join(f"\n  {number}. {slot.text}" for number, slot in enumerate(slots, 1))


def _fits(param: ir.Var | ir.Array, slot: Slot) -> bool:
    is_array = isinstance(param, ir.Array)
    if slot.is_pointer is None:
        return is_array or _is_such_a_number(param.type, slot)
    if slot.is_pointer != is_array:
        return False
    return isinstance(param.type, Aggregate) or _is_such_a_number(param.type, slot)


def _is_such_a_number(type_: Type, slot: Slot) -> bool:
    """PTX does not keep the sign, so no language is held to it."""
    return slot.size in (None, type_.size) and slot.is_float in (None, type_.is_float)
