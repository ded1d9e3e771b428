"""How a launch is passed to the generated code: an array of 64-bit words.

The module defines three functions, each taking a pointer to those words first:

    i1  @surak.admits(words)                     whether the preconditions hold
    i64 @surak.units(words)                      how many independent units of work there are
    i1  @surak.task(words, begin, end, record)   run some units; true if a thread faulted

After a fault, `record` holds the message's number, the thread's global id (x, y, z), and then the
message's values. Every value lies at the start of its word, in its own type.
"""

from dataclasses import dataclass

from surak.ir import nodes as ir

EXTENT = 0  # three words: the number of threads along x, y and z
CONTEXT = 3  # handed back to @surak.print(context, message number, values)
RECORD_HEAD = 4
OUT_OF_MEMORY = -1  # in place of a message's number


@dataclass(frozen=True)
class Layout:
    """A scalar takes a word. An array takes its address, its shape, and its strides in bytes."""

    offsets: dict[ir.Var | ir.Array, int]
    words: int

    @classmethod
    def of(cls, kernel: ir.Kernel) -> "Layout":
        offsets, words = {}, CONTEXT + 1
        for param in kernel.params:
            offsets[param] = words
            words += 1 + 2 * param.rank if isinstance(param, ir.Array) else 1
        return cls(offsets, words)

    def shape(self, array: ir.Array, axis: int) -> int:
        return self.offsets[array] + 1 + axis

    def stride(self, array: ir.Array, axis: int) -> int:
        return self.offsets[array] + 1 + array.rank + axis
