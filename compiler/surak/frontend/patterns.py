"""The patterns of `match`."""

import ast

from surak.frontend import expressions, indexing
from surak.frontend.draft import Draft
from surak.frontend.values import Static, Value
from surak.ir import nodes as ir
from surak.position import Pos

Captured = list[tuple[str, Value, Pos]]


def test(draft: Draft, pattern: ast.pattern, subject: Value, captured: Captured) -> ir.Expr | bool:
    """Whether the subject matches. The names that a match would bind are added to `captured`."""
    pos = draft.pos(pattern)
    with draft.inside(pattern):
        match pattern:
            case ast.MatchValue():
                wanted = expressions.value(draft, pattern.value)
                return expressions.compare(draft, ast.Eq(), subject, wanted, pos)
            case ast.MatchSingleton(value=bool() as wanted_truth):
                return expressions.compare(draft, ast.Eq(), subject, Static(wanted_truth), pos)
            case ast.MatchAs():
                if pattern.name:
                    captured.append((pattern.name, subject, pos))
                return pattern.pattern is None or test(draft, pattern.pattern, subject, captured)
            case ast.MatchOr():
                return _any_of(draft, pattern, subject)
            case ast.MatchSequence() if not any(
                isinstance(p, ast.MatchStar) for p in pattern.patterns
            ):
                items = indexing.items(draft, subject)
                if items is None or len(items) != len(pattern.patterns):
                    return False
                pairs = zip(pattern.patterns, items, strict=True)
                tests = [lambda p=p, item=item: test(draft, p, item, captured) for p, item in pairs]
                return expressions.connect(draft, True, tests, pos)
    raise draft.error(
        "this pattern is not supported in a kernel",
        pattern,
        "Match numbers, constants, tuples of them, `a | b`, a name or `_`.",
    )


def _any_of(draft: Draft, pattern: ast.MatchOr, subject: Value) -> ir.Expr | bool:
    captured: Captured = []
    tests = [lambda p=p: test(draft, p, subject, captured) for p in pattern.patterns]
    result = expressions.connect(draft, False, tests, draft.pos(pattern))
    if captured:
        cause = "the alternatives of a pattern cannot bind names in a kernel"
        raise draft.error(cause, pattern, "Write a `case` for each, or `case (a | b) as name`.")
    return result
