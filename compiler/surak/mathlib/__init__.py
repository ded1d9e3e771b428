"""The maths routines, written in the kernel language so that every device gives one answer.

Each is within 2 ULP over its whole range. The common path of each is straight-line code without
tables, made to be inlined in vector code; unusual arguments go to a `rare` function instead.
The f32 routines use no 64-bit type, which some devices lack.
"""

import importlib
from collections.abc import Iterator, Mapping
from typing import Any

from surak.lang.functions import Helper

_FAMILIES = {
    "error_function": ("erf", "erfc"),
    "exponential": ("exp", "exp2", "expm1"),
    "hyperbolic": ("sinh", "cosh", "tanh"),
    "inverse_trig": ("asin", "acos", "atan", "atan2"),
    "logarithm": ("log", "log2", "log10", "log1p"),
    "power": ("pow",),
    "roots": ("rsqrt", "cbrt", "hypot"),
    "trig": ("sin", "cos", "tan"),
}
_MODULES = {
    (name, type_name): f"{__name__}.{family}"
    for family, names in _FAMILIES.items()
    for name in names
    for type_name in ("f32", "f64")
}


class _Routines(Mapping[tuple[str, str], Helper[..., Any]]):
    """Imports a family when one of its routines is asked for, since a first launch pays for it."""

    def __getitem__(self, key: tuple[str, str]) -> Helper[..., Any]:
        routine: Helper[..., Any] = getattr(importlib.import_module(_MODULES[key]), "_".join(key))
        return routine

    def __contains__(self, key: object) -> bool:
        return key in _MODULES

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return iter(_MODULES)

    def __len__(self) -> int:
        return len(_MODULES)


ROUTINES: Mapping[tuple[str, str], Helper[..., Any]] = _Routines()
