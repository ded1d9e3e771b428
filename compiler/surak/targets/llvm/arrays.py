"""Finding the arguments, and room for the arrays and values that a kernel keeps."""

import math
from collections import Counter
from collections.abc import Mapping

from surak import limits
from surak.ir import build, walk
from surak.ir import nodes as ir
from surak.ir.types import I32, I64
from surak.ir.variant import Layout, Variant, array_params
from surak.passes.legalise import legalise
from surak.targets.llvm import abi, bypassing
from surak.targets.llvm.control import scalar_code
from surak.targets.llvm.fixed import fixed_lengths
from surak.targets.llvm.frame import Frame
from surak.targets.llvm.lanes import Value
from surak.targets.llvm.memory import Storage
from surak.targets.llvm.patterns import weighted
from surak.targets.llvm.plan import Machine, Plan
from surak.targets.llvm.streams import appends, streams

_STACK_BYTES = 96 * 1024  # a launch may be made from a thread with a small stack
_LINE = 64
_FARTHEST = 1 << 24  # bytes that one thread is guessed to reach
_CACHE_BYTES = 2 << 20  # about what a core has to itself


class Arguments:
    """Reads the words of a launch."""

    def __init__(self, frame: Frame, kernel: ir.Kernel, block: ir.Dims | None) -> None:
        self._frame = frame
        self._kernel = kernel
        self._layout = abi.Layout.of(kernel)
        self.extent = [self._word(abi.EXTENT + axis) for axis in range(3)]
        self.grid = [
            frame.lanes.b.let(f"udiv i64 {threads}, {size}")
            for threads, size in zip(self.extent, block or (1, 1, 1), strict=True)
        ]
        for axis in range(3):
            self.bind(ir.Id("global_dim", axis, kernel.index_type), self.extent[axis])
            self.bind(ir.Id("block_dim", axis, kernel.index_type), str((block or (1, 1, 1))[axis]))
            self.bind(ir.Id("grid_dim", axis, kernel.index_type), self.grid[axis])
        for param, offset in self._layout.offsets.items():
            if isinstance(param, ir.Var):
                frame.leaves[param] = frame.lanes.read(param.type, 0, self._address(offset))
                continue
            for axis in range(param.rank):
                length = self._word(self._layout.shape(param, axis))
                self.bind(ir.Extent(param, axis, kernel.index_type), length)

    def _address(self, offset: int) -> str:
        return self._frame.lanes.b.element("i64", "%words", offset)

    def _word(self, offset: int) -> str:
        return self._frame.lanes.read(I64, 0, self._address(offset)).text

    def bind(self, leaf: ir.Var | ir.Id | ir.Extent, word: str, stride: int = 0) -> None:
        """Give an id or an extent its value, from an i64."""
        if leaf.type is I32:
            word = self._frame.lanes.b.let(f"trunc nuw nsw i64 {word} to i32")
        self._frame.leaves[leaf] = Value(leaf.type, word, stride)

    def find_arrays(self, variant: Variant, plan: Plan, machine: Machine) -> None:
        """The function's parameters %array0, %array1... are the arrays' addresses."""
        small, body = self._kernel.index_type is I32, self._kernel.body
        pairs = zip(array_params(self._kernel), variant.layouts, strict=True)
        streamed = frozenset() if machine.is_zen else streams(body)
        appended, fenced = appends(body), bool(walk.find(body, ir.Fence))
        fixed = fixed_lengths(self._kernel.requires)
        bypasses = self._bypasses(plan) if machine.is_zen else {}
        for number, (array, layout) in enumerate(pairs):
            dense = layout == "contiguous"
            is_large = self._frame.lanes.b.let(f"icmp ugt i64 {self._bytes(array)}, {_CACHE_BYTES}")
            self._frame.storage[array] = Storage(
                array.type,
                f"%array{number}",
                self._strides(array, layout, fixed),
                small and dense,
                dense,
                streams=streamed,
                appends=appended,
                fenced=fenced,
                is_large="false" if machine.is_zen else is_large,
                bypass=bypasses.get(array),
            )

    def _bytes(self, array: ir.Array) -> str:
        b, size = self._frame.lanes.b, str(array.type.size)
        for axis in range(array.rank):
            size = b.let(f"mul i64 {self._word(self._layout.shape(array, axis))}, {size}")
        return size

    def _bypasses(self, plan: Plan) -> dict[ir.Array, bypassing.Bypass]:
        if not (outputs := bypassing.outputs(self._kernel.body)):
            return {}
        b, touched, total = self._frame.lanes.b, self._touched(), "0"
        for size in touched.values():
            total = b.let(f"add i64 {total}, {size}")

        def at_least(value: str, least: int) -> str:
            return b.let(f"icmp uge i64 {value}, {least}")

        is_one_row = plan.band == 1 and (plan.block is None or plan.block[1:] == (1, 1))
        is_long = at_least(self.extent[plan.axis], bypassing.LEAST_ROW) if is_one_row else "false"
        is_huge = at_least(total, bypassing.LEAST_BYTES)
        for table in bypassing.gathered(self._kernel.body):
            is_small = b.let(f"icmp ule i64 {self._bytes(table)}, {bypassing.MOST_GATHERED}")
            is_huge = b.both(is_huge, is_small)
        return {
            array: bypassing.Bypass(
                b.both(is_huge, at_least(touched[array], bypassing.LEAST_OUTPUT)),
                is_long if is_in_order else "false",
            )
            for array, is_in_order in outputs.items()
        }

    def _touched(self) -> dict[ir.Array, str]:
        """A guess at the bytes of each array: all that it has, or that the accesses can reach."""
        b, (x, y, z), reach = self._frame.lanes.b, self.extent, Counter[ir.Array]()
        for stmt, often in weighted(self._kernel.body):
            if isinstance(stmt, ir.Access) and stmt.array.space == "global":
                reach[stmt.array] += often * stmt.array.type.size
        threads = b.let(f"mul i64 {b.let(f'mul i64 {x}, {y}')}, {z}")
        most = {a: b.let(f"mul i64 {threads}, {min(n, _FARTHEST)}") for a, n in reach.items()}
        return {
            array: b.call("i64", "llvm.umin.i64", f"i64 {size}", f"i64 {self._bytes(array)}")
            for array, size in most.items()
        }

    def _strides(
        self, array: ir.Array, layout: Layout, fixed: Mapping[ir.Expr, int]
    ) -> tuple[int | str, ...]:
        b = self._frame.lanes.b
        strides: list[int | str] = []
        for axis in reversed(range(array.rank)):
            if axis == {"columns": 0, "strided": None}.get(layout, array.rank - 1):
                strides.append(array.type.size // array.type.align)
            elif layout == "contiguous":
                length = fixed.get(ir.Extent(array, axis + 1, self._kernel.index_type))
                if length and isinstance(strides[-1], int):
                    strides.append(length * strides[-1])
                else:
                    word = self._word(self._layout.shape(array, axis + 1))
                    strides.append(b.let(f"mul i64 {word}, {strides[-1]}"))
            else:
                in_bytes = self._word(self._layout.stride(array, axis))
                strides.append(b.let(f"ashr i64 {in_bytes}, {array.type.align.bit_length() - 1}"))
        return tuple(reversed(strides))


class Scratch:
    """Memory that lasts for one task: on the stack while that has room, then on the heap."""

    def __init__(self, frame: Frame) -> None:
        self._frame = frame
        self._b = b = frame.lanes.b
        self._stack_bytes = self._heap_bytes = 0
        self._base = b.new_name()
        self._heap = "null"
        self._before, b.block = b.block, b.new_block("allocated")
        self._after = b.block

    def take(self, size: int) -> str:
        size = -(-size // _LINE) * _LINE
        if self._stack_bytes + size <= _STACK_BYTES:
            self._stack_bytes += size
            return self._b.slot(f"[{size} x i8]", _LINE)
        self._heap_bytes += size
        return self._b.element("i8", self._base, self._heap_bytes - size)

    def array(self, array: ir.Array, copies: int = 1) -> Storage:
        """A shared array, or `copies` of a local array for each lane, one after another."""
        lane_stride = int(array.space == "local")
        b, width, fixed = self._b, self._frame.lanes.width, ir.fixed_shape(array)
        unit = width**lane_stride
        spans: list[int | str] = [1]  # the elements under one index on each axis, from the last
        for length in reversed(array.shape or ()):
            if isinstance(length, int) and isinstance(spans[-1], int):
                spans.append(length * spans[-1])
            else:
                spans.append(b.let(f"mul i64 {self._length(length)}, {spans[-1]}"))
        self._frame.lengths[array] = spans.pop()
        strides = tuple(n * unit if isinstance(n, int) else n for n in reversed(spans))
        size = limits.SHARED_BYTES if fixed is None else math.prod(fixed) * array.type.size
        room = 0 if lane_stride else max(_LINE, width * array.type.size)
        pointer = b.element("i8", self.take(copies * unit * size + 2 * room), room)
        return Storage(array.type, pointer, strides, True, not lane_stride, True, lane_stride)

    def _length(self, length: int | ir.Expr) -> str:
        if isinstance(length, int):
            return str(length)
        result = ir.Var("length", I64)
        body = legalise((ir.Assign(result, build.cast(length, I64), length.pos),))
        values = scalar_code(self._frame, body, {}, result)
        assert values is not None
        return values[result].text

    def allocate(self) -> None:
        """Once all has been taken, write the code that gets the heap's part."""
        b = self._b
        with b.at(self._before):
            if self._heap_bytes:
                self._heap = b.call("ptr", "malloc", f"i64 {self._heap_bytes + _LINE}")
                refused = b.new_block("refused")
                b.go_on_if(b.let(f"icmp ne ptr {self._heap}, null"), refused)
                end = b.element("i8", self._heap, _LINE)
                aligned = b.call("ptr", "llvm.ptrmask.p0.i64", f"ptr {end}", f"i64 {-_LINE}")
                b.do(f"{self._base} = getelementptr i8, ptr {aligned}, i64 0")
                with b.at(refused):
                    self._frame.out_of_memory()
            b.jump(self._after)

    def release(self) -> None:
        if self._heap_bytes:
            self._b.call("void", "free", f"ptr {self._heap}")
