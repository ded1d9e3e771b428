"""The patterns of `match`."""

import ast
from collections.abc import Callable
from functools import partial

from surak.frontend import aggregates, annotations, expressions
from surak.frontend.draft import Draft
from surak.frontend.values import Compound, Static, Value
from surak.ir import nodes as ir
from surak.ir.layout import Aggregate
from surak.ir.types import BOOL
from surak.lang.records import declaration_of
from surak.position import Pos

Captured = list[tuple[str, Value, Pos]]


def test(draft: Draft, pattern: ast.pattern, subject: Value, captured: Captured) -> ir.Expr | bool:
    """Whether the subject matches. The names that a match would bind are added to `captured`."""
    pos = draft.pos(pattern)
    with draft.inside(pattern):
        match pattern:
            case ast.MatchValue():
                return _equals(draft, pattern.value, subject)
            case ast.MatchSingleton(value=bool() as wanted):
                if isinstance(subject, ir.Expr):  # only a bool *is* True or False
                    return ir.Op("is", (subject, ir.Const(wanted, BOOL)), BOOL, pos)
                return isinstance(subject, Static) and subject.value is wanted
            case ast.MatchAs():
                if pattern.name:
                    captured.append((pattern.name, subject, pos))
                return pattern.pattern is None or test(draft, pattern.pattern, subject, captured)
            case ast.MatchOr():
                ways = [partial(test, draft, each, subject) for each in pattern.patterns]
                return _any_of(draft, list(ways), captured, pos)
            case ast.MatchSequence(parts) if not any(isinstance(p, ast.MatchStar) for p in parts):
                items = aggregates.items(draft, subject, pos)
                fits = items is not None and len(items) == len(parts)
                return fits and _each(draft, True, parts, items or (), pos, captured)
            case ast.MatchClass():
                cases = aggregates.cases(subject) if isinstance(subject, Compound) else {}
                fields = field_patterns(draft, pattern, list(cases))
                ways = [
                    partial(_each, draft, cases[case][0], parts, cases[case][1].parts, pos)
                    for case, parts in fields.items()
                ]
                return _any_of(draft, list(ways), captured, pos)
    raise draft.error(
        "this pattern is not supported in a kernel",
        pattern,
        "Match numbers, constants, records, tuples of them, `a | b`, a name or `_`.",
    )


def _equals(draft: Draft, node: ast.expr, subject: Value) -> ir.Expr | bool:
    wanted = expressions.value(draft, node)
    if isinstance(wanted, Static) and declaration_of(wanted.value):
        raise draft.error(
            "a record's pattern needs brackets", node, f"Write {ast.unparse(node)}()."
        )
    return expressions.compare(draft, ast.Eq(), subject, wanted, draft.pos(node))


def _each(
    draft: Draft,
    first: ir.Expr | bool,
    patterns: list[ast.pattern],
    values: tuple[Value, ...],
    pos: Pos,
    captured: Captured,
) -> ir.Expr | bool:
    # No pattern has effects, and the last case binds its names untested, so none is cut short.
    tests = [first, *(test(draft, *pair, captured) for pair in zip(patterns, values, strict=True))]
    return expressions.connect(draft, True, [partial(_same, each) for each in tests], pos)


def _same(test: ir.Expr | bool) -> ir.Expr | bool:
    return test


def field_patterns(
    draft: Draft, pattern: ast.MatchClass, cases: list[Aggregate]
) -> dict[Aggregate, list[ast.pattern]]:
    """For each of these records that a class pattern can match, a pattern for each field."""
    named = expressions.value(draft, pattern.cls)
    if not (isinstance(named, Static) and declaration_of(named.value)):
        raise draft.error(
            "only a record can be matched by class", pattern.cls, "Mark it @sk.record."
        )
    record = annotations.record_type(named.value, draft.pos(pattern))
    positional = named.value.__match_args__
    given = dict(
        zip(
            (*positional[: len(pattern.patterns)], *pattern.kwd_attrs),
            (*pattern.patterns, *pattern.kwd_patterns),
            strict=False,
        )
    )
    names = [member.name for member in record.members]
    if len(given) < len(pattern.patterns) + len(pattern.kwd_patterns) or not set(given) <= set(
        names
    ):
        cause = f"this pattern does not fit the fields of {record}"
        raise draft.error(cause, pattern, f"Match it as {record}({', '.join(names)}).")
    anything = ast.copy_location(ast.MatchAs(None, None), pattern)
    matched = [case for case in cases if case.is_a(record)]
    return {case: [given.get(member.name, anything) for member in case.members] for case in matched}


def _any_of(
    draft: Draft, ways: list[Callable[[Captured], ir.Expr | bool]], captured: Captured, pos: Pos
) -> ir.Expr | bool:
    """Every way binds the same names, as Python has checked. The first that matches wins."""
    tests: list[ir.Expr | bool] = []
    bound: dict[str, Value] = {}
    for way in reversed(ways):
        own: Captured = []
        holds = way(own)
        tests.append(holds if isinstance(holds, bool) else draft.shared(holds, pos))
        for name, value, _ in own if holds is not False or len(ways) == 1 else ():
            bound[name] = aggregates.select(draft, tests[-1], value, bound.get(name, value), pos)
    captured.extend((name, value, pos) for name, value in bound.items())
    return expressions.connect(draft, False, [partial(_same, each) for each in tests], pos)
