"""What the machine refuses."""


class PtxError(Exception):
    """Any refusal. `line` and `text` give the statement at fault, where there is one."""

    def __init__(self, reason: str, line: int = 0, text: str = "") -> None:
        super().__init__(f"line {line}: {text}: {reason}" if line else reason)
        self.reason, self.line, self.text = reason, line, text


class ParseError(PtxError):
    """The text is not legal PTX, or is PTX that the machine does not model."""


class RunError(PtxError):
    """A launch, or a use of memory, broke a rule."""


class LaunchError(RunError):
    """The launch does not suit the kernel, or the hardware's limits."""


class AccessError(RunError):
    """An access is misaligned, out of bounds, or not allowed on that memory."""


class BarrierError(RunError):
    """Threads do not meet at a barrier or a warp operation."""


class StepLimitError(RunError):
    """The launch ran more instructions than it was allowed."""


class TrapError(RunError):
    """A thread ran `trap`."""
