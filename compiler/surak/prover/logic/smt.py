"""A formula as SMT-LIB text, over the integers or over bit-vectors.

The names in the text are made here, so nothing that a user wrote reaches the solver.
"""

from surak.prover.logic.lemmas import is_opaque
from surak.prover.logic.rewriting import subterms
from surak.prover.logic.terms import FALSE, TRUE, Term

_CONNECTIVES = {"all": "and", "any": "or"}


class Script:
    """`unknowns` names the terms whose values a model gives."""

    def __init__(self) -> None:
        self.unknowns: dict[Term, str] = {}
        self._declarations: list[str] = []
        self._lets: list[str] = []
        self._assertions: list[str] = []
        self._functions: dict[str, str] = {}

    @property
    def size(self) -> int:
        return len(self._lets) + len(self._assertions)

    @property
    def text(self) -> str:
        """Shared terms are bound by `let`. Z3 would copy a `define-fun` out in full, in a model."""
        body = f"(and true {' '.join(self._assertions)})"
        return "\n".join(
            [*self._declarations, "(assert", *self._lets, body, ")" * len(self._lets), ")"]
        )

    def _define(self, value: str) -> str:
        self._lets.append(f"(let ((t{len(self._lets)} {value}))")
        return f"t{len(self._lets) - 1}"

    def _declare(self, sort: str) -> str:
        self._declarations.append(f"(declare-const v{len(self._declarations)} {sort})")
        return f"v{len(self._declarations) - 1}"

    def _assert(self, condition: str) -> None:
        self._assertions.append(condition)

    def _tie(self, term: Term, args: list[str], arg_sort: str, sort: str) -> None:
        """Make an application's unknown the value of its function."""
        if term.data not in self._functions:
            name = self._functions[term.data] = f"f{len(self._functions)}"
            self._declarations.append(
                f"(declare-fun {name} ({' '.join([arg_sort] * len(args))}) {sort})"
            )
        self._assert(f"(= {self.unknowns[term]} ({self._functions[term.data]} {' '.join(args)}))")


def _int(value: int) -> str:
    return str(value) if value >= 0 else f"(- {-value})"


