"""Generated types: their layout against a C compiler's, and their values through kernels."""

import copy
import subprocess

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import breadth
import surak as sk
from surak_conformance.toolchain import c_compiler

C_SCALARS = {"bool": "_Bool", "f16": "uint16_t", "f32": "float", "f64": "double"} | {
    f"{sign}{bits}": f"{c}int{bits}_t"
    for sign, c in (("i", ""), ("u", "u"))
    for bits in (8, 16, 32, 64)
}


def compounds(inner):
    case = st.tuples(st.just("record"), st.lists(inner, max_size=3))
    return st.one_of(
        st.tuples(st.sampled_from(["record", "tuple"]), st.lists(inner, min_size=1, max_size=4)),
        st.tuples(st.just("array"), st.builds(lambda t, n: [t] * n, inner, st.integers(1, 3))),
        st.tuples(st.sampled_from(["union", "ordered"]), st.lists(case, min_size=2, max_size=3)),
    )


SHAPES = compounds(st.recursive(st.sampled_from(list(C_SCALARS)), compounds, max_leaves=4)).filter(
    lambda shape: shape[0] != "array"
)


class Type:
    """A shape, declared in Python and in C."""

    def __init__(self, shape, python, c):
        if isinstance(shape, str):
            self.form, self.parts, self.c = "scalar", [], C_SCALARS[shape]
            self.name = shape if shape == "bool" else f"sk.{shape}"
            return
        self.form, shapes = shape
        if self.form == "array":
            self.parts = [Type(shapes[0], python, c)] * len(shapes)
        else:
            self.parts = [Type(each, python, c) for each in shapes]
        self.name = self.c = f"T{999 - len(c) % 900}_{len(c)}"
        names = [part.name for part in self.parts]
        if self.form == "union":
            self.parts.sort(key=lambda part: part.name)
        self.fields = [p.name if self.is_variant else f"f{k}" for k, p in enumerate(self.parts)]
        body = "".join(f"{p.c} {f};" for p, f in zip(self.parts, self.fields, strict=True))
        if self.is_variant:
            body = f"int32_t tag; union {{{body}}};"
        if self.form == "array":
            c.append(f"typedef {self.parts[0].c} {self.c}[{len(names)}];")
            python.append(f"{self.name} = Array[{names[0]}, {len(names)}]")
            return
        c.append(f"typedef struct {{{body}}} {self.c};")
        fields = "".join(f"    f{k}: {name}\n" for k, name in enumerate(names))
        python.append(
            {
                "record": f"@sk.record\nclass {self.name}:\n{fields}    pass",
                "tuple": f"{self.name} = tuple[{', '.join(names)}]",
                "union": f"{self.name} = {' | '.join(names)}",
                "ordered": f"{self.name} = sk.variant({', '.join(names)})",
            }[self.form]
        )

    @property
    def is_variant(self):
        return self.form in ("union", "ordered")

    def offsets(self, dtype, path="", offset=0):
        yield path, offset, dtype.itemsize
        if self.is_variant:
            assert dtype.names == ("tag", *self.fields)
        for k, part in enumerate(self.parts):
            if self.form == "array":
                item = np.dtype((dtype.base, dtype.shape[1:]))
                yield from part.offsets(item, f"{path}[{k}]", offset + k * item.itemsize)
            else:
                inner, at = dtype.fields[self.fields[k]]
                yield from part.offsets(inner, f"{path}.{self.fields[k]}", offset + at)

    def value(self, module, rng):
        if self.form == "scalar":
            dtype = np.dtype(eval(self.name))
            if dtype.kind == "b":
                return rng.random() < 0.5
            number = np.frombuffer(rng.bytes(dtype.itemsize), dtype)[0].item()
            return number if number == number else 0.5
        if self.is_variant:
            return self.parts[rng.integers(len(self.parts))].value(module, rng)
        parts = [part.value(module, rng) for part in self.parts]
        return getattr(module, self.name)(*parts) if self.form == "record" else tuple(parts)

    def paths(self):
        """Each place that can be assigned, as steps."""
        yield ()
        if self.form in ("record", "array"):
            for k, part in enumerate(self.parts):
                step = f"f{k}" if self.form == "record" else k
                yield from ((step, *rest) for rest in part.paths())


def grafted(old, new, path):
    if not path:
        return new
    step, *rest = path
    if isinstance(step, int):
        return (*old[:step], grafted(old[step], new[step], rest), *old[step + 1 :])
    old = copy.copy(old)
    setattr(old, step, grafted(getattr(old, step), getattr(new, step), rest))
    return old


