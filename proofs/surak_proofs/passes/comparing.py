"""The query that a pass's output means what its input does."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import z3

from surak.frontend import Captures, Options, compile_kernel, parameters, source
from surak.ir import nodes as ir
from surak.ir.text import kernel_text
from surak.ir.variant import array_params
from surak.lang.functions import Definition
from surak.passes.guards import insert_guards
from surak_proofs import ir_terms
from surak_proofs.passes.machine import Machine
from surak_proofs.ranges.launches import launch
from surak_proofs.theorem import Query, Term

BLOCK = (64, 2, 1)

Program = Callable[..., None]


def compiled(program: Program, options: Options | None = None) -> ir.Kernel:
    """A function in the kernel language, as the front end gives it."""
    definition = Definition(program, "@sk.kernel")
    kinds = map(parameters.as_annotated, parameters.read(source.read(definition)))
    given = tuple(kind for kind in kinds if kind is not None)
    return compile_kernel(definition, options or Options(), given, Captures())


def guarded(program: Program) -> ir.Kernel:
    return insert_guards(compiled(program))


def on_body(change: Callable[[ir.Body], ir.Body], kernel: ir.Kernel) -> ir.Kernel:
    return replace(kernel, body=change(kernel.body))


def differ(old: ir.Kernel, new: ir.Kernel) -> bool:
    return kernel_text(old) != kernel_text(new)


@dataclass(frozen=True)
class Comparison:
    """For every launch of the block, every argument and all contents of memory, a thread that takes
    each old loop `trips` times at most has the same effects, or else the same fault, and makes no
    access out of bounds. The fields are what a pass is allowed.
    """

    block: ir.Dims = BLOCK
    aliases: Mapping[ir.Array, ir.Array] = field(default_factory=dict)
    subgroup_size: int | None = None
    trips: int = 2
    more_trips: int = 0
    another_fault: bool = False
    other_barriers: bool = False
    makes_guards: bool = False
    machine: Callable[..., Machine] = Machine  # which runs the output

    def query(self, old: ir.Kernel, new: ir.Kernel, *expected: bool) -> Query:
        """`expected` holds what the caller saw of the output's shape, such as that a rule fired."""
        given, inputs = self.inputs(old)
        shared = inputs, old.index_type
        before = Machine(*shared, self.trips, self.makes_guards, self.other_barriers, self.aliases)
        after = self.machine(
            *shared, self.trips + self.more_trips, False, self.other_barriers, self.aliases
        )
        host = Machine(*shared, self.trips)
        host.run(old.requires)
        same_effects = before.run(old.body) == after.run(new.body)
        same_fault = self.another_fault or before.report == after.report
        premises = z3.And(
            given,
            *before.loads_in_range,
            *after.loads_in_range,
            z3.Not(z3.Or(host.faulted, *before.unfinished)),
        )
        goal = z3.And(
            before.faulted == after.faulted,
            z3.If(before.faulted, same_fault, same_effects),
            z3.Not(z3.Or(*after.strays, *after.unfinished, False)),
        )
        case = old.name if all(expected) else f"{old.name} was not rewritten as expected"
        return Query(case, premises, z3.And(goal, *expected))

    def inputs(self, kernel: ir.Kernel) -> tuple[Term, dict[ir.Expr, Term]]:
        is_launch, inputs = launch(kernel.index_type, self.block)
        given = [is_launch]
        if self.subgroup_size:
            given.append(inputs[ir.Id("subgroup_size", 0, kernel.index_type)] == self.subgroup_size)
        for param in kernel.params:
            if isinstance(param, ir.Var):
                inputs[param] = ir_terms.variable(param, f"argument {param.name}", unbounded=True)
                given.append(ir_terms.in_range(param.type.name, inputs[param]))
        for array in array_params(kernel):
            for axis in range(array.rank):
                length = z3.Int(f"length {axis} of {self.aliases.get(array, array).name}")
                inputs[ir.Extent(array, axis, kernel.index_type)] = length
                given += [0 <= length, length <= kernel.index_type.max]
        return z3.And(*given), inputs
