"""The two domains of Z3 terms. Integers are bit-vectors in both; they differ in their floats."""

import z3

from surak_models.operations.scalars import SCALARS
from surak_models.operations.terms import TERMS
from surak_models.ptx.domain import Value
from surak_models.ptx.ieee import NANS, PRECISION
from surak_models.ptx.types import PRED, Type, sized

_MODES = {"rn": z3.RNE(), "rz": z3.RTZ(), "rm": z3.RTN(), "rp": z3.RTP()}
_ARITHMETIC = {
    "add": z3.fpAdd,
    "sub": z3.fpSub,
    "mul": z3.fpMul,
    "div": z3.fpDiv,
    "sqrt": z3.fpSqrt,
    "fma": z3.fpFMA,
}
_ORDERS = {"eq": z3.fpEQ, "lt": z3.fpLT, "le": z3.fpLEQ}


def _sort(t: Type) -> Value:
    return z3.BoolSort() if t is PRED else z3.BitVecSort(t.bits)


def _float_sort(bits: int) -> Value:
    return z3.FPSort(bits - PRECISION[bits], PRECISION[bits])


class Integers:
    """What both domains share. `unknowns` lists the constants made for unspecified values."""

    def __init__(self) -> None:
        self.unknowns: list[Value] = []

    def bits(self, a: Value) -> Value:
        """A register's value as a bit-vector."""
        return a

    def constant(self, t: Type, bits: int) -> Value:
        return z3.BoolVal(bool(bits)) if t is PRED else z3.BitVecVal(bits & t.mask, t.bits)

    def choose(self, condition: Value, a: Value, b: Value) -> Value:
        if z3.is_true(condition) or a.eq(b):
            return a
        return b if z3.is_false(condition) else self._either(condition, a, b)

    def _either(self, condition: Value, a: Value, b: Value) -> Value:
        return z3.If(condition, a, b)

    def unspecified(self, t: Type) -> Value:
        self.unknowns.append(z3.FreshConst(_sort(t), "unspecified"))
        return self.unknowns[-1]

    def window(self, space: str) -> Value:
        return z3.BitVec(f"{space}_window", 64)

    def and_(self, t: Type, a: Value, b: Value) -> Value:
        if t is not PRED:
            return self.bits(a) & self.bits(b)
        if z3.is_true(a) or z3.is_false(b):
            return b
        return a if z3.is_true(b) or z3.is_false(a) else z3.And(a, b)

    def or_(self, t: Type, a: Value, b: Value) -> Value:
        if t is not PRED:
            return self.bits(a) | self.bits(b)
        if z3.is_false(a) or z3.is_true(b):
            return b
        return a if z3.is_false(b) or z3.is_true(a) else z3.Or(a, b)

    def xor(self, t: Type, a: Value, b: Value) -> Value:
        return z3.Xor(a, b) if t is PRED else self.bits(a) ^ self.bits(b)

    def not_(self, t: Type, a: Value) -> Value:
        if t is not PRED:
            return ~self.bits(a)
        return z3.BoolVal(z3.is_false(a)) if z3.is_true(a) or z3.is_false(a) else z3.Not(a)

    def add(self, t: Type, a: Value, b: Value) -> Value:
        return self.bits(a) + self.bits(b)

    def sub(self, t: Type, a: Value, b: Value) -> Value:
        return self.bits(a) - self.bits(b)

    def mul(self, t: Type, a: Value, b: Value) -> Value:
        return self.bits(a) * self.bits(b)

    def equal(self, t: Type, a: Value, b: Value) -> Value:
        if z3.is_bv_value(a) and z3.is_bv_value(b):
            return z3.BoolVal(a.eq(b))
        return self.bits(a) == self.bits(b)

    def less(self, t: Type, a: Value, b: Value) -> Value:
        return self.bits(a) < self.bits(b) if t.signed else z3.ULT(self.bits(a), self.bits(b))

    def _each_bit(self, t: Type, a: Value) -> list[Value]:
        return [z3.Extract(i, i, self.bits(a)) for i in range(t.bits)]

    def count_ones(self, t: Type, a: Value) -> Value:
        return z3.Sum([z3.ZeroExt(t.bits - 1, bit) for bit in self._each_bit(t, a)])

    def leading_zeros(self, t: Type, a: Value) -> Value:
        count = self.constant(t, t.bits)
        for i, bit in enumerate(self._each_bit(t, a)):
            count = z3.If(bit == 1, self.constant(t, t.bits - 1 - i), count)
        return count

    def reverse(self, t: Type, a: Value) -> Value:
        return z3.Concat(self._each_bit(t, a))

    def div(self, t: Type, a: Value, b: Value) -> Value:
        return self.bits(a) / self.bits(b) if t.signed else z3.UDiv(self.bits(a), self.bits(b))

    def rem(self, t: Type, a: Value, b: Value) -> Value:
        return (z3.SRem if t.signed else z3.URem)(self.bits(a), self.bits(b))

    def shl(self, t: Type, a: Value, count: Value) -> Value:
        return self.bits(a) << self.bits(count)

    def shr(self, t: Type, a: Value, count: Value) -> Value:
        a, count = self.bits(a), self.bits(count)
        return a >> count if t.signed else z3.LShR(a, count)

    def resize(self, t: Type, a: Value, target: Type) -> Value:
        if target.bits > t.bits:
            return (z3.SignExt if t.signed else z3.ZeroExt)(target.bits - t.bits, self.bits(a))
        return a if target.bits == t.bits else self.field(target, a, 0)

    def field(self, t: Type, a: Value, low: int) -> Value:
        return z3.Extract(low + t.bits - 1, low, self.bits(a))

    def join(self, t: Type, low: Value, high: Value) -> Value:
        return z3.Concat(self.bits(high), self.bits(low))

    def sign(self, t: Type, a: Value) -> Value:
        return z3.Extract(t.bits - 1, t.bits - 1, self.bits(a)) == 1


