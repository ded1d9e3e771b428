"""`sa.random` against the published known answers, and a Philox in Python's own integers."""

import math

import numpy as np
import pytest
import scipy.stats
from expressions import assert_refused, lines

import breadth
import surak as sk
import surak.array as sa
from devices import EXECUTABLE, on
from surak import Array, f32, f64, u32, u64
from surak.array import running

# Counter, key and block, from the file kat_vectors of Random123, by D. E. Shaw Research.
KNOWN_ANSWERS = """
    00000000 00000000 00000000 00000000  00000000 00000000  6627e8d5 e169c58d bc57ac4c 9b00dbd8
    ffffffff ffffffff ffffffff ffffffff  ffffffff ffffffff  408f276d 41c83b0e a20bc7c6 6d5451fd
    243f6a88 85a308d3 13198a2e 03707344  a4093822 299f31d0  d16cfe09 94fdcceb 5001e420 24126ea1
"""
KNOWN = [[int(word, 16) for word in line.split()] for line in lines(KNOWN_ANSWERS)]

# With seed 1, the index and stream at which a block starts with this word twice. They were found by
# running the rounds backwards.
EXTREMES = {
    ("uniform", 0): (0xA68E53D305D55153, 0xD9E957CA),
    ("uniform", 0xFFFFFFFF): (0x2D46C63B077B0F75, 0xA407F84B),
    ("normal", 0): (0x4DE26CC55666E1C5, 0x94A9DC2E),
    ("normal", 0xFFFFFFFF): (0xF111AE5D754B3D8B, 0x7F64ED71),
}
SEED, ACROSS = 0xFEDCBA9876543210, 2**32 - 5

usually_single = pytest.mark.parametrize(
    "dtype", breadth.part([sa.float32, sa.float64], sa.float32)
)
each_float = pytest.mark.parametrize("dtype", [sa.float32, sa.float64])


def philox(counter, key):
    words, key = list(counter), list(key)
    for _ in range(10):
        high0, low0 = divmod(words[0] * 0xD2511F53, 2**32)
        high1, low1 = divmod(words[2] * 0xCD9E8D57, 2**32)
        words = [high1 ^ words[1] ^ key[0], low1, high0 ^ words[3] ^ key[1], low0]
        key = [(key[0] + 0x9E3779B9) % 2**32, (key[1] + 0xBB67AE85) % 2**32]
    return words


def block(kind, seed, index, stream):
    counter = *divmod(index % 2**64, 2**32)[::-1], int(kind == "normal"), stream % 2**32
    return philox(counter, divmod(seed % 2**64, 2**32)[::-1])


def fraction(first, second, dtype):
    return (
        (first >> 8) / 2**24
        if dtype is sa.float32
        else ((first >> 5 << 26) + (second >> 6)) / 2**53
    )


def by_hand(kind, seed, index, stream, dtype=None):
    a, b, c, d = block(kind, seed, index, stream)
    if kind != "normal":
        return a if kind == "bits" else fraction(a, b, dtype)
    tail = 1 - fraction(a, b, dtype)
    if dtype is sa.float32:
        tail = float(np.float32(a) + np.float32(0.5)) / 2**32
    return math.sqrt(-2 * math.log(tail)) * math.cos(math.tau * fraction(c, d, dtype))


def assert_drawn(got, kind, seed, offset, stream, dtype=None):
    got = np.asarray(got)
    wanted = [by_hand(kind, seed, offset + k, stream, dtype) for k in range(got.size)]
    assert got.dtype == (dtype or sa.uint32)
    error = 32 * np.finfo(dtype).eps if kind == "normal" else 0  # the radius is at most 8.6
    np.testing.assert_allclose(got.ravel().astype("f8"), wanted, rtol=0, atol=error)


@sa.jit(static_argnames=("dtype", "shape"))
def drawn(seed, offset, stream, dtype, shape=(12,)):
    where = {"offset": offset, "stream": stream}
    return {
        "bits": sa.random.bits(seed, shape, **where),
        "uniform": sa.random.uniform(seed, shape, dtype, **where),
        "normal": sa.random.normal(seed, shape, dtype, **where),
    }


def assert_all_drawn(results, seed, offset, stream, dtype):
    for kind, got in results.items():
        assert_drawn(got, kind, seed, offset, stream, None if kind == "bits" else dtype)


