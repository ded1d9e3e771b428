"""Running a block: each warp as far as it can go, and then the barrier where they all wait."""

from collections.abc import Sequence
from dataclasses import dataclass

from surak_models.ptx import collective
from surak_models.ptx.context import Thread
from surak_models.ptx.errors import BarrierError
from surak_models.ptx.numbers import NUMBERS
from surak_models.ptx.threads import Run, Wait
from surak_models.ptx.types import B32

WARP = 32


@dataclass(eq=False, slots=True)
class Member:
    """A thread of the block. One with no reply waits, or has exited if it has no wait either."""

    thread: Thread
    run: Run
    reply: Sequence[int] | None = ()
    wait: Wait | None = None

    def advance(self) -> None:
        assert self.reply is not None
        try:
            self.wait = self.run.send(self.reply) if self.wait else next(self.run)
        except StopIteration:
            self.wait = None
        self.reply = None

    def refusal(self, reason: str) -> BarrierError:
        assert self.wait is not None
        instruction = self.wait.instruction
        return BarrierError(f"{self.thread} waits, {reason}", instruction.line, instruction.text)


def run_block(members: list[Member], direction: int) -> None:
    """The members are in the order of their ids, and a direction of -1 runs the last first."""
    warps = [members[first : first + WARP] for first in range(0, len(members), WARP)]
    while True:
        for warp in warps[::direction]:
            while ready := [member for member in warp[::direction] if member.reply is not None]:
                for member in ready:
                    member.advance()
                _settle_warp(warp)
        if not any(member.wait for member in members):
            return
        _settle_barrier(members)


def _settle_warp(warp: list[Member]) -> None:
    """Gives their results to the lanes of each warp operation that all of its mask has reached."""
    groups: dict[tuple[str, int], dict[int, list[int]]] = {}
    for lane, member in enumerate(warp):
        if member.wait and member.wait.instruction.kind != "barrier":
            instruction, values = member.wait
            if not values[-1] >> lane & 1:
                raise member.refusal(f"but is not in its own mask {values[-1]:#010x}")
            groups.setdefault((instruction.opcode, values[-1]), {})[lane] = values
    for (_, mask), arrived in groups.items():
        first = warp[next(iter(arrived))]
        absent = [m for lane, m in enumerate(warp) if mask >> lane & 1 and lane not in arrived]
        for member in absent:
            if member.wait is None:
                raise first.refusal(f"but {member.thread}, which is in the mask, has exited")
        if not absent:
            assert first.wait is not None
            for lane, reply in _replies(first.wait, arrived).items():
                warp[lane].reply = reply


def _replies(wait: Wait, arrived: dict[int, list[int]]) -> dict[int, Sequence[int]]:
    kind, mode = wait.instruction.kind, wait.instruction.name
    if kind == "warp_barrier":
        return dict.fromkeys(arrived, ())
    if kind == "vote":
        votes = {lane: values[0] for lane, values in arrived.items()}
        return dict.fromkeys(arrived, (collective.vote(NUMBERS, mode, votes),))
    replies: dict[int, Sequence[int]] = {}
    for lane, (_, b, c, _) in arrived.items():
        source, in_range = collective.shuffle_source(NUMBERS, mode, lane, b, c)
        value = arrived[source][0] if source in arrived else NUMBERS.unspecified(B32)
        replies[lane] = value, in_range
    return replies


def _settle_barrier(members: list[Member]) -> None:
    waits = {member: member.wait for member in members if member.wait}
    for member, wait in waits.items():
        if wait.instruction.kind != "barrier":
            raise member.refusal("in a deadlock: some lanes of its mask wait for something else")
    first, (barrier, (number, *_)) = next(iter(waits.items()))
    for member in members:
        if member.wait is None:
            raise first.refusal(f"but {member.thread} has exited")
        other, values = member.wait
        if other is not barrier:
            elsewhere = f"{member.thread} waits at line {other.line}"
            if (values[0], other.name) != (number, barrier.name):
                raise first.refusal(f"in a deadlock: {elsewhere}")
            if barrier.aligned or other.aligned:
                raise first.refusal(f"but {elsewhere}, and the barrier is aligned")
    reply: tuple[int, ...] = ()
    if barrier.results:
        votes = [wait.values[1] for wait in waits.values()]
        reply = (collective.reduction(NUMBERS, barrier.name, votes),)
    for member in members:
        member.reply = reply