class Uninterpreted(Integers):
    """A float is its bits, and each operation is a function of which nothing is known.

    Every instance has the same functions, so another model gets them by calling these methods.
    They are named like add_rn_f32, lt_f32, neg_f32, whole_rm_f32, convert_rn_s32_f32 (source, then
    target) and truncate_f32_s32. Being functions, they give equal operands the same NaN.
    """

    def call(self, name: str, result: Type, *operands: Value) -> Value:
        return z3.Function(name, *(x.sort() for x in operands), _sort(result))(*operands)

    def rounded(self, name: str, mode: str, t: Type, *operands: Value) -> Value:
        return self.call(f"{name}_{mode}_{t}", t, *operands)

    def compare(self, name: str, t: Type, a: Value, b: Value) -> Value:
        return self.call(f"{name}_{t}", PRED, a, b)

    def nan(self, t: Type) -> Value:
        return self.call(f"nan_{t}", t)

    def negate(self, t: Type, a: Value) -> Value:
        return self.call(f"neg_{t}", t, a)

    def absolute(self, t: Type, a: Value) -> Value:
        return self.call(f"abs_{t}", t, a)

    def copysign(self, t: Type, magnitude: Value, sign: Value) -> Value:
        return self.call(f"copysign_{t}", t, magnitude, sign)

    def whole(self, mode: str, t: Type, a: Value) -> Value:
        return self.call(f"whole_{mode}_{t}", t, a)

    def to_float(self, mode: str, t: Type, a: Value, target: Type) -> Value:
        return self.call(f"convert_{mode}_{t}_{target}", target, a)

    def to_integer(self, t: Type, a: Value, target: Type) -> Value:
        return self.call(f"truncate_{t}_{target}", target, a)


