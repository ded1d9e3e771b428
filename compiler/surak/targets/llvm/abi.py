"""How a launch is passed to the generated code: an array of 64-bit words.

The module defines four functions, each taking a pointer to those words first:

    i1  @surak.admits(words)                           whether the preconditions hold
    i1  @surak.is_brief(words)                         whether this code would poll often enough
    i64 @surak.units(words)                            how many independent units of work there are
    i1  @surak.task(words, begin, end, record, fuel)   run some units; true if that was cut short

It calls two, each of which gives true if the launch must stop:

    i1  @surak.print(context, message number, values)
    i1  @surak.poll(context)

`fuel` points to a word of the calling thread's, which starts at FUEL. A task takes from it a guess
at the operations that it makes, and polls whenever it runs out. Loops whose lengths the launch
fixes are paid for with their unit, and so hold no poll. Where that would leave too long between
polls, the launch is not brief, and needs the *watchful* code, in which they pay on each trip.

After a fault, `record` holds the message's number, the thread's global id (x, y, z), and then the
message's values. Every value lies at the start of its word, in its own type.
"""

from dataclasses import dataclass

from surak.ir import nodes as ir

EXTENT = 0  # three words: the number of threads along x, y and z
CONTEXT = 3
RECORD_HEAD = 4
OUT_OF_MEMORY = -1  # in place of a message's number
FUEL = 1 << 22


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
