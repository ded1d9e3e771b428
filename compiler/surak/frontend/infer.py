"""Type inference.

A `Hole` stands for a type that is not yet known. Values *flow* into holes, and a hole's type is the
least that holds all that flows in. That settles whatever is computed from typed data. What remains
open came from literals; open holes that touch are unified, and each group takes the type that its
uses ask for. Inference never fails: `resolve` checks every conversion afterwards.
"""

import enum
from collections import defaultdict
from dataclasses import dataclass, field

from surak.ir.types import BOOL, F16, F32, F64, I32, INTEGERS, U64, Type


class Open(enum.Enum):
    """What is known of a type that has no width yet."""

    LITERAL = enum.auto()  # made of integer literals: may become any number
    WIDE = enum.auto()  # an integer of 32 bits or more
    FLOAT = enum.auto()


State = Type | Open | None


@dataclass(frozen=True, eq=False, repr=False)
class Hole(Type):
    sources: list[Type] = field(default_factory=list)


def join(a: State, b: State) -> State:
    """The least state that holds both. Float widths are left to a later step."""
    if a is None or b is None:
        return a or b
    if Open.FLOAT in (a, b):
        return Open.FLOAT
    if F16 in (a, b):
        return F16
    for weaker in (BOOL, Open.LITERAL):
        if weaker in (a, b):
            return b if a is weaker else a
    if isinstance(a, Open) or isinstance(b, Open):
        other = b if a is Open.WIDE else a
        return other if isinstance(other, Type) and other.bits >= 32 else Open.WIDE
    return next((t for t in INTEGERS if t.holds(a) and t.holds(b)), U64)  # which `resolve` refuses


def converts(source: Type, target: Type) -> bool:
    """Whether a value may change type without a cast."""
    if source.is_float:
        return source is target or (source is F16 and target is F32)
    return target.is_float or target.holds(source)


class _Groups:
    """Union-find over types."""

    def __init__(self) -> None:
        self._parent: dict[Type, Type] = {}

    def find(self, member: Type) -> Type:
        root = member
        while root in self._parent:
            root = self._parent[root]
        while member is not root:
            self._parent[member], member = root, self._parent[member]
        return root

    def unify(self, a: Type, b: Type) -> None:
        """Merge two groups, unless each already holds a different known type."""
        a, b = self.find(a), self.find(b)
        if isinstance(a, Hole) and a is not b:
            self._parent[a] = b
        elif isinstance(b, Hole) and a is not b:
            self._parent[b] = a


