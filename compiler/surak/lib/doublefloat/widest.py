"""`real64`: the widest float that a device can compute with."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

import surak as sk
from surak import f64
from surak.lib.calling import Device
from surak.lib.doublefloat.record import df64, doubles, holding
from surak.runtime import capabilities
from surak.runtime.placement import device_for


@dataclass(frozen=True)
class Real64:
    """What `real64` chose for a device. `reason` is how the device's f64, or its lack, is known."""

    name: str
    device: str
    reason: str
    type: Any = field(repr=False)
    of: Any = field(repr=False)
    """The helper that makes one from any number."""

    def pack(self, values: Any) -> Any:
        """A launch's argument: a scalar for a number, or a vector on the device for an array."""
        numbers = doubles(values)
        if self.type is df64:
            return df64.pack(numbers).to(self.device) if numbers.ndim else df64.pack(numbers)
        return sk.vector(numbers, device=self.device) if numbers.ndim else numbers[()]

    def unpack(self, packed: Any) -> Any:
        """An f64 for a scalar, or a new array of f64 for an array."""
        return df64.unpack(packed) if self.type is df64 else holding(packed, f64)[()]


@sk.func
def _f64_of(x: Any) -> f64:
    return x.to(f64) if isinstance(x, df64) else f64(x)


def real64(device: Device = None) -> Real64:
    """f64 if the device has it, and otherwise df64."""
    name = device_for((), device)
    answer = capabilities.answer(name, "f64")
    if answer.is_available:
        return Real64("f64", name, answer.source, np.float64, _f64_of)
    return Real64("df64", name, answer.source, df64, df64.of)
