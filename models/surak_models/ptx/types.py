"""PTX's types."""

from functools import cache


class Type(str):
    """A type is its name without the dot, such as `u32`. Its kind is b, u, s, f or pred."""

    __slots__ = ("bits", "highest", "is_float", "kind", "lowest", "mask", "signed", "size", "top")

    def __init__(self, name: str) -> None:
        self.kind = name.rstrip("0123456789")
        self.bits = int(name[len(self.kind) :] or 1)
        self.size = self.bits // 8
        self.mask = (1 << self.bits) - 1
        self.top = 1 << self.bits - 1
        self.signed = self.kind == "s"
        self.is_float = self.kind == "f"
        self.lowest = -self.top if self.signed else 0
        self.highest = self.lowest + self.mask


@cache
def sized(kind: str, bits: int) -> Type:
    return Type(f"{kind}{bits}")


def family(kinds: str, *widths: int) -> tuple[Type, ...]:
    return tuple(sized(kind, bits) for kind in kinds for bits in widths)


PRED = Type("pred")
B32, B64, U32, U64, S32, S64 = family("bus", 32, 64)
F16, F32, F64 = family("f", 16, 32, 64)
INTEGERS = family("us", 16, 32, 64)
BITS = family("b", 16, 32, 64)
FLOATS = (F32, F64)
TYPES: dict[str, Type] = {t: t for t in (PRED, F16, *FLOATS, *family("bus", 8, 16, 32, 64))}


def suits(register: Type, wanted: Type, wider: bool = False) -> bool:
    """Whether a register can be an operand of that type. `wider` is for ld, st and cvt."""
    if PRED in (register, wanted) or (register.is_float and wanted.is_float):
        return register == wanted
    if register.bits < wanted.bits or (register.bits > wanted.bits and not wider):
        return False
    return "b" in (register.kind, wanted.kind) or register.is_float == wanted.is_float
