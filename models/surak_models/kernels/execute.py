"""Runs a launch: block after block, and in a block one thread at a time, until each must wait."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from surak_models.kernels import subgroups, tree
from surak_models.kernels.doubts import Doubts, Flaws
from surak_models.kernels.expressions import Names, World
from surak_models.kernels.findings import FAULTS, Findings, Kind, Stop
from surak_models.kernels.memory import Cell, Memory
from surak_models.kernels.statements import Steps, Thread, Wait
from surak_models.kernels.tree import Value

Point = tuple[int, ...]
Stores = dict[str, dict[Cell, Value]]
"""For each array argument, the scalars that were written, in the order of their last stores."""


@dataclass(frozen=True)
class Run:
    """What came of a launch.

    `findings` lists every kind that the run met. A thread that faults or runs out of steps stops,
    and so does its block at the next barrier, since what lay beyond could have depended on it. A
    block also stops where it diverges. Other blocks go on, an unwritten scalar reads as zero, and
    a racing read sees the threads numbered below it. So after a race, or where the order of atomics
    matters, further findings are those of this one schedule.
    """

    findings: Findings
    stores: Stores
    ran: frozenset[tuple[str, str]]  # each operation or construct, with its type or ""

    @property
    def faults(self) -> bool:
        return not FAULTS.isdisjoint(self.findings)

    @property
    def is_specified(self) -> bool:
        """Whether the language promises one outcome: a fault, or else just these stores."""
        return self.findings.keys() <= FAULTS


def execute(
    case: tree.Case, subgroup_size: int = 32, most_steps: int = 20_000, flaws: Flaws = frozenset()
) -> Run:
    """`most_steps` limits the blocks of statements that any one thread enters.

    Given a device's `flaws`, some stores may be `UNSURE`, or `Swayed` may be raised.
    """
    helpers = {x.name: x for x in case.helpers}
    world = World(case.types, helpers, case.trap, most_steps, Doubts(flaws))
    names = _bind(world, case.arguments)
    for number, where in enumerate(_points(_three(case.launch.grid))):
        _Block(world, case, names, number, where, subgroup_size).run()
    arrays = [a.name for a in case.arguments if isinstance(a, tree.ArrayArgument)]
    return Run(world.findings, {name: names[name].stored for name in arrays}, frozenset(world.ran))


def _bind(world: World, arguments: Sequence[tree.Argument]) -> Names:
    names = Names()
    for argument in arguments:
        match argument:
            case tree.ScalarArgument(name, _, value):
                names[name] = value
            case tree.Alias(name, original):
                names[name] = names[original]
            case tree.ArrayArgument(name, t, shape, _, values, writable):
                memory = names[name] = Memory(name, shape, world.types, world.findings)
                memory.fill(t, values)
                memory.watched = writable
    return names


def _three(shape: Point) -> Point:
    return (*shape, 1, 1, 1)[:3]


def _points(shape: Point) -> list[Point]:
    return [point[::-1] for point in itertools.product(*map(range, shape[::-1]))]


def _ids(launch: tree.Launch, block: Point, thread: Point) -> dict[str, int]:
    ids: dict[str, int] = {}
    axes = zip("xyz", _three(launch.grid), _three(launch.block), block, thread, strict=True)
    for axis, blocks, size, b, t in axes:
        own = {"thread_idx": t, "block_idx": b, "global_idx": b * size + t}
        sizes = {"block_dim": size, "grid_dim": blocks, "global_dim": blocks * size}
        ids |= {f"{name}.{axis}": value for name, value in (own | sizes).items()}
    return ids


@dataclass
class _Lane:
    thread: Thread
    steps: Steps
    waiting: Wait | None = None  # None once the thread has ended
    stopped: bool = False


class _Block:
    def __init__(
        self, world: World, case: tree.Case, names: Names, number: int, where: Point, size: int
    ) -> None:
        self.world, self.number, self.size = world, number, size
        self.lanes: list[_Lane] = []
        shared: dict[str, Memory] = {}
        for rank, point in enumerate(_points(_three(case.launch.block))):
            thread = Thread(world, shared)
            own = {"lane_id()": rank % size, "subgroup_id()": rank // size, "subgroup_size()": size}
            thread.evaluator.ids = _ids(case.launch, where, point) | own
            self.lanes.append(_Lane(thread, thread.run(case.body, Names(names), ())))

    def run(self) -> None:
        for barriers in itertools.count():
            for first in range(0, len(self.lanes), self.size):
                self._run_subgroup(self.lanes[first : first + self.size], (barriers, first))
            if not isinstance(self._meeting(self.lanes), tree.Barrier):
                return

    def _run_subgroup(self, lanes: list[_Lane], when: tuple[int, int]) -> None:
        """Up to the block's next barrier."""
        barriers, results = 0, [None] * len(lanes)
        while True:
            for number, (lane, result) in enumerate(zip(lanes, results, strict=True)):
                lane.thread.evaluator.now = (self.number, *when, barriers, number)
                self._advance(lane, result)
            node = self._meeting(lanes)
            if not isinstance(node, tree.Subgroup):
                return
            barriers += node.name == "barrier"
            operands = [lane.waiting.operands for lane in lanes if lane.waiting]
            try:
                results = subgroups.results(self.world, node, operands, self.size)
            except Stop as stop:
                self._stop(lanes, stop)
                return

    def _advance(self, lane: _Lane, result: Value) -> None:
        try:
            lane.waiting = lane.steps.send(result)
        except StopIteration:
            lane.waiting = None
        except Stop as stop:
            self._stop([lane], stop)

    def _stop(self, lanes: list[_Lane], stop: Stop) -> None:
        self.world.findings.add(stop.kind, str(stop))
        for lane in lanes:
            lane.stopped = True

    def _meeting(self, lanes: list[_Lane]) -> tree.Barrier | tree.Subgroup | None:
        """Where all these lanes wait; None if they have ended or cannot go on."""
        running = [lane for lane in lanes if not lane.stopped]
        if len({lane.waiting and lane.waiting.trail for lane in running}) > 1:
            self._stop(lanes, Stop(Kind.DIVERGENT_BARRIER, f"in block {self.number}"))
            return None
        waiting = running[0].waiting if running else None
        if len(running) == len(lanes):
            return waiting.node if waiting else None
        if waiting and isinstance(waiting.node, tree.Subgroup):
            for lane in lanes:  # they wait for one that has stopped, which is no divergence
                lane.stopped = True
        return None
