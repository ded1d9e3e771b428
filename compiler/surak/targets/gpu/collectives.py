"""Subgroup operations and votes at barriers, in terms of those that hardware has."""

from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.build import cast, const, named, op
from surak.ir.types import I32, U32, U64
from surak.position import Pos
from surak.targets.gpu import words
from surak.targets.gpu.form import Traits
from surak.targets.gpu.threads import Threads

_SOURCE_LANE = {"shuffle_up": "sub", "shuffle_down": "add", "shuffle_xor": "xor"}


def lower_subgroups(body: ir.Body, threads: Threads, traits: Traits) -> ir.Body:
    def lower(stmt: ir.Stmt) -> list[ir.Stmt]:
        if not isinstance(stmt, ir.Subgroup):
            return [stmt]
        if traits.subgroup_size == 1:
            return _alone(stmt)
        return _Subgroup(threads, traits, stmt.pos).lower(stmt)

    return walk.map_body(body, lower) if walk.find(body, ir.Subgroup) else body


def _alone(stmt: ir.Subgroup) -> list[ir.Stmt]:
    """A subgroup of one thread has only its own value to give."""
    if stmt.target is None:
        return []
    return [ir.Assign(stmt.target, cast(stmt.args[0], stmt.target.type), stmt.pos)]


class _Subgroup:
    def __init__(self, threads: Threads, traits: Traits, pos: Pos) -> None:
        self._threads, self._traits, self._pos = threads, traits, pos
        self._is_whole = threads.count % traits.subgroup_size == 0
        self._out: list[ir.Stmt] = []

    def lower(self, stmt: ir.Subgroup) -> list[ir.Stmt]:
        if stmt.name in ("barrier", "any", "all"):
            mask = self._threads.lane_mask
            return [ir.Subgroup(stmt.target, stmt.name, (*stmt.args, mask), self._pos)]
        value = self._named(stmt.args[0])
        if stmt.name == "ballot":
            result = cast(self._native("ballot", value), U64)
        elif stmt.name.startswith("shuffle"):
            result = self._shuffled(stmt.name, value, stmt.args[1])
        else:
            result = self._reduced(stmt.name.removeprefix("reduce_"), value)
        assert stmt.target is not None
        return [*self._out, ir.Assign(stmt.target, result, self._pos)]

    def _named(self, value: ir.Expr) -> ir.Expr:
        return named(value, self._out, self._pos)

    def _native(self, name: str, *args: ir.Expr) -> ir.Var:
        var = ir.Var("word", U32, self._pos)
        self._out.append(ir.Subgroup(var, name, (*args, self._threads.lane_mask), self._pos))
        return var

    def _shuffled(self, name: str, value: ir.Expr, operand: ir.Expr) -> ir.Expr:
        if not self._is_native(name, operand):
            own = self._threads.lane
            source = self._named(
                operand if name == "shuffle" else op(_SOURCE_LANE[name], own, operand)
            )
            exists = op("below", source, self._threads.lanes)
            name, operand = "shuffle", self._named(op("select", exists, source, own))
        moved = [self._native(name, word, operand) for word in words.split(value)]
        return self._named(words.join(moved, value.type))

    def _is_native(self, name: str, operand: ir.Expr) -> bool:
        """Hardware gives a lane its own value only where the source is beyond a whole subgroup."""
        if not isinstance(operand, ir.Const) or not 0 <= operand.value < self._traits.subgroup_size:
            return False
        if name == "shuffle":
            return self._is_whole or operand.value == 0
        return self._is_whole and self._traits.shuffles_by_offset

    def _reduced(self, name: str, value: ir.Expr) -> ir.Expr:
        distance = self._traits.subgroup_size // 2
        while distance:
            if distance < self._threads.count:
                other = self._shuffled("shuffle_down", value, const(distance, I32))
                joined = op(name, value, other)
                if not self._is_whole:
                    exists = op("lt", op("add", self._threads.lane, distance), self._threads.lanes)
                    joined = op("select", exists, joined, value)
                value = self._named(joined)
            distance //= 2
        return self._shuffled("shuffle", value, const(0, I32))


def lower_votes(body: ir.Body, pos: Pos) -> ir.Body:
    """Votes by way of shared memory. A block leaves once one passes, so it is cleared only once."""
    flag, at = ir.Array("any_poisoned", U32, 1, "shared", (1,), pos), (const(0, I32),)

    def lower(stmt: ir.Stmt) -> ir.Body:
        if not isinstance(stmt, ir.Barrier) or stmt.target is None:
            return (stmt,)
        seen, barrier = ir.Var("seen", U32, stmt.pos), ir.Barrier(stmt.pos)
        vote = ir.If(stmt.args[0], (ir.Store(flag, at, const(1, U32), stmt.pos),), (), stmt.pos)
        count = ir.Assign(stmt.target, op("ne", seen, 0), stmt.pos)
        return vote, barrier, ir.Load(seen, flag, at, stmt.pos), barrier, count

    if not any(barrier.args for barrier in walk.find(body, ir.Barrier)):
        return body
    return (ir.Store(flag, at, const(0, U32), pos), ir.Barrier(pos), *walk.map_body(body, lower))
