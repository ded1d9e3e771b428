"""Other launches of a case's kernel. They follow from the case, so it alone need be shrunk."""

import itertools
import math
import random
from collections.abc import Iterator
from dataclasses import replace

from surak_conformance.kernels.build import filled, nearest
from surak_conformance.kernels.shrink import row_major
from surak_models.kernels import tree
from surak_models.kernels.execute import Run, execute
from surak_models.kernels.findings import Kind, Malformed
from surak_models.kernels.tree import Case, Value
from surak_models.operations.scalars import INTEGERS

_MOST_STEPS = 160  # for one thread; a mutated loop may never end
_MOST_THREADS = 48
_FAR = (127, 128, 255, 256, 1025, 2**15, 2**16, 2**30, 2**31 - 2, 2**31 - 1, 2**62, 2**63 - 1)
_SIZE_IDS = ("block_dim", "grid_dim", "global_dim")


def run(case: Case, subgroup_size: int) -> Run:
    return execute(case, subgroup_size, _MOST_STEPS)


def is_usable(case: tree.Case) -> bool:
    try:
        ends = Kind.OUT_OF_STEPS not in run(case, 2).findings
        return ends and meets_preconditions(case)
    except Malformed:
        return False


def meets_preconditions(case: Case) -> bool:
    """To the model, a precondition is an assert like any other."""
    opening = itertools.takewhile(lambda node: isinstance(node, tree.Assert), case.body)
    required = tuple(node for node in opening if all(map(_host_knows, tree.walk(node))))
    return not (required and execute(replace(case, body=required)).faults)


def _host_knows(node: tree.Node) -> bool:
    if isinstance(node, tree.Id):
        return node.name.startswith(_SIZE_IDS)
    return not isinstance(node, tree.Element)


def refilled(case: Case, number: int) -> Case:
    """The same launch, with other things in its arrays."""
    arguments = (
        _filled(case, a, a.shape, number) if isinstance(a, tree.ArrayArgument) else a
        for a in case.arguments
    )
    return replace(case, arguments=tuple(arguments))


def _filled(
    case: Case, array: tree.ArrayArgument, shape: tuple[int, ...], number: int
) -> tree.ArrayArgument:
    # Each argument has its own stream, so that dropping one does not change the others.
    rng = random.Random(f"{array.name} {number}")
    pool = rng.choice([range(2), range(4), range(-2, 10), [rng.randrange(3)], [0, 1, -1, *_FAR]])
    values: list[Value] = [filled(case.types, array.type, x) for x in pool]
    if array.type not in INTEGERS:
        values += array.values
    chosen = tuple(rng.choices(values, k=math.prod(shape)))
    return replace(array, shape=shape, strides=row_major(shape), values=chosen)


def unaliased(case: Case) -> Case:
    named = {a.name: a for a in case.arguments}
    arguments = (
        replace(named[a.original], name=a.name) if isinstance(a, tree.Alias) else a
        for a in case.arguments
    )
    return replace(case, arguments=tuple(arguments))


def resized(case: Case, number: int) -> Case:
    """Some sizes and scalars change, mostly by little. The block stays."""
    share = (0.25, 0.5, 0.9)[number % 3]

    def near(name: str, size: int, least: int) -> int:
        rng = random.Random(f"size {name} {number}")
        others = (size - 1, size - 1, size + 1, size + 1, size * 2, size // 2, rng.randrange(12))
        return max(least, rng.choice(others)) if rng.random() < share else size

    def changed(argument: tree.Argument) -> tree.Argument:
        if isinstance(argument, tree.ArrayArgument):
            shape = (near(f"{argument.name}{k}", n, 0) for k, n in enumerate(argument.shape))
            return _filled(case, argument, tuple(shape), number)
        if isinstance(argument, tree.Alias) or argument.type not in INTEGERS:
            return argument
        rng = random.Random(f"far {argument.name} {number}")
        value = near(argument.name, argument.value, -3)
        if rng.random() < share / 3:
            value = rng.choice((1, 1, -1)) * rng.choice(_FAR) - rng.randrange(2)
        return replace(argument, value=nearest(argument.type, min(value, 2**64 - 1)))

    grid = tuple(near(f"grid{k}", n, 1) for k, n in enumerate(case.launch.grid))
    launch = replace(case.launch, grid=grid)
    launch = launch if launch.threads <= _MOST_THREADS else case.launch
    return replace(case, launch=launch, arguments=tuple(map(changed, case.arguments)))


def others(case: Case, count: int, first: int = 0) -> Iterator[Case]:
    """Up to `count` resized launches that meet the preconditions."""
    tried = (resized(case, number) for number in range(first, first + 4 * count))
    return itertools.islice(filter(meets_preconditions, tried), count)