@pytest.mark.needs("cc")
def test_layouts_are_a_c_compilers(load, tmp_path):
    python, c, types = [], [], []

    @settings(max_examples=breadth.count(25, campaign=80))
    @given(SHAPES)
    def collect(shape):
        types.append(Type(shape, python, c))

    collect()
    module = load("\n".join(python))
    for type_ in types:
        dtype, name = sk.dtype(getattr(module, type_.name)), type_.c
        facts = [f"_Alignof({name}) == {dtype.alignment}"]
        for path, offset, size in type_.offsets(dtype):
            facts.append(f"sizeof((*({name}*)0){path}) == {size}")
            facts += [f"offsetof({name}, {path[1:]}) == {offset}"] if path else []
        c += [f'_Static_assert({fact}, "{fact}");' for fact in facts]
    file = tmp_path / "layout.c"
    file.write_text("\n".join(["#include <stddef.h>", "#include <stdint.h>", *c]))
    done = subprocess.run([c_compiler(), "-fsyntax-only", file], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[:2000]


def copies_and_updates(load, shape, seed):
    python, rng = [], np.random.default_rng(seed)
    type_ = Type(("record", [shape, "u8"]) if seed % 2 else shape, python, [])
    paths = list(type_.paths())
    path = paths[rng.integers(len(paths))]
    place = "".join(f"[{s} + zero]" if isinstance(s, int) else f".{s}" for s in path)
    module = load(
        "\n".join(python)
        + f"""
T = {type_.name}
@sk.func
def same(x: T) -> T:
    return x
@sk.kernel
def k(a: Array[T], b: Array[T], out: Array2[T], one: T, zero: i32):
    i, t = sk.global_idx.x, sk.thread_idx.x
    tile, mine = sk.shared(T, 7), sk.local(T, 2)
    tile[t] = a[i]
    sk.barrier()
    mine[i % 2] = tile[6 - t]
    out[0, i] = same(mine[i % 2])
    x = a[i] if i % 3 else one
    x{place} = b[i]{place} if i % 2 else x{place}
    out[1, i] = x
    b[i]{place} = a[i]{place}
"""
    )
    dtype = sk.dtype(module.T)
    if not dtype.itemsize:
        return
    a, b = ([type_.value(module, rng) for _ in range(21)] for _ in range(2))
    one, results = type_.value(module, rng), []
    chosen = [a[i] if i % 3 else one for i in range(21)]
    for device in ("interp", "cpu"):
        changed, raw = sk.vector(b, module.T), np.full(42 * dtype.itemsize, 0xA5, np.uint8)
        out = raw.view(dtype).reshape(2, 21)
        module.k[3, 7](sk.vector(a, module.T), changed, out, one, 0, device=device)
        assert list(sk.vector(out, module.T)) == [
            [a[i // 7 * 7 + 6 - i % 7] for i in range(21)],
            [grafted(x, b[i], path) if i % 2 else x for i, x in enumerate(chosen)],
        ]
        assert list(changed) == [grafted(y, x, path) for x, y in zip(a, b, strict=True)]
        results.append((raw.tobytes(), changed.numpy().view(np.uint8).tobytes()))
    assert results[0] == results[1]


@settings(max_examples=breadth.count(3, campaign=6), phases=[Phase.generate])
@given(SHAPES, st.integers(0, 999))
def test_kernels_copy_and_update_any_type(load, shape, seed):
    copies_and_updates(load, shape, seed)


@pytest.mark.campaign
@settings(max_examples=300)
@given(SHAPES, st.integers(0, 999))
def test_kernels_copy_and_update_many_types(load, shape, seed):
    copies_and_updates(load, shape, seed)


@pytest.fixture(scope="module")
def padded(load):
    return load("""
        @sk.record
        class R:
            a: u8
            b: f64
            c: i16
        @sk.record
        class Small:
            a: u8
        @sk.kernel
        def bump(x: Array[R]):
            i = sk.global_idx.x
            x[i] = R(x[i].a, 2.0, i16(i))
        @sk.kernel
        def bump2(x: Array2[R]):
            x[sk.global_idx.y, sk.global_idx.x].c = i16(sk.global_idx.x)
        @sk.kernel
        def shrink(x: Array[R | Small]):
            x[sk.global_idx.x] = Small(1)
    """)


@pytest.mark.parametrize(
    "view", ["x[1]", "x[1, 3:-1:2]", "x[2, ::-1]", "x[:, 5]", "x", "x.T[::-2]"]
)
def test_stores_through_views_touch_only_their_fields(padded, device, view):
    raw, expected = (np.full(3 * 37 * 24, 0xA5, np.uint8) for _ in range(2))
    x, y = (eval(view, {"x": r.view(sk.dtype(padded.R)).reshape(3, 37)}) for r in (raw, expected))
    y["c"] = np.arange(y.shape[-1])
    if y.ndim == 1:
        y["b"] = 2.0
    (padded.bump if x.ndim == 1 else padded.bump2).over(x.shape[::-1])(x)
    assert raw.tobytes() == expected.tobytes()


def test_a_small_case_leaves_the_rest_of_a_variant(padded, device):
    raw = np.full((19, 32), 0xA5, np.uint8)
    padded.shrink.over(19)(raw.reshape(-1).view(sk.dtype(padded.R | padded.Small)))
    assert raw.tolist() == [[1, 0, 0, 0, *[0xA5] * 4, 1, *[0xA5] * 23]] * 19


@pytest.mark.parametrize(
    "dtype",
    [
        np.dtype([("a", "u1"), ("b", "f8"), ("c", "i2")]),
        np.dtype([("c", "i2"), ("b", "f8"), ("a", "u1")], align=True),
        np.dtype([("a", "u1"), ("b", "f8"), ("d", "i2")], align=True),
        np.dtype([("a", "u1"), ("b", ">f8"), ("c", "i2")], align=True),
        np.dtype([("a", "u1"), ("b", "i8"), ("c", "i2")], align=True),
        np.dtype("V24"),
        np.dtype("f8"),
    ],
    ids=str,
)
def test_another_layout_is_refused_with_both_shown(padded, device, dtype):
    padded.bump.over(2)(np.zeros(2, sk.dtype(padded.R)))
    with pytest.raises(sk.LaunchError, match=r"(?s)b: float64 at offset 8.*given"):
        padded.bump.over(2)(np.zeros(2, dtype))


def test_unaligned_and_read_only_arrays_are_refused(padded, device):
    dtype = sk.dtype(padded.R)
    padded.bump.over(2)(np.zeros(2, dtype))
    with pytest.raises(sk.LaunchError, match="aligned"):
        padded.bump.over(2)(np.zeros(52, np.uint8)[4:].view(dtype))
    with pytest.raises(sk.LaunchError, match="read-only"):
        padded.bump.over(2)(np.frombuffer(bytes(48), dtype))
