"""A whole PTX module: its header, its memory, the routines and the kernel."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from surak import debug
from surak.ir import nodes as ir
from surak.ir.types import U32, U64
from surak.ir.variant import Variant
from surak.targets import gpu
from surak.targets.gpu import atomics, naming
from surak.targets.gpu.form import FREE_BLOCK_THREADS, Lowered
from surak.targets.gpu.memory import ALIGNMENT
from surak.targets.ptx import intrinsics
from surak.targets.ptx.function import Correspondence, Function, passed
from surak.targets.ptx.registers import Value, in_memory

ARCHITECTURES = {
    70: (6, 0),
    72: (6, 1),
    75: (6, 3),
    80: (7, 0),
    86: (7, 1),
    87: (7, 4),
    89: (7, 8),
    90: (7, 8),
    100: (8, 6),
    103: (8, 8),
    110: (9, 0),
    120: (8, 7),
    121: (8, 8),
}
"""The first version of PTX to know each. Every instruction that is used is in them all."""

TRAITS = gpu.Traits(
    name="ptx",
    atomics=atomics.USUAL | {("inc", U32), ("dec", U32)},
    votes_at_barriers=True,
    shuffles_by_offset=True,
    deletes_idle_loops=True,
    is_only_assembled=True,
)
POOL = "surak$pool"


@dataclass(frozen=True, eq=False)
class Ptx(gpu.Code):
    symbols: Mapping[ir.Array | ir.Function, str]  # of declared arrays, and of routines
    correspondences: Mapping[ir.Function | None, Correspondence]  # None is the kernel


def emit(kernel: ir.Kernel, variant: Variant, sm: int = 75) -> Ptx:
    return write(gpu.lower(kernel, variant, TRAITS), sm)


def write(lowered: Lowered, sm: int = 75) -> Ptx:
    with debug.stage(lowered.kernel.name, "PTX"):
        return _Module(lowered).code(sm)


class _Module:
    def __init__(self, lowered: Lowered) -> None:
        self._lowered, self._names = lowered, naming.Names()
        self._files: dict[str, int] = {}
        self._correspondences: dict[ir.Function | None, Correspondence] = {}

    def code(self, sm: int) -> Ptx:
        lowered, entry = self._lowered, naming.entry_name(self._lowered.kernel)
        routines = [line for function in lowered.functions for line in self._routine(function)]
        kernel = self._kernel(entry)
        major, minor = ARCHITECTURES[sm]
        lines = naming.how_to_launch(lowered)
        lines += ["", f".version {major}.{minor}", f".target sm_{sm}", ".address_size 64", ""]
        lines += [f'.file {n} "{naming.printable(file)}"' for file, n in self._files.items()]
        if lowered.pooled:
            lines.append(f".extern .shared .align {ALIGNMENT} .b8 {POOL}[];")
        named: list[ir.Array | ir.Function] = [*lowered.declared, *lowered.functions]
        symbols = {thing: self._names(thing) for thing in named}
        text = "\n".join([*lines, *routines, *kernel, ""])
        return Ptx(text, entry, lowered, symbols, self._correspondences)

    def _function(self, original: ir.Function | None, head: ir.Kernel | ir.Function) -> Function:
        function = Function(self._lowered, self._names, self._file_number)
        self._correspondences[original] = function.correspondence
        function.locate(head.pos)
        return function

    def _file_number(self, file: str) -> int:
        return self._files.setdefault(file, len(self._files) + 1)

    def _kernel(self, entry: str) -> list[str]:
        lowered = self._lowered
        function = self._function(None, lowered.kernel)
        params = [self._parameter(function, param) for param in lowered.kernel.params]
        memory = [self._declared(function, array) for array in lowered.declared]
        for array, offset in lowered.pooled.items():
            pool = function.w.make(U32, "mov.u32", POOL)
            function.w.put("add.u32", function.register(array), pool, function.register(offset))
        function.body(lowered.kernel.body)
        x, y, z = lowered.block or (FREE_BLOCK_THREADS, 1, 1)
        head = [f".visible .entry {entry}(", ",\n".join(params), ")", f".maxntid {x}, {y}, {z}"]
        return _definition(head, memory, function)

    def _parameter(self, function: Function, param: ir.Var | ir.Array) -> str:
        name, register = self._names(param), function.register(param)
        if isinstance(param, ir.Var):
            function.load(register, "param", f"[{name}]")
        else:
            generic = function.w.make(U64, "ld.param.u64", f"[{name}]")
            function.w.put("cvta.to.global.u64", register, generic)
        return f"\t.param .{in_memory(register.type)} {name}"

    def _declared(self, function: Function, array: ir.Array) -> str:
        name, address = self._names(array), function.register(array)
        (count,) = ir.fixed_shape(array) or ()
        function.w.put(f"mov.{address.type}", address, name)
        return f"\t.{array.space} .align {ALIGNMENT} .b8 {name}[{count * array.type.size}];"

    def _routine(self, original: ir.Function) -> list[str]:
        routine = self._lowered.functions[original]
        function = self._function(original, routine)
        slots = {param: f"parameter{number}" for number, param in enumerate(routine.params)}
        for param, slot in slots.items():
            function.load(function.register(param), "param", f"[{slot}]")
        if (native := dict(routine.native).get(TRAITS.name)) is None:
            function.body(routine.body)
            result = function.register(routine.result)
        else:
            result = _native(function, routine, native)
        function.store("param", "[result]", result)
        params = ", ".join(passed(param, slot) for param, slot in slots.items())
        head = f".func ({passed(result, 'result')}) {self._names(original)}({params})"
        return _definition([head], [], function)


def _native(function: Function, routine: ir.Function, text: str) -> Value:
    """As in CUDA's `asm`, %0 is the result and the parameters count from %1."""
    w, type_ = function.w, routine.result.type
    is_small = type_.is_integer and type_.bits < 32
    given = w.register(U32 if is_small else type_)
    operands = dict(enumerate([given, *map(function.register, routine.params)]))
    filled = re.sub(r"%([0-9]{1,4})\b", lambda m: str(operands.get(int(m[1]), m[0])), text)
    w.lines += ["\t{", filled, "\t}"]
    if not is_small:
        return given
    result = w.register(type_)
    intrinsics.resize(w, result, given)
    return result


def _definition(head: list[str], memory: list[str], function: Function) -> list[str]:
    w = function.w
    return ["", *head, "{", *w.declarations(), *memory, "", *w.lines, "\tret;", "}"]
