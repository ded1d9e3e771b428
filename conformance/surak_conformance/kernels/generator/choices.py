"""Every choice that makes a kernel, in terms of one: a number below a limit."""

import bisect
import itertools
import random
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import TypeVar

from hypothesis import strategies as st

T = TypeVar("T")

# Hypothesis draws evenly below this. Above it, it mixes in constants from whatever source files
# are loaded, and a seed would give other kernels after any edit.
_DIGIT = 100


class Choices:
    """The lowest number means no, or the first option, so that is where Hypothesis shrinks to."""

    def __init__(self, below: Callable[[int], int]) -> None:
        self.below = below

    def between(self, low: int, high: int) -> int:
        return low + self.below(high - low + 1)

    def chance(self, probability: float) -> bool:
        return probability > 0 and self.below(_DIGIT) >= _DIGIT * (1 - probability)

    def pick(self, *options: T) -> T:
        return options[self.below(len(options))]

    def weighted(self, weights: Mapping[T, float]) -> T:
        ends = list(itertools.accumulate(weights.values()))
        return list(weights)[bisect.bisect(ends, (self.below(_DIGIT) + 0.5) / _DIGIT * ends[-1])]

    def shuffled(self, items: Sequence[T], count: int | None = None) -> list[T]:
        left = list(items)
        return [left.pop(self.below(len(left))) for _ in items[:count]]

    def bulk(self) -> "Choices":
        """For an array's contents, which would overrun what Hypothesis allows one example."""
        return Choices(random.Random(self.below(_DIGIT**2)).randrange)


def drawn(draw: st.DrawFn) -> Callable[[int], int]:
    def below(limit: int) -> int:
        if limit <= _DIGIT:
            return draw(_digits(limit)) if limit > 1 else 0
        return (below(-(-limit // _DIGIT)) * _DIGIT + below(_DIGIT)) % limit

    return below


@cache
def _digits(limit: int) -> st.SearchStrategy[int]:
    return st.integers(0, limit - 1)
