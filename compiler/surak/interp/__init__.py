"""The reference executor: the front end's IR, run for many threads at once with NumPy.

It is the oracle for every other device, so it uses no pass and no analysis.
"""

from surak.interp.machine import check_preconditions, check_size, evaluate, run

__all__ = ["check_preconditions", "check_size", "evaluate", "run"]
