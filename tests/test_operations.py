"""Each operator, cast and atomic as a kernel spells it, bit for bit against the model.

The compiler treats an element, a scalar argument and a literal differently, so each is tried.
A default run gives each form a few types; conformance/test_operation_table tries every row on all.
"""

import itertools
import math
import random

import numpy as np
import pytest

import breadth
import surak as sk
from surak.ir import ops
from surak_conformance.edges import boundaries, edges
from surak_conformance.kernels.build import COMPARISONS, common, literal, nearest, operation
from surak_conformance.kernels.source import IMPORTS, Printer
from surak_models import operations
from surak_models.kernels import tree
from surak_models.kernels.expressions import SPELLINGS, Evaluator, World
from surak_models.kernels.tree import Bitcast, Cast, Choice, Literal, Name
from surak_models.operations import same
from surak_models.operations.scalars import FLOATS, INTEGERS, NUMBERS, SCALARS, SIGNED, UNSIGNED

TYPES = (*NUMBERS, "bool")
ARITHMETIC = ("+", "-", "*", "/", "//", "%", "min", "max")
ATOMICS = {
    t.name: [name for name, row in ops.ATOMICS.items() if t in row.types]
    for t in ops.ATOMICS["exch"].types
}
text = Printer(tree.Case(tree.Launch((1,)), ())).expression
evaluate = Evaluator(World({}, {}, trap=False, most_steps=0), call=None).value


def dtype_of(t):
    return np.dtype(getattr(sk, t, bool))


def binary_names(t):
    if t == "bool":
        return ("&", "|", "^", *COMPARISONS)
    own = ("copysign", "fmod") if t in FLOATS else ("&", "|", "^", "<<", ">>")
    return (*ARITHMETIC, *COMPARISONS, *own)


def unary_names(t):
    if t == "bool":
        return ("not",)
    if t in FLOATS:
        return ("not", "neg", "abs", "sqrt", "floor", "ceil", "trunc", "round", "isnan", "isinf")
    return ("not", "neg", "abs", "~")


def unless(excluded, expression):
    return Choice(expression.type, excluded, literal(expression.type, 0), expression)


def binary(name, a, b):
    """The operation, skipped where it would fault or show the sign of a NaN."""
    result = operation(name, a, b)
    if name == "copysign":
        return unless(operation("isnan", b), result)
    may_be_zero = not isinstance(b, Literal) or b.value == 0
    if name in ("//", "%") and result.type in INTEGERS and may_be_zero:
        return unless(operation("not", b), result)
    return result


def of_one_operand(a):
    t = a.type
    yield from (operation(name, a) for name in unary_names(t))
    yield from (Cast(target, a) for target in TYPES)
    if t == "bool":
        return
    yield from (operation("**", a, n) for n in ((2,) if t in FLOATS else range(6)))
    for target in NUMBERS:
        if SCALARS[target].bits == SCALARS[t].bits:
            cast = Bitcast(target, a)
            yield unless(operation("isnan", a), cast) if t in FLOATS else cast


def array(t, values):
    return np.array(values, dtype_of(t))


