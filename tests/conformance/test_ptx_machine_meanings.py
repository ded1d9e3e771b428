"""Every row of the PTX machine's table: against a plain restatement, and across the domains."""

import math
import operator
import random
from fractions import Fraction
from functools import cache

import numpy as np
import pytest
import z3

from surak_models import ptx
from surak_models.operations.scalars import SCALARS
from surak_models.operations.values import nearest
from surak_models.ptx import NUMBERS, ROWS, TYPES
from surak_models.ptx.collective import ATOMICS
from surak_models.ptx.symbolic import Exact, Uninterpreted

HEADS = sorted({opcode.split(".")[0] for opcode in ROWS})
JUNK = object()
WHOLE = {"rni": round, "rzi": math.trunc, "rmi": math.floor, "rpi": math.ceil}
LOGIC = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}


@cache
def number(t, bits):
    if t.is_float:
        return float(np.array(bits, f"u{t.size}").view(f"f{t.size}"))
    return bits - (1 << t.bits) if t.signed and bits >> t.bits - 1 else bits


def bits_of(t, x):
    if t.is_float:
        with np.errstate(all="ignore"):
            return int(np.array(x, "f8").astype(f"f{t.size}").view(f"u{t.size}"))
    return bool(x) if t == "pred" else x % (1 << t.bits)


@cache
def edges(t):
    if t == "pred":
        return [False, True]
    if t.is_float:
        info = np.finfo(f"f{t.size}")
        sizes = [0, 0.5, 1, 1.5, 2.5, 1 / 3, 127.5, 255.5, 65519, 2**31 - 0.5, 2**32, 2**63, 2**64]
        sizes += [info.smallest_subnormal, info.tiny, info.max, 1 + info.eps, math.inf, math.nan]
        return [bits_of(t, float(x)) | sign for x in sizes for sign in (0, t.top)]
    small = [0, 1, 2, 7, 8, 15, 16, 17, 31, 32, 33, 63, 64, 255, 256, 2**24 + 1, 2**53 + 2**29 + 1]
    return [x & t.mask for x in (*small, -1, -2, -7, t.top, t.top - 1, t.top + 1)]


def samples(seed, types, count):
    rng = random.Random(seed)
    for _ in range(count):
        values = [
            rng.choice(edges(t)) if t == "pred" or rng.random() < 0.7 else rng.getrandbits(t.bits)
            for t in types
        ]
        if types[1:2] == types[:1] and rng.random() < 0.2:
            values[1] = values[0] ^ rng.choice([False, types[0].top])
        yield [bool(x) if t == "pred" else x for t, x in zip(types, values, strict=True)]


def rounded(t, mode, near, error):
    """Steps from the nearest float, given the sign of its error."""
    down = mode == "rm" or (mode == "rz" and near > 0)
    if mode == "rn" or error == 0 or (error > 0) != down or (mode == "rz" and near == 0):
        return near
    kind = np.dtype(f"f{t.size}").type
    with np.errstate(all="ignore"):
        return float(np.nextafter(kind(near), kind(-math.inf if down else math.inf)))


def round_number(t, mode, exact):
    near = nearest(SCALARS[t], exact)
    return rounded(t, mode, near, near if math.isinf(near) else Fraction(near) - exact)


def float_arithmetic(head, mode, t, xs):
    if head == "rcp":
        head, xs = "div", [1.0, *xs]
    if head == "sqrt":
        if not 0 < xs[0] < math.inf:
            return math.nan if xs[0] < 0 else xs[0]
        near = number(t, bits_of(t, math.sqrt(xs[0])))
        return rounded(t, mode, near, Fraction(near) ** 2 - Fraction(xs[0]))
    if head in ("fma", "mad") and not math.isfinite(xs[2]) and all(map(math.isfinite, xs[:2])):
        return xs[2]
    formula = getattr(operator, head.replace("div", "truediv"), lambda a, b, c: a * b + c)
    finite = all(map(math.isfinite, xs)) and (head != "div" or xs[1])
    if finite and (exact := formula(*map(Fraction, xs))):
        return round_number(t, mode, exact)
    with np.errstate(all="ignore"):
        special = float(formula(*map(np.float64, xs)))
    if special == 0 and mode == "rm" and head not in ("mul", "div"):
        terms = {"add": xs, "sub": [xs[0], -xs[1]]}.get(head) or [xs[0] * xs[1], xs[2]]
        return -0.0 if any(math.copysign(1, x) < 0 for x in terms) else 0.0
    return special


def conversion(words, t, target, x):
    mode = words[0]
    if t.is_float and mode in WHOLE and math.isfinite(x):
        x = math.copysign(WHOLE[mode](x), x)
    if target.is_float:
        return round_number(target, mode, Fraction(x)) if x and math.isfinite(x) else float(x)
    if x != x:
        return target.top if t == "f64" or target.bits == 64 else 0
    clamps = t.is_float or "sat" in words
    return int(max(target.lowest, min(x, target.highest))) if clamps else x


