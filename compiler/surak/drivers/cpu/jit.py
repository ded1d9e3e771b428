"""Compiling LLVM IR for this machine, and loading the result."""

import functools
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from surak.targets.llvm import Machine
from surak.targets.llvm.module import PROBES

# The loader reserves a library's memory in advance, but overlooks the table of addresses that calls
# out of it need. With something writable in the library, the rest of that page holds the table.
_WRITABLE = "@surak.writable = global i64 1\n"


@dataclass(frozen=True)
class Host:
    triple: str
    name: str
    features: str
    machine: Machine
    llvmlite: str = llvmlite.__version__

    @classmethod
    def of(cls, triple: str, name: str, features: str) -> "Host":
        """Every AArch64 has NEON and converts f16, whether or not LLVM can list its features."""
        has = features.split(",")
        if _architecture(triple) == "aarch64":
            return cls(triple, name, features, Machine(16, 32, True))
        vector_bytes = 64 if "+avx512f" in has else 32 if "+avx" in has else 16
        registers = 32 if vector_bytes == 64 else 16
        machine = Machine(vector_bytes, registers, "+f16c" in has, name.startswith("znver"))
        return cls(triple, name, features, machine)

    @property
    def architecture(self) -> str:
        return _architecture(self.triple)

    @property
    def is_windows(self) -> bool:
        return "-windows" in self.triple


def _architecture(triple: str) -> str:
    return "aarch64" if triple.startswith("arm64") else triple.partition("-")[0]


@functools.cache
def host() -> Host:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot tell on some systems, and the processor's name must do
        features = ""
    return Host.of(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)


def _target_machine(level: int) -> Any:
    here = host()
    # Position-independent code reaches its constants directly, where the JIT's default goes
    # through a 64-bit address each time.
    model = {"reloc": "pic", "codemodel": "small"} if "-linux" in here.triple else {"jit": True}
    target = llvm.Target.from_triple(here.triple)
    return target.create_target_machine(here.name, here.features, level, **model)


@contextmanager
def optimised(text: str, level: int) -> Iterator[tuple[Any, Any]]:
    """The parsed and optimised module, and the target machine that it is for."""
    if host().is_windows:  # it always probes, and LLVM would take this for a function's name
        text = text.replace(PROBES, "")
    with (
        _target_machine(level) as machine,
        llvm.create_context() as context,
        llvm.parse_assembly(text + _WRITABLE, context) as module,
    ):
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        module.verify()
        if level:
            tuning = llvm.create_pipeline_tuning_options(speed_level=level)
            tuning.loop_vectorization = tuning.slp_vectorization = False
            with llvm.create_pass_builder(machine, tuning) as passes:
                with passes.getModulePassManager() as manager:
                    manager.run(module, passes)
        yield module, machine


@contextmanager
def interleaving(is_wanted: bool) -> Iterator[None]:
    """Short of registers for a chain's constants, LLVM would finish one register's work at a time.

    It has no such setting for one function. This one is the process's, so it is put back.
    """
    if is_wanted:
        llvm.set_option("surak", "-misched-regpressure=false")
    try:
        yield
    finally:
        if is_wanted:
            llvm.set_option("surak", "-misched-regpressure=true")


def object_code(text: str, level: int, interleaves: bool = False) -> bytes:
    with optimised(text, level) as (module, machine), interleaving(interleaves):
        code: bytes = machine.emit_object(module)
    return code


def syntax_error(text: str) -> str | None:
    """What LLVM has against a module, if anything."""
    try:
        with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
            module.verify()
    except RuntimeError as error:
        return str(error).strip()
    return None


def provide(symbols: Mapping[str, int]) -> None:
    """Make addresses known, by name, to all code that is loaded from now on."""
    for name, address in symbols.items():
        llvm.add_symbol(name, address)


_unused: list[Any] = []


class Library:
    """Loaded object code, which stays in memory for as long as this object does."""

    def __init__(self, code: bytes) -> None:
        with suppress(IndexError):
            while True:
                _unused.pop().close()
        empty = llvm.parse_assembly("")
        self._engine = llvm.create_mcjit_compiler(empty, _target_machine(0), use_lmm=True)
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._engine.finalize_object()
        # Unloading waits for the next load, so that LLVM is entered only while compiling, and
        # never by the garbage collector in one thread as another forks.
        weakref.finalize(self, _unused.append, self._engine).atexit = False

    def address(self, name: str) -> int:
        address: int = self._engine.get_function_address(name)
        return address
