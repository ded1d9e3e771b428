"""Users' names and text, made safe to stand in generated code."""

import re

from surak.ir import nodes as ir
from surak.ir.text import expression_text
from surak.targets.gpu.form import FREE_BLOCK_THREADS, Arena, Bundle, Lowered, Source, Stride

_LONGEST_NAME = 40


def plain(name: str) -> str:
    """Letters and digits, parted by single underscores: two in a row are reserved in C++."""
    return "_".join(re.findall("[A-Za-z0-9]+", name[:_LONGEST_NAME]))


def entry_name(kernel: ir.Kernel) -> str:
    return f"surak_{plain(kernel.name) or 'kernel'}"


def printable(text: str) -> str:
    """Text that can end neither a string nor a line comment, nor run on into the next line."""
    return re.sub(r'[^ -~]|["?]', "_", text.replace("\\", "/"))


class Names:
    """A letter and a number come first, so a name is no keyword, macro or function of a target."""

    def __init__(self) -> None:
        self._given: dict[object, str] = {}

    def __call__(self, thing: ir.Var | ir.Array | ir.Label | ir.Function) -> str:
        if thing not in self._given:
            self._given[thing] = f"v{len(self._given)}_{plain(thing.name)}"
        return self._given[thing]


def how_to_launch(lowered: Lowered) -> list[str]:
    """Comments that tell a reader what Surak's driver does."""
    kernel, block = lowered.original, lowered.block
    if block is None:
        axes = " and ".join("xyz"[axis] for axis in lowered.bounded_axes)
        shape = f"up to {FREE_BLOCK_THREADS} threads along {axes}"
    else:
        shape = " x ".join(map(str, block)) + " threads"
    lines = [f"{kernel.name}, from Surak. Launch it in blocks of {shape}, with these arguments:"]
    lines += [f"  {number}: {_meaning(source)}" for number, source in enumerate(lowered.sources)]
    if lowered.looped:
        lines.append(f"Each of those runs a block of {' x '.join(map(str, lowered.looped))}.")
    if lowered.pooled:
        lines.append(f"Bytes of dynamic shared memory: {expression_text(lowered.shared_bytes)}")
    for check in kernel.requires:
        if isinstance(check, ir.Check):
            lines.append(f"The host checks that {expression_text(check.condition)}")
    for array in lowered.late:
        lines.append(f"The host checks that {expression_text(array.count)} is at most {array.room}")
    return [f"// {printable(line)}" for line in lines]


def _meaning(source: Source) -> str:
    if isinstance(source, str):
        return f"a zeroed log of {source}"
    if isinstance(source, Stride):
        what = "the first element's place in" if source.axis is None else f"stride {source.axis} of"
        return f"{what} {source.array.name}, in elements, in place of C order"
    if isinstance(source, Bundle):
        return f"in u32 words, two for 64 bits: {'; '.join(map(_meaning, source.values))}"
    if isinstance(source, Arena):
        return f"in one buffer: {'; '.join(map(_meaning, source.arrays))}"
    if isinstance(source, ir.Array):
        return f"{source.name}, an array of {source.type} in C order"
    if isinstance(source, ir.Id) and source.kind == "block_idx":
        return (
            f"the first block along {'xyz'[source.axis]}; 0 unless the grid is launched in pieces"
        )
    return expression_text(source)
