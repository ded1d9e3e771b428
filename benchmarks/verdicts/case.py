"""A kernel with a launch and its truth, and the decorator that enters one in the corpus."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

import surak as sk

Size = int | tuple[int, ...]
Scope = Literal["launch", "all"]
Function = Callable[..., None]

PROPERTIES = ("bounds", "races", "barriers", "init", "faults")
SCOPES: tuple[Scope, ...] = ("launch", "all")


@dataclass(frozen=True, eq=False)
class Case:
    function: Function
    options: dict[str, Any]
    grid: Size
    block: Size | None  # None stands for `kernel.over(grid)`
    args: tuple[Any, ...]
    fails: dict[Scope, tuple[str, ...]]  # the bug comes first, then what it also breaks
    gives: Callable[..., Any] | None

    @property
    def name(self) -> str:
        return f"{self.function.__module__.rpartition('.')[2]}.{self.function.__name__}"

    @property
    def is_faulty(self) -> bool:
        return any(self.fails.values())

    def kernel(self, **options: Any) -> Any:
        """A new kernel, which remembers no earlier proof."""
        return sk.kernel(**self.options, **options)(self.function)

    def launch(self, kernel: Any) -> Any:
        return kernel.over(self.grid) if self.block is None else kernel[self.grid, self.block]

    def arguments(self) -> tuple[Any, ...]:
        """Copies of the arguments. An array that is given twice stays one array."""
        return copy.deepcopy(self.args)


CASES: list[Case] = []


def case(
    grid: Size,
    block: Size | None,
    *args: Any,
    fails: str = "",
    ever: str | None = None,
    gives: Callable[..., Any] | None = None,
    **options: Any,
) -> Callable[[Function], Function]:
    """Enter a kernel in the corpus. `options` are those of `sk.kernel`.

    fails: the properties that this launch breaks, the bug first.
    ever: those that some launch with this block breaks, if they differ.
    gives: from the arguments, what the last array among them holds afterwards.

    A thread stops at a failed check, so what it would have gone on to break does not count. A read
    that races with the first write of shared memory may come before it, and so breaks `init` too.
    """
    truth: dict[Scope, tuple[str, ...]] = {
        "launch": tuple(fails.split()),
        "all": tuple((fails if ever is None else ever).split()),
    }
    if unknown := {*truth["launch"], *truth["all"]} - {*PROPERTIES}:
        raise ValueError(f"{', '.join(sorted(unknown))} is not among {', '.join(PROPERTIES)}")

    def enter(function: Function) -> Function:
        CASES.append(Case(function, options, grid, block, args, truth, gives))
        return function

    return enter


def ints(*shape: int, below: int | None = None) -> np.ndarray:
    """Shuffled numbers from 0. All differ unless `below` folds them: equal stores do not race."""
    values = np.random.default_rng(shape).permutation(math.prod(shape)).reshape(shape)
    return (values % below if below else values).astype(np.int32)


def floats(*shape: int) -> np.ndarray:
    return ints(*shape).astype(np.float32) + 1


def zeros(*shape: int, dtype: Any = np.float32) -> np.ndarray:
    return np.zeros(shape, dtype)


def by_block(values: np.ndarray, size: int) -> np.ndarray:
    """The values in rows of `size`, the last filled up with zeros."""
    return np.pad(values, (0, -len(values) % size)).reshape(-1, size)
