"""What the prover's terms mean, in Z3. Nothing here comes from its own encodings or evaluator."""

import operator
from collections.abc import Mapping, Sequence
from functools import reduce

import z3

from surak.prover.logic.terms import Term as Built
from surak_proofs.theorem import Term

_BITWISE = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}


class Meaning:
    """Over the integers, with real products and quotients. Z3 has no bitwise operations on them."""

    def __init__(self, symbols: Mapping[Built, Term] | None = None) -> None:
        self._known = dict(symbols or {})

    def __call__(self, term: Built) -> Term:
        if term not in self._known:
            self._known[term] = self._value(term)
        return self._known[term]

    def bounded(self, *terms: Built) -> Term:
        """That each is within the bounds that it claims."""
        numbers = (term for term in terms if not term.is_condition)
        return z3.And(*(z3.And(t.low <= self(t), self(t) <= t.high) for t in numbers), True)

    def number(self, value: int) -> Term:
        return z3.IntVal(value)

    def symbol(self, name: str) -> Term:
        return z3.Int(name)

    def quotient(self, a: Term, b: Term) -> Term:
        return _divided(a, b)[0]

    def remainder(self, a: Term, b: Term) -> Term:
        return _divided(a, b)[1]

    def multiple(self, a: Term, times: int) -> Term:
        return a * times

    def wrapped(self, a: Term, least: int, modulus: int) -> Term:
        return (a - least) % modulus + least

    def _sum(self, offset: int, coefficients: Sequence[int], args: Sequence[Term]) -> Term:
        total = self.number(offset)
        for times, arg in zip(coefficients, args, strict=True):
            part = arg if abs(times) == 1 else self.multiple(arg, abs(times))
            total = total + part if times > 0 else total - part
        return total

    def _value(self, term: Built) -> Term:
        args = [self(arg) for arg in term.args]
        match term.kind:
            case "symbol":
                return self.symbol(term.data)
            case "sum":
                return self._sum(term.data[0], term.data[1:], args)
            case "product":
                return reduce(operator.mul, args)
            case "div":
                return self.quotient(*args)
            case "mod":
                return self.remainder(*args)
            case "wrap":
                return self.wrapped(args[0], *term.data)
            case "bits":
                return _BITWISE[term.data](*args)
            case "min":
                return z3.If(args[1] < args[0], args[1], args[0])
            case "ite":
                return z3.If(*args)
            case "nonneg":
                return args[0] >= 0
            case "zero":
                return args[0] == 0
            case "nonzero":
                return args[0] != 0
            case "all":
                return z3.And(*args, True)
            case "any":
                return z3.Or(*args, False)
        raise ValueError(f"{term} has no one meaning")


def _divided(a: Term, b: Term) -> tuple[Term, Term]:
    """Python's `divmod`, or zeros for a zero divisor. Z3's division truncates where a >= 0.

    The solver cannot relate a / b to -a / b, so a variable divisor goes by way of truncation, as in
    the model. That this floors is part of `prover.quotient_lemmas`.
    """
    if z3.is_int_value(b) and b.as_long() > 0:
        return a / b, a % b
    q, r = z3.If(a >= 0, a / b, -(-a / b)), z3.If(a >= 0, a % b, -(-a % b))
    is_over = z3.If(b > 0, r < 0, r > 0)
    return z3.If(b == 0, 0, z3.If(is_over, q - 1, q)), z3.If(b == 0, 0, z3.If(is_over, r + b, r))


class InBits(Meaning):
    """In two's complement, so wide that nothing overflows. A divisor must be a power of two."""

    def __init__(self, bits: int, symbols: Mapping[Built, Term] | None = None) -> None:
        super().__init__(symbols)
        self._bits = bits

    def number(self, value: int) -> Term:
        return z3.BitVecVal(value, self._bits)

    def symbol(self, name: str) -> Term:
        return z3.BitVec(name, self._bits)

    def multiple(self, a: Term, times: int) -> Term:
        return a << _places(times) if times.bit_count() == 1 else a * times

    def quotient(self, a: Term, b: Term) -> Term:
        return a >> _places(b.as_signed_long())

    def remainder(self, a: Term, b: Term) -> Term:
        return self.wrapped(a, 0, b.as_signed_long())

    def wrapped(self, a: Term, least: int, modulus: int) -> Term:
        kept, extend = _places(modulus), {0: z3.ZeroExt, -modulus // 2: z3.SignExt}[least]
        return extend(self._bits - kept, z3.Extract(kept - 1, 0, a))


def _places(value: int) -> int:
    if value <= 0 or value.bit_count() != 1:
        raise ValueError(f"{value} is not a power of two")
    return value.bit_length() - 1
