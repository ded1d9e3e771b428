"""Makes small integers, and tests that some threads or trips pass and others do not."""

from functools import partial, reduce

from surak_conformance.kernels.build import COMPARISONS, convert, literal, operation
from surak_conformance.kernels.generator.accesses import affine
from surak_conformance.kernels.generator.scope import DATA, IDS, Scope
from surak_models.kernels.tree import Expression
from surak_models.operations.scalars import INTEGERS, SCALARS


def small(scope: Scope, t: str, level: int, limit: int) -> Expression:
    """An integer in range(limit), whatever the arrays hold."""
    x = convert(t, affine(scope, level))
    clamped = operation("min", operation("max", x, 0), limit - 1)
    modular = operation("%", x, limit)
    return scope.draft.pick(modular, modular, clamped, operation("&", x, limit - 1))


def occasional(scope: Scope, level: int) -> Expression:
    """A test that holds on some trips of a loop and, if `level` allows, in some threads."""
    draft, t = scope.draft, scope.draft.index_type
    parts = [x.node for x in scope.counters[-1:] if x.level <= level]
    parts += [draft.rank.node] * (level >= IDS)
    if level == DATA or not parts:
        parts.append(scope.integer(level))
    total = reduce(partial(operation, "+"), [convert(t, part) for part in parts])
    period = draft.pick(3, 4, 5, 7) if level >= IDS else draft.pick(2, 3)
    return operation("==", operation("%", total, period), draft.pick(0, 1))


def splitting(scope: Scope, level: int) -> Expression:
    """A test that is likely to go both ways, unlike a random one."""
    draft = scope.draft
    term = scope.term(level, INTEGERS)
    x = term.node
    if term.extent < 3 or draft.chance(0.4):
        x = operation("+", x, convert(x.type, scope.integer(level)))
        part = operation("%", draft.pick(x, term.node), draft.pick(2, 3, 3, 5))
        return operation(draft.pick("==", "!="), part, draft.pick(0, 1))
    cut = draft.between(1, term.extent - 1)
    n = draft.pick(literal(x.type, cut), draft.scalar(x.type, cut))
    wrapped = x if draft.trap else operation("*", x, (1 << SCALARS[x.type].bits - 2) + 1)
    return draft.pick(
        operation("<", x, n),
        operation(draft.pick(*COMPARISONS), *draft.shuffled((x, n))),
        operation(">", operation("-", n, x), draft.pick(0, 3)),
        operation("<", wrapped, n),
    )
