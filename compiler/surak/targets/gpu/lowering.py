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
from surak.passes.unrolling import unroll_short_loops
from surak.position import Pos
from surak.targets.gpu import binding, collectives, logs, memory, poison, tuning, word_memory
from surak.targets.gpu.arithmetic import lower_arithmetic
from surak.targets.gpu.atomics import lower_atomics
from surak.targets.gpu.evident import evident_barriers, votes_room
from surak.targets.gpu.form import Lowered, Traits
from surak.targets.gpu.loop_cap import watch_loops
from surak.targets.gpu.nesting import shallow
from surak.targets.gpu.pairs import in_pairs
from surak.targets.gpu.parameters import Parameters
from surak.targets.gpu.progress import with_progress
from surak.targets.gpu.serial import serialised
from surak.targets.gpu.threads import Threads

_PARAMETER_BYTES = 4096
_POINTER_BYTES = 8


def lower(kernel: ir.Kernel, variant: Variant, traits: Traits) -> Lowered:
    """The host checks the preconditions."""
    variant = variant.packed()
    guarded = guard_unproved(kernel, variant.proof)
    sized = with_subgroup_size(guarded, traits.subgroup_size)
    optimised = pipeline.optimise(sized, variant, traits.name)
    if traits.loops_over_threads:  # a loop over threads is vectorised only if it holds no other
        optimised = replace(optimised, body=unroll_short_loops(optimised.body))
    legal = pipeline.lower(replace(optimised, requires=()), traits.converts_f16)
    with debug.stage(kernel.name, "lowering for a GPU"):
        lowered = _for_hardware(guarded, legal, variant, traits)
        if (most := traits.parameter_bytes) and _parameter_bytes(lowered.kernel) > most:
            traits = replace(traits, most_buffers=most // _POINTER_BYTES, has_dynamic_shared=False)
            lowered = _for_hardware(guarded, legal, variant, traits)
    debug.dump(kernel.name, "lowering for a GPU", partial(kernel_text, lowered.kernel))
    _check_parameters(lowered.kernel, traits)
    return lowered


def _for_hardware(
    original: ir.Kernel, legal: ir.Kernel, variant: Variant, traits: Traits
) -> Lowered:
    parameters, pos = Parameters(legal), legal.pos
    threads = Threads(parameters, legal, variant.block, traits)
    arrays = memory.Arrays(parameters, threads, variant, legal)
    parameters.sources = {arrays.flat(p) if isinstance(p, ir.Array) else p: p for p in legal.params}
    late = () if traits.has_dynamic_shared else arrays.reserve(legal.body, variant.capacities)
    body = arrays.lower(walk.map_expressions(legal.body, threads.value))
    faults = logs.FaultLog(body, parameters, threads.hardware)
    body = poison.lower_checks(body, faults, pos)
    body, prints = logs.lower_prints(body, parameters)
    body = collectives.lower_subgroups(body, threads, traits)
    if not (traits.votes_at_barriers or traits.loops_over_threads):
        body = collectives.lower_votes(body, pos)
    if variant.block is None and not variant.fills_blocks:
        body = (ir.If(threads.surplus(), (), body, pos),)
    body = lower_atomics((*parameters.opening, *body), traits)
    if traits.deletes_idle_loops:
        body = with_progress(body, original)
    is_unfenced = traits.drops_fences and bool(walk.find(body, ir.Fence))
    if is_unfenced:
        body = walk.map_body(body, lambda stmt: () if isinstance(stmt, ir.Fence) else (stmt,))
    body = _by_instructions(body, parameters, traits)
    block = threads.hardware
    serial = serialised(body, block, pos) if traits.loops_over_threads and block else None
    body = _by_shapes(serial or body, traits, pos)
    functions, messages = _functions(body, traits, {}), faults.messages
    if traits.may_cap_loops and not variant.trusts_loops:
        body, messages = watch_loops(body, parameters, functions, messages, block)

    used = dict.fromkeys(access.array for access in accesses.accesses(body))
    placed = memory.place(used, parameters, traits, votes_room(body, traits))
    sources = {p: s for p, s in parameters.sources.items() if p in used or not traits.most_buffers}
    kernel = replace(legal, params=tuple(sources), body=body)
    written = frozenset(accesses.writes(body))
    racy = frozenset() if variant.proof.is_race_free else _steered_by(kernel) & written
    return Lowered(
        original=original,
        kernel=kernel,
        sources=tuple(sources.values()),
        functions=functions,
        block=(1, 1, 1) if serial else block,
        looped=block if serial else None,
        bounded_axes=threads.bounded_axes,
        can_cut_x=threads.can_cut_x,
        declared=placed.declared,
        pooled=placed.pooled,
        shared_bytes=placed.shared_bytes,
        late=late,
        written=written,
        updated=frozenset(atomic.array for atomic in walk.find(body, ir.Atomic)),
        racy=frozenset(a for a in written if a.space != "local") if is_unfenced else racy,
        faults=messages,
        prints=prints,
    )


def _by_instructions(body: ir.Body, parameters: Parameters, traits: Traits) -> ir.Body:
    """Leave only the accesses and the operations that the target has."""
    if traits.most_buffers:  # of which `watch_loops` may yet need one
        body = binding.bind(body, parameters, traits.most_buffers - traits.may_cap_loops)
    if not traits.has_pointers:
        body = word_memory.in_words(body, parameters)
    return remove_dead_code(_by_operations(body, traits))


def _by_shapes(body: ir.Body, traits: Traits, pos: Pos) -> ir.Body:
    """Leave only the control flow that the target takes."""
    body = shallow(body, traits, pos)
    if not traits.trusts_barriers:
        body = evident_barriers(body)
    return tuning.rotate_loops(body) if traits.is_only_assembled else body


def _by_operations(body: ir.Body, traits: Traits) -> ir.Body:
    body = lower_arithmetic(body, traits)
    return body if traits.has_wide_integers else lower_arithmetic(in_pairs(body), traits)


def _steered_by(kernel: ir.Kernel) -> frozenset[ir.Array]:
    """The arrays in which a load, if it were made twice and raced, could lead past a guard."""
    kept = (s.value for s in walk.find(kernel.body, ir.Store) if s.array.space == "local")
    steering = steering_variables(kernel, kept)
    loads = (load for load in walk.find(kernel.body, ir.Load) if load.target in steering)
    return frozenset(load.array for load in loads if load.array.space != "local")


def _functions(
    body: ir.Body, traits: Traits, found: dict[ir.Function, ir.Function]
) -> dict[ir.Function, ir.Function]:
    for call in walk.find(body, ir.Call):
        if call.callee in found:
            continue
        lowered = call.callee
        if traits.name not in dict(lowered.native):
            lowered = pipeline.lower_function(lowered, traits.name, traits.converts_f16)
            lowered = replace(lowered, body=_by_operations(lowered.body, traits))
            _functions(lowered.body, traits, found)
        found[call.callee] = lowered
    return found


def _check_parameters(kernel: ir.Kernel, traits: Traits) -> None:
    if traits.most_buffers:
        wanted, most, what = len(kernel.params), traits.most_buffers, "buffers"
        remedy = "Use fewer arrays with 64-bit atomics, each of which needs a buffer to itself."
    else:
        wanted, most, what = _parameter_bytes(kernel), _PARAMETER_BYTES, "bytes of arguments"
        remedy = "Pass a large record or tuple as an array of one element."
    if wanted > most:
        cause = f"{kernel.name} needs {wanted} {what}, and {traits.name} takes {most}"
        raise Refusal(
            cause,
            kernel.pos,
            remedy,
            feature=what,
            kind="device",
            source=f"the limits of {traits.name}",
        )


def _parameter_bytes(kernel: ir.Kernel) -> int:
    end = 0
    for param in kernel.params:
        size = _POINTER_BYTES if isinstance(param, ir.Array) else param.type.size
        end = round_up(end, size) + size
    return end
