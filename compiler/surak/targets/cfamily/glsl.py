"""GLSL, as a compute shader for Vulkan."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.types import F32, F64, I32, I64, U32, U64, Type
from surak.targets.cfamily import glsl_spellings
from surak.targets.cfamily.dialect import Dialect, Scope
from surak.targets.gpu import Lowered, Traits

_EXTENSIONS = (
    "GL_EXT_shader_explicit_arithmetic_types_int64",
    "GL_EXT_shader_atomic_int64",
    "GL_KHR_memory_scope_semantics",
)
_OF_SUBGROUPS = ("basic", "vote", "ballot", "shuffle")


@dataclass(frozen=True)
class Glsl(Dialect):
    asks_to_reconverge: bool = False  # of a kernel that has subgroup operations

    def opening(self, scope: Scope) -> list[str]:
        """To enable an extension asks nothing of a device. Only to use it does."""
        names = list(_EXTENSIONS)
        if walk.find(scope.lowered.kernel.body, ir.Subgroup):
            names += [f"GL_KHR_shader_subgroup_{part}" for part in _OF_SUBGROUPS]
        if self._reconverges(scope.lowered):
            names.append("GL_EXT_subgroup_uniform_control_flow")
        return [
            "// Each argument is a storage buffer of set 0. A block is one row of a workgroup.",
            "// For IEEE results, add the execution modes of SPV_KHR_float_controls.",
            "#version 450",
            *(f"#extension {name} : enable" for name in names),
        ]

    def kernel(self, scope: Scope, entry: str, body: list[str]) -> list[str]:
        lowered = scope.lowered
        arrays = {
            array: f"{self.types[array.type]} {scope.names(array)}[{count}];"
            for array in lowered.declared
            for count in ir.fixed_shape(array) or ()
        }
        return [
            f"layout(local_size_x = {lowered.most_threads}) in;",
            *self._buffers(scope),
            *(f"shared {text}" for array, text in arrays.items() if array.space == "shared"),
            "",
            f"void main() {'[[subgroup_uniform_control_flow]] ' * self._reconverges(lowered)}{{",
            *(f"  {text}" for array, text in arrays.items() if array.space == "local"),
            f"  ivec3 sk_thread = {_thread(lowered)};",
            *body,
            "}",
        ]

    def routine(self, name: str, params: Sequence[tuple[Type, str]], result: Type) -> str:
        listed = ", ".join(f"{self.types[type_]} {param}" for type_, param in params)
        return f"{self.types[result]} {name}({listed}) {{"

    def element(self, scope: Scope, access: ir.Access) -> str:
        """Shared memory cannot be `volatile`, so a load that must not be repeated is atomic."""
        array, index, lowered = access.array, scope.text(access.index[0]), scope.lowered
        if _is_stray(access):
            index = f"sk_opaque_uint({index})"
        text = f"{scope.names(array)}[{index}]"
        is_atomic = array in lowered.updated or (array.space == "shared" and array in lowered.racy)
        if isinstance(access, ir.Load) and is_atomic:
            among = "Workgroup" if array.space == "shared" else "Device"
            return f"atomicLoad({text}, gl_Scope{among}, 0, 0)"
        return text

    def _buffers(self, scope: Scope) -> list[str]:
        lowered, lines = scope.lowered, []
        is_ordered = any(isinstance(stmt, ir.Sync) for stmt in walk.statements(lowered.kernel.body))
        for number, array in enumerate(lowered.kernel.params):
            assert isinstance(array, ir.Array)
            head = f"layout(std430, binding = {number}) {_qualifier(lowered, array, is_ordered)}"
            member = f"{self.types[array.type]} {scope.names(array)}[];"
            lines.append(f"{head}buffer sk_buffer{number} {{ {member} }};")
        return lines

    def _reconverges(self, lowered: Lowered) -> bool:
        return self.asks_to_reconverge and bool(walk.find(lowered.kernel.body, ir.Subgroup))


def veiled(dialect: Glsl) -> Glsl:
    """For a driver that simplifies `x * 0.0`, or two conversions in a row, despite `precise`."""
    return replace(dialect, spellings={**dialect.spellings, **glsl_spellings.VEILED})


def _is_stray(access: ir.Access) -> bool:
    """glslang rejects such a constant index, even behind a guard that always fails."""
    (count,), index = ir.fixed_shape(access.array) or (I32.max,), access.index[0]
    return isinstance(index, ir.Const) and not 0 <= index.value < count


def _qualifier(lowered: Lowered, array: ir.Array, is_ordered: bool) -> str:
    """Barriers and fences order the accesses to a buffer only if it is `coherent`."""
    if array not in lowered.written:
        return "readonly "
    if array in lowered.racy:
        return "coherent volatile "
    return "coherent " if is_ordered or array in lowered.updated else ""


def _thread(lowered: Lowered) -> str:
    """Drivers form subgroups from a workgroup of several rows in ways of their own."""
    assert lowered.block is not None
    (width, height, _), own = lowered.block, "gl_LocalInvocationID.x"
    if width == lowered.most_threads:
        return f"ivec3({own}, 0, 0)"
    return f"ivec3({own} % {width}u, {own} / {width}u % {height}u, {own} / {width * height}u)"


GLSL = Glsl(
    traits=Traits(
        name="glsl",
        atomics=frozenset(
            [(name, type_) for name in glsl_spellings.ATOMICS for type_ in (U32, U64)]
            + [
                (name, type_)
                for name in glsl_spellings.ATOMICS
                for type_ in (I32, I64)
                if name not in ("min", "max")  # which compare a word as unsigned
            ]
        ),
        subgroup_size=1,
        converts_f16=False,
        lacks=frozenset(
            [(name, type_) for name in ("mulhi", "clz", "popcount") for type_ in (I64, U64)]
            + [("copysign", F32), ("copysign", F64)]
        ),
        has_pointers=False,
        most_buffers=16,
        has_dynamic_shared=False,
        takes_block_at_launch=False,
        has_long_grids=False,
    ),
    types=glsl_spellings.TYPES,
    spellings=glsl_spellings.SPELLINGS,
    support=glsl_spellings.SUPPORT,
)
