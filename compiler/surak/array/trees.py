"""Arguments and results may be tuples, lists and dicts of arrays, nested."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

Structure: TypeAlias = tuple[type, tuple[Any, ...], tuple["Structure", ...]] | None
"""A container's type, keys and parts. None stands for a leaf."""


def flatten(tree: Any) -> tuple[list[Any], Structure]:
    leaves: list[Any] = []
    return leaves, _take_apart(tree, leaves)


def _take_apart(tree: Any, leaves: list[Any]) -> Structure:
    kind = type(tree)
    if kind is tuple or kind is list or (isinstance(tree, tuple) and hasattr(tree, "_make")):
        return kind, (), tuple([_take_apart(part, leaves) for part in tree])
    if kind is dict:
        return kind, tuple(tree), tuple([_take_apart(part, leaves) for part in tree.values()])
    if tree is None:
        return kind, (), ()
    leaves.append(tree)
    return None


def unflatten(structure: Structure, leaves: Iterable[Any]) -> Any:
    return _put_together(structure, iter(leaves))


def _put_together(structure: Structure, leaves: Iterator[Any]) -> Any:
    if structure is None:
        return next(leaves)
    kind, keys, structures = structure
    parts = [_put_together(each, leaves) for each in structures]
    if kind is dict:
        return dict(zip(keys, parts, strict=True))
    return None if kind is type(None) else getattr(kind, "_make", kind)(parts)


def mapped(function: Callable[[Any], Any], tree: Any) -> Any:
    leaves, structure = flatten(tree)
    return unflatten(structure, map(function, leaves))


def ordered_like(model: Any, tree: Any) -> Any:
    """The tree, with the keys of its dicts in the model's order wherever they are the same keys."""
    if type(model) is dict is type(tree) and model.keys() == tree.keys():
        return {key: ordered_like(part, tree[key]) for key, part in model.items()}
    if type(model) in (tuple, list) and type(tree) in (tuple, list) and len(model) == len(tree):
        return type(model)(map(ordered_like, model, tree))
    return tree
