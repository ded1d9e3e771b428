"""A machine that runs NVIDIA's PTX, from the ISA manual, on numbers and on Z3 terms.

    module = ptx.parse(text)            # module.entries[name], module.contractible
    memory = ptx.Memory()               # allocate, free, write, read
    ptx.launch(module, name, grid, block, arguments, memory, dynamic_shared=0, order="forward")

`arguments` has one little-endian `bytes` for each parameter. Text that is illegal or not modelled
is a `ParseError`, and a launch that breaks a rule is a `RunError`. `program` has the decoded form.

Each instruction's meaning is written once, over a `Domain`. `evaluate(domain, opcode, *operands)`
gives it for each of `ROWS`; `atomic`, `shuffle_source`, `vote` and `reduction` give the rest.
`NUMBERS` is the domain of bits held in ints. The module `symbolic`, which alone loads Z3, has two
more domains, and an executor that takes one step at a time.

What the manual leaves unspecified is fixed junk on numbers, and a fresh unknown on terms: division
by zero and of the least integer by -1, a NaN's sign and payload, whatever was never written, and a
shuffle from an absent lane.

The limits of the model:

- It has not been compared with a GPU.
- A launch is one schedule. Blocks run in turn, and a thread runs until it waits or ends, so races
  are not looked for, and a thread that spins until a later one acts meets the step limit.
- Memory is sequentially consistent: fences, scopes and orderings are read, and change nothing.
- It is stricter than hardware: a thread may not skip a barrier or a warp operation by exiting, and
  a variable is aligned only as declared, with nothing next to it. `.uni` is not checked.
- Float add, sub and mul with no rounding modifier run as `.rn`, though the assembler may fuse them.
- Signed division truncates, as CUDA C needs. `.sat` on a float makes -0 into +0.
- Not modelled: `.approx`, `.full`, `.ftz`, arithmetic on f16 and packed types, barriers with a
  thread count, indirect calls, a parameter's address, textures, clusters and asynchronous copies.
"""

from surak_models.ptx.collective import atomic, reduction, shuffle_source, vote
from surak_models.ptx.domain import Domain
from surak_models.ptx.errors import (
    AccessError,
    BarrierError,
    LaunchError,
    ParseError,
    PtxError,
    RunError,
    StepLimitError,
    TrapError,
)
from surak_models.ptx.grids import launch
from surak_models.ptx.memory import Memory
from surak_models.ptx.numbers import NUMBERS
from surak_models.ptx.parser import parse
from surak_models.ptx.program import Function, Instruction, Module
from surak_models.ptx.table import ROWS, evaluate
from surak_models.ptx.types import TYPES

__all__ = [
    "NUMBERS", "ROWS", "TYPES", "AccessError", "BarrierError", "Domain", "Function", "Instruction",
    "LaunchError", "Memory", "Module", "ParseError", "PtxError", "RunError", "StepLimitError",
    "TrapError", "atomic", "evaluate", "launch", "parse", "reduction", "shuffle_source", "vote",
]  # fmt: skip
