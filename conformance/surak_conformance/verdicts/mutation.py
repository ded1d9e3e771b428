"""Slight changes to a kernel, which leave it just safe or just faulty."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from surak_conformance.kernels.build import literal, operation
from surak_conformance.kernels.generator.choices import Choices
from surak_conformance.kernels.shrink import Simplify, is_block, variants
from surak_models.kernels import tree
from surak_models.operations.scalars import INTEGERS

_NEIGHBOURS = {"<": "<=", "<=": "<", ">": ">=", ">=": ">", "==": "<=", "!=": "==", "and": "or"}
_NEIGHBOURS |= {"+": "-", "-": "+", "^": "|", "|": "^", "min": "max", "max": "min", "%": "//"}
_BARRIERS = (tree.Barrier(), tree.Subgroup("barrier"))


def mutated(case: tree.Case, choices: Choices) -> tree.Case:
    """The result may read a variable that is not assigned, or never end."""
    names = list(dict.fromkeys(x for x in tree.walk(case.body) if isinstance(x, tree.Name)))
    weights: dict[Simplify, float] = {
        _constant: 3,
        _operator: 3,
        _index: 1,
        _no_barrier: 5,
        _moved_barrier: 2,
        _no_guard: 1,
        _no_statement: 1,
        partial(_other_variable, names): 2,
    }
    while weights:
        del weights[change := choices.weighted(weights)]
        if bodies := list(variants(case.body, change, case.types)):
            return replace(case, body=choices.pick(*bodies))
    return case


def _constant(node: object, _: tree.Aggregates) -> Iterator[Any]:
    if isinstance(node, tree.Literal) and node.type in INTEGERS and abs(node.value) < 2**63:
        yield from (literal(node.type, node.value + step) for step in (-1, 1))
    if isinstance(node, tree.Declare) and node.shape[0] > 1:
        yield replace(node, shape=(node.shape[0] - 1, *node.shape[1:]))


def _operator(node: object, _: tree.Aggregates) -> Iterator[Any]:
    if isinstance(node, tree.Operation | tree.Logic) and node.name in _NEIGHBOURS:
        yield replace(node, name=_NEIGHBOURS[node.name])


def _index(node: object, _: tree.Aggregates) -> Iterator[Any]:
    if isinstance(node, tree.Element) and not isinstance(last := node.indices[-1], tree.Literal):
        for name in "+-^":
            yield replace(node, indices=(*node.indices[:-1], operation(name, last, 1)))


def _other_variable(names: list[tree.Name], node: object, _: tree.Aggregates) -> Iterator[Any]:
    if isinstance(node, tree.Name) and node.type in INTEGERS:
        at = names.index(node)
        yield from [x for x in names[at + 1 :] + names[:at] if x.type == node.type][-2:]


def _statements(node: Any) -> Iterator[tuple[tree.Block, tree.Statement, tree.Block]]:
    """Each statement of a block, between those before and after it."""
    for at, statement in enumerate(node if is_block(node) else ()):
        yield node[:at], statement, node[at + 1 :]


def _no_barrier(node: object, _: tree.Aggregates) -> Iterator[Any]:
    for before, statement, after in _statements(node):
        if statement in _BARRIERS:
            yield (*before, *after)


def _moved_barrier(node: object, _: tree.Aggregates) -> Iterator[Any]:
    for before, statement, after in _statements(node):
        if statement in _BARRIERS and before:
            yield (*before[:-1], statement, before[-1], *after)
            if isinstance(last := before[-1], tree.If | tree.For | tree.While):
                yield (*before[:-1], replace(last, body=(*last.body, statement)), *after)
        if statement in _BARRIERS and after:
            yield (*before, after[0], statement, *after[1:])
        if isinstance(statement, tree.Barrier):
            yield (*before, tree.Subgroup("barrier"), *after)


def _no_guard(node: object, _: tree.Aggregates) -> Iterator[Any]:
    for before, statement, after in _statements(node):
        if isinstance(statement, tree.If):
            yield (*before, *statement.body, *after)


def _no_statement(node: object, _: tree.Aggregates) -> Iterator[Any]:
    for before, statement, after in _statements(node):
        is_store = isinstance(statement, tree.Assign) and type(statement.target) is not tree.Name
        if is_store or isinstance(statement, tree.Assert | tree.Jump):
            yield (*before, *after)
