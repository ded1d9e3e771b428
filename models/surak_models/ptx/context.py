"""What a running thread can reach."""

from dataclasses import dataclass, field

from surak_models.ptx.errors import AccessError
from surak_models.ptx.memory import GLOBAL_SHIFT, Memory, Regions, locate
from surak_models.ptx.numbers import WINDOWS
from surak_models.ptx.program import Module, Variable

_SPACES = {start >> GLOBAL_SHIFT: space for space, start in WINDOWS.items()}


@dataclass(slots=True)
class Launch:
    module: Module
    memory: Memory
    steps_left: int
    has_nc: bool
    """Whether it may run ld.global.nc, so that the two sets of bytes must be kept."""
    addresses: dict[Variable, int] = field(default_factory=dict)
    written: set[int] = field(default_factory=set)
    read_nc: set[int] = field(default_factory=set)

    def note(self, address: int, size: int, writes: bool) -> None:
        """Records a write to global memory, or an ld.global.nc."""
        mine, other = (self.written, self.read_nc) if writes else (self.read_nc, self.written)
        touched = range(address, address + size)
        if not other.isdisjoint(touched):
            raise AccessError(f"the launch both writes {address:#x} and reads it by ld.global.nc")
        mine.update(touched)


@dataclass(eq=False, slots=True)
class Thread:
    launch: Launch
    specials: dict[str, int]
    spaces: dict[str, Regions]
    depth: int = 0

    def __str__(self) -> str:
        thread, block = (
            tuple(self.specials[f"%{name}.{axis}"] for axis in "xyz") for name in ("tid", "ctaid")
        )
        return f"thread {thread} of block {block}"

    def reach(self, space: str, address: int, size: int, use: str) -> tuple[bytearray, int, str]:
        """The bytes, the offset and the space of an access: a read, nc, write or atomic."""
        if space == "generic":
            space = _SPACES.get(address >> GLOBAL_SHIFT, "global")
            address -= WINDOWS.get(space, 0)
        data, offset = locate(self.spaces[space], space, address, size)
        if address % size:
            raise AccessError(f"misaligned: {size} bytes at {address:#x} in {space} memory")
        if use != "read":
            if space == "const" or (space == "local" and use == "atomic"):
                raise AccessError(f"{space} memory allows no {use}")
            if space == "global" and self.launch.has_nc:
                self.launch.note(address, size, writes=use != "nc")
        return data, offset, space
