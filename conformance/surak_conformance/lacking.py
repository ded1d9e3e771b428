"""Telling a fair refusal from a failure."""

from typing import Any, cast, get_args

import surak as sk
from surak.drivers.gpu.launch import LIMITED
from surak.features import Feature
from surak.runtime import capabilities
from surak_conformance import emulation

_NEEDS = (*get_args(Feature), "exact floats", "long loops")


def is_declared(refusal: sk.Refusal, device: str) -> bool:
    """Whether it is for something that the device, asked apart from any kernel, does not have.

    The host's devices and the models of PTX have everything, and their limits are the language's.
    """
    if refusal.feature in _NEEDS:
        return capabilities.answer(device, cast(Any, refusal.feature)).state == "unavailable"
    return refusal.feature in LIMITED and emulation.may_lack(device)
