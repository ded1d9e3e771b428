"""Random array programs, as source text that uses the public API, with arguments for them.

Each line is traced as it is written, which is how the next one knows its shapes and dtypes. Every
line is meant to be valid and free of faults, so any error is a finding.
"""

import math
import random
from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st

import surak as sk
import surak.array as sa
from surak.array.calls import capture
from surak.runtime import written

INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
DTYPES = ["bool", *INTEGERS, "float16", "float32", "float64"]
_COMMON = [*DTYPES, *["float32"] * 8, *["float64"] * 3, *["int32"] * 3]
_SHORT = [0, *[1] * 4, *[2, 3, 4, 5] * 5, 7, 8, 17, 33]
_LONG = [63, 64, 65, 129, 257, 999, 1000, 1025, 4095, 4097, 8193, 16385, 32769, 40000]
_EDGES = [0.0, -0.0, 1.0, -1.0, 0.5, math.inf, -math.inf, math.nan, 1e-40, 3e38, 6e4, 2.0**31]

_UNARY = {
    "b": "sa.logical_not({0}); ~{0}",
    "iu": "-{0}; abs({0}); ~{0}; sa.sign({0}); sa.square({0}); sa.clip({0}, 1, 9); {0} ** 3",
    "f": "-{0}; abs({0}); sa.sign({0}); sa.square({0}); 1 / {0}; sa.floor({0}); sa.ceil({0}); "
    "sa.trunc({0}); sa.round({0}); sa.isnan({0}); sa.isinf({0}); sa.isfinite({0}); "
    "sa.signbit({0}); sa.stop_gradient({0}); sa.clip({0}, -1, 0.5); sa.sqrt({0}); "
    "sa.sqrt(abs({0})); {0} ** 2; {0} ** 3; {0} ** -1; {0} ** 0.5; {0} ** 4; sa.exp({0}); "
    "sa.expm1({0}); sa.log({0}); sa.log(abs({0})); sa.log2(abs({0})); sa.log10(abs({0})); "
    "sa.log1p(abs({0})); sa.sin({0}); sa.cos({0}); sa.tan({0}); sa.asin({0} / 2); "
    "sa.acos({0} / 2); sa.atan({0}); sa.sinh({0}); sa.cosh({0}); sa.tanh({0}); sa.asinh({0}); "
    "sa.acosh(abs({0}) + 1); sa.atanh({0} / 2); sa.erf({0}); sa.erfc({0})",
}
_BINARY = {
    "b": "{0} & {1}; {0} | {1}; {0} ^ {1}; sa.logical_and({0}, {1}); {0} == {1}; {0} != {1}",
    "iuf": "{0} + {1}; {0} - {1}; {0} * {1}; {1} - {0}; {0} + {1}; {0} * {1}; "
    "sa.minimum({0}, {1}); sa.maximum({0}, {1}); {0} < {1}; {0} <= {1}; {0} > {1}; {0} >= {1}; "
    "{0} == {1}; {0} != {1}",
    "iu": "{0} & {1}; {0} | {1}; {0} ^ {1}; {0} << ({1} & 71); {0} >> {1}; {0} >> ({1} & 7); "
    "{0} // ({1} | 1); {0} % ({1} | 1); {0} ** ({1} & 15)",
    "f": "{0} / {1}; {1} / {0}; {0} // {1}; {0} % {1}; abs({0}) ** {1}; {0} ** {1}; "
    "sa.atan2({0}, {1}); sa.hypot({0}, {1}); sa.copysign({0}, {1}); sa.logaddexp({0}, {1}); "
    "sa.nextafter({0}, {1})",
}
_REDUCTIONS = {"biuf": "sum sum prod all any count_nonzero", "f": "sum mean var std"}


@sk.func
def bent(x, y):
    return x * y if x > y else x - y


@sk.func
def halvings(x):
    count = 0
    while abs(x) > 1 and count < 9:
        x, count = x / 2, count + 1
    return count


NAMES = {"sa": sa, "np": np, "bent": bent, "halvings": halvings}


@dataclass(frozen=True, repr=False)
class Program:
    lines: tuple[str, ...]
    args: tuple
    recipe: str

    @property
    def function(self):
        return written.function(__name__, self.lines, NAMES)

    def __repr__(self):
        shown = [f"{x.dtype}{list(x.shape)}" if isinstance(x, np.ndarray) else x for x in self.args]
        return "\n".join(["", f"# {self.recipe}, of {shown}", *self.lines])


