"""Turning small local arrays into variables, which every target can keep in registers.

An array qualifies if each of its indices is a constant once some short loops are unrolled. One that
does not qualify leaves its loops as they were.
Guards must be explicit already, since the accesses go.
"""

import itertools
import math
from collections import defaultdict

from surak.ir import build, walk
from surak.ir import nodes as ir
from surak.passes.simplify import simplify
from surak.passes.unrolling import TooLarge, Unroller, size

_MOST_ELEMENTS = 64  # an 8 by 8 tile; more would not stay in any machine's registers
_MOST_ARRAYS = 16  # each costs a walk of the kernel, and an array of records is many arrays
_MOST_GROWTH = 2000  # of a kernel's operations and statements, for all of its arrays


def keep_in_registers(body: ir.Body) -> ir.Body:
    arrays = [stmt.array for stmt in walk.find(body, ir.Declare) if _is_small(stmt.array)]
    if not arrays:
        return body
    most = size(body) + _MOST_GROWTH
    # Last first: a loop that declares an array can be unrolled only once that array has gone.
    for array in arrays[::-1][:_MOST_ARRAYS]:
        if (unrolled := _with_constant_indices(body, array, most)) is not None:
            body = _as_variables(unrolled, array)
    return simplify(body)


def _is_small(array: ir.Array) -> bool:
    return array.space == "local" and math.prod(ir.fixed_shape(array) or ()) <= _MOST_ELEMENTS


def _indices(body: ir.Body, array: ir.Array) -> list[tuple[ir.Expr, ...]]:
    every = walk.statements(body)
    return [stmt.index for stmt in every if isinstance(stmt, ir.Access) and stmt.array is array]


def _with_constant_indices(body: ir.Body, array: ir.Array, most: int) -> ir.Body | None:
    """The body with loops unrolled so that each access names one element, if that can be done."""
    sources = _sources(body, _indices(body, array))
    try:
        unrolled = simplify(Unroller(sources, max(most - size(body), 0)).body(body))
    except TooLarge:
        return None
    shape = ir.fixed_shape(array) or ()
    names_an_element = (
        isinstance(part, ir.Const) and 0 <= part.value < length
        for index in _indices(unrolled, array)
        for part, length in zip(index, shape, strict=True)
    )
    return unrolled if all(names_an_element) else None


def _sources(body: ir.Body, indices: list[tuple[ir.Expr, ...]]) -> set[ir.Var]:
    """The variables that the indices are computed from, at any remove."""
    inputs: defaultdict[ir.Var, list[ir.Var]] = defaultdict(list)
    for stmt in walk.statements(body):
        if isinstance(stmt, ir.Assign | ir.For) and (var := walk.target(stmt)) is not None:
            inputs[var] += walk.variables(*walk.operands(stmt))
    found: set[ir.Var] = set()
    pending = walk.variables(*itertools.chain(*indices))
    while pending:
        if (var := pending.pop()) not in found:
            found.add(var)
            pending += inputs[var]
    return found


def _as_variables(body: ir.Body, array: ir.Array) -> ir.Body:
    """Each starts as zero, since a variable must have a value on every path."""
    places = itertools.product(*map(range, ir.fixed_shape(array) or ()))
    elements = {place: ir.Var(array.name, array.type, array.pos) for place in places}
    zero = build.const(0, array.type)

    def element(access: ir.Access) -> ir.Var:
        place = tuple(int(part.value) for part in access.index if isinstance(part, ir.Const))
        return elements[place]

    def rewrite(stmt: ir.Stmt) -> list[ir.Stmt]:
        match stmt:
            case ir.Declare() if stmt.array is array:
                return [ir.Assign(var, zero, stmt.pos) for var in elements.values()]
            case ir.Load() if stmt.array is array:
                return [ir.Assign(stmt.target, element(stmt), stmt.pos)]
            case ir.Store() if stmt.array is array:
                return [ir.Assign(element(stmt), stmt.value, stmt.pos)]
        return [stmt]

    return walk.map_body(body, rewrite)
