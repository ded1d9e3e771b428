"""Recursive helpers, against the same functions run by Python."""

import textwrap

import numpy as np
import pytest

import breadth
import surak as sk

N = 13
RECORDS = """
@sk.record
class A:
    x: i32
    y: i32
@sk.record
class B:
    x: i32
"""
PROGRAMS = {
    "swapped": """
        def f(n, a, b):
            if n == 0:
                return a * 100 + b
            return f(n - 1, b, a)
        def run(n): return f(n * 3, 1, 2)""",
    "keywords and defaults": """
        def f(n, total=0, step=1):
            if n <= 0:
                return total
            return f(total=total + step, n=n - 1)
        def run(n): return f(n * 3, step=50)""",
    "conditional expressions": """
        def f(n, c):
            return c if n == 1 else f(n // 2, c + 1) if n % 2 == 0 else f(3 * n + 1, c + 1)
        def run(n): return f(n + 20, 0)""",
    "match": """
        def f(n, c):
            match n % 3, n:
                case _, 0:
                    return c
                case 1, m:
                    return f(m - 1, c + m)
                case _:
                    return f(n - 1, c + 1)
        def run(n): return f(n * 5, 0)""",
    "inside loops": """
        def f(n, c):
            for d in range(2, n):
                while n % d == 0:
                    return f(n - 1, c + d)
            return c if n < 2 else f(n - 1, c)
        def run(n): return f(n * 3, 0)""",
    "records": """
        def f(n, p):
            return p if n == 0 else f(n - 1, A(p.y, p.x + 1))
        def run(n): return f(n * 3, A(0, 50)).x""",
    "tuples": """
        def f(n, t):
            return t if n == 0 else f(n - 1, (t[1], t[0] + 1))
        def run(n): return f(n * 3, (0, 50))[0]""",
    "a record that becomes another": """
        def f(n, p):
            if n == 0:
                return p.x
            return f(n - 1, B(p.x + 1) if n % 2 else A(p.x + 2, 0))
        def run(n): return f(n * 3, A(0, 0))""",
    "a flag that starts constant": """
        def f(n, flag):
            if n == 0:
                return 1 if flag else 2
            return f(n - 1, not flag)
        def run(n): return f(n * 3, True)""",
    "an integer that becomes a float": """
        def f(n, x):
            return x if n == 0 else f(n - 1, x + 0.5)
        def run(n): return int(f(n * 3, 0) * 2)""",
    "a helper passed on": """
        def g(x): return x + 3
        def f(n, h, x):
            return x if n == 0 else f(n - 1, h, h(x))
        def run(n): return f(n * 3, g, 0)""",
    "helpers swapped": """
        def g(x): return x + 3
        def h(x): return x * 2
        def f(n, p, q, x):
            return x if n == 0 else f(n - 1, q, p, p(x))
        def run(n): return f(n, g, h, 0)""",
    "constant arguments": """
        def f(a, b):
            return a if b == 0 else f(b, a % b)
        def run(n): return f(832040, 514229) + f(12, 18) * n""",
    "called in a loop": """
        def f(n, c):
            return c if n == 0 else f(n - 1, c + 2)
        def run(n):
            t = 0
            for j in range(n):
                t += f(j + 20, t) % 7
            return t""",
    "factorial": """
        def f(n):
            return 1 if n < 2 else n * f(n - 1)
        def run(n): return f(n)""",
    "the recursive branch first": """
        def f(n):
            if n > 0:
                a, b = f(n - 1)
                return b, a + b
            return 0, 1
        def run(n): return f(n)[0]""",
    "a record from a conditional expression": """
        def f(n):
            return A(f(n - 1).x + n, n) if n > 0 else A(0, 0)
        def run(n): return f(n).x""",
    "a record from a conditional expression, base first": """
        def f(n):
            return A(0, 0) if n == 0 else A(f(n - 1).x + n, n)
        def run(n): return f(n).x""",
    "an annotated record": """
        def f(n: i32) -> A:
            return A(f(n - 1).x + n, n) if n > 0 else A(0, 0)
        def run(n): return f(n).x""",
    "short circuits": """
        def f(n):
            return n == 0 or (n > 1 and f(n - 2))
        def run(n): return 1 if f(n) else 0""",
    "mutual": """
        def even(n): return True if n == 0 else odd(n - 1)
        def odd(n): return False if n == 0 else even(n - 1)
        def run(n): return 1 if even(n) else 0""",
    "tail and not": """
        def f(n, c):
            if n == 0:
                return c
            if n % 10 == 0:
                return 1 + f(n - 1, c)
            return f(n - 1, c + 2)
        def run(n): return f(n * 5, 0)""",
    "branching on constants": """
        def f(n):
            return n if n < 2 else f(n - 1) + f(n - 2)
        def run(n): return f(7) + n""",
    "nested in an argument": """
        def f(n):
            return n - 10 if n > 100 else f(f(n + 11))
        def run(n): return f(n + 92)""",
}


