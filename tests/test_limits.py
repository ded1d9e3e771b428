"""Just inside a stated limit a kernel works, and past it the kernel is refused."""

import sys

import numpy as np
import pytest

import breadth
import surak as sk
from surak import limits


def kernel(*lines, before=""):
    body = "".join(f"    {line}\n" for line in lines)
    return f"{before}@sk.kernel\ndef k(out: Array[i32], n: i32):\n{body}"


def run(module, n=3, block=1, device=None):
    out = np.zeros(1, np.int32)
    module.k[1, block](out, n, device=device)
    return out[0]


def helpers(count, body):
    first = "@sk.func\ndef f0(v):\n    return v + 1\n"
    rest = (
        f"@sk.func\ndef f{j + 1}(v):\n    return {body.format(f'f{j}')}\n" for j in range(count)
    )
    return kernel(f"out[0] = f{count}(n)", before=first + "".join(rest))


def elifs(count):
    arms = [line for j in range(count) for line in (f"elif n == {count - j}:", f"    out[0] = {j}")]
    return kernel("if n < 0:", "    pass", *arms)


def expression(text):
    return kernel(f"out[0] = {text}")


# Each shape gives its source and, for n = 3, its result.
DEEP = {
    "elif": lambda d: (elifs(d), d - 3),
    "negations": lambda d: (expression("-" * (d // 2 * 2) + "n"), 3),
    "conditionals": lambda d: (expression("0 if n < 0 else " * d + "n"), 3),
    "comparisons": lambda d: (expression("i32(" + "n <= " * d + "n)"), 1),
    "powers": lambda d: (expression("n" + " ** i32(n > 0)" * d), 3),
    "helpers": lambda d: (helpers(d // 2, "{}(v)"), 4),
}
LONG = {
    "statements": lambda c: (kernel(*["n += 1"] * c, "out[0] = n"), 3 + c),
    "sum": lambda c: (expression(" + ".join(["n"] * c)), 3 * c),
    "and": lambda c: (expression("1 if " + " and ".join(["n > 0"] * c) + " else 0"), 1),
    "or as a value": lambda c: (expression(" or ".join(["n"] * c)), 3),
    "max": lambda c: (expression(f"max({'n, ' * c})"), 3),
    "in": lambda c: (kernel("out[0] = n in T", before=f"T = tuple(range({c}))\n"), 1),
    "constants": lambda c: (
        kernel(
            "v0 = 1", *[f"v{j + 1} = v{j}" for j in range(c)], f"out[0] = len(sk.local(u8, v{c}))"
        ),
        1,
    ),
    "cases": lambda c: (
        kernel("match n:", *[f"    case {c - j}: out[0] = {j}" for j in range(c)]),
        c - 3,
    ),
    "returns": lambda c: (kernel(*[f"if n == {-j}: return" for j in range(c)], "out[0] = 1"), 1),
}


@pytest.mark.parametrize(
    "shape",
    breadth.part(DEEP, "conditionals", "helpers", interp=["elif", "negations", "comparisons"]),
)
def test_nesting_inside_the_limit(load, device, shape):
    source, expected = DEEP[shape](limits.NESTING - 8)
    assert run(load(source)) == expected


@pytest.mark.parametrize(
    "depth", breadth.part([limits.NESTING + 4, 3 * limits.NESTING], limits.NESTING + 4)
)
@pytest.mark.parametrize("shape", DEEP)
def test_nesting_past_the_limit(load, shape, depth):
    usual = sys.getrecursionlimit()
    with pytest.raises(sk.CompileError, match=str(limits.NESTING)):
        load(DEEP[shape](depth)[0]).k.emit("ir")
    assert sys.getrecursionlimit() == usual


def test_parentheses(load, device):
    def nested(depth, signs):
        return expression("n + (" * depth + "-" * signs + "n" + ")" * depth)

    assert run(load(nested(190, 0))) == 3 * 191
    with pytest.raises(sk.CompileError, match=str(limits.NESTING)):
        run(load(nested(190, 12)))


@pytest.mark.parametrize("shape", breadth.part(LONG, "statements", "and", "or as a value"))
def test_length_is_not_nesting(load, shape):
    source, expected = LONG[shape](1200)
    assert run(load(source), device="interp") == expected


@pytest.fixture
def small_limit(monkeypatch):
    """Keeps a test quick even when the limit is not enforced."""
    monkeypatch.setattr(limits, "KERNEL_OPERATIONS", 500)


@pytest.mark.parametrize("shape", LONG)
def test_size_past_the_limit(load, small_limit, shape):
    with pytest.raises(sk.CompileError, match="500"):
        load(LONG[shape](limits.KERNEL_OPERATIONS + 1)[0]).k.emit("ir")


def test_size_inside_the_limit(load, small_limit):
    source, expected = LONG["statements"](limits.KERNEL_OPERATIONS // 2 - 10)
    assert run(load(source), device="interp") == expected


@pytest.mark.campaign
def test_helpers_that_double_at_each_level(load):
    assert run(load(helpers(8, "{0}({0}(v))")), device="interp") == 3 + 2**8
    with pytest.raises(
        sk.CompileError, match=f"{limits.KERNEL_OPERATIONS}|{limits.KERNEL_OPERATIONS:,}"
    ):
        load(helpers(40, "{0}({0}(v))")).k.emit("ir")


def test_tuples_that_double_at_each_line(load, small_limit):
    lines = [f"t{j + 1} = t{j}, t{j}" for j in range(8)]
    with pytest.raises(sk.CompileError, match="500"):
        load(kernel("t0 = n, n", *lines)).k.emit("ir")


def test_a_long_assertion(load):
    source = kernel("assert " + " + ".join(["n"] * 1500) + " > 0", "out[0] = 1")
    assert run(load(source), device="interp") == 1


def test_nested_loops_that_carry_values(load, device):
    loops = [f"{'    ' * j}for j{j} in range(1 + (n == {j})):" for j in range(18)]
    lines = ["s = 0", *loops, "    " * 18 + "s += 1; sk.barrier()", "out[0] = s"]
    assert run(load(kernel(*lines)), block=4) == 2


@pytest.mark.parametrize(
    "text",
    ["9**9**9", "1 << 10**12", "(-3) ** 10**9", "2**2000 * 2**2000", "pow(7, 7**20)", "10**999"],
)
def test_huge_constants(load, text):
    with pytest.raises(sk.CompileError):
        load(expression(text)).k.emit("ir")


def test_a_huge_captured_constant(load):
    for text in ("HUGE", "n + HUGE", "print(HUGE)", "(1, 2)[HUGE]", "len(sk.local(u8, HUGE))"):
        with pytest.raises(sk.CompileError):
            load(kernel(f"out[0] = {text}", before="HUGE = 10**5000\n")).k.emit("ir")


def test_large_constants_that_fold_to_small_ones(load):
    source = expression("2**200 // 2**198 + 1**10**12 + (1 >> 10**12)")
    assert run(load(source), device="interp") == 5


@pytest.mark.parametrize(
    ("space", "limit"), [("shared", limits.SHARED_BYTES), ("local", limits.LOCAL_BYTES)]
)
def test_memory(load, device, space, limit):
    def source(extra):
        return kernel(
            f"p, q = sk.{space}(f64, (2, {limit // 32})), sk.{space}(u8, {limit // 2 + extra})",
            "p[-1, -n if n < 0 else n] = 2.0",
            "q[-1] = 5",
            "sk.barrier()",
            "if sk.thread_idx.x == sk.block_dim.x - 1: out[0] = i32(p[1, 3]) + q[-1]",
        )

    assert run(load(source(0)), block=limits.BLOCK_THREADS) == 7
    with pytest.raises(sk.CompileError, match=str(limit)):
        run(load(source(1)))
    for extra in (2**31, 2**70):
        with pytest.raises(sk.CompileError):
            run(load(source(extra)))


def test_block_size(load):
    module = load(expression("sk.block_dim.x"))
    assert run(module, block=limits.BLOCK_THREADS, device="interp") == limits.BLOCK_THREADS
    for block in (limits.BLOCK_THREADS + 1, (33, 32), (2, 2, 257)):
        with pytest.raises(sk.LaunchError, match=str(limits.BLOCK_THREADS)):
            run(module, block=block)


def test_parameters(load, device):
    def make(count):
        names = [f"p{j}" for j in range(count - 1)]
        head = f"@sk.kernel\ndef k(out: Array[i32], {', '.join(f'{p}: i32' for p in names)}):\n"
        return load(f"{head}    out[0] = {' + '.join(names)}\n").k

    out, values = np.zeros(1, np.int32), range(limits.PARAMETERS - 1)
    make(limits.PARAMETERS).over(1)(out, *values)
    assert out[0] == sum(values)
    with pytest.raises(sk.CompileError, match=str(limits.PARAMETERS)):
        make(limits.PARAMETERS + 1).emit("ir")
