"""From the front end's IR to the form that `Lowered` describes."""

from dataclasses import replace
from functools import partial

from surak import debug
from surak.analysis import accesses
from surak.analysis.steering import steering_variables
from surak.errors import Refusal
from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.layout import round_up
from surak.ir.text import kernel_text
from surak.ir.variant import Variant
from surak.passes import pipeline
from surak.passes.dead_code import remove_dead_code
from surak.passes.proved import guard_unproved
from surak.passes.specialise import with_subgroup_size
from surak.targets.gpu import collectives, logs, memory, poison
from surak.targets.gpu.arithmetic import lower_arithmetic
from surak.targets.gpu.atomics import lower_atomics
from surak.targets.gpu.form import SUBGROUP_SIZE, Lowered, Traits
from surak.targets.gpu.parameters import Parameters
from surak.targets.gpu.threads import Threads

_PARAMETER_BYTES = 4096
_POINTER_BYTES = 8


def lower(kernel: ir.Kernel, variant: Variant, traits: Traits) -> Lowered:
    """The arrays are taken to be in C order with no gaps, and the host checks the preconditions."""
    guarded = guard_unproved(kernel, variant.proof)
    optimised = pipeline.optimise(with_subgroup_size(guarded, SUBGROUP_SIZE), variant, traits.name)
    legal = pipeline.lower(replace(optimised, requires=()), converts_f16=True)
    with debug.stage(kernel.name, "lowering for a GPU"):
        lowered = _for_hardware(guarded, legal.body, variant, traits)
    debug.dump(kernel.name, "lowering for a GPU", partial(kernel_text, lowered.kernel))
    _check_parameters(lowered.kernel)
    return lowered


def _for_hardware(kernel: ir.Kernel, body: ir.Body, variant: Variant, traits: Traits) -> Lowered:
    parameters, pos = Parameters(kernel), kernel.pos
    threads = Threads(parameters, variant.block, kernel.index_type)
    arrays = memory.Arrays(parameters, threads, variant.block, kernel.index_type)
    body = arrays.lower(walk.map_expressions(body, threads.value))
    faults = logs.FaultLog(body, parameters)
    body = poison.lower_checks(body, faults, pos)
    body, prints = logs.lower_prints(body, parameters)
    body = collectives.lower_subgroups(body, threads, traits)
    if not traits.votes_at_barriers:
        body = collectives.lower_votes(body, pos)
    if variant.block is None:
        body = (ir.If(threads.surplus(), (), body, pos),)
    body = lower_atomics((*parameters.opening, *body), traits)
    body = remove_dead_code(lower_arithmetic(body))

    placed = memory.place(dict.fromkeys(a.array for a in accesses.accesses(body)), parameters)
    sources = parameters.sources
    params = tuple(arrays.flat(s) if isinstance(s, ir.Array) else p for p, s in sources.items())
    result = ir.Kernel(kernel.name, params, (), body, kernel.index_type, pos)
    written = frozenset(accesses.writes(body))
    return Lowered(
        original=kernel,
        kernel=result,
        sources=tuple(sources.values()),
        functions=_functions(body, traits.name, {}),
        block=threads.hardware,
        bounded_axes=tuple(sorted(threads.bounded_axes)),
        declared=placed.declared,
        pooled=placed.pooled,
        shared_bytes=placed.shared_bytes,
        written=written,
        racy=frozenset() if variant.proof.is_race_free else _steered_by(result) & written,
        faults=faults.messages,
        prints=prints,
    )


def _steered_by(kernel: ir.Kernel) -> frozenset[ir.Array]:
    """The arrays in which a load, if it were made twice and raced, could lead past a guard."""
    kept = (s.value for s in walk.find(kernel.body, ir.Store) if s.array.space == "local")
    steering = steering_variables(kernel, kept)
    loads = (load for load in walk.find(kernel.body, ir.Load) if load.target in steering)
    return frozenset(load.array for load in loads if load.array.space != "local")


def _functions(
    body: ir.Body, target: str, found: dict[ir.Function, ir.Function]
) -> dict[ir.Function, ir.Function]:
    for call in walk.find(body, ir.Call):
        if call.callee in found:
            continue
        lowered = call.callee
        if target not in dict(lowered.native):
            lowered = pipeline.lower_function(lowered, target, converts_f16=True)
            lowered = replace(lowered, body=lower_arithmetic(lowered.body))
            _functions(lowered.body, target, found)
        found[call.callee] = lowered
    return found


def _check_parameters(kernel: ir.Kernel) -> None:
    end = 0
    for param in kernel.params:
        size = _POINTER_BYTES if isinstance(param, ir.Array) else param.type.size
        end = round_up(end, size) + size
    if end > _PARAMETER_BYTES:
        raise Refusal(
            f"{kernel.name} has {end} bytes of arguments, and a GPU takes {_PARAMETER_BYTES}",
            kernel.pos,
            "Pass a large record or tuple as an array of one element.",
        )