@pytest.mark.parametrize(
    "name", breadth.part(PROGRAMS, *list(PROGRAMS)[::4], interp=PROGRAMS.keys() - {"tail and not"})
)
def test_results_are_pythons(load, device, name):
    source = RECORDS + textwrap.dedent(PROGRAMS[name])
    expected = list(map(load(source).run, range(N)))
    kernel = "@sk.kernel\ndef k(out: Array[i32]):\n    i = sk.global_idx.x\n    out[i] = run(i)"
    module = load(source.replace("\ndef ", "\n@sk.func\ndef ") + "\n" + kernel)
    out = np.zeros(N, np.int32)
    module.k.over(N)(out)
    assert out.tolist() == expected


@pytest.mark.parametrize(
    "body",
    [
        "if i < len(a):\n        a[i] = i\n        fill(a, i + 1)",
        "if i == len(a):\n        return\n    a[i] = i\n    return fill(a, i + 1)",
        "if i < len(a):\n        a[i] = i\n        fill(a, i + 1)\n        return",
        "if i < len(a):\n        a[i] = i\n        return fill(a, i + 1)",
        "match i < len(a):\n        case True:\n            a[i] = i\n            fill(a, i + 1)",
    ],
)
def test_a_helper_with_no_result_loops(load, device, body):
    module = load(
        f"@sk.func\ndef fill(a, i):\n    {body}\n@sk.kernel\ndef k(a: Array[i32]):\n    fill(a, 0)"
    )
    a = np.zeros(300, np.int32)
    module.k.over(1)(a)
    assert a.tolist() == list(range(300))


def test_tail_calls_go_deep_and_keep_barriers(load, device):
    module = load("""
        @sk.func
        def count(n: i32, total: i64) -> i64:
            return total if n == 0 else count(n - 1, total + n)
        @sk.func
        def fold(s, step):
            if step > 0:
                if sk.thread_idx.x < step:
                    s[sk.thread_idx.x] += s[sk.thread_idx.x + step]
                sk.barrier()
                fold(s, step // 2)
        @sk.kernel
        def k(a: Array[i64]):
            a[sk.thread_idx.x] = count(sk.thread_idx.x * 300, 0)
            sk.barrier()
            fold(a, 4)
    """)
    a = np.zeros(8, np.int64)
    module.k[1, 8](a)
    assert a[0] == sum(sum(range(t * 300 + 1)) for t in range(8))


def test_swapped_arrays_are_not_confused(load, device):
    module = load("""
        @sk.func
        def step(a, b, n):
            if n > 0:
                b[0] = a[0] * 2 + 1
                step(b, a, n - 1)
        @sk.kernel
        def k(a: Array[i32], b: Array[i32], n: i32):
            step(a, b, n)
    """)
    a, b = np.zeros(1, np.int32), np.zeros(1, np.int32)
    module.k.over(1)(a, b, 5)
    assert (a[0], b[0]) == (15, 31)


@pytest.mark.parametrize(
    ("option", "depth"), breadth.rows([("", 16), ("(depth=1)", 1), ("(depth=30)", 30)], 0, 1)
)
@pytest.mark.parametrize(
    ("verify", "error"), [("off", sk.KernelFault), ("default", sk.VerificationError)]
)
def test_the_budget_counts_calls_under_way(load, device, option, depth, verify, error):
    module = load(f"""
        @sk.func{option}
        def f(n):
            return 0 if n == 0 else 1 + f(n - 1)
        @sk.kernel(verify={verify!r})
        def k(a: Array[i32], n: i32):
            a[0] = f(n)
    """)
    a = np.zeros(1, np.int32)
    module.k.over(1)(a, depth - 1)
    assert a[0] == depth - 1
    with pytest.raises(error, match=rf"(?s){depth} deep.*1 \+ f\(n - 1\)"):
        module.k.over(1)(a, depth)


@pytest.mark.parametrize(
    ("option", "result"),
    [
        ("", "n if n < 2 else f(n - 1) + f(n - 2) + f(n - 3)"),
        ("(depth=100000)", "0 if n == 0 else 1 + f(n - 1)"),
        ("(depth=0)", "n"),
        ("(depth='a')", "n"),
        ("", "f(n)"),
    ],
)
def test_what_cannot_be_inlined_is_refused(load, option, result):
    with pytest.raises(sk.CompileError) as caught:
        load(f"""
            @sk.func{option}
            def f(n):
                return {result}
            @sk.kernel
            def k(a: Array[i32]):
                a[0] = f(a[0])
        """).k.emit("ir")
    assert "generated_" in caught.value.file


def test_a_tail_call_cannot_widen_a_parameter(load):
    module = load("""
        @sk.func
        def f(n, x):
            return x if n == 0 else f(n - 1, x + i64(n))

        @sk.kernel
        def k(out: Array[i64], n: i32):
            out[0] = f(n, n)
    """)
    with pytest.raises(sk.CompileError, match="`x` is i32, and cannot be assigned i64"):
        module.k.emit("ir")
