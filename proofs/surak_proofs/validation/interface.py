"""What a launch gives a function, stated without the emitter's help.

A kernel has a `.param` for each parameter of the IR, in order: a scalar's own bytes, or an array's
address in 8 bytes. A routine's parameters and result are in the low bytes of theirs. An element is
at its array's address, plus its index times its type's size, plus its field's offsets.
"""

import math
from collections.abc import Mapping, Sequence

import z3

from surak.ir import nodes as ir
from surak.position import Pos
from surak.targets.gpu.form import FREE_BLOCK_THREADS, Lowered
from surak_models import ptx
from surak_models.ptx.program import Variable
from surak_proofs.theorem import Term
from surak_proofs.validation import meaning
from surak_proofs.validation.report import Finding, Stop

_ID_BITS = {"%tid": 10, "%ntid": 11, "%ctaid": 31}
_POINTER_BYTES = 8
_WINDOW_BITS = 32  # of an address in shared or local memory


def special(name: str) -> Term:
    """No block has more than 1024 threads, and no grid has 2**31 blocks along an axis."""
    bits = _ID_BITS.get(name.partition(".")[0])
    return z3.ZeroExt(32 - bits, z3.BitVec(name, bits)) if bits else z3.BitVec(name, 32)


def address_of(variable: Variable) -> Term:
    """Dynamic variables all start at one place."""
    return z3.BitVec("pool" if variable.dynamic else f"{variable.name}@{id(variable)}", 64)


def arguments(function: ptx.Function) -> dict[str, Term]:
    return {p.name: z3.FreshConst(z3.BitVecSort(8 * p.size)) for p in function.parameters}


def check_kernel(lowered: Lowered, function: ptx.Function) -> None:
    kernel = lowered.kernel
    sizes = [_POINTER_BYTES if isinstance(p, ir.Array) else p.type.size for p in kernel.params]
    found = [(p.size, p.alignment) for p in function.parameters]
    wanted = [(size, size) for size in sizes]
    _expect(function.is_entry, "the kernel is not an entry", kernel.pos)
    _expect(found == wanted, f"the parameters should have {sizes} bytes", kernel.pos)
    threads = math.prod(lowered.block or (FREE_BLOCK_THREADS,))
    is_bounded = math.prod(function.maxntid or (0,)) == threads
    _expect(is_bounded, f".maxntid should allow just {threads} threads", kernel.pos)


def check_routine(routine: ir.Function, function: ptx.Function) -> None:
    for ours, theirs in (routine.params, function.parameters), ([routine.result], function.results):
        fit = len(ours) == len(theirs) and all(
            var.type.size <= slot.size for var, slot in zip(ours, theirs, strict=True)
        )
        _expect(fit, f"{function.name} does not take and give what the routine does", routine.pos)


def declared_bases(
    lowered: Lowered, function: ptx.Function, symbols: Mapping[ir.Array | ir.Function, str]
) -> dict[ir.Array, Term]:
    """Each shared or local array of fixed size has a variable of its own, which suits it."""
    unused = {variable.name: variable for variable in function.variables}
    bases = {}
    for array in lowered.declared:
        variable = unused.pop(symbols.get(array, ""), None)
        size, align = math.prod(ir.fixed_shape(array) or ()) * array.type.size, array.type.align
        if not (
            variable
            and not variable.dynamic
            and variable.space == array.space
            and variable.size >= size
            and variable.alignment >= align
        ):
            cause = (
                f"`{array.name}` needs {size} {array.space} bytes of its own, aligned to {align}"
            )
            raise Stop(Finding("differs", cause, array.pos))
        bases[array] = meaning.low(address_of(variable), _WINDOW_BITS)
    return bases


def pooled_bases(
    lowered: Lowered, function: ptx.Function, variables: Mapping[ir.Var, Term]
) -> dict[ir.Array, Term]:
    pools = [variable for variable in function.variables if variable.dynamic]
    bases = {}
    for array, offset in lowered.pooled.items():
        is_aligned = pools and all(pool.alignment >= array.type.align for pool in pools)
        cause = f"`{array.name}` needs dynamic shared memory, aligned to {array.type.align}"
        _expect(is_aligned, cause, array.pos)
        bases[array] = meaning.low(address_of(pools[0]), _WINDOW_BITS) + variables[offset]
    return bases


def address(access: ir.Access, base: Term, indices: Sequence[Term]) -> tuple[Term, list[Term]]:
    """Where the element is, and what its being in bounds says of the indices."""
    array, field = access.array, access.field
    length = (ir.fixed_shape(array) or (access.index[0].type.max,))[0]
    axes = [(length, array.type.size), *(field.axes if field else ())]
    total, bounds = base + (field.offset if field else 0), []
    for expr, index, (length, stride) in zip(access.index, indices, axes, strict=True):
        number = meaning.extended(expr.type, index, 64)
        total += meaning.low(number, base.size()) * stride
        bounds.append(z3.ULT(number, length))
    return total, bounds


def _expect(holds: object, cause: str, pos: Pos) -> None:
    if not holds:
        raise Stop(Finding("differs", cause, pos))
