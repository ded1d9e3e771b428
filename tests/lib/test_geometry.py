"""Small vectors and matrices, against NumPy."""

import pickle

import numpy as np
import pytest

import breadth
import surak as sk
from devices import EXECUTABLE, on
from surak import Array, Array2, f32, f64
from surak.lib import dmat3, dmat4, dvec2, dvec3, dvec4, mat3, mat4, vec2, vec3, vec4
from surak.testing import assert_verdicts

VECTORS = [
    (vec2, f32, 2),
    (vec3, f32, 3),
    (vec4, f32, 4),
    (dvec2, f64, 2),
    (dvec3, f64, 3),
    (dvec4, f64, 4),
]
MATRICES = [
    (mat3, vec3, f32, 3),
    (mat4, vec4, f32, 4),
    (dmat3, dvec3, f64, 3),
    (dmat4, dvec4, f64, 4),
]
N = 9

usually_interpreted = on(*EXECUTABLE, by_default=["interp"])


def records(numbers, record, axes=1, layout="aos"):
    """The last axes become the fields."""
    flat = np.ascontiguousarray(numbers).reshape(*numbers.shape[:-axes], -1)
    return sk.vector(flat.view(sk.dtype(record))[..., 0], record, layout)


def assert_close(found, wanted, real):
    numbers = np.array(found).view(real).reshape(np.shape(wanted))
    room = 32 * np.finfo(real).eps
    np.testing.assert_allclose(numbers, wanted, rtol=room, atol=room)


@sk.kernel
def on_vectors(a: Array, b: Array, out: Array2, numbers: Array2):
    assert sk.global_dim.x <= len(a) == len(b) == out.shape[1] == numbers.shape[1]
    assert out.shape[0] == 8 and numbers.shape[0] == 4
    i = sk.global_idx.x
    u, v = a[i], b[i]
    out[0, i], out[1, i] = (u + v) * 0.1 - u * v / 3, 1 + 2 * (0.3 - u) / v - 1 / -abs(v)
    out[2, i], out[3, i], out[4, i] = u.normalised(), u.lerp(v, 0.3), u.reflect(v.normalised())
    out[5, i], out[6, i], out[7, i] = u.min(v), u.max(0.2), u.lerp(v, 1)
    numbers[0, i], numbers[1, i], numbers[2, i] = u.dot(v), u.length(), u.distance(v)
    numbers[3, i] = u @ u


@usually_interpreted
@pytest.mark.parametrize(("record", "real", "size"), breadth.rows(VECTORS, 0))
def test_vectors(device, record, real, size):
    given = np.random.default_rng(size).normal(size=(2, N, size)).astype(real)
    out, numbers = records(np.zeros((8, N, size), real), record), np.zeros((4, N), real)
    on_vectors.over(N)(records(given[0], record), records(given[1], record), out, numbers)
    u, v = given.astype(f64)
    length, normal = np.linalg.norm(u, axis=1), v / np.linalg.norm(v, axis=1, keepdims=True)
    wanted = [(u + v) * 0.1 - u * v / 3, 1 + 2 * (0.3 - u) / v + 1 / abs(v), u / length[:, None]]
    wanted += [u + 0.3 * (v - u), u - 2 * normal * (u * normal).sum(1, keepdims=True)]
    assert_close(out, [*wanted, np.minimum(u, v), np.maximum(u, 0.2), v], real)
    assert np.array(out)[7].tobytes() == given[1].tobytes()
    assert_close(numbers, [(u * v).sum(1), length, np.linalg.norm(u - v, axis=1), length**2], real)


@on(*EXECUTABLE, by_default=["cpu"])
@pytest.mark.parametrize("layout", ["aos", "soa"])
def test_cross_products(device, layout):
    @sk.kernel
    def k(a: Array[vec3], b: Array[vec3], flat: Array[f32]):
        i = sk.global_idx.x
        flat[i] = vec2(a[i].x, a[i].y).cross(vec2(b[i].x, b[i].y))
        a[i] = a[i].cross(b[i])

    u, v = np.random.default_rng(0).normal(size=(2, N, 3)).astype(f32)
    a, flat = records(u, vec3, layout=layout), np.zeros(N, f32)
    k.over(N)(a, records(v, vec3, layout=layout), flat)
    assert_close(a, np.cross(u, v), f32)
    assert_close(flat, np.cross(u, v)[:, 2], f32)