def programs(steps=12, largest=100_000):
    """With one seed, fewer steps give the start of the same program, which is how it shrinks."""
    fewer = st.sampled_from([1, 2, 3, *range(4, steps + 1), *[steps] * steps])
    return st.builds(program, st.integers(0, 2**32), fewer, st.just(largest))


def program(seed, steps=12, largest=100_000):
    """`largest` is about the most elements that an array may have."""
    rng = random.Random(seed)
    arrays = {f"x{k}": x for k, x in enumerate(_arguments(rng, largest))}
    args = {**arrays, "t": rng.choice([0.5, -1.25, 0.1, 3.0]), "n": rng.randrange(6)}
    lines = []

    def write(*traced):
        writer = _Writer(rng, {**NAMES, **dict(zip(args, traced, strict=True))}, [*arrays], largest)
        writer.write(steps)
        outputs = [name for name in writer.made if name not in writer.read or rng.random() < 0.1]
        lines.extend([*writer.lines, f"return {', '.join(outputs or ['x0'])}"])
        return traced[0]

    capture(write, tuple(args.values()), "cpu")
    text = (f"def generated({', '.join(args)}):", *(f"    {line}" for line in lines))
    return Program(text, tuple(args.values()), f"program({seed}, {steps}, {largest})")


def _arguments(rng, largest):
    shape = [rng.choice(_SHORT) for _ in range(rng.choice([0, 1, 1, 2, 2, 2, 3, 3, 4]))]
    for _ in range(2):
        if shape and rng.random() < 0.25:
            shape[rng.randrange(len(shape))] = rng.choice([n for n in _LONG if n <= largest])
    while math.prod(n or 1 for n in shape) > largest:
        shape[shape.index(min(n for n in shape if n > 1))] //= 2
    dtype = rng.choice(_COMMON)
    for k in range(rng.randint(1, 3)):
        lengths = shape if k == 0 or rng.random() < 0.5 else _narrowed(rng, shape)
        yield _filled(rng, lengths, np.dtype(dtype if rng.random() < 0.6 else rng.choice(_COMMON)))


def _narrowed(rng, shape):
    return [1 if rng.random() < 0.3 else n for n in shape[rng.randint(0, len(shape)) :]]


def _filled(rng, shape, dtype):
    """Small whole numbers make ties, and sums that must be exact."""
    draw = np.random.default_rng(rng.randrange(2**32))
    style = rng.choice(["plain", "plain", "whole", "whole", "edges"])
    if dtype.kind == "b":
        x = draw.random(shape) < rng.choice([0.5, 0.5, 0.001, 0.999])
    elif style == "whole":
        x = draw.integers(-3 * (dtype.kind != "u"), 5, shape)
    elif dtype.kind == "f":
        x = draw.normal(*rng.choice([(0, 1), (1, 0.01), (0, 30)]), shape)
    else:
        x = draw.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, True)
    with np.errstate(over="ignore"):
        x = np.array(x).astype(dtype)
        if style == "edges" and dtype.kind != "b":
            ends = _EDGES if dtype.kind == "f" else [0, 1, np.iinfo(dtype).min, np.iinfo(dtype).max]
            edges = draw.choice(np.array(ends, dtype), shape)
            x = np.where(draw.random(shape) < min(0.5, 8 / (x.size + 1)), edges, x)
    return np.array(x.T, order="C").T if rng.random() < 0.1 else x


def _for_kind(table, dtype, separator="; "):
    return [
        x for kinds, text in table.items() if dtype.kind in kinds for x in text.split(separator)
    ]


def _broadcasts(a, b, largest):
    fits = all(m == n or 1 in (m, n) for m, n in zip(a[::-1], b[::-1], strict=False))
    return fits and math.prod(np.broadcast_shapes(a, b)) <= largest


