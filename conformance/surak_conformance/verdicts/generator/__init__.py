"""Small kernels that sit where a prover can go wrong, and about half of which are faulty."""

import math
import random
from collections.abc import Callable, Iterator
from dataclasses import replace

from surak_conformance.kernels.build import pruned
from surak_conformance.kernels.generator import whole
from surak_conformance.kernels.generator.choices import Choices
from surak_conformance.kernels.shrink import row_major
from surak_conformance.verdicts import launches
from surak_conformance.verdicts.generator import arrays, blocks, values
from surak_conformance.verdicts.generator.sketch import Lines, Sketch, under
from surak_conformance.verdicts.mutation import mutated
from surak_conformance.verdicts.reading import RECORD, Reader
from surak_models.kernels import tree

Family = Callable[[Sketch], Lines]

_FAMILIES: dict[Family | None, float] = {
    None: 7,
    values.arithmetic: 9,
    values.wrapping: 4,
    values.products: 3,
    values.inequalities: 3,
    values.carried: 14,
    blocks.phases: 14,
    blocks.filling: 13,
    blocks.converging: 12,
    blocks.subgroups: 5,
    blocks.networks: 4,
    arrays.owners: 7,
    arrays.sized: 5,
    arrays.planes: 2,
    arrays.sharing: 7,
}
_MOST_GENERAL_THREADS = 20


def family_for(seed: int) -> Family | None:
    """None stands for the kernels that test devices."""
    return Choices(random.Random(f"family {seed}").randrange).weighted(_FAMILIES)


def kernels_for(seed: int) -> Iterator[tree.Case]:
    """Each launch meets its preconditions, and ends. A mutation may keep one from compiling."""
    choices, family = Choices(random.Random(seed).randrange), family_for(seed)
    while True:
        case, mutations = _aimed(Sketch(choices.below), family) if family else _general(choices)
        for _ in range(mutations):
            case = mutated(case, choices)
        if launches.is_usable(case):
            yield pruned(case)


def _general(choices: Choices) -> tuple[tree.Case, int]:
    """One of the race-free kernels that test devices, which use far more of the language."""
    while (case := whole.generate(choices.below, 2)).launch.threads > _MOST_GENERAL_THREADS:
        pass
    return case, choices.pick(0, 1, 1, 2)


def _aimed(s: Sketch, family: Family) -> tuple[tree.Case, int]:
    lines = family(s)
    t = s.index_type
    pair = tree.Aggregate(RECORD, "record", (t, t))
    case = tree.Case(s.launch, _arguments(s), (), (), (pair,), t, trap=s.chance(0.08))
    case = launches.refilled(case, s.below(1000))
    mutations = s.pick(0, 0, 1, 1, 1, 2)
    if values.has_probe(lines):
        lines, mutations = values.checking(s, lines, _seen(s, case, lines)), 0
    elif not any("aux" in line for line in lines) and s.chance(0.3):
        lines += under("if g < len(aux)", "aux[g] = acc")  # so that a device has a result to show
    body = Reader(t, case.arguments).read(s.opening() + lines)
    return replace(case, body=_without_unused_names(body)), mutations


def _arguments(s: Sketch) -> tuple[tree.Argument, ...]:
    t, threads = s.index_type, s.launch.threads

    def length() -> int:
        return s.pick(threads, threads, threads + 1, threads - 1, 2 * threads, 3 * threads + 1)

    aux = tree.Alias("aux", "out") if s.chance(0.25) else _array("aux", t, length())
    return (
        replace(_array("src", t, length()), writable=False),
        _array("out", t, length()),
        aux,
        _array("cells", RECORD, length()),
        _array("plane", t, s.between(1, 4), s.between(2, 6)),
        tree.ScalarArgument("n", t, s.n),
        tree.ScalarArgument("m", t, s.m),
    )


def _array(name: str, t: str, *shape: int) -> tree.ArrayArgument:
    values = (0,) * math.prod(shape) if t != RECORD else ()
    return tree.ArrayArgument(name, t, shape, row_major(shape), values, True)


def _seen(s: Sketch, case: tree.Case, lines: Lines) -> values.Seen:
    arguments = (*case.arguments, _array("seen", s.index_type, s.launch.threads * values.SLOTS))
    body = Reader(s.index_type, arguments).read(s.opening() + values.recording(lines))
    run = launches.run(replace(case, arguments=arguments, body=body), 2)
    return [(cell[0] // values.SLOTS, x) for cell, x in run.stores["seen"].items()]


def _without_unused_names(body: tree.Block) -> tree.Block:
    """A mutation of a line that nothing reads would be wasted."""
    names = [node for node in tree.walk(body) if isinstance(node, tree.Name)]
    return tuple(
        node
        for node in body
        if not (isinstance(node, tree.Assign) and names.count(node.target) == 1)  # type: ignore[arg-type]
    )
