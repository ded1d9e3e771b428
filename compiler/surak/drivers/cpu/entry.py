"""The native entry of a program, which reads Python's own objects so that a launch costs little.

    @surak.entry(arguments: tuple, extent: bytes, printer, checked: int) -> 0 | 1 | 2 | bytes

It gives 1 after a launch, or the fault's record, or raises what a signal's handler or the printer
raised. Unless the runtime has `checked` the arguments, it first tests that they are plainly right
for this variant, and gives 0 if they are not: the runtime then looks at them closely, and raises
the error or picks another variant. It gives 2, and runs nothing, if it takes the watchful code.
"""

import ctypes
import itertools
import sys

import numpy as np

from surak.analysis import accesses
from surak.ir import nodes as ir
from surak.ir import types
from surak.ir.types import BOOL, F32
from surak.ir.variant import array_params
from surak.targets.llvm import Source, abi
from surak.targets.llvm.builder import Builder, Module

PROTOTYPE = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.py_object, ctypes.c_char_p, ctypes.py_object, ctypes.c_int
)
NOT_BRIEF = 2

# Byte offsets in CPython's and NumPy's objects, which both keep stable as part of their ABI.
HEADER = object.__basicsize__
_TYPE = HEADER - 8
_DATA, _NDIM, _SHAPE, _STRIDES, _DTYPE, _FLAGS = (HEADER + 8 * k for k in (0, 1, 2, 3, 5, 6))
_CONTIGUOUS, _ALIGNED, _WRITEABLE = 0x1, 0x100, 0x400

_WORTH_SHARING = 500_000  # operations: about what waking a worker costs
_MOST_PAIRS = 256
_C_API = """
    PyBytes_FromStringAndSize PyEval_RestoreThread PyEval_SaveThread PyLong_AsLongLongAndOverflow
    PyLong_FromLongLong PyThread_acquire_lock PyThread_acquire_lock_timed PyThread_allocate_lock
    PyThread_release_lock PyThread_start_new_thread PyTuple_GetItem PyTuple_Size
    PyErr_CheckSignals PyObject_CallFunction PyThread_get_thread_ident Py_DecRef PyErr_SetNone
"""
CLOCK = "PyTime_MonotonicRaw" if sys.version_info >= (3, 13) else "_PyTime_GetMonotonicClock"
_PRINTER, _THREAD_STATE, _IS_STOPPED, _DUE = range(4)  # the words of %Launch in callbacks.ll


def symbols() -> dict[str, int]:
    """The addresses that entries and the pool refer to."""
    objects = {"ndarray": np.ndarray, "float": float, "int": int, "True": True, "False": False}
    objects["KeyboardInterrupt"] = KeyboardInterrupt
    for type_ in types.SCALARS:
        objects |= {f"dtype.{type_}": type_.dtype, f"scalar.{type_}": type_.dtype.type}
    addresses = {name: id(thing) for name, thing in objects.items()}
    for name in (*_C_API.split(), CLOCK):
        addresses[name] = ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value or 0
    return {f"surak.py.{name}": address for name, address in addresses.items()}


def add_entry(module: Module, source: Source) -> None:
    _Entry(module, source).write()