class _Writer:
    """Writes one function's lines. Each form gives an expression of `x`, or None if it cannot."""

    def __init__(self, rng, scope, arrays, largest, prefix="v", is_differentiated=False):
        self.rng, self.scope, self.arrays, self.largest = rng, scope, arrays, largest
        self.prefix, self.is_differentiated = prefix, is_differentiated
        self.lines, self.made, self.read = [], [], set()

    def write(self, steps):
        forms = [form for form, weight in _WEIGHTS.items() for _ in range(weight)]
        while len(self.made) < steps:
            x = self.arrays[-1] if self.rng.random() < 0.5 else self.rng.choice(self.arrays)
            if text := self.rng.choice(forms)(self, x, self.scope[x]):
                self.read.add(x)
                self.assign(text)

    def assign(self, text):
        name = f"{self.prefix}{len(self.made)}"
        self.run(f"{name} = {text}")
        self.made.append(name)
        self.arrays.append(name)

    def run(self, *lines):
        self.lines += lines
        try:
            exec("\n".join(lines), self.scope)
        except Exception as error:
            error.add_note("\n".join(["while tracing the last of:", *self.lines]))
            raise

    def chance(self, p):
        return self.rng.random() < p

    def axis(self, a):
        return self.rng.randrange(-a.ndim, a.ndim)

    def axes(self, a):
        return tuple(self.rng.sample(range(a.ndim), self.rng.randint(1, a.ndim)))

    def typed(self, name, dtype):
        self.read.add(name)
        return name if self.scope[name].dtype == dtype else f"sa.astype({name}, sa.{dtype})"

    def partner(self, a, dtype):
        """An array of that dtype that broadcasts with `a`."""
        room = max(self.largest, a.size)
        fit = [k for k in self.arrays if _broadcasts(a.shape, self.scope[k].shape, room)]
        return self.typed(self.rng.choice(fit), dtype)

    def shaped(self, shape, dtype):
        """An array of just that shape, cut from copies of another if there is none."""
        if (fit := [k for k in self.arrays if self.scope[k].shape == shape]) and self.chance(0.8):
            return self.typed(self.rng.choice(fit), dtype)
        name, size = self.rng.choice(self.arrays), math.prod(shape)
        if not (has := self.scope[name].size):
            return f"sa.ones({shape}, dtype=sa.{dtype})"
        flat = f"sa.reshape({self.typed(name, dtype)}, -1)"
        flat = flat if has >= size else f"sa.tile({flat}, {-(-size // has)})"
        return f"sa.reshape({flat}[:{size}], {shape})"

    def scalar(self, dtype):
        """A Python scalar of that kind. Whole ones are small, so that they fit any dtype."""
        texts = {
            "b": "True; False; (n > 2); (t < 0.3)",
            "iu": "0; 1; 3; 100; n; (n % 3 + 1); (n * n % 7); (n >> 1 & 3)",
            "f": "2; 0.0; -1.5; 0.1; t; n; (t * t - 1); (n / 3); sa.exp(t); sa.maximum(t, 1)",
        }
        return self.rng.choice(_for_kind(texts, dtype))

    def indices(self, shape, length):
        """They count from either end."""
        if self.chance(0.3) and math.prod(shape) <= 12:
            flat = [self.rng.randrange(-length, length) for _ in range(math.prod(shape))]
            return f"np.array({flat}, np.int64).reshape({shape})"
        numbers = self.shaped(shape, np.dtype(self.rng.choice(["int32", "int64"])))
        return f"({numbers} % {2 * length} - {length})"

    def key(self, a):
        parts = []
        for n in a.shape:
            ends = [self.rng.choice(["", self.rng.randint(-n - 1, n + 1)]) for _ in range(2)]
            step = self.rng.choice([1, 1, 2, 3, -1, -2])
            if not range(n)[slice(*(None if end == "" else end for end in ends), step)]:
                ends = ends if self.chance(0.1) else ["", ""]
            picks = [self.rng.randrange(-n, n), f"n % {n}"] if n else []
            parts.append(self.rng.choice([":", *[f"{ends[0]}:{ends[1]}:{step}"] * 4, *picks]))
        return ", ".join(map(str, parts)) or "..."

    def unary(self, x, a):
        return self.rng.choice(_for_kind(_UNARY, a.dtype)).format(x)

    def binary(self, x, a):
        text = self.rng.choice(_for_kind(_BINARY, a.dtype))
        if "nextafter" in text and (self.is_differentiated or a.dtype == np.float16):
            return None
        dtype = a.dtype
        if dtype.kind != "b" and self.chance(0.15):  # so that they are promoted
            dtype = np.dtype(self.rng.choice([k for k in DTYPES if np.dtype(k).kind == dtype.kind]))
        return text.format(x, self.scalar(dtype) if self.chance(0.3) else self.partner(a, dtype))

    def where(self, x, a):
        other = self.scalar(a.dtype) if self.chance(0.4) else self.shaped(a.shape, a.dtype)
        test = self.partner(a, np.dtype(bool)) if self.chance(0.4) else f"{x} != {other}"
        if a.dtype.kind != "b" and self.chance(0.5):
            test = f"{x} > {self.scalar(a.dtype)}"
        return f"sa.where({test}, {x}, {other})"

    def cast(self, x, a):
        return f"sa.astype({x}, sa.{self.rng.choice(_COMMON)})"

    def view(self, x, a):
        texts = [f"{x}[{self.key(a)}]"] * 3 + [f"sa.reshape({x}, {self.regrouped(a)})"] * 2
        if a.ndim < 4:
            texts.append(f"sa.expand_dims({x}, {self.rng.randint(0, a.ndim)})")
        if a.ndim < 4 and 3 * a.size <= self.largest:
            texts.append(f"sa.broadcast_to({x}, {(3, *a.shape)})")
        if a.ndim:
            texts.append(f"sa.flip({x}, axis={self.axes(a)})")
            texts.append(f"sa.roll({x}, {self.rng.randint(-3, 5)}, axis={self.axis(a)})")
        if a.ndim and 2 * a.size <= self.largest:
            texts += [f"sa.repeat({x}, 2, axis={self.axis(a)})", f"sa.tile({x}, 2)"]
        if a.ndim > 1:
            texts += [f"sa.permute_dims({x}, {self.rng.sample(range(a.ndim), a.ndim)})"] * 3
            texts.append(f"sa.tril({x}, k={self.rng.randint(-1, 1)})")
        return self.rng.choice(texts)

    def regrouped(self, a):
        lengths, left = [], a.size
        for _ in range(self.rng.randrange(4)):
            lengths.append(self.rng.choice([n for n in range(1, 70) if left % n == 0][:9]))
            left //= lengths[-1]
        lengths.insert(self.rng.randint(0, len(lengths)), left)
        return tuple(lengths)

    def join(self, x, a):
        count = self.rng.choice([1, 1, 1, 2, 2, 18])
        if (count + 1) * max(a.size, 1) > self.largest or (count > 2 and a.size > 20):
            return None
        parts = ", ".join([x, *(self.shaped(a.shape, a.dtype) for _ in range(count))])
        if a.ndim and (a.ndim == 4 or self.chance(0.7)):
            return f"sa.concat([{parts}], axis={self.axis(a)})"
        return f"sa.stack([{parts}], axis={self.rng.randint(0, a.ndim)})"

    def update(self, x, a):
        key, how = self.key(a), "set" if a.dtype.kind == "b" else self.rng.choice(["set", "add"])
        shape = eval(f"{x}[{key}]", self.scope).shape
        new = self.scalar(a.dtype) if self.chance(0.3) else self.shaped(shape, a.dtype)
        return f"{x}.at[{key}].{how}({new})"

    def gather(self, x, a):
        if not a.ndim or not a.size:
            return None
        axis = self.rng.randrange(a.ndim)
        length, room = a.shape[axis], self.largest * a.shape[axis] // a.size
        count = self.rng.choice([n for n in [0, 1, 2, 3, 5, 5, 70, 1000, length] if n <= room])
        shape = (*a.shape[:axis], count, *a.shape[axis + 1 :])
        if self.chance(0.2):
            return f"sa.take_along_axis({x}, {self.indices(shape, length)}, axis={axis})"
        if a.dtype.kind == "b" or self.chance(0.5):
            return f"sa.take({x}, {self.indices((count,), length)}, axis={axis})"
        values = self.scalar(a.dtype) if self.chance(0.2) else self.shaped(shape, a.dtype)
        return f"sa.scatter_add({x}, {self.indices((count,), length)}, {values}, axis={axis})"

    def reduction(self, x, a):
        names = _for_kind(_REDUCTIONS, a.dtype, " ")
        if a.size and a.dtype.kind != "b":
            names += ["min", "max", "argmin", "argmax"]
        name, axis = self.rng.choice(names), None
        if a.ndim and self.chance(0.75):
            axis = self.axis(a) if name.startswith("arg") else self.axes(a)
        if a.size or math.prod(n or 1 for n in a.shape) <= self.largest:
            return f"sa.{name}({x}, axis={axis}, keepdims={self.chance(0.4)})"
        return None

    def scan(self, x, a):
        name = self.rng.choice(["sum", "sum", "prod"])
        initial = ", include_initial=True" * self.chance(0.15)
        return a.ndim and f"sa.cumulative_{name}({x}, axis={self.axis(a)}{initial})"

    def matmul(self, x, a):
        if not a.ndim or a.dtype.kind == "b":
            return None
        *outer, inner = a.shape
        widths = [n for n in [0, 1, 2, 3, 3, 17, 40] if n * max(a.size, inner, 1) <= self.largest]
        if not widths or math.prod(outer) > self.largest // 40:
            return None
        width = self.rng.choice(widths)
        shape = self.rng.choice([(inner,), (inner, width), (*outer[:-1], inner, width)])
        if math.prod(shape) > self.largest:
            return None
        return f"{x} @ {self.shaped(shape, a.dtype)}"

    def mapped(self, x, a):
        if a.dtype.kind == "b" or a.dtype == np.float16:
            return None
        if a.dtype.kind == "f" and not self.is_differentiated and self.chance(0.4):
            return f"sa.map(halvings, {x})"
        slopes = "lambda x, y: sa.where(x > y, y, 1), lambda x, y: sa.where(x > y, x, -1)"
        return f"sa.map(bent, {x}, {self.partner(a, a.dtype)}, derivative=({slopes}))"

    def fresh(self, x, a):
        seed = self.rng.choice(["n", "7", "2**40 + 1"])
        dtype = self.rng.choice(["sa.float32", "sa.float64"])
        texts = [
            f"sa.random.uniform({seed}, {a.shape}, {dtype}, offset=n)",
            f"sa.random.normal({seed}, {a.shape}, {dtype}, stream=3)",
            f"sa.random.bits({seed}, {a.shape})",
            f"sa.reshape(sa.arange({a.size}), {a.shape})",
            f"sa.full({a.shape}, {self.scalar(a.dtype)}, dtype=sa.{a.dtype})",
            f"sa.linspace(t, 2, {a.shape[-1] if a.ndim else 3})",
        ]
        return self.rng.choice(texts)

    def inner(self, given, is_differentiated):
        """A writer for a nested function. Values of the same types stand in for its parameters."""
        if len(self.prefix) > 2:
            return None
        arrays, scope = [*self.arrays[-3:], *given], {**self.scope, **given}
        prefix = self.prefix + "v"
        return _Writer(self.rng, scope, arrays, self.largest, prefix, is_differentiated)

    def define(self, parameters, inner, result):
        name = f"f_{self.prefix}{len(self.made)}"
        body = [*inner.lines, f"return {result}"]
        self.run(f"def {name}({parameters}):", *(f"    {line}" for line in body))
        return name

    def loop(self, x, a):
        """The counter is called `n`, so that it is used as any Python int is."""
        other, tag = self.rng.choice(self.arrays), len(self.prefix)
        states = {f"s{tag}": a, f"r{tag}": self.scope[other]}
        if not (inner := self.inner(states, self.is_differentiated)):
            return None
        inner.lines.append(f"{', '.join(states)} = state")
        inner.write(self.rng.randint(1, 4))
        first = inner.shaped(a.shape, a.dtype)
        if inner.scope[last := inner.made[-1]].shape == a.shape:
            first = inner.typed(last, a.dtype)
        second = inner.shaped(self.scope[other].shape, self.scope[other].dtype)
        body = self.define("n, state", inner, f"{first}, {second}")
        lower = self.rng.randrange(3)
        upper = lower + self.rng.choice([0, 1, 2, 2, 3, 3, 4, 5])
        return f"sa.fori_loop({lower}, {upper}, {body}, ({x}, {other}))[{int(self.chance(0.2))}]"

    def gradient(self, x, a):
        name = f"p{len(self.prefix)}"
        if a.dtype not in (np.float32, np.float64) or not (inner := self.inner({name: a}, True)):
            return None
        if a.ndim and self.chance(0.2):  # its derivative is a recurrence
            inner.assign(f"sa.cumulative_prod({name}, axis={self.axis(a)})")
        inner.write(len(inner.made) + self.rng.randint(1, 4))
        ends = [k for k in inner.made if k not in inner.read]
        terms = [f"sa.sum(sa.square({inner.typed(k, a.dtype)}))" for k in ends]
        return f"sa.grad({self.define(name, inner, ' + '.join(terms))})({x})"


_WEIGHTS = {
    _Writer.unary: 8,
    _Writer.binary: 12,
    _Writer.where: 2,
    _Writer.cast: 3,
    _Writer.view: 10,
    _Writer.join: 2,
    _Writer.update: 3,
    _Writer.gather: 4,
    _Writer.reduction: 6,
    _Writer.scan: 3,
    _Writer.matmul: 3,
    _Writer.mapped: 1,
    _Writer.fresh: 1,
    _Writer.loop: 2,
    _Writer.gradient: 4,
}
