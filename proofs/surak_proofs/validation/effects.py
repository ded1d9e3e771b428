"""Holding each effect of the IR against the PTX's next. What one returns is the same unknown."""

from collections.abc import Mapping, Sequence

import z3

from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.types import U32
from surak.targets.gpu.form import SUBGROUP_SIZE
from surak.targets.ptx.module import Ptx
from surak_models import ptx
from surak_proofs.theorem import Term
from surak_proofs.validation import interface, meaning
from surak_proofs.validation.judge import Judge
from surak_proofs.validation.paths import Path
from surak_proofs.validation.thread import Thread
from surak_proofs.validation.values import Values

_SCOPES = {"block": {"cta"}, "device": {"gl", "gpu"}}


class Effects:
    def __init__(
        self,
        code: Ptx,
        bases: Mapping[ir.Array, Term],
        thread: Thread,
        values: Values,
        judge: Judge,
    ) -> None:
        self._code, self._bases, self._domain = code, bases, values.domain
        self._thread, self._values, self._judge = thread, values, judge
        statements = walk.statements(code.lowered.kernel.body)
        self._written = {s.array for s in statements if isinstance(s, ir.Store | ir.Atomic)}

    def match(self, path: Path, stmt: ir.Stmt) -> None:
        result = self._result(path, stmt)
        if target := walk.target(stmt):
            path.variables[target] = result
        self._thread.finish(path)

    def leave(self, path: Path, result: ir.Var | None) -> None:
        """The end of a routine, which has a result, or of the kernel."""
        self._thread.reach(path, "to end", *(["ret"] if result else ["ret", "exit"]))
        if result:
            ((returned,),) = self._thread.perform(path)
            self._same_bytes(path, "the result", result, path.variables[result], returned)

    def _result(self, path: Path, stmt: ir.Stmt) -> Term:
        match stmt:
            case ir.Load():
                return self._load(path, stmt)
            case ir.Store():
                return self._store(path, stmt)
            case ir.Atomic():
                return self._atomic(path, stmt)
            case ir.Barrier():
                return self._barrier(path, stmt)
            case ir.Fence():
                return self._fence(path, stmt)
            case ir.Call():
                return self._call(path, stmt)
            case ir.Subgroup() if stmt.name.startswith("shuffle"):
                return self._shuffle(path, stmt)
            case ir.Subgroup():
                return self._vote(path, stmt)
        raise self._judge.stop(path, "unknown", f"lowered IR has no {type(stmt).__name__}")

    def _evaluate(self, path: Path, exprs: Sequence[ir.Expr]) -> list[Term]:
        return [self._values.evaluate(expr, path.variables, path.awaited) for expr in exprs]

    def _access(
        self, path: Path, access: ir.Access, kind: str, exprs: Sequence[ir.Expr], answer: object
    ) -> tuple[list[Term], Sequence[Term]]:
        """Checks the place, and gives the other operands: the IR's, and the PTX's."""
        array, size = access.array, ir.element_type(access).size
        indices, ours = self._evaluate(path, access.index), self._evaluate(path, exprs)
        what = f"the {kind} of `{array.name}`"
        found = self._thread.reach(path, what, kind)
        self._judge.expect(path, found.space == array.space, f"{what} is in {array.space} memory")
        is_scalar = not {"v2", "v4"} & set(found.modifiers)
        self._judge.expect(path, is_scalar and found.type.size == size, f"{what} has {size} bytes")
        address, *theirs = self._thread.perform(path, answer)
        wanted, bounds = interface.address(access, self._bases[array], indices)
        self._judge.same(path, f"the address of {what}", wanted, address, assuming=bounds)
        return ours, theirs[0] if theirs else ()

    def _load(self, path: Path, load: ir.Load) -> Term:
        array, type_ = load.array, load.target.type
        data = z3.FreshConst(z3.BitVecSort(8 * type_.size))
        self._access(path, load, "load", (), [data])
        modifiers = self._thread.upcoming(path).modifiers
        if "nc" in modifiers and array in self._written:
            self._judge.differ(path, f"`{array.name}` is written, so its load cannot be .nc")
        if "volatile" not in modifiers and array in self._code.lowered.racy:
            self._judge.differ(path, f"`{array.name}` may race, so its load must be volatile")
        return self._values.from_memory(type_, data, path.awaited)

    def _store(self, path: Path, store: ir.Store) -> None:
        (ours,), (theirs,) = self._access(path, store, "store", [store.value], None)
        self._same_bytes(path, "the value stored", store.value, ours, theirs)

    def _atomic(self, path: Path, stmt: ir.Atomic) -> Term:
        type_ = ir.element_type(stmt)
        old = meaning.unknown(type_)
        ours, theirs = self._access(path, stmt, "atomic", stmt.args, old)
        found = self._thread.upcoming(path)
        if "cta" in found.modifiers and stmt.array.space == "global":
            self._judge.differ(path, "the atomic's scope is the device")
        # The machine's meaning in shared memory is the one that keeps subnormals.
        left = ptx.atomic(self._domain, found.name, found.type, "shared", old, *theirs)
        wanted = meaning.atomic(self._domain, stmt.name, type_, old, ours)
        self._judge.same(path, "what the atomic leaves", wanted, left)
        return old

    def _barrier(self, path: Path, barrier: ir.Barrier) -> Term:
        votes, result = self._evaluate(path, barrier.args), z3.FreshBool()
        found = self._thread.reach(path, "a barrier", "barrier")
        if found.name != ("or" if barrier.target else "sync"):
            takes = "whether any thread votes" if barrier.target else "no vote"
            self._judge.differ(path, f"the barrier takes {takes}")
        number, theirs = self._thread.perform(path, result)
        self._judge.same(path, "the barrier's number", z3.BitVecVal(0, 32), number)
        for ours in votes:
            self._judge.same(path, "the vote", ours, theirs)
        return result

    def _fence(self, path: Path, fence: ir.Fence) -> None:
        found = self._thread.reach(path, "a fence", "fence")
        is_right = _SCOPES[fence.scope] & set(found.modifiers)
        self._judge.expect(path, is_right, f"the fence's scope is the {fence.scope}")

    def _call(self, path: Path, call: ir.Call) -> Term:
        """The callee's signature and its body are validated apart, under this very name."""
        ours, what = self._evaluate(path, call.args), f"a call of `{call.callee.name}`"
        found = self._thread.reach(path, what, "call")
        is_right = found.name == self._code.symbols[call.callee]
        self._judge.expect(path, is_right, f"the IR's next effect is {what}")
        data = [z3.FreshConst(z3.BitVecSort(slot.type.bits)) for slot in found.results if slot]
        (theirs,) = self._thread.perform(path, data)
        for expr, value, passed in zip(call.args, ours, theirs, strict=True):
            self._same_bytes(path, "an argument", expr, value, passed)
        return self._values.from_memory(call.target.type, data[0], path.awaited)

    def _shuffle(self, path: Path, stmt: ir.Subgroup) -> Term:
        value, operand, mask = self._evaluate(path, stmt.args)
        mode, result = self._thread.reach(path, "a shuffle", "shuffle").name, meaning.unknown(U32)
        a, b, c, members = self._thread.perform(path, (result, z3.FreshBool()))
        lane = z3.ZeroExt(27, z3.BitVec("%lane", 5))
        source, _ = ptx.shuffle_source(self._domain, mode, lane, b, c)
        wanted, exists = _source_lane(stmt.name, lane, operand), z3.ULT(operand, SUBGROUP_SIZE)
        assuming = [exists] if stmt.name == "shuffle" else []
        self._judge.same(path, "the lane that is read", wanted, source, assuming)
        self._judge.same(path, "the value shuffled", value, a)
        self._judge.same(path, "the lanes' mask", mask, members)
        return result

    def _vote(self, path: Path, stmt: ir.Subgroup) -> Term:
        """A subgroup's barrier is a vote on nothing."""
        ours, what = self._evaluate(path, stmt.args), f"the subgroup's {stmt.name}"
        found = self._thread.reach(path, what, "vote" if stmt.target else "warp_barrier")
        is_right = stmt.name == (found.name or "barrier")
        self._judge.expect(path, is_right, f"the IR's next effect is {what}")
        result = meaning.unknown(stmt.target.type) if stmt.target else None
        for value, theirs in zip(ours, self._thread.perform(path, result), strict=True):
            self._judge.same(path, f"an operand of {what}", value, theirs)
        return result

    def _same_bytes(self, path: Path, what: str, expr: ir.Expr, ours: Term, theirs: Term) -> None:
        stored = meaning.in_memory(expr.type, ours)
        self._judge.same(path, what, stored, meaning.low(theirs, stored.size()))


def _source_lane(name: str, lane: Term, operand: Term) -> Term:
    """A shuffle that names no lane gives the lane's own value."""
    asked = {
        "shuffle": operand,
        "shuffle_up": lane - operand,
        "shuffle_down": lane + operand,
        "shuffle_xor": lane ^ operand,
    }[name]
    return z3.If(z3.ULT(asked, SUBGROUP_SIZE), asked, lane)
