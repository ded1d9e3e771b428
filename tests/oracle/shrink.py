"""Makes a failing case smaller, one greedy step at a time."""

import dataclasses
import itertools
import math
import time

from . import tree


def with_part(node, position, part):
    if isinstance(node, tuple):
        return (*node[:position], part, *node[position + 1 :])
    return dataclasses.replace(node, **{dataclasses.fields(node)[position].name: part})


def variants(node, simplify):
    """Each tree that differs from `node` by one use of `simplify`, outermost first."""
    yield from simplify(node)
    for position, part in enumerate(tree.parts(node)):
        if isinstance(part, tree.Node | tuple):
            yield from (with_part(node, position, new) for new in variants(part, simplify))


def is_block(node):
    return isinstance(node, tuple) and node and isinstance(node[0], tree.Statement | tree.Arm)


def fewer_statements(node):
    if not is_block(node):
        return
    # From the end, as a statement cannot go while a later one uses what it defines.
    for length in sorted({max(len(node) // 2, 1), max(len(node) // 4, 1), 1}, reverse=True):
        for end in range(len(node), length - 1, -length):
            yield node[: end - length] + node[end:]


def inner_blocks(statement):
    match statement:
        case tree.If() | tree.While():
            return [statement.body, statement.otherwise]
        case tree.For(target, bounds, body):
            first = bounds[0] if bounds[1:] else tree.literal(target.type, 0)
            return [(tree.Assign(target, first), *body), statement.otherwise]
        case tree.Match(_, arms):
            return [arm.body for arm in arms]
        case tree.Unpack(targets):
            return [tuple(tree.Assign(x, tree.literal(x.type, 1)) for x in targets)]
    return []


def flatter_blocks(node):
    for position, statement in enumerate(node if is_block(node) else ()):
        for inner in filter(None, inner_blocks(statement)):
            yield node[:position] + inner + node[position + 1 :]


def simpler_values(node):
    if not isinstance(node, tree.Expression) or isinstance(node, tree.Literal | tree.Name):
        return
    if node.type:
        yield from (tree.literal(node.type, value) for value in (0, 1))
    inside = [x for x in tree.walk(node) if isinstance(x, tree.Expression) and x is not node]
    yield from [x for x in inside if x.type == node.type and not isinstance(x, tree.Literal)][:4]


def smaller_shapes(shape):
    for axis, size in enumerate(shape or ()):
        for smaller in sorted({1, size // 2, size - 1} - {0, size}):
            yield with_part(shape, axis, smaller)


def simpler_launches(case):
    if not isinstance(case, tree.Case):
        return
    grid, block = case.launch.grid, case.launch.block
    launches = [tree.Launch(shape, block) for shape in smaller_shapes(grid)]
    launches += [tree.Launch(grid, shape) for shape in smaller_shapes(block)]
    yield from (dataclasses.replace(case, launch=launch) for launch in launches)
    for position, argument in enumerate(case.arguments):
        if isinstance(argument, tree.ArrayArgument):
            shape = argument.shape
            strides = tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
            if strides != argument.strides:
                plain = dataclasses.replace(argument, strides=strides)
                yield dataclasses.replace(
                    case, arguments=with_part(case.arguments, position, plain)
                )


def is_well_formed(case):
    """The variants above also replace targets and leave names undefined."""
    helpers = {helper.name: helper for helper in case.helpers}
    if not set(tree.captured((), case.body, helpers)) <= {x.name for x in case.arguments}:
        return False
    return all(map(keeps_its_shape, tree.walk((case.body, case.helpers))))


def keeps_its_shape(node):
    match node:
        case tree.Assign(target):
            return isinstance(target, tree.Name | tree.Element)
        case tree.Atomic(element=element):
            return isinstance(element, tree.Element)
        case tree.Unpack(call=call):
            return isinstance(call, tree.Call)
        case tree.Discard(atomic):
            return isinstance(atomic, tree.Atomic)
        case tree.Match(arms=arms):
            return bool(arms)
    return True


def sweep(case, simplify, fails, deadline):
    """Goes through the variants once, carrying on from the same place after each success."""
    tried = 0
    while True:
        for variant in itertools.islice(variants(case, simplify), tried, None):
            if time.monotonic() > deadline:
                return case
            if is_well_formed(variant) and fails(tree.pruned(variant)):
                case = tree.pruned(variant)
                break
            tried += 1
        else:
            return case


def shrink(case, fails, seconds):
    deadline, before = time.monotonic() + seconds, None
    while case != before:
        before = case
        for simplify in (fewer_statements, flatter_blocks, simpler_launches, simpler_values):
            case = sweep(case, simplify, fails, deadline)
    return case