def comparison(name, a, b):
    name = {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}.get(name, name)
    if a != a or b != b:
        return name == "nan" or name.endswith("u")
    return name == "num" if name in ("num", "nan") else getattr(operator, name[:2])(a, b)


def float_reference(head, words, t, xs):
    a, b = xs[0], xs[-1]
    if head in ("min", "max"):
        kept = [x for x in xs if x == x]
        if len(kept) < (2 if "NaN" in words else 1):
            return math.nan
        return {"min": min, "max": max}[head](kept, key=lambda x: (x, math.copysign(1, x)))
    if head == "testp":
        subnormal = 0 < abs(a) < float(np.finfo(f"f{t.size}").tiny)
        tests = {"finite": math.isfinite(a), "infinite": math.isinf(a), "subnormal": subnormal}
        tests |= {"number": a == a, "notanumber": a != a}
        return tests.get(words[0], math.isfinite(a) and not subnormal)
    if head in ("neg", "abs", "copysign"):
        return {"neg": -a, "abs": abs(a), "copysign": math.copysign(b, a)}[head]
    return float_arithmetic(head, words[0] if words[0].startswith("r") else "rn", t, xs)


def extended(x, count, signed):
    low = x % (1 << count)
    return low - (1 << count) if signed and count and low >> count - 1 else low


def bit_reference(head, words, t, a, b=0, c=0, e=0):
    width, limit = t.bits, (lambda n: n % 32) if "wrap" in words else (lambda n: min(n, 32))
    match head:
        case "shl" | "shr":
            return a << min(b, width) if head == "shl" else a >> b
        case "shf":
            both = b << 32 | a
            return (both << limit(c)) >> 32 if "l" in words else both >> limit(c)
        case "not" | "cnot":
            return (not a) if head == "cnot" or t == "pred" else ~a
        case "popc" | "clz":
            digits = f"{a:0{width}b}"
            return digits.count("1") if head == "popc" else (digits + "1").index("1")
        case "brev":
            return sum((a >> i & 1) << width - 1 - i for i in range(width))
        case "bfind":
            found = [i for i in range(width) if (a >> i & 1) != (a < 0)]
            return -1 if not found else width - 1 - found[-1] if "shiftamt" in words else found[-1]
        case "bfe":
            return extended(a >> b % 256, c % 256, t.signed)
        case "bfi":
            start, inside = c % 256, range(c % 256, c % 256 + e % 256)
            return sum(((a >> i - start if i in inside else b >> i) & 1) << i for i in range(width))
        case "bmsk":
            return sum(1 << i for i in range(limit(a), limit(a) + limit(b)))
        case "szext":
            return extended(a, limit(b), t.signed)
        case "prmt":
            pool = list((b << 32 | a).to_bytes(8, "little"))
            pool += [255 * (byte > 127) for byte in pool]
            return int.from_bytes(bytes(pool[c >> 4 * i & 15] for i in range(4)), "little")
        case "lop3":
            rows = [(a >> i & 1) * 4 + (b >> i & 1) * 2 + (c >> i & 1) for i in range(32)]
            return sum((e >> row & 1) << i for i, row in enumerate(rows))
    return LOGIC[head](a, b)


def integer_reference(head, words, t, a, b=0, c=0, carry=0):
    match head:
        case "add" | "addc" | "sub" | "subc":
            total = a + b + c if "add" in head else a - b - c
            unsigned = a % 2**t.bits + (b % 2**t.bits + c) * (1 if "add" in head else -1)
            if "cc" in words:
                return total, not 0 <= unsigned <= t.mask
            return max(t.lowest, min(total, t.highest)) if "sat" in words else total
        case "mul" | "mad" | "madc":
            product = a * b >> (t.bits if "hi" in words else 0)
            overflows = product % 2**t.bits + c % 2**t.bits + carry > t.mask
            return (product + c + carry, overflows) if "cc" in words else product + c + carry
        case "mul24" | "mad24":
            product = extended(a, 24, t.signed) * extended(b, 24, t.signed)
            return (product >> (16 if "hi" in words else 0)) + c
        case "div" | "rem":
            if b == 0 or (quotient := math.trunc(Fraction(a, b))) > t.highest:
                return JUNK
            return quotient if head == "div" else a - quotient * b
        case "dp4a" | "dp2a":
            size, signed = 8 if head == "dp4a" else 16, words[-1] == "s32"
            xs = [extended(a >> i, size, t.signed) for i in range(0, 32, size)]
            ys = [extended(b >> i, 8, signed) for i in range(16 * ("hi" in words), 32, 8)]
            return c + sum(map(operator.mul, xs, ys))
    simple = {"min": min(a, b), "max": max(a, b), "neg": -a, "abs": abs(a), "sad": c + abs(a - b)}
    return simple[head] if head in simple else bit_reference(head, words, t, a, b, c, carry)