@usually_interpreted
def test_zero_stays_zero_and_any_other_size_is_normalised(device):
    @sk.kernel
    def k(a: Array[vec2]):
        a[sk.global_idx.x] = a[sk.global_idx.x].normalised()

    a = sk.vector([vec2(0, 0), vec2(3e-30, -4e-30), vec2(-3e30, 4e30), vec2(np.nan, 0)])
    k.over(4)(a)
    assert_close(a, [[0, 0], [0.6, -0.8], [-0.6, 0.8], [np.nan, np.nan]], f32)


@sk.kernel
def on_matrices(a: Array, b: Array, v: Array, out: Array2, determinants: Array):
    assert sk.global_dim.x <= len(a) == len(b) == len(v) == len(determinants) == out.shape[1]
    assert out.shape[0] == 4
    i = sk.global_idx.x
    m = a[i]
    out[0, i], out[1, i], out[2, i] = m @ b[i], m.transpose(), m.inverse()
    out[3, i] = 0.1 * m - b[i]
    v[i], determinants[i] = m @ v[i], m.determinant()


def matrix_arguments(record, row, real, size):
    rng = np.random.default_rng(size)
    a, b = (rng.uniform(-1, 1, (2, N, size, size)) + 3 * np.eye(size)).astype(real)
    v, out = rng.normal(size=(N, size)).astype(real), np.zeros((4, N, size, size), real)
    packed = records(a, record, 2), records(b, record, 2), records(v, row), records(out, record, 2)
    return [numbers.astype(f64) for numbers in (a, b, v)], [*packed, np.zeros(N, real)]


@usually_interpreted
@pytest.mark.parametrize(("record", "row", "real", "size"), breadth.rows(MATRICES, 0))
def test_matrices(device, record, row, real, size):
    (a, b, v), args = matrix_arguments(record, row, real, size)
    on_matrices.over(N)(*args)
    assert_close(args[2], a @ v[..., None], real)
    assert_close(args[3], [a @ b, a.transpose(0, 2, 1), np.linalg.inv(a), 0.1 * a - b], real)
    assert_close(args[4], np.linalg.det(a), real)


@usually_interpreted
def test_matrices_in_columns(device):
    (a, b, v), args = matrix_arguments(*MATRICES[0])
    columns = [sk.vector(arg, layout="soa") for arg in args[:4]]
    on_matrices.over(N)(*columns, args[4])
    assert_close(columns[2], a @ v[..., None], f32)
    assert_close(np.array(columns[3])[0], a @ b, f32)


def test_kernels_that_use_them_are_proved():
    one, rows = records(np.zeros((1, 3), f32), vec3), records(np.zeros((8, 1, 3), f32), vec3)
    assert_verdicts(on_vectors, block=256, args=[one, one, rows, np.zeros((4, 1), f32)])
    assert_verdicts(on_matrices, block=256, args=matrix_arguments(*MATRICES[0])[1])


@pytest.mark.parametrize("other", [vec2(1, 2), dvec3(1, 2, 3), f32(1)])
def test_a_dot_product_needs_its_like(other):
    @sk.kernel
    def k(a: vec3, b, out: Array[f32]):
        out[0] = a.dot(b)

    with pytest.raises(sk.CompileError, match="vec3 is needed"):
        k.over(1)(vec3(1, 2, 3), other, np.zeros(1, f32))


def test_on_the_host_they_are_plain_records():
    m = mat3(vec3(1, 2, 3), vec3(4, 5, 6), vec3(7, 8, 9))
    assert sk.vector([m])[0] == m == pickle.loads(pickle.dumps(m))
    assert sk.dtype(vec3).itemsize == 12 and sk.dtype(dmat4).itemsize == 128
