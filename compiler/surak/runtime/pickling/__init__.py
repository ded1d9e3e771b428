"""Pickling kernels, helpers and records: by name if they can be imported, and otherwise by value.

Importing this package tells `pickle` how. Stored pickles name `load`, so it keeps its name and its
parameters, and `VERSION` goes up whenever what `stream` writes is changed.
"""

import copyreg
import operator
import pickle
import sys
from typing import Any

from surak.frontend import annotations, source
from surak.ir.layout import Aggregate
from surak.lang.carrying import Carried, is_importable
from surak.lang.functions import AsWritten, Helper
from surak.lang.intrinsics import Intrinsic
from surak.lang.records import DECLARATION, Declaration, declaration_of
from surak.runtime.kernel import Kernel, Launch

VERSION = 1
_PYTHON = f"{sys.implementation.name} {sys.version_info.major}.{sys.version_info.minor}"
_ARRIVED_AS = "_arrived_as"


def load(version: int, payload: bytes, python: str | None) -> Any:
    """`python` names the one that can read the payload, if that holds bytecode."""
    from surak.runtime.pickling import stream  # cloudpickle is not loaded until it is needed

    if version != VERSION:
        raise pickle.UnpicklingError(
            f"this pickle is in Surak's format {version}, and this Surak reads format {VERSION}. "
            "Install the same version of Surak on both sides."
        )
    if python not in (None, _PYTHON):
        raise pickle.UnpicklingError(
            f"this pickle holds a plain function that {python} compiled, and this is {_PYTHON}. "
            "Use the same Python on both sides, or move the function to a module."
        )
    thing = stream.read(payload)
    if isinstance(thing, Kernel):
        vars(thing)[_ARRIVED_AS] = load, (version, payload, python)
    return thing


def _by_value(thing: object) -> tuple[Any, ...]:
    from surak.runtime.pickling import stream

    writer = stream.Writer()
    payload = writer.write(thing)
    return load, (VERSION, payload, _PYTHON if writer.has_bytecode else None)


def _kernel(kernel: Any) -> Any:
    if is_importable(kernel):
        return kernel.__qualname__
    source.read(kernel._definition)  # the sender can say best why there is none
    # A scheduler must pass on just what it was sent, though the records here may have moved on.
    return vars(kernel).get(_ARRIVED_AS) or _by_value(kernel)


def _launch(launch: Launch) -> Any:
    kernel, extent, block = launch._kernel, launch._geometry.extent, launch._geometry.block
    if block is None:
        return Kernel.over, (kernel, extent)
    return operator.getitem, (kernel, (tuple(map(operator.floordiv, extent, block)), block))


def _helper(helper: Any) -> Any:
    if is_importable(helper):
        return helper.__qualname__
    owner, name = helper.member_of or (None, "")
    if (declaration := declaration_of(owner)) and vars(owner).get(name) is helper:
        return getattr, (declaration.carried, name)
    return _by_value(helper)


def _type(type_: Aggregate) -> Any:
    """cloudpickle finds one in a record's class, and would put a copy there, which is no type."""
    if declaration := declaration_of(type_.python):
        return annotations.record_type, (declaration.carried, declaration.pos)
    return object.__reduce_ex__(type_, 2)


copyreg.pickle(Kernel, _kernel)
copyreg.pickle(Launch, _launch)
copyreg.pickle(Helper, _helper)
copyreg.pickle(AsWritten, _helper)
copyreg.pickle(Aggregate, _type)
copyreg.pickle(Intrinsic, lambda intrinsic: intrinsic.__name__)
copyreg.pickle(Carried, lambda carried: _by_value(carried.thing))
copyreg.pickle(Declaration, lambda declaration: (getattr, (declaration.carried, DECLARATION)))
