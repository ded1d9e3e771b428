"""Memory, as regions with wide gaps between them, so that a stray access finds nothing."""

import itertools
import threading
from typing import NamedTuple, TypeAlias
from weakref import WeakKeyDictionary

from surak_models.ptx.errors import AccessError
from surak_models.ptx.numbers import junk
from surak_models.ptx.program import Variable

GLOBAL_SHIFT, SHORT_SHIFT = 40, 20
"""An address's bits above these pick its region: in global memory, and in the other spaces."""


class Region(NamedTuple):
    start: int
    data: bytearray


Regions: TypeAlias = dict[int, Region]


def place(regions: Regions, alignment: int, data: bytearray) -> int:
    """Adds a region to shared, local or const memory, aligned no better than it has to be."""
    key = len(regions) + 1
    start = (key << SHORT_SHIFT) + alignment
    if alignment + len(data) > 1 << SHORT_SHIFT or start >> 31:
        raise AccessError("there is too much shared, local or const memory")
    regions[key] = Region(start, data)
    return start


def initial(variable: Variable) -> bytearray:
    """What a variable holds at first."""
    if variable.space in ("shared", "local"):
        return junk(variable.size)
    return bytearray(variable.initial.ljust(variable.size, b"\0"))


def locate(regions: Regions, space: str, address: int, size: int) -> tuple[bytearray, int]:
    """The bytes of the region that holds an access, and the offset in them."""
    region = regions.get(address >> (GLOBAL_SHIFT if space == "global" else SHORT_SHIFT))
    if region is None:
        raise AccessError(f"out of bounds: no {space} memory is near {address:#x}")
    start, data = region
    offset = address - start
    if not 0 <= offset <= len(data) - size or size < 0:
        raise AccessError(
            f"out of bounds: {size} bytes at offset {offset} in {len(data)} bytes of {space} memory"
        )
    return data, offset


class Memory:
    """A device's global memory. Several Python threads may use it, and launch on it, at once."""

    def __init__(self) -> None:
        self.regions: Regions = {}
        self.lock = threading.RLock()
        self._keys = itertools.count(16)  # those below are for the generic windows
        self._variables: WeakKeyDictionary[Variable, int] = WeakKeyDictionary()

    def allocate(self, size: int) -> int:
        """The address of `size` bytes of junk. No address is given out twice."""
        if size < 0:
            raise AccessError(f"cannot allocate {size} bytes")
        with self.lock:
            key = next(self._keys)
            # It starts just short of a carry into the high word, which a 32-bit sum would lose.
            start = (key << GLOBAL_SHIFT) + (1 << GLOBAL_SHIFT - 1) - 256
            self.regions[key] = Region(start, junk(size))
        return start

    def free(self, address: int) -> None:
        with self.lock:
            region = self.regions.get(address >> GLOBAL_SHIFT)
            if region is None or region.start != address:
                raise AccessError(f"{address:#x} is not the start of a live allocation")
            del self.regions[address >> GLOBAL_SHIFT]

    def write(self, address: int, data: bytes | bytearray | memoryview) -> None:
        data = bytes(data)
        held, offset = locate(self.regions, "global", address, len(data))
        held[offset : offset + len(data)] = data

    def read(self, address: int, size: int) -> bytes:
        held, offset = locate(self.regions, "global", address, size)
        return bytes(held[offset : offset + size])

    def address_of(self, variable: Variable) -> int:
        """Where a module's `.global` variable is. It keeps its value from launch to launch."""
        with self.lock:
            if variable not in self._variables:
                self._variables[variable] = self.allocate(variable.size)
                self.write(self._variables[variable], initial(variable))
            return self._variables[variable]
