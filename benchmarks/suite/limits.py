"""What the host can do at most: loops in LLVM IR that owe nothing to Surak, on every core."""

import ctypes
import threading
from collections.abc import Callable
from time import perf_counter

import llvmlite.binding as llvm
import numpy as np

from benchmarks.contenders import Failure
from benchmarks.machine import usable_cores

_VECTOR = "<16 x float>"
_CHAINS = (6, 12)  # of 16 lanes. Six fill AVX2's registers, and AVX-512 needs more to stay busy.
_Loop = Callable[[int, int, int, int], None]  # three addresses and a count


def _loop(name: str, body: str, before: str = "", after: str = "") -> str:
    return f"""
    define void @{name}(ptr %x, ptr %y, ptr %out, i64 %count) "min-legal-vector-width"="512" {{
    entry:
      {before}
      br label %loop
    loop:
      %i = phi i64 [0, %entry], [%next, %loop]
      {body}
      %next = add i64 %i, 1
      %more = icmp ult i64 %next, %count
      br i1 %more, label %loop, label %done
    done:
      {after}
      fence seq_cst
      ret void
    }}"""


def _load(array: str) -> str:
    return f"""
      %{array}.at = getelementptr {_VECTOR}, ptr %{array}, i64 %i
      %{array}.i = load {_VECTOR}, ptr %{array}.at"""


def _store(value: str, hint: str) -> str:
    return f"""
      %out.at = getelementptr {_VECTOR}, ptr %out, i64 %i
      store {_VECTOR} {value}, ptr %out.at{hint}"""


def _reading() -> str:
    body = f"""%sum = phi {_VECTOR} [zeroinitializer, %entry], [%new, %loop]{_load("x")}{_load("y")}
      %both = fadd {_VECTOR} %x.i, %y.i
      %new = fadd {_VECTOR} %sum, %both"""
    return _loop("read", body, after=f"store {_VECTOR} %new, ptr %out")


def _writing(stores: str, hint: str) -> str:
    triad = f"""{_load("x")}{_load("y")}
      %scaled = fmul {_VECTOR} %y.i, splat (float 3.0)
      %sum = fadd {_VECTOR} %x.i, %scaled{_store("%sum", hint)}"""
    copy = _load("x") + _store("%x.i", hint)
    return _loop(f"copy.{stores}", copy) + _loop(f"triad.{stores}", triad)


def _multiplying(chains: int) -> str:
    """Each chain counts its steps, by adding one times one, from a start of its own."""
    starts, steps, ends = [], [], []
    for c in range(chains):
        starts.append(f"%a{c} = phi {_VECTOR} [splat (float {c}.0), %entry], [%b{c}, %loop]")
        operands = f"{_VECTOR} %one, {_VECTOR} %one, {_VECTOR} %a{c}"
        steps.append(f"%b{c} = call {_VECTOR} @llvm.fmuladd.v16f32({operands})")
        ends.append(f"%at{c} = getelementptr {_VECTOR}, ptr %out, i64 {c}")
        ends.append(f"store {_VECTOR} %b{c}, ptr %at{c}")
    before = f"%one = load {_VECTOR}, ptr %x"
    return _loop(f"fma.{chains}", "\n".join(starts + steps), before, "\n".join(ends))


def _compile() -> llvm.ExecutionEngine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    parts = [_reading(), _writing("plain", ""), _writing("streaming", ", !nontemporal !0")]
    parts += [*map(_multiplying, _CHAINS), "!0 = !{i32 1}"]
    parts.append(f"declare {_VECTOR} @llvm.fmuladd.v16f32({_VECTOR}, {_VECTOR}, {_VECTOR})")
    machine = llvm.Target.from_default_triple().create_target_machine(
        llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten(), opt=3, jit=True
    )
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly("\n".join(parts)), machine)
    engine.finalize_object()
    return engine


def aligned(array: np.ndarray, boundary: int = 128) -> np.ndarray:
    """A copy that starts on a cache line, and where OpenCL can use it in place."""
    room = np.empty(array.nbytes + boundary, np.uint8)
    copy = room[-room.ctypes.data % boundary :][: array.nbytes].view(array.dtype)
    copy = copy.reshape(array.shape)
    copy[...] = array
    return copy


class Probes:
    """`rates` has each loop's best so far: bytes a second, or for `fma` float operations."""

    def __init__(self, length: int) -> None:
        self.rates: dict[str, float] = {}
        self._engine, self._cores = _compile(), usable_cores()
        self._vectors = max(length // 16 // self._cores, max(_CHAINS))

    def measure(self, rounds: int) -> None:
        shape, vectors = (self._cores, self._vectors, 16), self._vectors
        arrays = [aligned(np.broadcast_to(np.float32(value), shape)) for value in (1, 2, 0)]
        size, out = arrays[0].nbytes, arrays[2]
        for _ in range(rounds):
            self._time("read", arrays, vectors, 2 * size, out[:, 0], 3 * vectors)
            for stores in ("plain", "streaming"):
                self._time(f"copy.{stores}", arrays, vectors, 2 * size, out[:, -1], 1)
                self._time(f"triad.{stores}", arrays, vectors, 3 * size, out[:, -1], 7)
            for chains in _CHAINS:
                steps = min(4 * vectors, 2**22)
                work = 2 * 16 * chains * steps * self._cores
                self._time(f"fma.{chains}", arrays, steps, work, out[:, 1], steps + 1)

    def _time(
        self, name: str, arrays: list[np.ndarray], count: int, work: int, seen: np.ndarray, due: int
    ) -> None:
        kind = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 3, ctypes.c_int64)
        seconds = self._on_every_core(kind(self._engine.get_function_address(name)), arrays, count)
        if (seen != due).any():
            raise Failure(f"the loop that measures {name} gave {seen.flat[0]}, and not {due}")
        self.rates[name] = max(self.rates.get(name, 0.0), work / seconds)

    def _on_every_core(self, loop: _Loop, arrays: list[np.ndarray], count: int) -> float:
        """From the first thread's start to the last one's end. A foreign call frees the GIL."""
        ready, moments = threading.Barrier(self._cores), []

        def work(core: int) -> None:
            addresses = [array[core].ctypes.data for array in arrays]
            ready.wait()
            start = perf_counter()
            loop(*addresses, count)
            moments.extend((start, perf_counter()))

        threads = [threading.Thread(target=work, args=(core,)) for core in range(self._cores)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        return max(moments) - min(moments)
