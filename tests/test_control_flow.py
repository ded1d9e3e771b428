"""Control flow gives what the same text gives when Python runs it, one thread at a time."""

import textwrap
from types import SimpleNamespace

import numpy as np
import pytest

import breadth

THREADS = 37
TEMPLATE = '''
@sk.func
def note(log, i, v):
    """Folds a value into the thread's digest, which so depends on the order of the calls."""
    log[i] = (log[i] * 1009 + v + 12345) & (2**48 - 1)
    return v

@sk.kernel
def k(log: Array[i64], a: Array2[i32]):
    i = sk.global_idx.x
    x = i % 13 - 4
    y = i // 8
{}
'''

CASES = {
    "for over tuples": """
        for dx, dy in ((-1, 2), (x, y), (y, 0)):
            x += dx
            if dy == 3:
                continue
            for d in (y, -2):
                y += 1
                if NOTE(d * dy + x) > 9:
                    break
            else:
                NOTE(dx)
        NOTE(dy)
    """,
    "for else": """
        for j in range(y):
            if j == x:
                break
            if j % 2:
                continue
            NOTE(j)
        else:
            NOTE(100)
        NOTE(200)
    """,
    "while else": """
        while NOTE(x) > 0:
            x -= 3
            if x == y:
                break
        else:
            NOTE(100)
    """,
    "jumps in an else belong to the outer loop": """
        for j in range(4):
            for m in range(j):
                if m == x:
                    break
            else:
                if j == y:
                    break
                continue
            NOTE(j)
        else:
            NOTE(100)
    """,
    "range is evaluated once and in order": """
        for j in range(NOTE(x), NOTE(y), NOTE(1 + i % 2)):
            y += 1
            NOTE(j)
            j += 5
            x = j
        NOTE(x)
    """,
    "the counter outlives its loop": """
        j = -7
        for j in range(x, y, -2 if i % 2 else 3):
            pass
        NOTE(j)
        for j in range(3):
            for j in range(j):
                NOTE(j)
            NOTE(j)
        for y in range(y):
            NOTE(y)
        NOTE(y)
    """,
    "ranges do not wrap at the end": """
        for j in range(2147483640 + y, 2147483647, 3):
            NOTE(j)
        for j in range(-2147483643 - y, -2147483648, -4):
            NOTE(j)
        for j in range(-2147483648, 2147483647, 2147483647 - y):
            NOTE(j)
    """,
    "return from nested loops": """
        j = 0
        while True:
            for m in range(j):
                if m + j > x:
                    return
                NOTE(m)
            j += 1
    """,
    "match integers": """
        match NOTE(x):
            case 0:
                NOTE(10)
            case -1 | 2 | 3 if NOTE(y) > 1:
                NOTE(20)
            case (4 | 5) as v:
                NOTE(v * 100)
            case v if v > y + 3:
                NOTE(-v)
            case _:
                NOTE(v)
    """,
    "match tuples": """
        match x % 3, (y, x > 0):
            case 0, (0, _):
                NOTE(1)
            case (1, (v, True)) if v != 2:
                NOTE(v)
            case (_, _, _):
                NOTE(3)
            case [2, (1 | 2, False)] | [0, (3, _)]:
                NOTE(4)
            case v, (w, _) if v == w:
                NOTE(50 + w)
    """,
    "match binds before its guard and keeps its subject": """
        match x, y:
            case y, x if y > 3:
                NOTE(1)
            case 0, v:
                NOTE(v)
        NOTE(x)
        NOTE(y)
        for j in range(5):
            match j - y:
                case 0:
                    continue
                case 2:
                    break
            NOTE(j)
    """,
    "True and False patterns do not match integers": """
        match x:
            case True:
                NOTE(1)
            case False:
                NOTE(2)
            case _:
                NOTE(3)
    """,
    "chained comparisons": """
        if NOTE(0) <= NOTE(x) < NOTE(y) != NOTE(3):
            NOTE(100)
        NOTE(1 if 0 < x + 1 <= y + 1 > 2 else 0)
        NOTE(1 if 2 < 1 < NOTE(9) else 0)
        NOTE(1 if NOTE(x) > NOTE(y) else 0)
        NOTE(1 if x in (1, NOTE(y), 5) else 0)
        NOTE(1 if (x, y) != (1, 2) and x not in (0, 3) else 0)
    """,
    "and and or give an operand": """
        NOTE(x and y)
        NOTE(x or y or 9)
        NOTE(NOTE(x) and NOTE(y) or NOTE(7))
        NOTE(0 or x)
        NOTE(3 and y)
        NOTE(x and 0 and NOTE(8))
        NOTE(y and 12 // y)
        NOTE(1 if not (x or NOTE(y)) else 2)
        x > 2 and NOTE(77)
    """,
    "conditional expressions": """
        NOTE(NOTE(1) if NOTE(x) > 0 else NOTE(2) if y else NOTE(3))
        NOTE(a[i, x] if 0 <= x < 4 else -1)
        x, y = (y, x) if x > y else (x, y)
        NOTE(x * 10 + y)
    """,
    "swaps": """
        z = 5
        for j in range(y):
            x, y, z = y, z, x + y
        pair = x, y
        x = 99
        pair = pair[1], pair[0]
        (x, y), z = pair, x
        [y, z] = z, y
        pair, z = (z, x), pair[0]
        NOTE(x), NOTE(y), NOTE(z), NOTE(pair[0]), NOTE(pair[-1])
    """,
    "targets are assigned from left to right": """
        j = y % 4
        a[i, j], a[i, 0] = a[i, 0], a[i, j]
        j, a[i, j] = 3 - j, 50
        a[i, j], j = 60, 1
        j = a[i, j] = j + 1
        x, x = 1, 2
        NOTE(x + j)
    """,
    "order of evaluation": """
        a[i, NOTE(1)] = NOTE(2)
        a[i, NOTE(2)] += NOTE(3)
        NOTE(NOTE(4) - NOTE(5) * NOTE(6))
        NOTE(i32(log[i] & 255) + NOTE(7) + i32(log[i] & 255))
        NOTE(max(NOTE(x), NOTE(y), NOTE(1)))
        note(v=NOTE(8), i=i + 0 * NOTE(9), log=log)
        a[i, 3] += i32(log[i] & 255) * NOTE(1)
        NOTE((NOTE(1), NOTE(2))[NOTE(y % 2)])
    """,
    "constant branches": """
        if 1 > 2:
            no_such_name()
        elif 0 or not 3:
            x = "text"
        else:
            NOTE(1)
        while 0:
            no_such_name()
        else:
            NOTE(x if True else no_such_name)
        for j in range(0):
            NOTE(5)
        else:
            NOTE(6)
    """,
}


def in_python(source, *arrays):
    ids = SimpleNamespace(x=0)
    names = {"sk": SimpleNamespace(func=lambda f: f, kernel=lambda f: f, global_idx=ids)}
    names["i32"] = int
    exec("from __future__ import annotations\n" + source, names)
    for ids.x in range(THREADS):
        names["k"](*arrays)


def fresh_arrays():
    return np.zeros(THREADS, np.int64), np.arange(THREADS * 4, dtype=np.int32).reshape(-1, 4)


@pytest.mark.parametrize("name", breadth.interpreted(CASES))
def test_agrees_with_python(load, device, name):
    body = textwrap.indent(textwrap.dedent(CASES[name]), "    ")
    source = TEMPLATE.format(body.replace("NOTE(", "note(log, i, "))
    found, expected = fresh_arrays(), fresh_arrays()
    in_python(source, *expected)
    load(source).k.over(THREADS)(*found)
    for array, wanted in zip(found, expected, strict=True):
        np.testing.assert_array_equal(array, wanted)
