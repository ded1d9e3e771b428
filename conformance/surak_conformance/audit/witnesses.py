"""A kernel for each feature. Only the last has a float that a relaxed device could get wrong."""

from collections.abc import Callable

import surak as sk
from surak import Array, Array2, f16, f32, f64, i8, i16, i32, i64, u8, u16, u32, u64

witness = sk.kernel(verify="off")  # so that every guard is in the code


@witness
def narrow(a: Array[i8], b: Array[u8], c: Array[i16], d: Array[u16], e: Array[bool]) -> None:
    i = sk.global_idx.x
    a[i] = a[i] * 37 - 100
    b[i] = b[i] * 41 + u8(a[i])
    c[i] = c[i] * 3001 + a[i]
    d[i] = d[i] * 5003 + b[i]
    e[i] = a[i] < 0


@witness
def halves(x: Array[f16], y: Array[f32]) -> None:
    i = sk.global_idx.x
    y[i] += x[i]
    x[i] = f16(y[i])


@witness
def long_integers(a: Array[i64], b: Array[u64]) -> None:
    i = sk.global_idx.x
    a[i] = (a[i] - 5) * 0x1234_5678_9ABC_DEF // 1_000_000_007
    b[i] = (b[i] << 59) + (u64(a[i]) >> 7)


@witness
def doubles(x: Array[f64]) -> None:
    x[sk.global_idx.x] += 2.0**-40


@sk.record
class Circle:
    shade: u8
    radius: f32


@sk.record
class Box:
    size: tuple[i16, i64]


Shape = Circle | Box


@witness
def shapes(items: Array[Shape]) -> None:
    i = sk.global_idx.x
    match items[i]:
        case Circle(shade, radius):
            items[i] = Box((i16(shade) - 9, i64(radius) << 33))
        case Box((width, height)):
            items[i] = Circle(u8(width), f32(i32(height)))


@witness
def atomics_32(cells: Array[i32], bits: Array[u32]) -> None:
    i = sk.global_idx.x
    sk.atomic_add(cells, 0, i)
    sk.atomic_min(cells, 1, 3 - i)
    sk.atomic_cas(cells, 2, 3, 9)
    sk.atomic_xor(bits, 0, u32(1) << u32(i))


@witness
def float_atomics(cells: Array[f32]) -> None:
    sk.atomic_add(cells, 0, f32(sk.global_idx.x + 1))
    sk.atomic_max(cells, 1, f32(sk.global_idx.x + 1))


@witness
def atomics_64(cells: Array[i64]) -> None:
    sk.atomic_add(cells, 0, i64(sk.global_idx.x) << 30)
    sk.atomic_min(cells, 1, -i64(sk.global_idx.x) << 33)


def _last_one_sums(fence: Callable[[], None]) -> sk.Kernel:
    @witness
    def fenced(parts: Array[i32], count: Array[i32], total: Array[i32]) -> None:
        parts[sk.global_idx.x] = sk.thread_idx.x + 1
        fence()
        if sk.atomic_add(count, 0, 1) == len(parts):
            fence()
            total[0] = parts[0] + parts[len(parts) - 1]

    return fenced


block_fences, device_fences = _last_one_sums(sk.fence_block), _last_one_sums(sk.fence_device)


@witness
def subgroups(x: Array[i32], votes: Array[u64]) -> None:
    i = sk.global_idx.x
    x[i] = sk.subgroup_reduce(x[i], "add") * 100 + sk.subgroup_shuffle_xor(x[i], 1)
    votes[i] = sk.subgroup_ballot(i % 3 == 0)


@witness
def sized_shared(x: Array[i32], spacing: i32) -> None:
    tile, t = sk.shared(i32, sk.block_dim.x * spacing), sk.thread_idx.x
    tile[t * spacing] = x[sk.global_idx.x]
    sk.barrier()
    x[sk.global_idx.x] = tile[(sk.block_dim.x - 1 - t) * spacing]


@witness
def prints(x: Array[i32]) -> None:
    print(f"thread {sk.global_idx.x} has {x[sk.global_idx.x]}")


@witness
def faults(x: Array[i32]) -> None:
    x[sk.global_idx.x] = 1
    sk.barrier()


@witness
def large_grid(x: Array2[i32]) -> None:
    x[sk.block_idx.y, sk.block_idx.x] = sk.block_idx.y * 3 + sk.block_idx.x + sk.grid_dim.y


@witness
def many_arrays(
    a: Array[i32], b: Array[i32], c: Array[i32], d: Array[i32], e: Array[i32], f: Array[i32],
    g: Array[i32], h: Array[i32], j: Array[i32], k: Array[i32], m: Array[i32], n: Array[i32],
    o: Array[i32], p: Array[i32], q: Array[i32], r: Array[i32], s: Array[i32], t: Array[i32],
    A: Array[i32], B: Array[i32], C: Array[i32], D: Array[i32], E: Array[i32], F: Array[i32],
    G: Array[i32], H: Array[i32], J: Array[i32], K: Array[i32], M: Array[i32], N: Array[i32],
    P: Array[i32], Q: Array[i32], R: Array[i32], S: Array[i32],
) -> None:  # fmt: skip
    a[0] = b[0] + c[0] + d[0] + e[0] + f[0] + g[0] + h[0] + j[0] + k[0] + m[0] + n[0] + o[0]
    p[0] = q[0] + r[0] + s[0] + t[0] + A[0] + B[0] + C[0] + D[0] + E[0] + F[0] + G[0] + H[0]
    J[0] = K[0] + M[0] + N[0] + P[0] + Q[0] + R[0] + S[0]


@witness
def long_loop(trips: i32, ones: Array[i32], made: Array[i32]) -> None:
    count = 0
    while count < trips:
        count += ones[0]
    made[0] = count


@sk.kernel(verify="off", exact=True)
def exact_floats(x: Array2[f32], out: Array2[f32]) -> None:
    i = sk.global_idx.x
    a, b, c = x[0, i], x[1, i], x[2, i]
    out[0, i] = a * b + c
    out[1, i] = sk.fma(a, c, b)
    out[2, i] = a / b
    out[3, i] = sk.sqrt(a)
    out[4, i] = (a + 1e8) - 1e8
    out[5, i] = a * 0.0
