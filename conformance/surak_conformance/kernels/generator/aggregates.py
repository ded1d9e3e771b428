"""Makes a kernel's records, tuples, fixed arrays and variants, and patterns for them."""

from typing import Literal

from surak_conformance.kernels.generator.draft import Draft
from surak_conformance.kernels.generator.scope import Scope
from surak_models.kernels import tree
from surak_models.operations.scalars import INTEGERS

Kind = Literal["record", "tuple", "fixed array", "variant"]


def declare(draft: Draft) -> None:
    """Declares a storable type, and those nested in it."""
    kinds: dict[Kind, float] = {"record": 4, "variant": 4, "tuple": 1.5}
    _new(draft, draft.weighted(kinds), 3 if draft.is_small else 6)


def _new(draft: Draft, kind: Kind, room: int) -> str:
    """`room` is roughly the most scalars that it should hold."""
    if kind == "variant":
        parts = [_record(draft, room // 2) for _ in range(draft.pick(1, 2, 2))]
        if len(parts) == 1 or draft.chance(0.3):
            parts.append(_add(draft, "record", []))
        parts = draft.shuffled(parts) if draft.chance(0.4) else sorted(parts)
    elif kind == "fixed array":
        length = draft.pick(1, 2, 2, 3)
        parts = [_part(draft, room // length, is_field=False)] * length
    else:
        count = draft.pick(1, 2, 2, 2, 3)
        parts = [_part(draft, room - count + 1, kind == "record") for _ in range(count)]
    name = _add(draft, kind, parts)
    if kind != "fixed array":
        draft.storable += [name] * room
    return name


def _record(draft: Draft, room: int) -> str:
    """A variant's case. It is not storable by itself, so the variant gets the attention."""
    fields = [_part(draft, room - 1, is_field=True) for _ in range(draft.pick(1, 1, 2))]
    return _add(draft, "record", fields)


def _part(draft: Draft, room: int, is_field: bool) -> str:
    if room > 1 and draft.chance(0.3):
        kinds: dict[Kind, float] = {"record": 1, "tuple": 1, "variant": 1}
        if is_field:
            kinds["fixed array"] = 3
        return _new(draft, draft.weighted(kinds), room - (not is_field or room > 2))
    # Types of many sizes make padding.
    return draft.pick(*draft.allowed) if draft.chance(0.4) else draft.any_type()


def _add(draft: Draft, kind: Kind, parts: list[str]) -> str:
    name = f"{kind[0].upper()}{len(draft.aggregates)}"
    draft.aggregates[name] = tree.Aggregate(name, kind, tuple(parts))
    return name


def pattern(scope: Scope, t: str, level: int, tag: int | None, refutable: bool) -> tree.Apart:
    """Takes a value apart, and adds the names that it binds to `scope`."""
    parts = tree.parts_of(scope.draft.aggregates, t, tag)
    return tree.Apart(t, tuple(_inner(scope, part, level, refutable) for part in parts), tag)


def _inner(scope: Scope, t: str, level: int, refutable: bool) -> tree.Pattern:
    draft, aggregate = scope.draft, scope.draft.aggregates.get(t)
    kind = aggregate.kind if aggregate else ""
    if kind == "fixed array" or draft.chance(0.15):
        return tree.Anything()
    if kind in ("record", "tuple") and draft.chance(0.6):
        return pattern(scope, t, level, None, refutable)
    if refutable and aggregate and kind == "variant":
        return pattern(scope, t, level, draft.below(len(aggregate.parts)), refutable)
    if refutable and t == "bool":
        return tree.OneOf((draft.chance(0.5),))
    if refutable and t in INTEGERS and draft.chance(0.5):
        return tree.OneOf(tuple(draft.shuffled(range(8), 3)))
    return tree.Anything(scope.variable(t, level, assignable=False))
