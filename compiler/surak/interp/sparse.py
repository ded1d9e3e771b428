"""A table with a place for each element of a huge array, which keeps only the parts in use."""

import numpy as np

from surak.interp.threads import Indices

_PAGE_BITS = 10
_PAGE = 1 << _PAGE_BITS


class Sparse:
    """Stands in for an array of zeros so large that the system would not promise its memory."""

    def __init__(self, size: int) -> None:
        self._homes = np.zeros((size >> _PAGE_BITS) + 1, np.int64)  # page 0 stays zero
        self._pages = np.zeros((1, _PAGE), np.int64)
        self._used = 1

    def __getitem__(self, where: Indices) -> Indices:
        found: Indices = self._pages[self._homes[where >> _PAGE_BITS], where & _PAGE - 1]
        return found

    def __setitem__(self, where: Indices, values: Indices) -> None:
        pages = where >> _PAGE_BITS
        new = np.unique(pages[self._homes[pages] == 0])
        first, self._used = self._used, self._used + len(new)
        if self._used > len(self._pages):
            old, self._pages = self._pages, np.zeros((2 * self._used, _PAGE), np.int64)
            self._pages[:first] = old[:first]
        self._homes[new] = np.arange(first, self._used)
        self._pages[self._homes[pages], where & _PAGE - 1] = values
