"""One variant of a kernel, compiled and loaded."""

import ctypes
import functools
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from surak import debug
from surak.analysis import accesses
from surak.drivers.base import Cached
from surak.drivers.cpu import entry, jit, pool
from surak.errors import CompileError, Error, Refusal
from surak.ir import messages
from surak.ir import nodes as ir
from surak.ir.geometry import Geometry
from surak.ir.variant import Variant
from surak.targets.llvm import Source, abi
from surak.targets.llvm.module import native_definition

_OPTIMISATION_LEVEL = 2


class Program:
    def __init__(self, kernel: ir.Kernel, variant: Variant, cached: Cached) -> None:
        _prepare(cached)
        self._source = Source(kernel, variant, jit.host().machine)
        description = f"{jit.host()} {entry.HEADER}\n{self._source.description()}"
        code = cached(description, self._build)
        with debug.stage(kernel.name, "loading"):
            self._library = jit.Library(code)
        self._entry = entry.PROTOTYPE(self._library.address("surak.entry"))
        self._messages = self._source.messages

    def _build(self) -> bytes:
        name, module = self._source.kernel.name, self._source.module()
        for function in accesses.native_code(self._source.kernel):
            _check_native_code(function)
        entry.add_entry(module, self._source)
        debug.dump(name, "vector code", module.text)
        with debug.stage(name, "LLVM"):
            return jit.object_code(module.text(), _OPTIMISATION_LEVEL, self._source.is_chain)

    def shortcut(self, args: tuple[Any, ...], geometry: Geometry, checked: int = 0) -> bool:
        outcome = self._entry(args, geometry.packed, self._messages, checked)
        if type(outcome) is bytes:
            raise self._fault(outcome, geometry)
        return bool(outcome)

    def run(self, geometry: Geometry, args: Sequence[Any]) -> None:
        self.shortcut(tuple(args), geometry, checked=1)

    def _fault(self, record: bytes, geometry: Geometry) -> Error:
        kernel = self._source.kernel
        number, *global_idx = np.frombuffer(record, np.int64, abi.RECORD_HEAD).tolist()
        if number == abi.OUT_OF_MEMORY:
            cause = f"there is not enough memory for the local arrays of {kernel.name}"
            return Refusal(
                cause,
                kernel.pos,
                "Use smaller local arrays, or smaller blocks.",
                feature="memory",
                kind="device",
                source="an allocation that failed",
            )
        message = self._messages[number]
        values = _unpack(message, record[8 * abi.RECORD_HEAD :])
        thread = messages.thread_name(global_idx, geometry.extent, geometry.block)
        return messages.fault(kernel.name, message, values, thread)


def _check_native_code(function: ir.Function) -> None:
    text = native_definition(function, "native")
    if text is not None and (problem := jit.syntax_error(text)):
        raise CompileError(
            f"LLVM rejects the native code of `{function.name}`: {problem}",
            function.pos,
            "Write the body of one function. Its parameters have the helper's names, as in %x.",
        )


def _unpack(message: ir.Message, words: bytes) -> list[Any]:
    return [np.frombuffer(words, t.dtype, 1, 8 * k)[0] for k, t in enumerate(message.types)]


def _print(table: list[ir.Message], number: int, words: int) -> None:
    message = table[number]
    values = _unpack(message, ctypes.string_at(words, 8 * len(message.types)))
    sys.stdout.write(messages.render(message, values))


_PRINT = ctypes.CFUNCTYPE(None, ctypes.py_object, ctypes.c_int64, ctypes.c_void_p)(_print)


@functools.cache
def _prepare(cached: Cached) -> None:
    """Load what every program links against, once."""
    jit.host()
    jit.provide({**entry.symbols(), "surak.print": ctypes.cast(_PRINT, ctypes.c_void_p).value or 0})
    with debug.stage("cpu", "loading the pool"):
        pool.load(cached)