class Table:
    """One kernel that stores many expressions of `varying` elements and `uniform` scalars."""

    def __init__(self, load, expressions, varying=(), uniform=()):
        self.varying, self.uniform = varying, uniform
        self.rows = {}
        for expression in expressions:
            self.rows.setdefault(expression.type, []).append(expression)
        self.kernel = load(self.source()).table

    def source(self):
        parameters = [f"all_{x.name}: Array[{x.type}]" for x in self.varying]
        parameters += [f"{x.name}: {x.type}" for x in self.uniform]
        parameters += [f"out_{t}: Array2[{t}]" for t in self.rows]
        lines = [f"def table({', '.join(parameters)}):"]
        # A bounds check for each row would take LLVM longer than the rows themselves.
        lines += [f"assert out_{t}.shape[0] == {len(rows)}" for t, rows in self.rows.items()]
        lines += ["i = sk.global_idx.x"]
        lines += [f"{x.name} = all_{x.name}[i]" for x in self.varying]
        for t, rows in self.rows.items():
            lines += [f"out_{t}[{row}, i] = {text(x)}" for row, x in enumerate(rows)]
        return IMPORTS + '@sk.kernel(verify="off")\n' + "\n    ".join(lines)

    def check(self, threads=((),), passed=()):
        """Each of `threads` is a tuple of the varying values; `passed` holds the uniform ones."""
        columns = zip(self.varying, zip(*threads, strict=True), strict=True)
        inputs = [array(x.type, column) for x, column in columns]
        outputs = [np.ones((len(rows), len(threads)), dtype_of(t)) for t, rows in self.rows.items()]
        self.kernel.over(len(threads))(*inputs, *passed, *outputs)
        names = [x.name for x in (*self.varying, *self.uniform)]
        operands = [dict(zip(names, (*own, *passed), strict=True)) for own in threads]
        wrong = [
            f"{text(expression)} with {given} is {got}, not {wanted}"
            for rows, output in zip(self.rows.values(), outputs, strict=True)
            for expression, row in zip(rows, output.tolist(), strict=True)
            for given, got in zip(operands, row, strict=True)
            if not same(expression.type, wanted := evaluate(expression, given), got)
        ]
        assert not wrong, f"{len(wrong)} wrong:\n" + "\n".join(wrong[:20])


def pairs(t):
    return list(itertools.product(edges(t), repeat=2))


def singles(values):
    return [(value,) for value in values]


def random_value(rng, t):
    if t in FLOATS:
        return nearest(t, rng.uniform(-2, 2) * 2.0 ** rng.randint(-12, 30))
    return nearest(t, rng.getrandbits(rng.randint(1, 63)) * rng.choice((1, -1)))


def random_pairs(t, count):
    rng = random.Random(0)
    return [(random_value(rng, t), random_value(rng, t)) for _ in range(count)]


@pytest.mark.parametrize("t", breadth.part(TYPES, "u8", interp=["f32"]))
@pytest.mark.ieee
def test_binary_operations_on_an_element_and_a_scalar(device, load, t):
    a, s = Name(t, "a"), Name(t, "s")
    rows = [binary(name, *both) for name in binary_names(t) for both in ((a, s), (s, a))]
    table = Table(load, rows, varying=(a,), uniform=(s,))
    for value in edges(t):
        table.check(singles(edges(t)), (value,))


@pytest.mark.parametrize("t", breadth.part(TYPES, "i8", cpu=["f64"]))
@pytest.mark.ieee
def test_binary_operations_on_scalars(device, load, t):
    r, s = Name(t, "r"), Name(t, "s")
    table = Table(load, [binary(name, r, s) for name in binary_names(t)], uniform=(r, s))
    for pair in pairs(t):
        table.check(passed=pair)