class Solver:
    def __init__(self) -> None:
        self._states: dict[Hole, State] = {}
        self._flows: list[tuple[Type, Type]] = []  # in source order
        self._literals: dict[Hole, int] = {}
        self._variables: set[Hole] = set()
        self._computed: set[Hole] = set()
        self._integral: set[Type] = set()
        self._quotients: dict[Type, Type] = {}
        self._truncations: dict[Type, Type] = {}
        self._preferences: list[tuple[Type, Type]] = []
        self._floats = _Groups()

    def hole(self, *sources: Type, least: Open | None = None) -> Hole:
        hole = Hole("inferred", "int", 0)
        self._states[hole] = least
        for source in sources:
            self.flow(source, hole)
        return hole

    def literal(self, value: int | float) -> Hole:
        if isinstance(value, float):
            return self.hole(least=Open.FLOAT)
        hole = self.hole(least=Open.LITERAL)
        self._literals[hole] = value
        return hole

    def variable(self) -> Hole:
        """The type of a named variable, which integer literals make at least 32 bits wide."""
        hole = self.hole()
        self._variables.add(hole)
        return hole

    def computed(self, least: Open | None, *sources: Type) -> Hole:
        """The type that an operation works in, which for f16 operands is f32."""
        hole = self.hole(*sources, least=least)
        self._computed.add(hole)
        return hole

    def quotient(self, *operands: Type) -> Hole:
        """The type of `a / b`."""
        # An integer literal becomes the float directly, so `byte / 256` need not fit 256 in a u8.
        typed = [operand for operand in operands if operand not in self._literals]
        hole, common = self.hole(least=Open.FLOAT), self.computed(None, *typed)
        self._quotients[hole] = common
        self._flows.append((common, hole))
        return hole

    def is_bool(self, type_: Type) -> bool:
        """Whether a type can already be seen to be bool, from what first flowed into it."""
        while isinstance(type_, Hole) and type_.sources and self._states[type_] is None:
            type_ = type_.sources[0]
        return type_ is BOOL

    def truncated(self, operand: Type) -> Hole:
        """The type of `int(a)`: wide enough for an integer operand, and open for a float."""
        hole = self.hole(least=Open.WIDE)
        self._truncations[hole] = operand
        return hole

    def prefer(self, open_float: Type, width: Type) -> None:
        """Give a float this width if no use asks for another."""
        self._preferences.append((open_float, width))

    def integral(self, type_: Type) -> None:
        """Keep literals of this type from becoming floats."""
        self._integral.add(type_)

    def flow(self, source: Type, target: Type) -> None:
        if source is not target:
            self._flows.append((source, target))
            if isinstance(target, Hole):
                target.sources.append(source)

    def solve(self) -> None:
        self._propagate()
        self._close_integers()
        self._propagate()
        self._close_floats()

    def type_of(self, type_: Type) -> Type:
        """The answer, once `solve` has run."""
        state = self._state(type_)
        if isinstance(state, Type):
            return state
        width = self._floats.find(type_)
        return F32 if isinstance(width, Hole) else width

    def _state(self, type_: Type) -> State:
        if isinstance(type_, Hole):
            return self._states[type_]
        return Open.FLOAT if type_ in (F32, F64) else type_

    def _propagate(self) -> None:
        changed = True
        while changed:
            changed = False
            for hole, before in self._states.items():
                state = before
                for source in hole.sources:
                    state = join(state, self._state(source))
                    if state is Open.LITERAL and hole in self._variables:
                        state = Open.WIDE
                    if state is F16 and hole in self._computed:
                        state = Open.FLOAT
                if hole in self._truncations:
                    operand = self._state(self._truncations[hole])
                    state = state if operand in (Open.FLOAT, F16) else join(state, operand)
                if state is not before:
                    self._states[hole], changed = state, True

    def _is_open_integer(self, type_: Type) -> bool:
        return self._state(type_) in (Open.LITERAL, Open.WIDE)

    def _close_integers(self) -> None:
        groups = _Groups()
        for source, target in self._flows:
            if self._is_open_integer(source) and self._is_open_integer(target):
                groups.unify(source, target)
        members: defaultdict[Type, list[Hole]] = defaultdict(list)
        wanted: defaultdict[Type, list[State]] = defaultdict(list)
        for hole in filter(self._is_open_integer, self._states):
            members[groups.find(hole)].append(hole)
        for source, target in self._flows:
            if self._is_open_integer(source) and not self._is_open_integer(target):
                wanted[groups.find(source)].append(self._state(target))
        choices = [(holes, self._choose(holes, wanted[root])) for root, holes in members.items()]
        for holes, choice in choices:
            self._states.update(dict.fromkeys(holes, choice))

    def _choose(self, holes: list[Hole], wanted: list[State]) -> State:
        """The narrowest integer type that a use asks for and that the group's values fit."""
        wide = any(self._states[hole] is Open.WIDE for hole in holes)
        asked = [t for t in INTEGERS if t in wanted and (t.bits >= 32 or not wide)]
        if not asked:
            may_be_float = not wide and self._integral.isdisjoint(holes)
            return next((s for s in (Open.FLOAT, F16) if s in wanted and may_be_float), I32)
        literals = [self._literals[hole] for hole in holes if hole in self._literals]
        inputs = [self._state(source) for hole in holes for source in hole.sources]
        for type_ in asked:
            holds_inputs = all(type_.holds(t) for t in inputs if isinstance(t, Type))
            if holds_inputs and all(type_.min <= value <= type_.max for value in literals):
                return type_
        fits_default = all(I32.min <= value <= I32.max for value in literals)
        return I32 if wide and fits_default else asked[-1]

    def _close_floats(self) -> None:
        for quotient, operands in self._quotients.items():
            state = self._state(operands)
            if isinstance(state, Type):
                self._floats.unify(quotient, F64 if state.bits == 64 else F32)
        for source, target in (*self._flows, *self._preferences):
            if self._state(source) in (Open.FLOAT, F16) and self._state(target) is Open.FLOAT:
                self._floats.unify(F32 if self._state(source) is F16 else source, target)