def reference(row, operands):
    """The result as numbers."""
    opcode, *form = row.opcode.split()
    (head, *words), t = opcode.split("."), row.type
    xs = [number(*pair) for pair in zip(row.operands, operands, strict=True)]
    match head, form:
        case "mov", ["pack", _]:
            return sum(x << i * t.bits for i, x in enumerate(xs))
        case "mov", ["unpack", count]:
            return tuple(xs[0] >> i * t.bits for i in range(int(count)))
        case "mov" | "selp" | "slct", _:
            return xs[0] if head == "mov" or (xs[2] if head == "selp" else xs[2] >= 0) else xs[1]
        case "cvta", _:
            window = 0 if "global" in words else NUMBERS.window(words[-2])
            return xs[0] - window if "to" in words else xs[0] + window
        case "setp" | "set", _:
            holds = comparison(words[0], *xs[:2])
            p, q = (LOGIC[words[1]](x, xs[2]) if xs[2:] else x for x in (holds, not holds))
            return (p, q) if form else float(p) if row.results[0].is_float else -p
        case "cvt", _:
            result = conversion(words, t, row.results[0], xs[0])
        case _ if t.is_float:
            result = float_reference(head, words, t, xs)
        case _:
            result = integer_reference(head, words, t, *xs)
    if "sat" in words and row.results[0].is_float:
        return min(result, 1.0) if result > 0 else 0.0
    return result


def as_tuple(result):
    return result if isinstance(result, tuple) else (result,)


def canonical(t, bits):
    return "NaN" if t.is_float and math.isnan(number(t, bits)) else bits


