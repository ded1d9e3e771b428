"""WGSL. `WGSL` keeps to the core language; `with_wide_types` adds what only wgpu has."""

from collections.abc import Sequence
from dataclasses import replace

from surak.features import unavailable
from surak.ir import nodes as ir
from surak.ir.types import F32, F64, I32, I64, U32, U64, Type
from surak.targets.cfamily import wgsl_spellings
from surak.targets.cfamily.dialect import Dialect, Scope
from surak.targets.gpu import Lowered, Traits
from surak.targets.gpu.evident import votes_room

_MANUAL = "the WGSL specification"
_LONGEST = 2**29  # words in a buffer
_BUILTINS = (
    "@builtin(local_invocation_id) sk_thread: vec3<u32>",
    "@builtin(workgroup_id) sk_block: vec3<u32>",
)


class Wgsl(Dialect):
    lacks = {  # noqa: RUF012
        "f64": unavailable("language", f"{_MANUAL}, Floating Point Types: only f32 and f16"),
        "64-bit atomics": unavailable("language", f"{_MANUAL}, Atomic Types: only i32 and u32"),
        **dict.fromkeys(
            ("block fences", "device fences"),
            unavailable("language", f"{_MANUAL}, Memory Model: only a barrier orders memory"),
        ),
    }

    def opening(self, scope: Scope) -> list[str]:
        lines = ["// Each argument is the storage buffer with that binding, in group 0.", ""]
        for number, array in enumerate(scope.lowered.kernel.params):
            assert isinstance(array, ir.Array)
            access = "read_write" if array in scope.lowered.written else "read"
            lines.append(
                f"@group(0) @binding({number}) var<storage, {access}> {self._array(scope, array)};"
            )
        shared = (array for array in scope.lowered.declared if array.space == "shared")
        lines += [f"var<workgroup> {self._array(scope, array)};" for array in shared]
        return [*lines, "var<private> sk_zero: u32;"]

    def kernel(self, scope: Scope, entry: str, body: list[str]) -> list[str]:
        lowered = scope.lowered
        assert lowered.block is not None
        local = (array for array in lowered.declared if array.space == "local")
        has_votes = bool(votes_room(lowered.kernel.body, self.traits))
        return [
            f"@compute @workgroup_size({', '.join(map(str, lowered.block))})",
            f"fn {entry}({', '.join(_BUILTINS)}) {{",
            # No buffer is empty, but a compiler cannot know that.
            *(
                f"  sk_zero = select(0u, ~0u, arrayLength(&{scope.names(first)}) == 0u);"
                for first in lowered.kernel.params[:1]
            ),
            *(f"  var {self._array(scope, array)};" for array in local),
            # WGSL zeroes shared memory, but wgpu does not.
            *["  atomicStore(&sk_votes, 0u); workgroupBarrier();"] * has_votes,
            *body,
            "}",
        ]

    def routine(self, name: str, params: Sequence[tuple[Type, str]], result: Type) -> str:
        listed = ", ".join(f"{param}: {self.types[type_]}" for type_, param in params)
        return f"fn {name}({listed}) -> {self.types[result]} {{"

    def element(self, scope: Scope, access: ir.Access) -> str:
        """A constant index beyond the end is an error, even where a guard keeps all from it."""
        (index,), (count,) = access.index, ir.fixed_shape(access.array) or (_LONGEST,)
        if isinstance(index, ir.Const) and index.value >= count:
            return f"{scope.names(access.array)}[sk_late_u32({scope.text(index)})]"
        return super().element(scope, access)

    def atomic_arrays(self, lowered: Lowered) -> frozenset[ir.Array]:
        """Nothing else keeps a compiler from making a load twice."""
        return lowered.updated | lowered.racy

    def _array(self, scope: Scope, array: ir.Array) -> str:
        word = self.types[array.type]
        element = f"atomic<{word}>" if array in self.atomic_arrays(scope.lowered) else word
        listed = ", ".join([element, *map(str, ir.fixed_shape(array) or ())])
        return f"{scope.names(array)}: array<{listed}>"


def _atomics(signed: Type, unsigned: Type) -> frozenset[tuple[str, Type]]:
    """Memory is unsigned words, in which a signed least or greatest takes a loop."""
    on_bits = ("add", "and", "or", "xor", "exch", "cas")
    either = [(name, type_) for name in on_bits for type_ in (signed, unsigned)]
    return frozenset([*either, ("min", unsigned), ("max", unsigned)])


WGSL = Wgsl(
    traits=Traits(
        name="wgsl",
        atomics=_atomics(I32, U32) | _atomics(I64, U64),
        votes_at_barriers=True,
        subgroup_size=1,
        converts_f16=False,
        lacks=frozenset(
            [("mulhi", type_) for type_ in (I32, U32, I64, U64)]
            + [(name, type_) for name in ("clz", "popcount") for type_ in (I64, U64)]
            + [("copysign", F32), ("copysign", F64)]
        ),
        unfused=frozenset([F32]),  # WGSL lets its `fma` round twice
        has_pointers=False,
        most_buffers=8,
        has_dynamic_shared=False,
        takes_block_at_launch=False,
        has_long_grids=False,
        has_wide_integers=False,
        trusts_barriers=False,
        deepest=38,  # WGSL allows 127, and Chromium counts up to three for one of ours
    ),
    types=wgsl_spellings.TYPES,
    spellings=wgsl_spellings.SPELLINGS,
    support=wgsl_spellings.SUPPORT,
)


def with_wide_types(dialect: Wgsl) -> Wgsl:
    """With wgpu's own i64, u64 and f64, which no browser takes."""
    traits = replace(dialect.traits, has_wide_integers=True)
    return replace(dialect, traits=traits, types={**dialect.types, **wgsl_spellings.WIDE_TYPES})