@sk.kernel
def draw(real: sk.Const, seed: u64, offset: u64, stream: u32, bits: Array[u32], uniform, normal):
    i = sk.global_idx.x
    bits[i] = sa.random.bits_at(seed, offset + u64(i), stream)
    uniform[i] = sa.random.uniform_at(seed, offset + u64(i), stream, real)
    normal[i] = sa.random.normal_at(seed, offset + u64(i), stream, dtype=real)


def by_kernel(seed, offset, stream, dtype):
    out = {
        "bits": np.zeros(12, "u4"),
        "uniform": np.zeros(12, dtype),
        "normal": np.zeros(12, dtype),
    }
    draw.over(12)(f32 if dtype is sa.float32 else f64, seed, offset, stream, *out.values())
    return out


def test_the_judge_gives_the_known_answers():
    assert [philox(row[:4], row[4:6]) for row in KNOWN] == [row[6:] for row in KNOWN]


@on(*EXECUTABLE, by_default=["interp"])
def test_known_answers(device):
    rows = np.array(KNOWN, np.uint32)
    assert sa.random.philox4x32(rows[:, :4], rows[:, 4:6]).tolist() == rows[:, 6:].tolist()


@pytest.mark.campaign
def test_words_may_be_listed_and_broadcast(device):
    assert sa.random.philox4x32(KNOWN[2][:4], KNOWN[2][4:6]).tolist() == KNOWN[2][6:]
    got = sa.random.philox4x32([row[:4] for row in KNOWN], (7, 2**32 - 1))
    assert got.tolist() == [philox(row[:4], (7, 2**32 - 1)) for row in KNOWN]
    got = sa.random.philox4x32([sa.arange(2), 0, 0, 9], [1, 2])
    assert got.tolist() == [philox((k, 0, 0, 9), (1, 2)) for k in range(2)]


@usually_single
@on(*EXECUTABLE, by_default=["cpu"])
def test_a_value_depends_on_seed_index_and_stream_alone(dtype, device):
    """The indices carry into the second word, and wrap at 2**64."""
    for where in (0, 0, 0), (SEED, ACROSS, 2**32 - 1), (-1, 2**64 - 5, 3), (2**70 + 1, -3, 0):
        assert_all_drawn(drawn(*where, dtype), *where, dtype)


@pytest.mark.campaign
@on(*EXECUTABLE)
def test_blocks_and_shapes_draw_the_same_bits(device):
    whole = drawn(SEED, ACROSS - 12, 1, sa.float32, (2, 3, 6))
    parts = [drawn(SEED, ACROSS + start, 1, sa.float32) for start in (-12, 0, 12)]
    for kind, got in whole.items():
        assert np.asarray(got).tobytes() == b"".join(np.asarray(p[kind]).tobytes() for p in parts)


@pytest.mark.campaign
@pytest.mark.ieee
@each_float
@on(*EXECUTABLE)
def test_devices_draw_the_same_bits(dtype, device):
    function = lambda: sa.random.normal(SEED, 1000, dtype)  # noqa: E731
    assert sa.jit(function)().tolist() == sa.jit(function, device="cpu")().tolist()


@pytest.mark.campaign
@pytest.mark.parametrize("whole", [np.int8, np.int32, np.uint32, np.int64, np.uint64])
def test_an_integer_of_any_dtype_means_its_value(whole, device):
    for value in np.iinfo(whole).min, np.iinfo(whole).max:
        given = [whole(value)] * 3
        assert_drawn(
            sa.random.bits(given[0], 3, offset=given[1], stream=given[2]), "bits", *[value] * 3
        )


@each_float
@on(*EXECUTABLE, by_default=["cpu"])
def test_the_extreme_words_give_finite_numbers_in_range(dtype, device):
    for (kind, word), (index, stream) in EXTREMES.items():
        assert block(kind, 1, index, stream)[:2] == [word, word]
        results = drawn(1, index, stream, dtype)
        assert_all_drawn(results, 1, index, stream, dtype)
        first = results[kind].tolist()[0]
        if kind == "uniform":
            assert first == (1 - np.finfo(dtype).epsneg if word else 0)
        assert math.isfinite(first)


@usually_single
@on(*EXECUTABLE, by_default=["cpu"])
def test_kernels_draw_the_same_bits(dtype, device):
    for where in (SEED, ACROSS, 7), *((1, *place) for place in EXTREMES.values()):
        wanted = drawn(*where, dtype)
        for kind, got in by_kernel(*where, dtype).items():
            assert got.tobytes() == np.asarray(wanted[kind]).tobytes(), kind


