"""Cases written once, as text, and run both by `surak.array` and by NumPy.

In a case `xp` is the library. `f32(2, 3)` and its like are operands of that dtype and shape, `b8`
has bools, and `py(2.5)` is a Python scalar that `jit` takes as an argument. NumPy's side follows
`is`, if it differs.
"""

import ast
import math
import re
import types
import zlib

import numpy as np
import pytest
import scipy.special

import breadth
import surak as sk
import surak.array as sa

_DTYPES = {f"{d.kind}{8 * d.itemsize}": d for d in map(np.dtype, "?bhilBHILefd")}
_OPERAND = re.compile(rf"\b({'|'.join(_DTYPES)}|py)\(([^()]*)\)")
_FILE = "<the case>"


class _Changing:
    """What `x.at` does, by NumPy's assignment."""

    def __init__(self, x, key=None):
        self.x, self.key = np.array(x), key

    def __getitem__(self, key):
        return _Changing(self.x, key)

    def set(self, values):
        self.x[self.key] = values
        return self.x

    def add(self, values):
        # Left to broadcast the values itself, NumPy 2.4 reads past their end.
        np.add.at(self.x, self.key, np.broadcast_to(values, self.x[self.key].shape))
        return self.x


def _scatter_add(x, indices, values, axis=0):
    return _Changing(x)[*[slice(None)] * (axis % x.ndim), indices].add(values)


def _fori_loop(lower, upper, body, state):
    for i in range(lower, upper):
        state = body(i, state)
    return state


def _by_numpy(name):
    """Counts and places have 32 bits, whatever they are found in."""
    function = getattr(np, name)
    if name in ("argmin", "argmax", "count_nonzero", "searchsorted"):
        return lambda *args, **options: np.int32(function(*args, **options))
    return function


NUMPY = types.SimpleNamespace(
    **{name: _by_numpy(name) for name in sa.__all__ if hasattr(np, name)},
    erf=scipy.special.erf,
    erfc=scipy.special.erfc,
    fori_loop=_fori_loop,
    map=lambda helper, *xs, derivative=None: np.vectorize(helper.__wrapped__)(*xs),
    scatter_add=_scatter_add,
    stop_gradient=lambda x: x,
)


def _at(x):
    return x.at if isinstance(x, sa.Array) else _Changing(x)


def _operands(text):
    """No float is zero, and no two of the first 32 are nearer than 1/8. Their sums are exact."""
    random = np.random.default_rng(zlib.crc32(text.encode()))
    order, used = random.permutation(32), 0
    for name, inside in _OPERAND.findall(text):
        given = ast.literal_eval(f"[{inside}]")
        if name == "py":
            yield given[0]
            continue
        dtype, size = _DTYPES[name], math.prod(given)
        numbers = np.append(order[used:], random.integers(0, 32, size))[:size].reshape(given)
        used += size
        by_kind = {"b": numbers % 2, "u": numbers, "i": numbers - 16, "f": (numbers - 15.5) / 8}
        yield np.asarray(by_kind[dtype.kind], dtype)


class Case:
    def __init__(self, text, **names):
        self.text = text
        self._ours, _, theirs = text.partition(" is ")
        self._theirs, self._names = theirs or self._ours, names
        self.operands = list(_operands(self._ours))

    def _evaluated(self, text, xp, operands):
        numbers = iter(range(len(operands)))
        code = compile(_OPERAND.sub(lambda _: f"_{next(numbers)}", text), _FILE, "eval")
        names = {f"_{k}": operand for k, operand in enumerate(operands)}
        return eval(
            code, {"xp": xp, "np": np, "at": _at, "loop": xp.fori_loop, **self._names, **names}
        )

    def ours(self, *operands):
        return self._evaluated(self._ours, sa, operands)

    def theirs(self, *operands):
        with np.errstate(all="ignore"):
            return self._evaluated(self._theirs, NUMPY, operands)

    def at_once(self):
        arrays = (sa.asarray(x) if isinstance(x, np.ndarray) else x for x in self.operands)
        return self.ours(*arrays)

    def judge(self, got):
        try:
            self._judge(got, self.theirs(*self.operands))
        except AssertionError as error:
            raise AssertionError(f"{self.text}\n{error}") from None

    def _judge(self, got, wanted):
        if isinstance(wanted, tuple | list):
            assert len(got) == len(wanted)
            for pair in zip(got, wanted, strict=True):
                self._judge(*pair)
            return
        assert isinstance(got, sa.Array)
        wanted = np.asarray(wanted)
        dtype = wanted.dtype
        if dtype.itemsize == 8 and "64" not in self.text:  # NumPy's default is twice as wide
            dtype = np.dtype(f"{dtype.kind}4")
        assert (got.shape, got.dtype) == (wanted.shape, dtype), f"{got!r} is not {wanted!r}"
        if dtype.kind == "f":
            error = 4 * np.finfo(dtype).eps * np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
            np.testing.assert_allclose(np.asarray(got), wanted, rtol=0, atol=error)
        else:
            np.testing.assert_array_equal(np.asarray(got), wanted.astype(dtype))


def lines(text):
    return [line.strip() for line in text.strip().splitlines()]


def agree_in_jit(texts):
    """One function for them all, as cases of one size then share a kernel."""
    cases = [Case(text) for text in texts]

    def every(operands):
        return [case.ours(*each) for case, each in zip(cases, operands, strict=True)]

    for case, got in zip(cases, sa.jit(every)([case.operands for case in cases]), strict=True):
        case.judge(got)


def agree_at_once(texts):
    """Each call costs a kernel, so a default run takes only some."""
    for case in map(Case, texts[:: breadth.count(10, campaign=1)]):
        case.judge(case.at_once())


def assert_refused(text, **names):
    """The case comes before `->`, and words of its error after. Both ways of running it fail."""
    text, _, words = text.partition(" -> ")
    case = Case(text, **names)
    for run in case.at_once, lambda: sa.jit(case.ours)(*case.operands):
        with pytest.raises(sk.Error) as caught:
            run()
        error = caught.value
        assert words and words in f"{error.cause} {error.remedy}", str(error)
        assert {pos.file for pos, _ in error.marks} == {_FILE}, str(error)
        assert error.remedy.endswith(".")