class Exact(Integers):
    """A register holds a bit-vector or a term of Z3's float theory, whichever it was given.

    Read it with `bits` or `real`; a round trip through them gives back the same term. A float
    term's bits are `bits_of_f32(x)` and the like, with an unknown payload if it is a NaN, so a
    query that has them needs the premises from `surak_models.operations.terms.facts`.
    """

    def __init__(self) -> None:
        super().__init__()
        # By id. Each entry holds its key's term too, or Z3 might give the id to another.
        self._bits: dict[int, tuple[Value, Value]] = {}
        self._reals: dict[int, tuple[Value, Value]] = {}

    def bits(self, a: Value) -> Value:
        if not z3.is_fp(a):
            return a
        if a.get_id() not in self._bits:
            t = sized("f", a.ebits() + a.sbits())
            junk = self.unspecified(t)
            nan = z3.If(z3.fpIsNaN(self.real(junk)), junk, self.constant(t, NANS[t.bits]))
            number = TERMS.reinterpret(SCALARS[t], a, SCALARS[f"u{t.bits}"])
            self._bits[a.get_id()] = a, self._known_as(z3.If(z3.fpIsNaN(a), nan, number), a)
        return self._bits[a.get_id()][1]

    def real(self, a: Value) -> Value:
        """A register's value as a float term of its width."""
        if z3.is_fp(a):
            return a
        known = self._reals.get(a.get_id())
        return known[1] if known else z3.fpBVToFP(a, _float_sort(a.size()))

    def _known_as(self, bits: Value, real: Value) -> Value:
        self._reals[bits.get_id()] = bits, real
        return bits

    def _is_float(self, a: Value) -> bool:
        return z3.is_fp(a) or a.get_id() in self._reals

    def _is_only_float(self, a: Value) -> bool:
        """Whether `real` forgets nothing that is known, which would be a NaN's payload."""
        if z3.is_bv_value(a):
            return bool(z3.is_false(z3.simplify(z3.fpIsNaN(self.real(a)))))
        return bool(z3.is_fp(a))

    def _either(self, condition: Value, a: Value, b: Value) -> Value:
        if not (self._is_float(a) or self._is_float(b)):
            return z3.If(condition, a, b)
        real = z3.If(condition, self.real(a), self.real(b))
        if self._is_only_float(a) and self._is_only_float(b):
            return real
        return self._known_as(z3.If(condition, self.bits(a), self.bits(b)), real)

    def rounded(self, name: str, mode: str, t: Type, *operands: Value) -> Value:
        return _ARITHMETIC[name](_MODES[mode], *map(self.real, operands))

    def compare(self, name: str, t: Type, a: Value, b: Value) -> Value:
        return _ORDERS[name](self.real(a), self.real(b))

    def nan(self, t: Type) -> Value:
        return z3.fpNaN(_float_sort(t.bits))

    def negate(self, t: Type, a: Value) -> Value:
        return z3.fpNeg(self.real(a))

    def absolute(self, t: Type, a: Value) -> Value:
        return z3.fpAbs(self.real(a))

    def sign(self, t: Type, a: Value) -> Value:
        top = super().sign(t, a)
        if not self._is_float(a):
            return top
        return z3.If(z3.fpIsNaN(self.real(a)), top, z3.fpIsNegative(self.real(a)))

    def copysign(self, t: Type, magnitude: Value, sign: Value) -> Value:
        negative, size = self.sign(t, sign), self.absolute(t, magnitude)
        rest = self.bits(magnitude) & t.top - 1
        return self._known_as(z3.If(negative, rest | t.top, rest), z3.If(negative, -size, size))

    def whole(self, mode: str, t: Type, a: Value) -> Value:
        return z3.fpRoundToIntegral(_MODES[mode], self.real(a))

    def to_float(self, mode: str, t: Type, a: Value, target: Type) -> Value:
        if t.is_float:
            return z3.fpFPToFP(_MODES[mode], self.real(a), _float_sort(target.bits))
        convert = z3.fpSignedToFP if t.signed else z3.fpUnsignedToFP
        return convert(_MODES[mode], self.bits(a), _float_sort(target.bits))

    def to_integer(self, t: Type, a: Value, target: Type) -> Value:
        convert = z3.fpToSBV if target.signed else z3.fpToUBV
        return convert(_MODES["rz"], self.real(a), _sort(target))
