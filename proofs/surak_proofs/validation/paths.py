"""One way through a function, on both sides at once."""

from dataclasses import dataclass, field

import z3

from surak.ir import nodes as ir
from surak_models.ptx.symbolic import State
from surak_proofs.theorem import Term
from surak_proofs.validation.values import Awaited


@dataclass
class Path:
    """The PTX lags behind the IR, and catches up at each effect, branch, join and loop's head."""

    variables: dict[ir.Var, Term]
    state: State
    premises: dict[int, Term] = field(default_factory=dict)  # by id
    awaited: list[Awaited] = field(default_factory=list)
    steps: int = 0  # the PTX has run at least this many instructions

    def given(self, condition: Term) -> "Path":
        state = State(self.state.index, dict(self.state.registers))
        premises = {**self.premises, condition.get_id(): condition}
        return Path(dict(self.variables), state, premises, [], self.steps)

    def knows(self, condition: Term) -> bool | None:
        """The truth of a simplified condition, if it is plain from the premises."""
        if condition.get_id() in self.premises or z3.is_true(condition):
            return True
        if opposite(condition).get_id() in self.premises or z3.is_false(condition):
            return False
        return None


def opposite(condition: Term) -> Term:
    return z3.simplify(z3.Not(condition))
