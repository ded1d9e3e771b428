"""Proving a kernel free of stray accesses, races, divergent barriers, unwritten reads and faults.

`trace` follows one arbitrary thread, and `attempt` asks the solver about it, and about two of it.
What stays in doubt is replayed in the interpreter: only what is seen there is called refuted.
"""
