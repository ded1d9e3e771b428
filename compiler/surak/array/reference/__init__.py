"""A second executor of graphs, in plain NumPy. It is written from `graph`'s text, and runs no pass.

It judges the first, so it imports nothing else of the array layer.
"""

from surak.array.reference.executor import apply, run

__all__ = ["apply", "run"]