@on(*EXECUTABLE, by_default=["interp"])
def test_a_kernel_may_give_literals_and_narrow_integers(device):
    @sk.kernel
    def narrow(seed: sk.i32, out: sk.Array2[u32]):
        i = sk.global_idx.x
        out[0, i] = sa.random.bits_at(seed, i - 1)
        out[1, i] = sa.random.bits_at(SEED, i, 0xFFFFFFFF)
        out[2, i] = sa.random.bits_at(2, i, seed)

    out = np.zeros((3, 4), np.uint32)
    narrow.over(4)(-7, out)
    for got, where in zip(out, [(-7, -1, 0), (SEED, 0, 2**32 - 1), (2, 0, -7)], strict=True):
        assert_drawn(got, "bits", *where)


@on("interp")
def test_the_defaults_are_one_f32_from_the_start_of_stream_0(device):
    got = sa.random.uniform(5)
    assert got.shape == () and sa.random.normal(5, (0, 3)).shape == (0, 3)
    assert_drawn(got, "uniform", 5, 0, 0, sa.float32)


@on("interp")
@pytest.mark.parametrize("wrap", [sa.jit, lambda function: function], ids=["in jit", "outside"])
def test_a_new_seed_offset_or_stream_compiles_nothing(wrap, device, monkeypatch):
    function = wrap(lambda seed, start, n: sa.random.bits(seed, 4, offset=start, stream=n))
    function(1, 2, 3)
    monkeypatch.setattr(running, "Program", None)
    assert_drawn(function(SEED, ACROSS + 3, 0), "bits", SEED, ACROSS + 3, 0)


@pytest.mark.parametrize("dtype", breadth.part([sa.float32, sa.float64], sa.float32))
@on("cpu")
def test_moments_and_distributions(dtype, device):
    """Each bound is about four standard errors."""
    n = breadth.count(100_000, campaign=4_000_000)
    wheres = (1, 0, 0), (2, 0, 0), (1, 0, 1), (1, 2**32, 0)
    samples = [
        {kind: np.asarray(x, "f8") for kind, x in drawn(*where, dtype, (n,)).items()}
        for where in wheres
    ]
    for kind, law in ("uniform", scipy.stats.uniform), ("normal", scipy.stats.norm):
        x = samples[0][kind]
        assert scipy.stats.kstest(x, law.cdf).pvalue > 1e-4
        for k in 1, 2, 3, 4:
            spread = math.sqrt((law.moment(2 * k) - law.moment(k) ** 2) / n)
            assert abs(np.mean(x**k) - law.moment(k)) < 4 * spread
    uniform, normal = samples[0]["uniform"], samples[0]["normal"]
    rows = [each["uniform"] for each in samples] + [np.roll(uniform, 1), normal, normal**2]
    assert abs(np.corrcoef(rows) - np.eye(len(rows))).max() < 4 / math.sqrt(n)


@pytest.mark.parametrize(
    "text",
    lines("""
        xp.random.bits(0.5) -> `seed` must be an integer
        xp.random.bits(None) -> `seed` must be one number
        xp.random.bits(i32(2)) -> `seed` must be one number
        xp.random.bits(1, -1) -> cannot have the shape
        xp.random.bits(1, offset=1e6) -> `offset` must be an integer
        xp.random.bits(1, stream=True) -> `stream` must be an integer
        xp.random.uniform(1, 2, xp.float16) -> random floats cannot be float16
        xp.random.normal(1, 2, xp.int32) -> random floats cannot be int32
        xp.random.philox4x32(u32(3), u32(2)) -> the counter must be 4 integers
        xp.random.philox4x32(u32(4), f32(2)) -> the key must be 2 integers
        xp.random.philox4x32(u32(4), 7) -> the key must be 2 integers
        xp.random.philox4x32(u32(4), [2**32, 0]) -> does not fit uint32
        xp.random.philox4x32(u32(4), [[0.5, 0]]) -> the key must be 2 integers
        xp.random.philox4x32(u32(2, 4), u32(3, 2)) -> cannot broadcast
    """),
)
def test_bad_input_is_an_error_at_the_users_line(text):
    assert_refused(text)
