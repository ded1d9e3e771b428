"""Apple's Metal framework: finding it, listing its GPUs, and its errors in a user's terms."""

import contextlib
import functools
import importlib
import os
import platform
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from surak.drivers.gpu.troubles import FREE_MEMORY, check_not_forked
from surak.errors import Refusal
from surak.position import calling_line

_OLDEST = 11  # the first macOS with Metal 2.3, which allows 64-bit integers in buffers

_MEANINGS = {
    "Timeout": (
        "the system ended a kernel that ran too long",
        "Split the work into shorter launches.",
    ),
    "PageFault": (
        "a kernel touched memory that is not its own",
        "If no native code is to blame, please report a fault in Surak.",
    ),
    "OutOfMemory": ("it is out of memory", FREE_MEMORY),
    "StackOverflow": ("a kernel ran out of stack", "Use smaller local arrays."),
    "AccessRevoked": (
        "the system has barred this process after too many failures",
        "Only a new process can use this GPU again.",
    ),
    "NotPermitted": ("this process may not use the GPU", "Run it outside its sandbox."),
    "DeviceRemoved": ("the GPU was unplugged", "Name another device."),
}
_UNFORESEEN = ("it reported an error", "Look the error up in Metal's documentation.")


@dataclass(frozen=True)
class Framework:
    api: Any  # PyObjC's module `Metal`
    objc: Any
    macos: str
    starter: int

    @property
    def major_version(self) -> int:
        return int(self.macos.partition(".")[0])

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        """Command buffers are autoreleased, and with no pool would hold their memory for ever."""
        check_not_forked("Metal", self.starter)
        with self.objc.autorelease_pool():
            yield

    def gpus(self) -> list[Any]:
        """Asking for the default one instead would switch a laptop's display to it."""
        with self.active():
            return sorted(self.api.MTLCopyAllDevices() or (), key=lambda gpu: gpu.isLowPower())

    def finish(self, commands: Any) -> None:
        """Run a command buffer, and wait."""
        commands.commit()
        commands.waitUntilCompleted()
        if commands.status() == self.api.MTLCommandBufferStatusCompleted:
            return
        error = commands.error()
        known = {getattr(self.api, f"MTLCommandBufferError{k}"): v for k, v in _MEANINGS.items()}
        meaning, remedy = known.get(error.code(), _UNFORESEEN) if error else _UNFORESEEN
        cause, source = f"Metal cannot go on: {meaning}", described(error)
        feature = "memory" if remedy == FREE_MEMORY else "a working GPU"
        raise Refusal(cause, calling_line(), remedy, feature=feature, source=source)


def described(error: Any) -> str:
    return "it gave no reason" if error is None else str(error.localizedDescription())


@functools.cache
def started() -> Framework:
    if not (macos := platform.mac_ver()[0]):
        raise _missing("Metal is only on macOS", "Name another device.", "Python's platform module")
    try:
        api, objc = map(importlib.import_module, ("Metal", "objc"))
    except ImportError as error:
        remedy = "Install it with: pip install 'surak[metal]'"
        raise _missing("PyObjC is not installed", remedy, str(error)) from None
    found = Framework(api, objc, macos, os.getpid())
    if found.major_version < _OLDEST:
        remedy = f"Update to macOS {_OLDEST} or later."
        raise _missing(f"this is macOS {macos}", remedy, "Surak's code needs Metal 2.3")
    return found


def _missing(cause: str, remedy: str, source: str) -> Refusal:
    return Refusal(cause, calling_line(), remedy, feature="Metal", kind="tool", source=source)
