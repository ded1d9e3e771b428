"""What a proof lets the compiler do to a kernel."""

from dataclasses import dataclass

from surak.ir.nodes import Expr


@dataclass(frozen=True)
class Proof:
    """The default proves nothing. Statements go by the numbers of `walk.numbered`.

    It holds only for launches whose sizes meet `conditions`.
    """

    unproved: frozenset[tuple[int, int]] | None = None  # checks, and axes of accesses; None is all
    is_initialised: bool = False
    agreed: tuple[int, ...] = ()  # branches and loops that a block's threads take alike
    unreached: tuple[int, ...] = ()  # barriers and subgroup operations
    conditions: tuple[Expr, ...] = ()
    is_race_free: bool = False
    is_applied: bool = False  # so that the kernel has all the guards that it needs

    def __hash__(self) -> int:
        """A launch looks its code up by this, and to hash expressions would slow it by half."""
        return hash((self.unproved, len(self.conditions)))


NO_PROOF = Proof()
