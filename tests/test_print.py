"""`print` in a kernel writes what Python writes for the same NumPy scalars."""

import numpy as np
import pytest

import surak as sk

VALUES = {
    "b": ("bool", np.True_),
    "s8": ("i8", np.int8(-128)),
    "s16": ("i16", np.int16(-32768)),
    "s": ("i32", np.int32(-7)),
    "s64": ("i64", np.int64(-(2**63))),
    "n8": ("u8", np.uint8(255)),
    "n16": ("u16", np.uint16(65535)),
    "n": ("u32", np.uint32(2**32 - 1)),
    "n64": ("u64", np.uint64(2**64 - 1)),
    "x": ("f32", np.float32(0.1)),
    "d": ("f64", np.float64(1 / 3)),
}
CALLS = {
    "types": [
        ", ".join(VALUES),
        "not b, x * 0 * -1, x * 1e30, d * 1e-320, d * math.inf, x * math.nan",
        "1, 2.5, True, None, 2**40, 1e100",
    ],
    "text": [
        "",
        r"'{} {0} {s} %d %s %% %n \\ é 漢 \0 \t'",
        "f'{{{s}}} {s}% %d'",
        "s, n, sep='{}'",
        "s, n, sep='', end='%s'",
        "'a', s, sep='\\n', end=''",
    ],
    "formats": [
        "f'{s:5d}|{s:<5}|{s:+}|{n:#x}|{n8:08b}|{n64:,}|{s:.1f}'",
        "f'{x:.3f} {d:10.2e} {d:.0%} {d} {s + 1:{4}d} {2.5:.2f} {7:03d}'",
    ],
    "text with a format": ["""f'{"name":>8}|{"name":.2}|'"""],
    "conversions": ["""f'{"name"!r} {s!s:4}|'"""],
    "default separators": ["s, s, sep=None, end=None"],
    "tuples": ["(1, 2), (), (1,), ('a', (2.5, None))"],
}


@pytest.mark.parametrize("group", CALLS)
def test_agrees_with_python(load, device, capfd, group):
    lines = [f"print({call})" for call in CALLS[group]]
    params = ", ".join(f"{name}: {type_}" for name, (type_, _) in VALUES.items())
    module = load(f"@sk.kernel\ndef k({params}):\n    {'; '.join(lines)}\n")
    values = {name: value for name, (_, value) in VALUES.items()}
    exec("\n".join(lines), vars(module) | values)
    expected = capfd.readouterr().out
    module.k.over(1)(*values.values())
    assert capfd.readouterr().out == expected


def test_only_threads_that_reach_it_print_and_each_in_order(load, device, capfd):
    load("""
        @sk.kernel
        def k():
            g = sk.global_idx.x
            if g % 3:
                for j in range(g % 4):
                    print(g, j)
            sk.barrier()
            print(g, 9)
            print("all")
    """).k[3, 21]()
    lines = capfd.readouterr().out.splitlines()
    assert lines.count("all") == 63
    rows = [tuple(map(int, line.split())) for line in lines if line != "all"]
    expected = [(g, j) for g in range(63) for j in [*range(g % 4 if g % 3 else 0), 9]]
    assert sorted(rows, key=lambda row: row[0]) == expected


def test_a_faulting_thread_prints_before_its_fault_and_not_after(load, device, capfd):
    k = load("""
        @sk.kernel(verify="off")
        def k(a: Array[i32]):
            print("before", a[0])
            a[0] = 5
            print("then", a[0])
            print("during", a[1])
            print("after")
    """).k
    with pytest.raises(sk.KernelFault):
        k.over(1)(np.zeros(1, np.int32))
    assert capfd.readouterr().out == "before 0\nthen 5\n"


def test_a_format_that_fails_for_some_values_is_an_error_or_prints(load, device, capfd):
    k = load("@sk.kernel\ndef k(v: i32):\n    print(f'{v:c}')\n").k
    try:
        k.over(1)(-1)
    except sk.Error:
        return
    assert capfd.readouterr().out
