"""What runs a kernel, to be held against the model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import surak as sk
from surak.cli.loading import BadInput
from surak.drivers import registry
from surak.features import Feature
from surak.runtime import capabilities
from surak.runtime.placement import default_device
from surak_conformance import emulation, toolchain
from surak_models.kernels import tree
from surak_models.kernels.doubts import Flaws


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


@dataclass(frozen=True)
class Emulated:
    target: str

    @property
    def name(self) -> str:
        return emulation.device_name(self.target)

    def run(self, kernel: sk.Kernel, launch: tree.Launch, arguments: Sequence[Any]) -> None:
        OnDevice(emulation.provide(self.target)).run(kernel, launch, arguments)


def for_targets(targets: Sequence[str]) -> tuple[tuple[Runner, ...], int]:
    """The interpreter and then each target, and their subgroup size."""
    if "cuda" in targets:
        from surak.drivers.cuda import nvrtc

        try:
            nvrtc.version()
        except sk.Refusal as refusal:
            raise BadInput(f"{refusal.cause}. {refusal.remedy}") from None
    if "wgsl" in targets:
        try:
            toolchain.chromium()
        except toolchain.MissingTool as error:
            raise BadInput(f"{error}: {toolchain.TOOLS['chromium'].remedy}") from None
    try:
        devices = [registry.device(emulation.provide(target)) for target in targets]
    except sk.Refusal as refusal:
        raise BadInput(f"{refusal.cause}. {refusal.remedy}") from None
    size, *others = {device.info().subgroup_size for device in devices}
    if others:
        raise BadInput("these targets differ in the size of a subgroup; run each by itself")
    return (_interpreter(size), *map(Emulated, dict.fromkeys(targets))), size


def for_device(requested: str | None) -> tuple[tuple[Runner, ...], int]:
    """The interpreter and then the device, and the subgroup size that they and the model use."""
    try:
        name = registry.canonical(default_device() if requested is None else requested)
        info = registry.device(name).info()
    except (sk.LaunchError, sk.Refusal) as error:
        names = ", ".join(registry.names())
        raise BadInput(f"{error.cause}; give --device one of {names}") from None
    if info.name == "interp":
        return (OnDevice(name),), info.subgroup_size
    return (_interpreter(info.subgroup_size), OnDevice(name)), info.subgroup_size


def flaws_of(runners: Sequence[Runner]) -> dict[str, Flaws]:
    """What the probes find each device to get wrong."""
    found = {}
    for name in (runner.name for runner in runners if emulation.has_driver(runner.name)):
        measurement = capabilities.measured(name, "floats")
        if measurement.failure:
            raise BadInput(f"the probes could not run on {name}: {measurement.failure}")
        found[name] = frozenset((reading.flaw, reading.type) for reading in measurement.flaws)
    return {name: flaws for name, flaws in found.items() if flaws}


def lacked_by(runners: Sequence[Runner]) -> frozenset[Feature]:
    answers = (registry.device(runner.name).answers() for runner in runners)
    return frozenset(name for each in answers for name in each if not each[name].is_available)


def _interpreter(subgroup_size: int) -> OnDevice:
    is_usual = subgroup_size == registry.device("interp").info().subgroup_size
    return OnDevice("interp" if is_usual else f"interp:subgroup={subgroup_size}")
