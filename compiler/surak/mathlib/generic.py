"""Annotations for the helpers that serve both widths.

The front end reads `Any` as "whatever is passed", and keeps a Python object that is passed as a
compile-time constant. A type checker is told more.
"""

from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from surak.lang.functions import Helper
    from surak.mathlib.precision import Chain, Polynomial, Precision

    Real: TypeAlias = float
    Word: TypeAlias = int
    Terms: TypeAlias = tuple[float, ...]
    Steps: TypeAlias = Chain
    Series: TypeAlias = Polynomial
    Width: TypeAlias = Precision
    Routine: TypeAlias = Helper[..., float]
else:
    Real = Word = Terms = Steps = Series = Width = Routine = Any
