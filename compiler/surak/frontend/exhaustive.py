"""Whether a `match` covers every value, and if not, one that it misses.

Rows of patterns are split on the first column's constructors until none is left (after Maranget).
A guarded case covers nothing, and neither does a number.
"""

import ast
from collections.abc import Iterator

from surak.frontend import aggregates, patterns
from surak.frontend.draft import Draft
from surak.frontend.values import Compound, Value
from surak.ir import nodes as ir
from surak.ir.layout import Aggregate
from surak.position import Pos

_Row = tuple[ast.pattern | None, ...]
"""None matches anything."""


def last_needed(draft: Draft, node: ast.Match, subject: Value) -> ast.match_case | None:
    """The case by which every value has matched. A subject that holds a variant must have one."""
    pos = draft.pos(node.subject)
    if not isinstance(subject, Compound | tuple):
        return None
    unguarded = [case for case in node.cases if case.guard is None]
    rows: list[_Row] = [(case.pattern,) for case in unguarded]
    missed = _missed(draft, rows, (subject,), pos)
    if missed is None:
        return unguarded[-1]
    if _holds_a_variant(subject):
        raise draft.error(
            f"this `match` has no case for {missed[0]}",
            node.subject,
            f"Add `case {missed[0]}:`, or `case _:`. A case with a guard does not count.",
        )
    return None


def _holds_a_variant(value: Value) -> bool:
    parts = value.parts if isinstance(value, Compound) else value
    return aggregates.is_variant(value) or (
        isinstance(parts, tuple) and any(map(_holds_a_variant, parts))
    )


def _alternatives(pattern: ast.pattern | None) -> Iterator[ast.pattern | None]:
    if isinstance(pattern, ast.MatchAs):
        yield from _alternatives(pattern.pattern)
    elif isinstance(pattern, ast.MatchOr):
        for alternative in pattern.patterns:
            yield from _alternatives(alternative)
    else:
        yield pattern


def _missed(
    draft: Draft, rows: list[_Row], values: tuple[Value, ...], pos: Pos
) -> list[str] | None:
    """A pattern for each column that together no row matches, or None."""
    if not rows:
        return ["_"] * len(values)
    if any(all(pattern is None for pattern in row) for row in rows):
        return None
    draft.spend(pos)
    rows = [(first, *row[1:]) for row in rows for first in _alternatives(row[0])]
    constructors = _constructors(draft, [row[0] for row in rows], values[0], pos)
    if not constructors:
        rest = _missed(draft, [row[1:] for row in rows if row[0] is None], values[1:], pos)
        return None if rest is None else ["_", *rest]
    for key, (shape, parts) in constructors.items():
        opened = [(_open(draft, row[0], key, len(parts)), row[1:]) for row in rows]
        inner = [(*first, *rest) for first, rest in opened if first is not None]
        if (found := _missed(draft, inner, (*parts, *values[1:]), pos)) is not None:
            return [shape.format(", ".join(found[: len(parts)])), *found[len(parts) :]]
    return None


def _constructors(
    draft: Draft, column: list[ast.pattern | None], value: Value, pos: Pos
) -> dict[object, tuple[str, tuple[Value, ...]]]:
    """The forms that a value may take, with how each is written and its parts, if they matter."""
    if all(pattern is None for pattern in column):
        return {}
    if isinstance(value, Compound) and value.type.cases:
        cases = aggregates.cases(value).items()
        return {case: (f"{case}({{}})", record.parts) for case, (_, record) in cases}
    if (items := aggregates.items(draft, value, pos)) is not None:
        return {tuple: ("({})", items)}
    if isinstance(value, ir.Expr) and draft.solver.is_bool(value.type):
        return {truth: (str(truth), ()) for truth in (True, False)}
    return {}


def _open(draft: Draft, pattern: ast.pattern | None, key: object, count: int) -> _Row | None:
    """The patterns for a constructor's parts, if this pattern can match it."""
    match pattern:
        case None:
            return (None,) * count
        case ast.MatchClass() if isinstance(key, Aggregate):
            fields = patterns.field_patterns(draft, pattern, [key])
            return tuple(fields[key]) if fields else None
        case ast.MatchSequence(parts) if key is tuple and len(parts) == count:
            return tuple(parts)
        case ast.MatchSingleton(value) if value is key:
            return ()
    return None
