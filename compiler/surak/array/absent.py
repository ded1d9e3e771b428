"""What to use in place of a name that `surak.array` lacks."""

from typing import NoReturn

_SPELLINGS = {
    "array": "asarray",
    "absolute": "abs",
    "concatenate": "concat",
    "cumprod": "cumulative_prod",
    "cumsum": "cumulative_sum",
    "dot": "matmul",
    "power": "pow",
    "transpose": "permute_dims",
    **{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
}
_UNIQUE = "unique_all", "unique_counts", "unique_inverse", "unique_values"
_BY_CONTENTS = "Its result's shape would depend on the contents. Use sa.where, or lib.compact."
_ADVICE = {
    **{name: f"The Array API calls it sa.{spelling}." for name, spelling in _SPELLINGS.items()},
    **dict.fromkeys(("sort", "argsort"), "Sort outside sa.jit, with surak.lib.radix_sort."),
    **dict.fromkeys(("nonzero", "unique", *_UNIQUE), _BY_CONTENTS),
    **dict.fromkeys(("linalg", "fft"), "It has none of the Array API's extensions."),
    **dict.fromkeys(("complex64", "complex128", "conj", "real", "imag"), "No array is complex."),
}


def explain(name: str) -> NoReturn:
    raise AttributeError(f"surak.array has no `{name}`. {_ADVICE.get(name, '')}".strip())