class Linear(Script):
    """Exact, but that each opaque term is an unknown. So it may have models that are not real."""

    def __init__(self, formulas: list[Term]) -> None:
        super().__init__()
        names = {TRUE: "true", FALSE: "false"}
        for term in subterms(formulas):
            if term not in names:
                names[term] = self._term(term, [names[arg] for arg in term.args])
        for formula in formulas:
            self._assert(names[formula])

    def _term(self, term: Term, args: list[str]) -> str:
        if term.is_constant:
            return _int(term.low)
        if term.kind in ("symbol", "apply") or is_opaque(term):
            self.unknowns[term] = self._bounded(term.low, term.high)
            if term.kind == "apply" and args:
                self._tie(term, args, "Int", "Int")
            return self.unknowns[term]
        return self._define(self._value(term, args))

    def _bounded(self, low: int, high: int) -> str:
        name = self._declare("Int")
        self._assert(f"(<= {_int(low)} {name} {_int(high)})")
        return name

    def _value(self, term: Term, args: list[str]) -> str:
        match term.kind:
            case "sum":
                pairs = zip(term.data[1:], args, strict=True)
                items = (arg if n == 1 else f"(* {_int(n)} {arg})" for n, arg in pairs)
                return f"(+ {_int(term.data[0])} {' '.join(items)})"
            case "wrap":
                return self._wrapped(term, args[0])
            case "min":
                return f"(ite (<= {args[0]} {args[1]}) {args[0]} {args[1]})"
            case "nonneg":
                return f"(>= {args[0]} 0)"
            case "zero":
                return f"(= {args[0]} 0)"
            case "nonzero":
                return f"(not (= {args[0]} 0))"
        return f"({_CONNECTIVES.get(term.kind, term.kind)} {' '.join(args)})"

    def _wrapped(self, term: Term, exact: str) -> str:
        """The case of no overflow is spelt out, since it is mostly the only one possible."""
        (least, modulus), (inner,) = term.data, term.args
        low, high = _int(term.low), _int(term.high)
        fewest, most = ((end - least) // modulus for end in (inner.low, inner.high))
        if fewest >= -1 and most <= 1:
            over = f"(ite (> {exact} {high}) (- {exact} {modulus}) {exact})" if most > 0 else exact
            return f"(ite (< {exact} {low}) (+ {exact} {modulus}) {over})" if fewest < 0 else over
        result, turns = self._bounded(term.low, term.high), self._bounded(fewest, most)
        turned = f"(= {result} (- {exact} (* {modulus} {turns})))"
        self._assert(f"(ite (<= {low} {exact} {high}) (= {result} {exact}) {turned})")
        return result


def width(term: Term) -> int:
    """The bits that hold every value of a term, with its sign."""
    return max(max(end, ~end).bit_length() for end in (term.low, term.high)) + 1


def _sort(bits: int) -> str:
    return f"(_ BitVec {bits})"


def _vector(value: int, bits: int) -> str:
    return f"(_ bv{value % (1 << bits)} {bits})"


def _resized(text: str, bits: int, wanted: int, extension: str = "sign_extend") -> str:
    if wanted <= bits:
        return text if wanted == bits else f"((_ extract {wanted - 1} 0) {text})"
    return f"((_ {extension} {wanted - bits}) {text})"


class Vectors(Script):
    """Exact. Each term is as wide as its bounds need, so only `wrap` overflows."""

    def __init__(self, formulas: list[Term]) -> None:
        super().__init__()
        self._names: dict[tuple[Term, int], str] = {}
        applied = (term for term in subterms(formulas) if term.kind == "apply")
        self._operand_bits = max((width(arg) for term in applied for arg in term.args), default=1)
        for formula in formulas:
            self._assert(self._holds(formula))

    def _holds(self, term: Term) -> str:
        if term.is_constant:
            return "true" if term is TRUE else "false"
        if (term, 0) not in self._names:
            self._names[term, 0] = self._define(self._condition(term))
        return self._names[term, 0]

    def _condition(self, term: Term) -> str:
        if term.kind in _CONNECTIVES:
            return f"({_CONNECTIVES[term.kind]} {' '.join(map(self._holds, term.args))})"
        test, bits = (
            {"nonneg": "bvsge", "zero": "="}.get(term.kind, "distinct"),
            width(term.args[0]),
        )
        return f"({test} {self._low_bits(term.args[0], bits)} {_vector(0, bits)})"

    def _low_bits(self, term: Term, bits: int) -> str:
        """The value, modulo 2 to the power of `bits`."""
        if term.is_constant:
            return _vector(term.low, bits)
        if bits > (own := width(term)):
            return _resized(self._low_bits(term, own), own, bits)
        if (term, bits) not in self._names:
            self._names[term, bits] = self._define(self._value(term, bits))
        return self._names[term, bits]

    def _value(self, term: Term, bits: int) -> str:
        match term.kind:
            case "symbol" | "apply":
                return _resized(self._unknown(term), width(term), bits)
            case "wrap":
                kept = min(bits, term.data[1].bit_length() - 1)
                return _resized(self._low_bits(term.args[0], kept), kept, bits, "zero_extend")
            case "div" | "mod" | "min":
                wide = max(map(width, (term, *term.args))) + 1
                return _resized(self._of_whole_values(term, wide), wide, bits)
            case "ite":
                yes, no = (self._low_bits(arm, bits) for arm in term.args[1:])
                return f"(ite {self._holds(term.args[0])} {yes} {no})"
        args = [self._low_bits(arg, bits) for arg in term.args]
        if term.kind != "sum":
            return f"({'bvmul' if term.kind == 'product' else f'bv{term.data}'} {' '.join(args)})"
        result = _vector(term.data[0], bits)
        for times, arg in zip(term.data[1:], args, strict=True):
            scaled = arg if abs(times) == 1 else f"(bvmul {_vector(abs(times), bits)} {arg})"
            result = f"({'bvadd' if times > 0 else 'bvsub'} {result} {scaled})"
        return result

    def _of_whole_values(self, term: Term, bits: int) -> str:
        (a, b), divisor = (self._low_bits(arg, bits) for arg in term.args), term.args[1]
        if term.kind == "min":
            return f"(ite (bvsle {a} {b}) {a} {b})"
        if divisor.is_constant and divisor.low.bit_count() == 1:
            if term.kind == "div":
                return f"(bvashr {a} {_vector(divisor.low.bit_length() - 1, bits)})"
            return f"(bvand {a} {_vector(divisor.low - 1, bits)})"
        rest = f"(bvsmod {a} {b})"
        value = rest if term.kind == "mod" else f"(bvsdiv (bvsub {a} {rest}) {b})"
        return f"(ite (= {b} {_vector(0, bits)}) {_vector(0, bits)} {value})"

    def _unknown(self, term: Term) -> str:
        if term not in self.unknowns:
            bits = width(term)
            name = self.unknowns[term] = self._declare(_sort(bits))
            self._assert(f"(bvsle {_vector(term.low, bits)} {name})")
            self._assert(f"(bvsle {name} {_vector(term.high, bits)})")
            if term.args:
                args = [self._low_bits(arg, self._operand_bits) for arg in term.args]
                self._tie(term, args, _sort(self._operand_bits), _sort(bits))
        return self.unknowns[term]
