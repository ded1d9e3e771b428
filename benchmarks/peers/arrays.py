"""JAX and numexpr. They are imported only for a row that needs them, since JAX is slow to load."""

import importlib
from collections.abc import Callable
from typing import Any

from benchmarks.model import Peer


def _peer(name: str, module: str, facts: Callable[[Any], dict[str, object]]) -> Peer:
    def missing() -> str | None:
        try:
            importlib.import_module(module)
        except ImportError as error:
            return f"{module} cannot be imported ({error})"
        return None

    return Peer(name, missing, lambda: facts(importlib.import_module(module)))


def _jax_facts(jax: Any) -> dict[str, object]:
    return {"jax": jax.__version__, "jax_backend": jax.default_backend()}


def _numexpr_facts(numexpr: Any) -> dict[str, object]:
    return {"numexpr": numexpr.__version__, "numexpr_threads": numexpr.get_num_threads()}


JAX = _peer("jax.jit", "jax", _jax_facts)
JAX_REUSING = _peer("jax.jit, output donated", "jax", _jax_facts)
EAGER_JAX = _peer("JAX, no jit", "jax", _jax_facts)
NUMEXPR = _peer("numexpr", "numexpr", _numexpr_facts)
NUMEXPR_REUSING = _peer("numexpr, out=", "numexpr", _numexpr_facts)
