"""What runs a kernel, to be held against the model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import surak as sk
from surak.cli.loading import BadInput
from surak.drivers import registry
from surak.runtime.kernel import default_device
from surak_models.kernels import tree


class Runner(Protocol):
    """It is pickled for a worker, and a reproducer makes it again from its module and its repr."""

    @property
    def name(self) -> str: ...

    def run(self, kernel: sk.Kernel, launch: tree.Launch, arguments: Sequence[Any]) -> None:
        """Leaves the results in the arrays, or raises `sk.KernelFault`."""


@dataclass(frozen=True)
class OnDevice:
    name: str

    def run(self, kernel: sk.Kernel, launch: tree.Launch, arguments: Sequence[Any]) -> None:
        launcher = kernel[launch.grid, launch.block] if launch.block else kernel.over(launch.grid)
        launcher(*arguments, device=self.name)


def for_device(requested: str | None) -> tuple[tuple[Runner, ...], int]:
    """The interpreter and then the device, and the subgroup size that they and the model use."""
    try:
        name = registry.canonical(default_device() if requested is None else requested)
        info = registry.device(name).info()
    except (sk.LaunchError, sk.Refusal) as error:
        names = ", ".join(device.name for device in sk.devices())
        raise BadInput(f"{error.cause}; give --device one of {names}") from None
    if not info.exact:
        raise BadInput(f"{name} is relaxed, and conform compares bits; name an exact device")
    if info.name == "interp":
        return (OnDevice(name),), info.subgroup_size
    is_usual = info.subgroup_size == registry.device("interp").info().subgroup_size
    interpreter = "interp" if is_usual else f"interp:subgroup={info.subgroup_size}"
    return (OnDevice(interpreter), OnDevice(name)), info.subgroup_size
