"""One variant of a kernel, compiled and loaded."""

import ctypes
import functools
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from surak import debug, forking, limits
from surak.analysis import accesses
from surak.drivers.base import Cached
from surak.drivers.cpu import entry, jit, pool
from surak.errors import CompileError, Error, LaunchError, Refusal
from surak.ir import messages
from surak.ir import nodes as ir
from surak.ir.geometry import Geometry
from surak.ir.variant import Variant
from surak.position import DEFERRED
from surak.targets.llvm import Source, abi
from surak.targets.llvm.module import native_definition

_OPTIMISATION_LEVEL = 2
_STREAM_PATIENCE = 1.0  # seconds


class Program:
    def __init__(
        self, kernel: ir.Kernel, variant: Variant, cached: Cached, is_watchful: bool = False
    ) -> None:
        _prepare(cached)
        self._source = Source(kernel, variant, jit.host().machine, is_watchful)
        self._load_watchful = functools.partial(Program, kernel, variant, cached, True)
        description = f"{jit.host()} {entry.HEADER}\n{self._source.description()}"
        code = cached(description, self._build)
        with debug.stage(kernel.name, "loading"):
            self._library = jit.Library(code)
        self._entry = entry.PROTOTYPE(self._library.address("surak.entry"))
        self._messages = self._source.messages
        self._printer = functools.partial(_print, self._messages)

    def _build(self) -> bytes:
        name, module = self._source.kernel.name, self._source.module()
        for function in accesses.native_code(self._source.kernel):
            _check_native_code(function)
        entry.add_entry(module, self._source)
        debug.dump(name, "vector code", module.text)
        with debug.stage(name, "LLVM"):
            return jit.object_code(module.text(), _OPTIMISATION_LEVEL, self._source.is_chain)

    def shortcut(self, args: tuple[Any, ...], geometry: Geometry, checked: int = 0) -> bool:
        outcome = self._entry(args, geometry.packed, self._printer, checked)
        if type(outcome) is bytes:
            raise self._fault(outcome, geometry)
        if outcome == entry.NOT_BRIEF:
            return self._watchful.shortcut(args, geometry, checked)
        return bool(outcome)

    @forking.lazy
    def _watchful(self) -> "Program":
        """A stream may have to do without the lock, whose holder may be waiting for that stream."""
        is_held = forking.COMPILING.acquire(timeout=_STREAM_PATIENCE if DEFERRED.get() else -1)
        try:
            with limits.room_to_recurse():
                return self._load_watchful()
        finally:
            if is_held:
                forking.COMPILING.release()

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
        if number == pool.FORKED:
            cause = f"the process forked while it ran {kernel.name}, and this child has only a part"
            return LaunchError(cause, kernel.pos, "In the child, launch it again.")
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


@functools.cache
def _prepare(cached: Cached) -> None:
    """Load what every program links against, once."""
    jit.host()
    jit.provide(entry.symbols())
    with debug.stage("cpu", "loading the pool"):
        pool.load(cached)