class _Entry:
    def __init__(self, module: Module, source: Source) -> None:
        params = "ptr %arguments, ptr %extent, ptr %printer, i32 %checked"
        # Optimising this would save nanoseconds a launch, and cost milliseconds a compilation.
        head = f"ptr @surak.entry({params}) nounwind noinline optnone"
        self._b = b = Builder(module, "surak.entry", head)
        self._source = source
        self._layout = abi.Layout.of(source.kernel)
        self._words = b.slot(f"[{self._layout.words} x i64]", 8)
        self._declined = b.new_block("declined")
        self._written = accesses.writes(source.kernel.body)
        self._objects: dict[ir.Array, str] = {}
        self._spans: dict[ir.Array, tuple[str, str]] = {}
        self._checked = b.let("icmp ne i32 %checked, 0")

    def write(self) -> None:
        b, params = self._b, self._source.kernel.params
        count = self._api("i64", "PyTuple_Size", "ptr %arguments")
        self._need(b.let(f"icmp eq i64 {count}, {len(params)}"))
        for axis in range(3):
            threads = self._field("i64", "%extent", 8 * axis)
            self._need(b.let(f"icmp sgt i64 {threads}, 0"))
            self._put(abi.EXTENT + axis, f"i64 {threads}")
        for number, param in enumerate(params):
            thing = self._api("ptr", "PyTuple_GetItem", "ptr %arguments", f"i64 {number}")
            if isinstance(param, ir.Array):
                self._array(param, thing)
            else:
                self._put(self._layout.offsets[param], self._scalar(param.type, thing))
        self._need(self._arrays_are_apart())
        self._need(b.call("i1", "surak.admits", f"ptr {self._words}"))
        too_long = b.new_block("long")
        b.go_on_if(b.call("i1", "surak.is_brief", f"ptr {self._words}"), too_long)
        self._launch()
        b.block = too_long
        self._give(self._api("ptr", "PyLong_FromLongLong", f"i64 {NOT_BRIEF}"))
        b.block = self._declined
        self._give(self._api("ptr", "PyLong_FromLongLong", "i64 0"))
        b.finish()

    def _api(self, result: str, name: str, *args: str) -> str:
        return self._b.call(result, f"surak.py.{name}", *args)

    def _give(self, thing: str) -> None:
        self._b.block.terminator = f"ret ptr {thing}"

    def _need(self, *conditions: str) -> None:
        self._b.go_on_if(self._b.either(self._checked, self._b.both(*conditions)), self._declined)

    def _field(self, type_: str, thing: str, offset: int) -> str:
        return self._b.let(f"load {type_}, ptr {self._b.element('i8', thing, offset)}, align 1")

    def _put(self, word: int, value: str) -> None:
        self._b.do(f"store {value}, ptr {self._b.element('i64', self._words, word)}")

    def _is(self, thing: str, name: str) -> str:
        symbol = f"surak.py.{name}"
        self._b.module.declarations[symbol] = f"@{symbol} = external global i8"
        return self._b.let(f"icmp eq ptr {thing}, @{symbol}")

    def _array(self, array: ir.Array, thing: str) -> None:
        b, layout, most = self._b, self._layout, self._source.kernel.index_type.max
        self._need(self._is(self._field("ptr", thing, _TYPE), "ndarray"))
        wanted = _CONTIGUOUS | _ALIGNED | _WRITEABLE * (array in self._written)
        flags = b.let(f"and i32 {self._field('i32', thing, _FLAGS)}, {wanted}")
        dtype = self._field("ptr", thing, _DTYPE)
        self._need(
            self._is(dtype, f"dtype.{array.type}") if array.type in types.SCALARS else "false",
            b.let(f"icmp eq i32 {self._field('i32', thing, _NDIM)}, {array.rank}"),
            b.let(f"icmp eq i32 {flags}, {wanted}"),
        )
        shape, strides = (self._field("ptr", thing, offset) for offset in (_SHAPE, _STRIDES))
        size = "1"
        for axis in range(array.rank):
            length = self._field("i64", shape, 8 * axis)
            size = b.let(f"mul i64 {size}, {length}")
            self._need(*(b.let(f"icmp sle i64 {n}, {most}") for n in (length, size)))
            self._put(layout.shape(array, axis), f"i64 {length}")
            self._put(layout.stride(array, axis), f"i64 {self._field('i64', strides, 8 * axis)}")
        data = self._field("ptr", thing, _DATA)
        self._put(layout.offsets[array], f"ptr {data}")
        self._objects[array] = thing
        self._spans[array] = data, b.element(f"[{array.type.size} x i8]", data, size)

    def _arrays_are_apart(self) -> str:
        """Whether the arrays are those of this variant: contiguous, and the same or disjoint."""
        b, kernel, variant = self._b, self._source.kernel, self._source.variant
        aliases = variant.aliases(kernel)
        changing = accesses.changing(kernel.body, aliases)
        distinct = [array for array in array_params(kernel) if array not in aliases]
        pairs = [p for p in itertools.combinations(distinct, 2) if not changing.isdisjoint(p)]
        if set(variant.layouts) - {"contiguous"} or len(pairs) > _MOST_PAIRS:
            return "false"
        tests = [
            b.let(f"icmp eq ptr {self._objects[p]}, {self._objects[q]}") for p, q in aliases.items()
        ]
        for p, q in pairs:
            (p_start, p_end), (q_start, q_end) = self._spans[p], self._spans[q]
            ends = f"icmp ule ptr {p_end}, {q_start}", f"icmp ule ptr {q_end}, {p_start}"
            tests.append(b.either(*map(b.let, ends)))
        return b.both(*tests)

    def _scalar(self, type_: types.Type, thing: str) -> str:
        """The value's bits. A checked argument is always a NumPy scalar of the very type."""
        b, bits = self._b, f"i{type_.size * 8}"
        kind = self._field("ptr", thing, _TYPE)

        def from_python() -> str:
            if type_ is BOOL:
                self._need(b.either(self._is(thing, "True"), self._is(thing, "False")))
                return b.let(f"zext i1 {self._is(thing, 'True')} to i8")
            if type_ is types.F16:
                self._need("false")
                return "0"
            if type_.is_float:
                return self._float(type_, thing, kind)
            whole = self._integer(thing, kind, type_.min, min(type_.max, types.I64.max))
            return whole if type_.bits == 64 else b.let(f"trunc i64 {whole} to {bits}")

        is_numpy = b.either(self._checked, self._is(kind, f"scalar.{type_}"))
        value = b.choose(is_numpy, bits, lambda: self._field(bits, thing, HEADER), from_python)
        return f"{bits} {value}"

    def _integer(self, thing: str, kind: str, least: int, most: int) -> str:
        b, overflow = self._b, self._b.slot("i32", 4)
        self._need(self._is(kind, "int"))
        whole = self._api("i64", "PyLong_AsLongLongAndOverflow", f"ptr {thing}", f"ptr {overflow}")
        self._need(
            b.let(f"icmp eq i32 {self._field('i32', overflow, 0)}, 0"),
            b.let(f"icmp sge i64 {whole}, {least}"),
            b.let(f"icmp sle i64 {whole}, {most}"),
        )
        return whole

    def _float(self, type_: types.Type, thing: str, kind: str) -> str:
        b = self._b
        number = b.choose(
            self._is(kind, "float"),
            "double",
            lambda: self._field("double", thing, HEADER),
            lambda: b.let(f"sitofp i64 {self._integer(thing, kind, -(2**53), 2**53)} to double"),
        )
        if type_ is not F32:
            return b.let(f"bitcast double {number} to i64")
        magnitude = b.call("double", "llvm.fabs.f64", f"double {number}")
        self._need(b.let(f"fcmp olt double {magnitude}, 3.0e38"))
        return b.let(f"bitcast float {b.let(f'fptrunc double {number} to float')} to i32")

    def _context(self, state: str) -> str:
        b, context = self._b, self._b.slot("[4 x i64]", 8)
        first = {_PRINTER: "ptr %printer", _THREAD_STATE: f"ptr {state}"}
        for word, value in (first | {_IS_STOPPED: "i64 0", _DUE: "i64 0"}).items():
            b.do(f"store {value}, ptr {b.element('i64', context, word)}")
        self._put(abi.CONTEXT, f"ptr {context}")
        return context

    def _launch(self) -> None:
        b, source, words = self._b, self._source, f"ptr {self._words}"
        record = f"ptr {b.slot(f'[{source.record_words} x i64]', 8)}"
        units = f"i64 {b.call('i64', 'surak.units', words)}"
        # One thread runs a kernel that prints, so that its lines come in one order.
        is_large = (
            "false"
            if source.prints
            else b.let(f"icmp sgt {units}, {max(1, _WORTH_SHARING // source.work)}")
        )
        state = self._api("ptr", "PyEval_SaveThread")
        context, fuel = self._context(state), b.slot("i64", 8)
        b.do(f"store i64 {abi.FUEL}, ptr {fuel}")
        shared = "ptr @surak.task", words, units, record, f"i64 {source.record_words}"
        failed = b.choose(
            is_large,
            "i1",
            lambda: b.call("i1", "surak.pool.run", *shared),
            lambda: b.call("i1", "surak.task", words, "i64 0", units, record, f"ptr {fuel}"),
        )
        self._api("void", "PyEval_RestoreThread", f"ptr {state}")
        raised = b.new_block("raised")
        raised.terminator = "ret ptr null"
        b.go_on_if(b.let(f"icmp eq i64 {self._field('i64', context, 8 * _IS_STOPPED)}, 0"), raised)
        size = f"i64 {8 * source.record_words}"
        self._give(
            b.choose(
                failed,
                "ptr",
                lambda: self._api("ptr", "PyBytes_FromStringAndSize", record, size),
                lambda: self._api("ptr", "PyLong_FromLongLong", "i64 1"),
            )
        )
