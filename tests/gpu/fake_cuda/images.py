"""What a driver learns from the PTX or the cubin that it is given."""

import ctypes
import re
import struct

from surak_models import ptx

_ELF_HEADER = 64


def read(address):
    """A driver is not told an image's size: PTX ends with a zero, and an ELF file tells its own."""
    if ctypes.string_at(address, 4) != b"\x7fELF":
        return Ptx(ctypes.string_at(address).decode())
    header = ctypes.string_at(address, _ELF_HEADER)
    segments, sections, _, _, *tables = struct.unpack_from("QQI5H", header, 32)
    ends = segments + tables[0] * tables[1], sections + tables[2] * tables[3]
    return Cubin(ctypes.string_at(address, max(ends)))


class Ptx:
    def __init__(self, text):
        self.text = text
        self.version = re.search(r"^\.version (\d+\.\d+)", text, re.MULTILINE)[1]
        self.sm = int(re.search(r"^\.target sm_(\d+)", text, re.MULTILINE)[1])

    def compile(self):
        self.module = ptx.parse(self.text)

    def runs_on(self, sm):
        return self.sm <= sm

    def has(self, name):
        return name in self.module.entries

    def shared_bytes(self, name):
        return self.module.entries[name].shared_bytes

    def most_threads(self, name):
        return self.module.entries[name].max_threads

    def parameter_sizes(self, name):
        return [parameter.size for parameter in self.module.entries[name].parameters]


class Cubin:
    """It can be loaded, and never run, so its functions' needs are not read."""

    def __init__(self, data):
        self.data = data
        (flags,) = struct.unpack_from("I", data, 48)
        self.sm = flags >> 8 & 0xFF if data[8] >= 8 else flags & 0xFF  # moved in CUDA 13's ABI

    def runs_on(self, sm):
        return self.sm // 10 == sm // 10 and self.sm <= sm

    def has(self, name):
        return f"\0.text.{name}\0".encode() in self.data

    def shared_bytes(self, name):
        return 0

    def most_threads(self, name):
        return 1024
