"""Which definitions another process can import, and a mark for those that must be sent to it."""

import sys
from typing import Any


class Carried:
    """Stands for a type in a `__reduce__`. It is pickled by value, and arrives as the type itself.

    `pickle` saves any class by its name, and asks the class nothing.
    """

    def __init__(self, thing: Any) -> None:
        self.thing = thing

    def __deepcopy__(self, _: object) -> Any:
        return self.thing


def is_importable(thing: Any) -> bool:
    """Whether its module and qualified name lead to it, in a module that is not a script."""
    module = thing.__module__
    if module in ("__main__", "__mp_main__") or _is_sent_by_value(module):
        return False
    found = sys.modules.get(module)
    for name in getattr(thing, "__qualname__", thing.__name__).split("."):
        found = getattr(found, name, None)
    return found is thing


def _is_sent_by_value(module: str | None) -> bool:
    cloudpickle = sys.modules.get("cloudpickle")
    registered = cloudpickle.list_registry_pickle_by_value() if cloudpickle else ()
    return any(f"{module}.".startswith(f"{package}.") for package in registered)
