"""Makes a failing case smaller, one greedy step at a time.

Each trial costs a compilation. Working on the tree takes far fewer than Hypothesis does working on
the choices, and can also cut what the generator always makes.
"""

import dataclasses
import itertools
import math
import time
from collections.abc import Callable, Iterator
from typing import Any

from surak_conformance.kernels.build import captured, constant, filled, literal, pruned
from surak_models.kernels import tree
from surak_models.kernels.tree import Case

Simplify = Callable[[Any, tree.Aggregates], Iterator[Any]]
"""Gives what might stand in place of a node, or of a tuple of nodes."""


def shrink(case: Case, fails: Callable[[Case], bool], seconds: float) -> Case:
    deadline, before = time.monotonic() + seconds, None
    while case is not before:
        before = case
        for simplify in (_fewer_statements, _flatter, _simpler_launch, _simpler_values, _less_data):
            case = _sweep(case, simplify, fails, deadline)
    return case


def _sweep(case: Case, simplify: Simplify, fails: Callable[[Case], bool], deadline: float) -> Case:
    """Goes through the variants once, carrying on from the same place after each success."""
    tried = 0
    while True:
        for variant in itertools.islice(variants(case, simplify, case.types), tried, None):
            if time.monotonic() > deadline:
                return case
            if _is_well_formed(variant) and fails(variant := pruned(variant)):
                case = variant
                break
            tried += 1
        else:
            return case


def _with_child(node: Any, position: int, child: object) -> Any:
    if isinstance(node, tuple):
        return (*node[:position], child, *node[position + 1 :])
    return dataclasses.replace(node, **{list(vars(node))[position]: child})


def variants(node: object, simplify: Simplify, types: tree.Aggregates) -> Iterator[Any]:
    """Each tree that differs from `node` by one use of `simplify`, outermost first."""
    yield from simplify(node, types)
    for position, child in enumerate(tree.children(node)):
        if isinstance(child, tree.Node | tuple):
            for new in variants(child, simplify, types):
                yield _with_child(node, position, new)


def is_block(node: object) -> bool:
    return isinstance(node, tuple) and any(isinstance(x, tree.Statement | tree.Arm) for x in node)


def _fewer_statements(node: Any, _: tree.Aggregates) -> Iterator[Any]:
    if not is_block(node):
        return
    # From the end, as a statement cannot go while a later one uses what it defines.
    for length in sorted({max(len(node) // 2, 1), max(len(node) // 4, 1), 1}, reverse=True):
        for end in range(len(node), length - 1, -length):
            yield node[: end - length] + node[end:]


def _one(types: tree.Aggregates, target: tree.Name) -> tree.Assign:
    value = constant(types, target.type, filled(types, target.type, 1))
    return tree.Assign(target, value, annotated=target.type in types)


def _inner_blocks(statement: object, types: tree.Aggregates) -> list[tree.Block]:
    match statement:
        case tree.If() | tree.While():
            return [statement.body, statement.otherwise]
        case tree.For(target, bounds, body, otherwise):
            first = bounds[0] if bounds[1:] else literal(target.type, 0)
            return [(tree.Assign(target, first), *body), otherwise]
        case tree.Match(_, arms):
            return [arm.body for arm in arms]
        case tree.Unpack(targets):
            return [tuple(_one(types, target) for target in targets)]
        case tree.Subgroup(_, tree.Name() as target):
            return [(_one(types, target),)]
    return []


def _flatter(node: Any, types: tree.Aggregates) -> Iterator[Any]:
    for position, statement in enumerate(node if is_block(node) else ()):
        for inner in filter(None, _inner_blocks(statement, types)):
            yield node[:position] + inner + node[position + 1 :]


def _simpler_values(node: object, types: tree.Aggregates) -> Iterator[Any]:
    if not isinstance(node, tree.Expression) or not node.type or isinstance(node, tree.Name):
        return
    inside = [x for x in tree.walk(node) if isinstance(x, tree.Expression)]
    if all(isinstance(x, tree.Literal | tree.Build) for x in inside):
        return
    yield from (constant(types, node.type, filled(types, node.type, number)) for number in (0, 1))
    yield from [x for x in inside[1:] if x.type == node.type and not isinstance(x, tree.Literal)][
        :4
    ]


def _smaller_shapes(shape: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
    for axis, size in enumerate(shape):
        for smaller in sorted({1, 2, size // 2, size - 1}):
            if 0 < smaller < size:
                yield _with_child(shape, axis, smaller)


def _simpler_launch(case: object, _: tree.Aggregates) -> Iterator[Case]:
    if not isinstance(case, Case):
        return
    grid, block = case.launch.grid, case.launch.block
    launches = [tree.Launch(shape, block) for shape in _smaller_shapes(grid)]
    launches += [tree.Launch(grid, shape) for shape in _smaller_shapes(block)]
    yield from (dataclasses.replace(case, launch=launch) for launch in launches)
    if case.trap:
        yield dataclasses.replace(case, trap=False)


def _less_data(case: object, _: tree.Aggregates) -> Iterator[Case]:
    if not isinstance(case, Case):
        return
    for position, argument in enumerate(case.arguments):
        if isinstance(argument, tree.ArrayArgument):
            for shape in (*_smaller_shapes(argument.shape), argument.shape):
                corner = _corner(argument, shape)
                if (corner.shape, corner.strides) != (argument.shape, argument.strides):
                    arguments = _with_child(case.arguments, position, corner)
                    yield dataclasses.replace(case, arguments=arguments)


def row_major(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def _corner(array: tree.ArrayArgument, shape: tuple[int, ...]) -> tree.ArrayArgument:
    """The first elements along each axis, with no gaps."""
    axes = zip(shape, row_major(array.shape), strict=True)
    steps = itertools.product(*([k * stride for k in range(size)] for size, stride in axes))
    values = tuple(array.values[sum(step)] for step in steps)
    return dataclasses.replace(array, shape=shape, strides=row_major(shape), values=values)


def _is_well_formed(case: Case) -> bool:
    """The variants above also replace places with values, and leave names undefined."""
    if not all(map(_keeps_its_shape, tree.walk((case.body, case.helpers)))):
        return False
    helpers = {helper.name: helper for helper in case.helpers}
    return set(captured((), case.body, helpers)) <= {x.name for x in case.arguments}


def _keeps_its_shape(node: tree.Node) -> bool:
    match node:
        case tree.Assign(place) | tree.Part(whole=place) | tree.IsCase(place):
            return isinstance(place, tree.Place)
        case tree.Atomic(element=element):
            return isinstance(element, tree.Element)
        case tree.Unpack(call=call):
            return isinstance(call, tree.Call)
        case tree.Discard(atomic):
            return isinstance(atomic, tree.Atomic)
        case tree.Match(arms=arms):
            return bool(arms)
    return True