def special_literals(name, t):
    """The right operands for which a compiler has a short cut."""
    if t in FLOATS:
        return (0.0, -0.0, 1.0, -1.0, 2.0, 3.0, 0.1, math.inf, math.nan)
    bits, low, high = SCALARS[t].bits, SCALARS[t].lowest, SCALARS[t].highest
    if name in ("//", "%"):
        return (1, 2, 3, 7, 8, 10, -1, -2, -3, -8, high // 2 + 1, high, low or high - 1)
    if name in ("<<", ">>"):
        return (0, 1, 5, bits - 1, bits, bits + 1, 2 * bits, -1, low, high)
    return (0, 1, -1, 8, low, high)


@pytest.mark.parametrize("t", breadth.part(NUMBERS, "i32", interp=["u64", "f32"]))
@pytest.mark.ieee
def test_binary_operations_with_a_literal_on_the_right(device, load, t):
    a = Name(t, "a")
    rows = [binary(n, a, literal(t, x)) for n in binary_names(t) for x in special_literals(n, t)]
    Table(load, rows, varying=(a,)).check(singles(edges(t)) + [p[:1] for p in random_pairs(t, 20)])


@pytest.mark.parametrize("t", breadth.part(NUMBERS, "f64", interp=["i16"]))
@pytest.mark.ieee
def test_binary_operations_with_a_literal_on_the_left(device, load, t):
    b = Name(t, "b")
    values = (0.0, -0.0, 1.0, math.nan) if t in FLOATS else (0, 1, -1, SCALARS[t].lowest or 100)
    rows = [binary(name, literal(t, x), b) for name in binary_names(t) for x in values]
    Table(load, rows, varying=(b,)).check(singles(edges(t)))


@pytest.mark.parametrize("t", breadth.part(NUMBERS, "f32", interp=["i64"]))
@pytest.mark.ieee
def test_operations_on_literals_alone(device, load, t):
    rng = random.Random(0)
    rows = [
        binary(name, Literal(t, a), Literal(t, b))
        for name in binary_names(t)
        for a, b in rng.sample(pairs(t), 4)
    ]
    rows += [x for value in rng.sample(edges(t), 3) for x in of_one_operand(Literal(t, value))]
    Table(load, rows).check()


@pytest.mark.parametrize("t", breadth.part(TYPES, "f32", interp=["i32", "bool"]))
@pytest.mark.ieee
def test_unary_operations_and_casts_on_elements(device, load, t):
    a = Name(t, "a")
    Table(load, of_one_operand(a), varying=(a,)).check(singles(boundaries(t)))


@pytest.mark.parametrize("t", breadth.part(TYPES, "u32", cpu=["f64"]))
@pytest.mark.ieee
def test_unary_operations_and_casts_on_scalars(device, load, t):
    s = Name(t, "s")
    table = Table(load, of_one_operand(s), uniform=(s,))
    for value in boundaries(t):
        table.check(passed=(value,))


@pytest.mark.parametrize("t", FLOATS)
def test_a_float_to_the_powers_zero_and_one(device, load, t):
    powers = load(f"""
        @sk.kernel(verify="off")
        def powers(a: Array[{t}], s: {t}, out: Array2[{t}]):
            i = sk.global_idx.x
            out[i, 0], out[i, 1], out[i, 2], out[i, 3] = a[i] ** 0, a[i] ** 1, s**0, s**1
    """).powers
    out = np.zeros((len(edges(t)), 4), dtype_of(t))
    for s in edges(t):
        powers.over(len(out))(array(t, edges(t)), s, out)
        for a, got in zip(edges(t), out.tolist(), strict=True):
            assert all(same(t, *pair) for pair in zip(got, (1.0, a, 1.0, s), strict=True)), (a, s)


@pytest.mark.parametrize("t", breadth.part(FLOATS, "f32", interp=["f64"]))
@pytest.mark.ieee
def test_fma_rounds_once_and_a_written_product_twice(device, load, t):
    a, b, c = (Name(t, name) for name in "abc")
    rows = [operation("fma", a, b, c), operation("+", operation("*", a, b), c)]
    cancelling = [(x, y, -nearest(t, x * y)) for x, y in random_pairs(t, 100)]
    # The product lies halfway between two floats, and only an unrounded sum sees the addend.
    half = SCALARS[t].precision // 2
    tie = (1 + 2.0**-half, 1 + 2.0 ** (half - SCALARS[t].precision))
    ties = [(*tie, addend) for addend in (2.0**-120, -(2.0**-120))]
    triples = [(*pair, z) for pair in pairs(t) for z in (0.0, -0.0, 1.0, -math.inf, edges(t)[10])]
    Table(load, rows, varying=(a, b, c)).check(triples + cancelling + ties)


@pytest.mark.parametrize("t", breadth.part(TYPES, interp=["u32"]))
@pytest.mark.ieee
def test_mixed_types_meet_in_the_least_that_holds_both(device, load, t):
    a = Name(t, "a")
    others = [Name(u, f"b_{u}") for u in TYPES if u != t and common(t, u)]
    rows = [
        binary(name, a, b)
        for b in others
        for name in ("-", "*", "//", "max", "<", "==", "^", "<<", ">>")
        if name in binary_names(common(t, b.type))
    ]
    threads = [
        (value, *(edges(b.type)[k % len(edges(b.type))] for b in others))
        for value in edges(t)
        for k in range(len(edges("f32")))
    ]
    Table(load, rows, varying=(a, *others)).check(threads)


def chosen_operation(load, t, names, options=""):
    """A kernel in which thread `i` does operation number `which[i]`, or none for -1."""
    a, b = Name(t, "a[i]"), Name(t, "b[i]")
    lines = [
        f"def chosen(which: Array[i32], a: Array[{t}], b: Array[{t}], out: Array[{t}]):",
        "i = sk.global_idx.x",
    ]
    for number, name in enumerate(names):
        result = operation(name, a) if name in ("neg", "abs") else operation(name, a, b)
        lines += [f"if which[i] == {number}:", f"    out[i] = {text(result)}"]
    kernel = load(f'@sk.kernel(verify="off"{options})\n' + "\n    ".join(lines)).chosen

    def launch(threads):
        chosen, left, right = zip(*threads, strict=True)
        which = array("i32", [names.index(name) if name else -1 for name in chosen])
        out = array(t, [0] * len(threads))
        kernel.over(len(threads))(which, array(t, left), array(t, right), out)
        return out.tolist()

    return launch


@pytest.mark.parametrize("t", breadth.part(INTEGERS, "i32", interp=["i8", "u64"]))
def test_a_zero_divisor_faults_only_in_a_thread_that_divides(device, load, t):
    launch = chosen_operation(load, t, ("//", "%"))
    for name, result in (("//", 3), ("%", 1)):
        assert launch([(name, 7, 2), (None, 7, 0)] * 5) == [result, 0] * 5
        with pytest.raises(sk.KernelFault):
            launch([(name, 7, 2)] * 9 + [(name, 0, 0)])


TRAPPING = ("+", "-", "*", "//", "%", "neg", "abs")


def trapping_results(t):
    """The wrapped result of each operation that may trap, on the edges, and whether it traps."""
    cases = [(name, a, b) for name in TRAPPING[:5] for a, b in pairs(t) if b != 0]
    cases += [(name, a, 0) for name in TRAPPING[5:] for a in edges(t)]
    for case in cases:
        name = SPELLINGS.get(case[0], case[0])
        given = (name, t, *case[1 : 1 + ops.OPS[name].arity])
        yield case, operations.apply(*given), operations.faults(*given, trap=True)


@pytest.mark.parametrize("t", breadth.part(SIGNED, "i64"))
def test_trap_faults_exactly_when_a_signed_result_does_not_fit(device, load, t):
    launch = chosen_operation(load, t, TRAPPING, ', overflow="trap"')
    results = list(trapping_results(t))
    fitting = {key: x for key, x, traps in results if not traps}
    # The other operations overflow on many of these operands, in threads that do not do them.
    assert launch(list(fitting)) == list(fitting.values())
    for key in (key for key, _, traps in results if traps):
        with pytest.raises(sk.KernelFault):
            launch([("+", 1, 1), key])
            pytest.fail(f"no fault for {key}")


@pytest.mark.parametrize("t", breadth.part(UNSIGNED, "u32"))
def test_trap_leaves_unsigned_results_wrapping(device, load, t):
    launch = chosen_operation(load, t, TRAPPING, ', overflow="trap"')
    results = {key: x for key, x, _ in trapping_results(t)}
    assert launch(list(results)) == list(results.values())


@pytest.mark.parametrize("t", breadth.part(SIGNED, "i16", "i32"))
@pytest.mark.parametrize("form", ["s + 1", "-s - 2", "s * 2", "a[0] + s"])
def test_trap_faults_on_a_result_that_nothing_uses(device, load, t, form):
    module = load(f"""
        @sk.kernel(verify="off", overflow="trap")
        def unused(s: {t}, a: Array[{t}]):
            result = {form}
    """)
    module.unused.over(3)(5, array(t, [1]))
    with pytest.raises(sk.KernelFault):
        module.unused.over(3)(SCALARS[t].highest, array(t, [1]))


def atomics_kernel(load, t, space, cell, block):
    """Thread `i` applies atomic number `row` to `cells[row, cell]`, for each row."""
    memory, column = ("cells", cell) if space == "global" else ("tile", f"{cell} % {block}")
    rows = len(ATOMICS[t])
    lines = [
        f"def atomics(cells: Array2[{t}], values: Array[{t}], olds: Array2[{t}]):",
        "i = sk.global_idx.x",
    ]
    if space == "shared":
        lines += [f"tile = sk.shared({t}, ({rows}, {block}))", f"for row in range({rows}):"]
        lines += ["    tile[row, sk.thread_idx.x] = cells[row, i]", "sk.barrier()"]
    for row, name in enumerate(ATOMICS[t]):
        operands = "values[i], values[i] + 1" if name == "cas" else "values[i]"
        lines.append(f"olds[{row}, i] = sk.atomic_{name}({memory}, ({row}, {column}), {operands})")
    if space == "shared":
        lines += ["sk.barrier()", f"for row in range({rows}):"]
        lines += ["    cells[row, i] = tile[row, sk.thread_idx.x]"]
    return load('@sk.kernel(verify="off")\n' + "\n    ".join(lines)).atomics


def after_atomic(name, t, old, value):
    operands = (value, operations.apply("add", t, value, 1)) if name == "cas" else (value,)
    return operations.atomic(name, t, old, *operands)


@pytest.mark.parametrize("t", breadth.part(ATOMICS, "u32", interp=["f64"]))
@pytest.mark.ieee
def test_atomics_on_separate_shared_elements(device, load, t):
    starts, values = zip(*pairs(t), strict=True)
    side = len(edges(t))
    cells = array(t, [starts] * len(ATOMICS[t]))
    olds = np.zeros_like(cells)
    atomics_kernel(load, t, "shared", "i", side)[side, side](cells, array(t, values), olds)
    for name, left, returned in zip(ATOMICS[t], cells.tolist(), olds.tolist(), strict=True):
        for start, value, new, old in zip(starts, values, left, returned, strict=True):
            assert same(t, start, old), (name, start, value)
            assert same(t, after_atomic(name, t, start, value), new), (name, start, value)


@pytest.mark.parametrize("cell", breadth.part(["0", "i // 50"], "i // 50"))
@pytest.mark.parametrize("space", ["global", "shared"])
@pytest.mark.parametrize("t", breadth.part(ATOMICS, "i32", interp=["f32"]))
def test_atomics_on_one_element_lose_no_update(device, load, t, space, cell):
    threads = 37
    values = [nearest(t, 5 + i % 11) for i in range(threads)]
    cells = np.full((len(ATOMICS[t]), threads), 9, dtype_of(t))
    olds = np.zeros_like(cells)
    atomics_kernel(load, t, space, cell, threads)[1, threads](cells, array(t, values), olds)
    for name, left, returned in zip(ATOMICS[t], cells.tolist(), olds.tolist(), strict=True):
        # In any order, each value that the element holds is seen by the next thread, or stays.
        made = [after_atomic(name, t, *pair) for pair in zip(returned, values, strict=True)]
        assert sorted([9, *made]) == sorted([*returned, left[0]]), name
        assert left[1:] == [9] * (threads - 1), name
