"""The part of a `Backend` that is the same for each language that the shim runs."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from surak.drivers.base import Cached, DeviceInfo
from surak.drivers.gpu import troubles
from surak.drivers.gpu.backend import Bytes, Limits
from surak.drivers.gpu.compiling import blaming
from surak.features import Answer, Feature, everything
from surak.ir.layout import round_up
from surak.ir.nodes import Dims, Kernel
from surak.ir.variant import Variant
from surak.targets import cfamily
from surak.targets.gpu import Code
from surak_conformance.shim import running


@dataclass(frozen=True)
class Shim(ABC):
    """A buffer is host memory."""

    name: str
    description: str
    dialect: cfamily.Dialect
    most: Limits

    def info(self) -> DeviceInfo:
        return DeviceInfo(self.name, self.description, True, self.dialect.traits.subgroup_size)

    def limits(self) -> Limits:
        return self.most

    def answers(self) -> Mapping[Feature, Answer]:
        return {**everything("the C++ shim has it"), **self.dialect.lacks}

    def driver(self) -> str:
        return f"{self.description}, {running.compiler()}"

    def emit(self, kernel: Kernel, variant: Variant) -> Code:
        return cfamily.emit(kernel, variant, self.dialect)

    def active(self) -> contextlib.AbstractContextManager[object]:
        return contextlib.nullcontext()

    def load(self, code: Code, cached: Cached) -> Any:
        with blaming(code.kernel, self.dialect.traits.name):
            return self._compiled(code)

    def allocate(self, size: int) -> Bytes:
        with troubles.allocating(self.name, size):
            return np.zeros(round_up(size, 4), np.uint8)

    def upload(self, data: Bytes) -> Bytes:
        buffer = self.allocate(len(data))
        buffer[: len(data)] = data
        return buffer

    def download(self, buffer: Bytes, into: Bytes) -> None:
        into[:] = buffer[: len(into)]

    def copy(self, source: Bytes, start: int, target: Bytes, at: int, size: int) -> None:
        target[at : at + size] = source[start : start + size]

    def release(self, buffer: Bytes) -> None:  # noqa: B027
        """Its memory goes with the last reference."""

    @abstractmethod
    def launch(
        self,
        function: Any,
        grid: Dims,
        block: Dims,
        dynamic_shared_bytes: int,
        arguments: Sequence[Any],
    ) -> None: ...

    @abstractmethod
    def _compiled(self, code: Code) -> Any: ...