def cases(head, total):
    """Each row of a family, with at least one sample and about `total` in all."""
    rows = [row for opcode, row in ROWS.items() if opcode.split(".")[0] == head]
    return [(row, samples(row.opcode, row.operands, 1 + total // len(rows))) for row in rows]


def budgets(quick, long):
    return pytest.mark.parametrize("total", [quick, pytest.param(long, marks=pytest.mark.campaign)])


WEIGHTS = {"cvt": 30, "setp": 20, "set": 10}


@budgets(300, 10_000)
@pytest.mark.parametrize("head", HEADS)
def test_numbers_give_what_the_manual_says(head, total):
    for row, inputs in cases(head, total * WEIGHTS.get(head, 1)):
        for operands in inputs:
            got = as_tuple(ptx.evaluate(NUMBERS, row.opcode, *operands))
            for t, x, want in zip(
                row.results, got, as_tuple(reference(row, operands)), strict=True
            ):
                want = NUMBERS.unspecified(t) if want is JUNK else bits_of(t, want)
                assert canonical(t, x) == canonical(t, want), (row.opcode, operands)


@pytest.mark.parametrize(("odd", "even"), [(1, 0), (3, 4)])
def test_a_tie_goes_to_the_even_neighbour(odd, even):
    f32, f64 = TYPES["f32"], TYPES["f64"]
    operands = (bits_of(f32, x) for x in (2.0**12, 2.0**12, odd))
    assert number(f32, ptx.evaluate(NUMBERS, "fma.rn.f32", *operands)) == 2**24 + even
    assert number(f64, ptx.evaluate(NUMBERS, "cvt.rn.f64.u64", 2**53 + odd)) == 2**53 + even


@cache
def constant(t, bits):
    return Exact().constant(t, bits)


@cache
def variables(types):
    return [z3.Const(f"x{i}", constant(t, 0).sort()) for i, t in enumerate(types)]


def value_of(term):
    """A closed term's bits, or NaN."""
    term = z3.simplify(term)
    if z3.is_fp(term):
        return "NaN" if term.isNaN() else z3.simplify(z3.fpToIEEEBV(term)).as_long()
    return {"true": True, "false": False}[term.sexpr()] if z3.is_bool(term) else term.as_long()


def assert_agreement(meaning, operand_types, result_types, inputs, name):
    """`meaning(domain, *operands)` is built once on variables, which then take each input."""
    exact, names = Exact(), variables(operand_types)
    terms = as_tuple(meaning(exact, *names))
    terms = [exact.real(x) if t.is_float else x for t, x in zip(result_types, terms, strict=True)]
    junk = [TYPES[f"b{x.size()}"] for x in exact.unknowns]
    for operands in inputs:
        values = [*operands, *map(NUMBERS.unspecified, junk)]
        given = map(constant, [*operand_types, *junk], values)
        pairs = list(zip([*names, *exact.unknowns], given, strict=True))
        wanted = as_tuple(meaning(NUMBERS, *operands))
        for t, term, want in zip(result_types, terms, wanted, strict=True):
            assert value_of(z3.substitute(term, pairs)) == canonical(t, want), (name, operands)


@budgets(12, 600)
@pytest.mark.parametrize("head", HEADS)
def test_exact_terms_agree_with_numbers(head, total):
    every = cases(head, total * WEIGHTS.get(head, 1))
    # These two families are products of a few parts, so the quick run takes a stride through them.
    for row, inputs in every[:: 11 if head in ("set", "setp") and total < 100 else 1]:

        def meaning(d, *operands, opcode=row.opcode):
            if isinstance(d, Exact):
                d.window = lambda space: constant(TYPES["u64"], NUMBERS.window(space))
            return ptx.evaluate(d, opcode, *operands)

        assert_agreement(meaning, row.operands, row.results, inputs, row.opcode)


class Named(Uninterpreted):
    """Gives each function the meaning that its name alone says."""

    def call(self, name, result, *operands):
        head, *words = name.split("_")
        words, xs = [TYPES.get(word, word) for word in words], [value_of(x) for x in operands]
        method = {"neg": "negate", "abs": "absolute", "whole": "whole", "nan": "nan"}.get(head)
        if method or head == "copysign":
            value = getattr(NUMBERS, method or head)(*words, *xs)
        elif head in ("convert", "truncate"):
            convert = NUMBERS.to_float if head == "convert" else NUMBERS.to_integer
            value = convert(*words[:-1], *xs, words[-1])
        else:
            value = (NUMBERS.compare if result == "pred" else NUMBERS.rounded)(head, *words, *xs)
        return constant(result, value)


@pytest.mark.parametrize("stride", [13, pytest.param(1, marks=pytest.mark.campaign)])
def test_an_uninterpreted_function_is_named_after_all_that_it_depends_on(stride):
    rows = [row for row in ROWS.values() if any(t.is_float for t in row.operands + row.results)]
    for row in rows[::stride]:
        for operands in samples(row.opcode, row.operands, 1 + 6 // stride):
            terms = ptx.evaluate(Named(), row.opcode, *map(constant, row.operands, operands))
            wanted = ptx.evaluate(NUMBERS, row.opcode, *operands)
            assert tuple(map(value_of, as_tuple(terms))) == as_tuple(wanted), (row.opcode, operands)


def atomic_reference(name, t, space, old, b, c=None):
    if t.is_float:

        def flushed(x):
            flushes = t == "f32" and space == "global" and abs(x) < 2.0**-126
            return math.copysign(0, x) if flushes else x

        return flushed(float_arithmetic("add", "rn", t, [flushed(old), flushed(b)]))
    results = {"exch": b, "cas": c if old == b else old, "inc": 0 if old >= b else old + 1}
    results["dec"] = b if old == 0 or old > b else old - 1
    return results[name] if name in results else integer_reference(name, [], t, old, b)


@pytest.mark.parametrize("name", ATOMICS)
def test_atomics(name):
    for t, space in ((t, space) for t in ATOMICS[name][1] for space in ("global", "shared")):

        def meaning(d, *operands, t=t, space=space):
            return ptx.atomic(d, name, t, space, *operands)

        types = (t,) * (3 if name == "cas" else 2)
        inputs = list(samples(name + t, types, 50))
        if t == "f32":
            inputs[:3] = [1, 0x800000], [0x800000, 1], [0x80800001, 0x800000]
        for operands in inputs:
            want = atomic_reference(name, t, space, *(number(t, x) for x in operands))
            assert canonical(t, meaning(NUMBERS, *operands)) == canonical(t, bits_of(t, want))
        assert_agreement(meaning, types, (t,), inputs[:5], (name, t, space))


@pytest.mark.parametrize("mode", ["up", "down", "bfly", "idx"])
def test_a_shuffle_picks_the_lane_that_cuda_c_documents(mode):
    def meaning(d, *operands):
        return ptx.shuffle_source(d, mode, *operands)

    inputs = []
    for width in (1, 4, 32):
        c = (32 - width) << 8 | (0 if mode == "up" else 31)
        for lane, b in ((lane, b) for lane in range(32) for b in (0, 1, 3, 17, 31)):
            first = lane - lane % width
            asked = {"up": lane - b, "down": lane + b, "bfly": lane ^ b, "idx": first + b % width}
            fits = (0 if mode == "bfly" else first) <= asked[mode] < first + width
            assert meaning(NUMBERS, lane, b + 64, c) == (asked[mode] if fits else lane, fits)
            inputs.append([lane, b + 64, c])
    u32 = TYPES["u32"]
    assert_agreement(meaning, (u32,) * 3, (u32, TYPES["pred"]), inputs[::37], mode)
