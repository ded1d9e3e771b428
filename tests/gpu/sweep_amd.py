"""Reading an AMD code object: its kernels' instructions, and how each treats subnormals."""

import ctypes
import json
import struct
import subprocess
import sys
from ctypes import CFUNCTYPE, byref, c_char_p, c_uint64, c_void_p

_SYMBOL_TABLE, _FUNCTION = 2, 2
_MODES_OFFSET = 48  # of COMPUTE_PGM_RSRC1, in a kernel's descriptor


def _symbols(code):
    """The type and the bytes of each symbol of a 64-bit ELF file, by name."""
    (start,), (count,) = struct.unpack_from("<Q", code, 40), struct.unpack_from("<H", code, 60)
    sections = [struct.unpack_from("<4xI8xQQQI", code, start + 64 * k) for k in range(count)]
    ((_, _, table, size, names),) = (s for s in sections if s[0] == _SYMBOL_TABLE)
    found = {}
    for name, info, home, address, length in struct.iter_unpack("<IBxHQQ", code[table:][:size]):
        if length and home < count:
            _, base, offset, _, _ = sections[home]
            text = code[sections[names][2] + name :].partition(b"\0")[0].decode()
            found[text] = info & 15, code[offset + address - base :][:length]
    return found


def float_modes(code, entry):
    """LLVM's AMDGPU guide names these fields. 0 rounds to even, and 3 keeps all subnormals."""
    (word,) = struct.unpack_from("<I", _symbols(code)[f"{entry}.kd"][1], _MODES_OFFSET)
    fields = ("round_32", "round_16_64", "denorm_32", "denorm_16_64")
    return {name: word >> 12 + 2 * k & 3 for k, name in enumerate(fields)}


def opcodes(code, chip):
    """Those of each function, by its name. A `v_dual` instruction gives both of its own."""
    from surak.drivers.hip import rocm

    # In another process, since AMD's Clang may clash with that of an OpenCL driver.
    command = [sys.executable, "-I", "-S", __file__, rocm.compiler_files()[1], chip]
    return json.loads(subprocess.run(command, input=code, capture_output=True, check=True).stdout)


def _opcodes(code, manager, chip):
    functions = {n: data for n, (kind, data) in _symbols(code).items() if kind == _FUNCTION}
    return {
        name: [
            half.split()[0]
            for line in _disassemble(data, manager, chip)
            for half in line.split("::")
        ]
        for name, data in functions.items()
    }


def _disassemble(data, manager, chip):
    lines = []

    @CFUNCTYPE(c_uint64, c_uint64, c_void_p, c_uint64, c_void_p)
    def read(address, into, size, _):
        part = data[address : address + size]
        ctypes.memmove(into, part, len(part))
        return len(part)

    show = CFUNCTYPE(None, c_char_p, c_void_p)(lambda line, _: lines.append(line.decode()))
    ignore = CFUNCTYPE(None, c_uint64, c_void_p)(lambda address, _: None)
    isa, info, size, at = f"amdgcn-amd-amdhsa--{chip}".encode(), c_uint64(), c_uint64(), 0
    assert not manager.amd_comgr_create_disassembly_info(isa, read, show, ignore, byref(info))
    try:
        while at < len(data):
            status = manager.amd_comgr_disassemble_instruction(
                info, c_uint64(at), None, byref(size)
            )
            assert not status, f"byte {at} starts no instruction of {chip}"
            at += size.value
    finally:
        manager.amd_comgr_destroy_disassembly_info(info)
    return lines


if __name__ == "__main__":
    print(json.dumps(_opcodes(sys.stdin.buffer.read(), ctypes.CDLL(sys.argv[1]), sys.argv[2])))
