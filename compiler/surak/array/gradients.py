"""`sa.grad` and `sa.value_and_grad`."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from surak.array import backward, build, dtypes, tracing, trees
from surak.array.arrays import Array
from surak.array.calls import Transformed, numbers
from surak.array.dtypes import misuse
from surak.array.graph import Node
from surak.array.tracing import node_of, operation, traced
from surak.errors import Error


class Wanted(NamedTuple):
    argnums: int | tuple[int, ...]
    has_aux: bool
    has_value: bool


class Gradient(Transformed):
    def __init__(self, function: Callable[..., Any], wanted: Wanted) -> None:
        super().__init__("value_and_grad" if wanted.has_value else "grad", function, wanted)
        self._wanted, self._numbers = wanted, numbers("argnums", wanted.argnums)

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        try:
            if tracing.current.get() is None:
                return tracing.at_once(lambda: self._traced(args, keywords))
            return self._traced(args, keywords)
        except Error as error:
            raise error.bare() from None

    def _traced(self, given: Sequence[Any], keywords: dict[str, Any]) -> Any:
        if max(self._numbers, default=-1) >= len(given):
            cause = f"`argnums` is {self._wanted.argnums}, and {len(given)} arguments are passed"
            raise misuse(cause, "Pass by position each argument that it names.")
        args, keywords = trees.mapped(_passed, (list(given), keywords))
        for number in set(self._numbers):
            args[number] = trees.mapped(_source, args[number])
        picked = tuple(args[number] for number in self._numbers)
        sources, structure = trees.flatten(
            picked[0] if type(self._wanted.argnums) is int else picked
        )
        result = self._function(*args, **keywords)
        value, aux = self._split(result)
        slopes = trees.unflatten(structure, _slopes(value, sources))
        if self._wanted.has_value:
            return result, slopes
        return (slopes, aux) if self._wanted.has_aux else slopes

    def _split(self, result: Any) -> tuple[Array, Any]:
        aux = None
        if self._wanted.has_aux:
            if not isinstance(result, tuple) or len(result) != 2:
                raise misuse("with has_aux, the function must return a pair", "Return value, aux.")
            result, aux = result
        is_array = isinstance(result, Array) or tracing.read(result) is not None
        value = tracing.operand(result) if is_array else None
        if value is None or value.shape or value.dtype.kind != "f":
            what = type(result).__name__ if value is None else f"{value.dtype}{list(value.shape)}"
            cause = f"a gradient is of one float, and {self.__name__} returns {what}"
            raise misuse(cause, "Reduce it to one, as with sa.sum, or use has_aux=True.")
        return value, aux


def _passed(leaf: Any) -> Any:
    """Arrays are traced, as under `jit`. Python's scalars stay as they are."""
    found = None if isinstance(leaf, Array) else tracing.read(leaf)
    return tracing.operand(leaf) if found and not found[1].weak else leaf


def _source(leaf: Any) -> Array:
    """A node of its own, or a use of the same value from outside would count as a use of this."""
    node = node_of(leaf)
    if node.dtype.kind != "f":
        cause = f"a gradient is by floats, and this argument is {dtypes.described(node)}"
        raise misuse(cause, "Pass a float, such as 1.0, or leave it out of `argnums`.")
    return traced(build.identity("copy", node))


@operation
def _slopes(value: Array, sources: list[Array]) -> list[Array]:
    nodes = [node_of(source) for source in sources]
    found = backward.gradients([(node_of(value), build.weak(1.0))], nodes)
    return [traced(_like(node, g)) for node, g in zip(nodes, found, strict=True)]


def _like(node: Node, g: Node | None) -> Node:
    if node.weak:
        return g or build.weak(0.0)
    return build.cast(g, node.dtype) if g else build.filled(node.shape, 0, node.dtype)


def _wanted(argnums: Any, has_aux: bool, has_value: bool) -> Wanted:
    listed = numbers("argnums", argnums)
    return Wanted(argnums if type(argnums) is int else listed, bool(has_aux), has_value)


def grad(
    function: Callable[..., Any], argnums: int | Sequence[int] = 0, *, has_aux: bool = False
) -> Callable[..., Any]:
    """A function that gives the gradient of one float, by the arguments that `argnums` names.

    With `has_aux`, the function returns `value, aux`, and this gives `gradient, aux`.
    """
    return Gradient(function, _wanted(argnums, has_aux, has_value=False))


def value_and_grad(
    function: Callable[..., Any], argnums: int | Sequence[int] = 0, *, has_aux: bool = False
) -> Callable[..., Any]:
    """As `grad`, but it gives `result, gradient`, and the two share their work."""
    return Gradient(function, _wanted(argnums, has_aux, has_value=True))
