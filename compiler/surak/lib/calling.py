"""How every function of the library takes arrays, picks its device and gives its result.

A function makes one `Call`, reads its inputs through it, and launches with `device=call.device`:

    call = Call("doubled", device, out)
    x = call.input("x", x, kinds="iuf")
    result = call.output(x.shape, element_of(x))
    double.over(len(x))(x, result, device=call.device)
    return call.finish(result)
"""

import math
import operator
import os
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

import surak as sk
from surak.errors import CompileError, Error, LaunchError
from surak.lang.functions import Helper
from surak.position import calling_line
from surak.runtime import interop, overlap, placement
from surak.runtime.vector import Vector, element_of, held

__all__ = ["MOST_ELEMENTS", "Call", "Data", "Device", "blocks", "element_of"]

Data: TypeAlias = NDArray[Any] | Vector
Device: TypeAlias = str | sk.DeviceInfo | None

_KINDS = {"b": "bools", "i": "integers", "u": "integers", "f": "floats", "V": "records"}
MOST_ELEMENTS = 2**31 - 1


def blocks(length: int, size: int) -> int:
    """How many blocks of `size` cover `length`. A grid is never empty, so at least 1."""
    return max(1, -(-length // size))


class Call:
    """One call of a library function. Give it every input before asking for anything else."""

    def __init__(self, function: str, device: Device, out: object = None) -> None:
        self._function = function
        self._requested = device
        self._device = ""
        self._given_out = out
        self._out = None if out is None else self._array("out", out)
        self._inputs: dict[str, Data] = {}

    def error(self, problem: str, remedy: str) -> LaunchError:
        """Bad input, at the user's line."""
        return LaunchError(f"{self._function}: {problem}", calling_line(), remedy)

    def misfit(
        self, name: str, helper: Helper[..., Any], error: CompileError, remedy: str
    ) -> Error:
        """For a kernel that does not compile with a helper that the user gave.

        An error in the helper's own lines stands. One in the library's is the fault of this call.
        """
        if os.path.dirname(error.file or "") != os.path.dirname(__file__):
            return error
        cause = f"{self._function}: `{name}` does not suit these elements: {error.cause}"
        return LaunchError(cause, [(calling_line(), ""), (helper.definition.pos, "")], remedy)

    def input(
        self, name: str, thing: object, axes: int | tuple[int, ...] = 1, kinds: str = "biufV"
    ) -> Data:
        """An array to read, with no copy. `kinds` are NumPy's letters for the allowed dtypes."""
        array = self._array(name, thing)
        ranks = (axes,) if isinstance(axes, int) else axes
        if len(array.shape) not in ranks:
            allowed = " or ".join(f"{rank}-D" for rank in ranks)
            problem = f"`{name}` has the shape {array.shape}, and must be {allowed}"
            raise self.error(problem, "Reshape it.")
        if array.dtype.kind not in kinds:
            allowed = " or ".join(dict.fromkeys(_KINDS[kind] for kind in kinds))
            problem = f"`{name}` holds {array.dtype}, and must hold {allowed}"
            raise self.error(problem, "Convert it with .astype.")
        if not array.dtype.isnative or array.dtype.type is np.longdouble:
            problem = f"`{name}` holds {array.dtype}, which is no type of a kernel's"
            raise self.error(problem, "Convert it with .astype.")
        if math.prod(array.shape) > MOST_ELEMENTS:
            raise self.error(f"`{name}` has over 2**31 - 1 elements", "Take it in pieces.")
        self._inputs[name] = array
        return array

    def element(self, name: str) -> Any:
        """The Python name of an input's element type."""
        array = self._inputs[name]
        if isinstance(array, np.ndarray) and array.dtype.kind == "V":
            problem = f"`{name}` is a structured array, whose record is not known"
            raise self.error(problem, f"Name it, as in sk.vector({name}, dtype=Particle).")
        return element_of(array)

    def count(self, name: str, thing: Any, least: int = 0, most: int = MOST_ELEMENTS) -> int:
        """An integer argument."""
        if isinstance(thing, int | np.integer) and not isinstance(thing, bool):
            if least <= (value := operator.index(thing)) <= most:
                return value
        remedy = f"Give an integer from {least} to {most}."
        raise self.error(f"`{name}` cannot be {thing!r}", remedy)

    @property
    def device(self) -> str:
        """Where every launch of this call runs."""
        if not self._device:
            arrays = *self._inputs.values(), self._out
            self._device = placement.device_for(arrays, self._requested)
        return self._device

    @property
    def is_cpu(self) -> bool:
        """Whether threads are lanes of a vector, for which a kernel may be shaped differently."""
        return self.device == "cpu"

    def resident(self, array: Data, element: Any = None) -> Data:
        """An input that several launches read, so that it is uploaded only once. It may be a copy.

        A structured array needs its `element`.
        """
        is_at_hand = isinstance(array, Vector) or placement.backend_of(self.device) is None
        return array if is_at_hand else sk.vector(array, element)

    def scratch(self, shape: int | tuple[int, ...], element: Any) -> Vector:
        """Zeros that stay on the device."""
        return sk.zeros(shape, element, device=self.device)

    def output(self, shape: int | tuple[int, ...], element: Any) -> Data:
        """The array for the result: `out`, with whatever it holds, or else new zeros."""
        if (out := self._out) is None:
            return self.scratch(shape, element)
        shape, dtype = (shape,) if isinstance(shape, int) else shape, sk.dtype(element)
        if out.shape != shape or out.dtype != dtype:
            problem = f"`out` is {out.shape} of {out.dtype}, but the result is {shape} of {dtype}"
            raise self.error(problem, "Give an array like the result, or leave `out` out.")
        if isinstance(out, np.ndarray) and not out.flags.writeable:
            raise self.error("`out` is read-only", "Give a copy, or leave `out` out.")
        for name, array in self._inputs.items():
            if overlap.overlap(held(out), held(array)):
                problem = f"`out` shares memory with `{name}`, and inputs are never changed"
                raise self.error(problem, "Give a separate array, or leave `out` out.")
        return out

    def finish(self, result: Data) -> Any:
        """What the user gets: `out` as it was given, or else as `given_back` says."""
        return self.given_back(result) if self._out is None else self._given_out

    def given_back(self, result: Data) -> Any:
        """A vector, left on the device, if an input was one, and otherwise a NumPy array."""
        stays = any(isinstance(array, Vector) for array in self._inputs.values())
        if stays or not isinstance(result, Vector):
            return result
        return result.to("cpu").numpy()  # which frees the device's memory

    def _array(self, name: str, thing: object) -> Data:
        array = interop.as_array(thing)
        if array is None or interop.is_masked(array):
            problem = f"`{name}` must be an array, not {type(thing).__name__}"
            raise self.error(problem, "Make one with np.asarray, or with sk.vector.")
        return array
