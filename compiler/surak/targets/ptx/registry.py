"""The one table from a name in the IR to the function that writes its instructions."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, TypeAlias

from surak.targets.ptx.registers import Value, Writer

Kind = Literal["operation", "atomic", "subgroup"]


class Use(NamedTuple):
    """One use of an intrinsic. Its handler reads every operand before it sets `result`."""

    name: str
    result: Value
    args: Sequence[Value]
    relaxed: bool = False
    place: tuple[str, str] = "", ""  # an atomic's state space and address


Handler: TypeAlias = Callable[[Writer, Use], None]

HANDLERS: dict[tuple[Kind, str], Handler] = {}


def handles(kind: Kind, *names: str) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        for name in names:
            if HANDLERS.setdefault((kind, name), handler) is not handler:
                raise ValueError(f"the {kind} `{name}` has two handlers")
        return handler

    return register
