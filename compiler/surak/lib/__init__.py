"""Building blocks, written in the kernel language alone, so that they run on every device."""

from surak.lib.compacting import compact
from surak.lib.counting import histogram
from surak.lib.reducing import reduce
from surak.lib.scanning import scan

__all__ = [
    "compact",
    "histogram",
    "reduce",
    "scan",
]
