"""The errors of CUDA's and HIP's drivers, and those that all drivers share, in a user's terms.

Each is a `Refusal`. None is a `KernelFault`, which only a kernel's own checks report.
"""

import os
import re

from surak.errors import Refusal
from surak.position import calling_line

FREE_MEMORY = (
    "Use smaller arrays, let go of vectors that are no longer needed, or end other programs that"
    " hold the device's memory."
)
_RESTART = "Only a new process can use this GPU again."
_SPAWN = 'Start workers with multiprocessing\'s "spawn" method, or fork before any use of a GPU.'
_UPDATE = "Update the GPU's driver, and restart the machine."
_CRASH = (
    "a kernel crashed it, in this launch or an earlier one",
    f"{_RESTART} If no native code or other library is to blame, please report a fault in Surak.",
)
_OLD = ("its driver is too old for this code", _UPDATE)
_BROKEN = ("its driver is not properly installed", _UPDATE)

_MEANINGS = {
    "OutOfMemory": ("it is out of memory", FREE_MEMORY),
    "NoDevice": (
        "the driver finds no GPU",
        "Check the GPU's driver, access to its files in /dev, and any *_VISIBLE_DEVICES setting.",
    ),
    "NotInitialized": ("its driver did not start, as happens after a fork", _SPAWN),
    "DeviceUnavailable": (
        "it is closed to this process",
        "End the program that holds it, or change its compute mode.",
    ),
    "LaunchTimeout": (
        "the display's watchdog ended a kernel that ran too long",
        f"{_RESTART} Split the work into shorter launches, or use a GPU with no display.",
    ),
    "LaunchOutOfResources": ("a block needs more registers than it has", "Use a smaller block."),
    "EccUncorrectable": ("its memory is faulty", f"{_RESTART} Have the hardware checked."),
    **dict.fromkeys(("IllegalAddress", "MisalignedAddress", "InvalidAddressSpace"), _CRASH),
    **dict.fromkeys(("IllegalInstruction", "InvalidPc", "HardwareStackError"), _CRASH),
    **dict.fromkeys(("LaunchFailed", "LaunchFailure", "Assert"), _CRASH),
    **dict.fromkeys(("UnsupportedPtxVersion", "InsufficientDriver"), _OLD),
    **dict.fromkeys(("StubLibrary", "SystemDriverMismatch", "JitCompilerNotFound"), _BROKEN),
}
_BY_LETTERS = {name.lower(): meaning for name, meaning in _MEANINGS.items()}
_UNFORESEEN = ("its driver reported an error", "Look the error up in the driver's manual.")


def refusal(vendor: str, call: str, error: str) -> Refusal:
    """`error` is spelled as its vendor does: CUDA_ERROR_OUT_OF_MEMORY, or hipErrorOutOfMemory."""
    letters = re.sub("^(cuda|hip)error", "", error.replace("_", "").lower())
    meaning, remedy = _BY_LETTERS.get(letters, _UNFORESEEN)
    return Refusal(
        f"{vendor} cannot go on: {meaning} ({call}: {error})",
        calling_line(),
        remedy,
        feature="memory" if letters == "outofmemory" else f"a working {vendor} device",
        kind="tool" if (meaning, remedy) in (_OLD, _BROKEN) else "device",
        source=f"{call}: {error}",
    )


class allocating:
    """Says how much was asked for, if memory runs out within.

    With a generator, the refusal would take a line of `contextlib` for the user's.
    """

    def __init__(self, device: str, size: int) -> None:
        self._device, self._size = device, size

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, MemoryError):
            raise no_memory(self._device, self._size, "the host's allocator") from None
        if isinstance(error, Refusal) and error.feature == "memory":
            raise no_memory(self._device, self._size, error.source) from None


def no_memory(device: str, size: int, source: str) -> Refusal:
    cause = f"{device} is out of memory, and cannot provide {size:,} bytes"
    return Refusal(cause, calling_line(), FREE_MEMORY, feature="memory", source=source)


def check_not_forked(vendor: str, starter: int) -> None:
    """A driver's threads and locks do not survive a fork, so a call in the child may hang."""
    if os.getpid() != starter:
        cause = f"{vendor} cannot be used in a process that was forked after its first use"
        raise Refusal(
            cause,
            calling_line(),
            _SPAWN,
            feature="use after a fork",
            kind="policy",
            source="a driver's threads and locks do not survive a fork",
        )
