"""Small kernels that between them have each kind of statement. Most keep their guards."""

import surak as sk
from surak import Array, Array2, f16, f32, f64, i8, i16, i32, i64, u8, u16, u32, u64

guarded = sk.kernel(verify="off")


@sk.record
class Cell:
    alive: bool
    age: i16
    weights: tuple[f32, f32]
    mass: f64


@guarded
def integers(x: Array[i32], small: Array[i8], out: Array[i64], limit: i16):
    i = sk.global_idx.x
    value = x[i]
    if value < limit:
        out[i] = (value >> 3) - small[i]
    else:
        out[i] = i8(value) + (i64(value) << x[0])


@guarded
def floats(x: Array[f32], out: Array[f32], whole: Array[u8], half: Array[f16]):
    i = sk.global_idx.x
    value = x[i] * 3.0 - 1.5
    out[i] = value if value != 2.0 else sk.copysign(x[0], value)
    whole[i] = u8(value)
    half[i] = f16(value)


@sk.kernel
def records(cells: Array[Cell], born: bool):
    i = sk.global_idx.x
    if i < len(cells):
        cells[i].alive = born and not cells[i].alive
        cells[i].mass += f64(cells[i].weights[1]) + f64(cells[i].age)


@guarded
def neighbours(cells: Array[Cell], grid: Array2[f32]):
    x, y = sk.global_idx.x, sk.global_idx.y
    grid[y, x] = grid[y, x - 2] + grid[y, x + 1] + cells[x + 3].weights[1] + f32(cells[x - 1].age)


@sk.kernel
def tree(x: Array[u32], out: Array[u32]):
    assert len(x) >= sk.global_dim.x and len(out) >= sk.grid_dim.x
    tile, spare = sk.shared(u32, 32), sk.shared(u32, 32)
    t = sk.thread_idx.x
    tile[t] = x[sk.global_idx.x]
    spare[t] = 7
    sk.barrier()
    step = 16
    while step > 0:
        if t < step:
            tile[t] += tile[t + step]
        sk.barrier()
        step //= 2
    if t == 0:
        out[sk.block_idx.x] = tile[0] + spare[1]


@guarded
def pooled(x: Array[i32], count: i32):
    """Its guards make its barrier vote."""
    wide, narrow = sk.shared(i64, count), sk.shared(u16, count)
    t = sk.thread_idx.x
    wide[t], narrow[t] = i64(x[x[t]]), u16(t)
    sk.barrier()
    x[t] = i32(wide[0]) + i32(narrow[1])


@guarded
def together(x: Array[i32], counts: Array[i32], sums: Array[f32], votes: Array[u64]):
    value = x[sk.global_idx.x]
    value += sk.subgroup_shuffle_up(value, 1) - sk.subgroup_shuffle_down(value, 2)
    value ^= sk.subgroup_shuffle_xor(value, 4) + sk.subgroup_shuffle(value, x[0])
    if sk.subgroup_all(value > 0):
        sk.subgroup_barrier()
    sk.atomic_max(votes, 0, sk.subgroup_ballot(value > 9))
    sk.fence_block()
    sk.atomic_min(counts, 0, value)
    sk.fence_device()
    sk.atomic_add(sums, 0, f32(value))


@sk.kernel(verify="off", index=i64)
def far(x: Array2[i16], rows: Array[i32]):
    kept = sk.local(i16, 4)
    for k in range(len(rows)):
        for j in range(4):
            if rows[k] == 0:
                break
            kept[j] += x[rows[k], j] // 3
    print("sum", kept[rows[0]])


@sk.kernel(verify="off", fastmath=True)
def relaxed(x: Array[f32]):
    i = sk.global_idx.x
    x[i] = x[i] * x[i] + 1.0


@sk.func(native={"ptx": "rsqrt.approx.f32 %0, %1; // }"})
def rough(x: f32) -> f32:
    return 1.0 / sk.sqrt(x)


@guarded
def calls(x: Array[f32]):
    x[0] = rough(x[1]) + sk.fmod(x[2], x[3])


ALL = (tree, integers, floats, records, neighbours, pooled, together, far, relaxed, calls)
