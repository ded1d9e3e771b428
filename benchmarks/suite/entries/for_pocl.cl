// The suite in OpenCL C. Kernels named `..16` work on float16, as is advised for a CPU. The rest of
// those with an item for each element are the same algorithms as Surak's kernels.
// The host defines the constants in capitals.

#define IN(type) global const type *restrict
#define OUT(type) global type *restrict
#define X ((int)get_global_id(0))
#define Y ((int)get_global_id(1))
#define COLUMNS ((int)get_global_size(0))
#define ROWS ((int)get_global_size(1))
#define EACH_LANE (int16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)

kernel void add(IN(float) x, IN(float) y, OUT(float) out) {
    size_t i = get_global_id(0);
    out[i] = x[i] + y[i];
}

kernel void copy(IN(int) x, OUT(int) out) {
    size_t i = get_global_id(0);
    out[i] = x[i];
}

kernel void triad(float a, IN(float) x, IN(float) y, OUT(float) out) {
    size_t i = get_global_id(0);
    out[i] = x[i] + a * y[i];
}

// Reductions and the scan: an item for each part, of `length` elements.

void add_atomically(global float *total, float value) {
    int seen, old = as_int(*(volatile global float *)total);
    do {
        seen = old;
        old = atomic_cmpxchg((volatile global int *)total, seen, as_int(as_float(seen) + value));
    } while (old != seen);
}

kernel void dot_tree(IN(float) x, IN(float) y, global float *out) {
    local float tile[BLOCK];
    int t = get_local_id(0);
    tile[t] = x[get_global_id(0)] * y[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int step = BLOCK / 2; step > 0; step /= 2) {
        if (t < step)
            tile[t] += tile[t + step];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (t == 0)
        add_atomically(out, tile[0]);
}

float sum_of_lanes(float16 v) {
    float8 eight = v.lo + v.hi;
    float4 four = eight.lo + eight.hi;
    return four.x + four.y + four.z + four.w;
}

kernel void dot16(int length, IN(float16) x, IN(float16) y, OUT(float) totals) {
    float16 even = 0, odd = 0;
    for (int i = X * (length / 16); i < (X + 1) * (length / 16); i += 2) {
        even += x[i] * y[i];
        odd += x[i + 1] * y[i + 1];
    }
    totals[X] = sum_of_lanes(even + odd);
}

kernel void sum16(int length, IN(float16) x, OUT(float) totals) {
    float16 even = 0, odd = 0;
    for (int i = X * (length / 16); i < (X + 1) * (length / 16); i += 2) {
        even += x[i];
        odd += x[i + 1];
    }
    totals[X] = sum_of_lanes(even + odd);
}

kernel void max16(int length, IN(float16) x, OUT(float) totals) {
    float16 even = -INFINITY, odd = -INFINITY;
    for (int i = X * (length / 16); i < (X + 1) * (length / 16); i += 2) {
        even = x[i] > even ? x[i] : even;
        odd = x[i + 1] > odd ? x[i + 1] : odd;
    }
    even = fmax(even, odd);
    float8 eight = fmax(even.lo, even.hi);
    float4 four = fmax(eight.lo, eight.hi);
    totals[X] = fmax(fmax(four.x, four.y), fmax(four.z, four.w));
}

kernel void sum_of_parts(IN(float) totals, OUT(float) out) {
    float total = 0;
    for (int part = 0; part < PARTS; part++)
        total += totals[part];
    *out = total;
}

kernel void max_of_parts(IN(float) totals, OUT(float) out) {
    float most = totals[0];
    for (int part = 1; part < PARTS; part++)
        most = fmax(most, totals[part]);
    *out = most;
}

kernel void scan16(int length, IN(float) totals, IN(float16) x, OUT(float16) out) {
    float before = 0;
    for (int part = 0; part < X; part++)
        before += totals[part];
    for (int i = X * (length / 16); i < (X + 1) * (length / 16); i++) {
        float16 v = x[i];
        v += (float16)(0.0f, v.s012, v.s3456, v.s789abcde);
        v += (float16)((float2)0, v.s01, v.s2345, v.s6789abcd);
        v += (float16)((float4)0, v.s0123, v.s456789ab);
        v += (float16)((float8)0, v.lo);
        out[i] = before + v;
        before += v.sf;
    }
}

// Matrices, which are square.

kernel void matmul(IN(float) a, IN(float) b, OUT(float) out) {
    float total = 0;
    for (int k = 0; k < ROWS; k++)
        total += a[Y * ROWS + k] * b[k * COLUMNS + X];
    out[Y * COLUMNS + X] = total;
}

kernel void matmul16(IN(float) a, IN(float16) b, OUT(float16) out) {
    float16 total = 0;
    for (int k = 0; k < ROWS; k++)
        total += a[Y * ROWS + k] * b[k * COLUMNS + X];
    out[Y * COLUMNS + X] = total;
}

// An item has 16 columns. It keeps a panel of `b` in cache, and TILE / 4 rows of sums in registers.
kernel void matmul_tiled16(IN(float) a, IN(float16) b, OUT(float16) out) {
    local float16 panel[DEPTH];
    int n = 16 * COLUMNS;
    for (int start = 0; start < n; start += DEPTH) {
        int depth = min(DEPTH, n - start);
        for (int k = 0; k < depth; k++)
            panel[k] = b[(start + k) * COLUMNS + X];
        for (int top = 0; top < n; top += TILE / 4) {
            float16 totals[TILE / 4];
            #pragma unroll
            for (int r = 0; r < TILE / 4; r++)
                totals[r] = start ? out[(top + r) * COLUMNS + X] : 0;
            global const float *rows = a + top * n + start;
            for (long k = 0; k < depth; k++) {
                #pragma unroll
                for (int r = 0; r < TILE / 4; r++)
                    totals[r] += rows[(long)r * n + k] * panel[k];
            }
            #pragma unroll
            for (int r = 0; r < TILE / 4; r++)
                out[(top + r) * COLUMNS + X] = totals[r];
        }
    }
}

kernel void transpose(IN(float) a, OUT(float) out) {
    out[X * ROWS + Y] = a[Y * COLUMNS + X];
}

kernel void transpose_shared(IN(float) a, OUT(float) out) {
    local float tile[TILE][TILE + 1];
    int x = get_local_id(0), y = get_local_id(1);
    int left = get_group_id(0) * TILE, top = get_group_id(1) * TILE;
    tile[y][x] = a[(top + y) * COLUMNS + left + x];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[(left + y) * ROWS + top + x] = tile[x][y];
}

// Four rounds of dealing out odd and even lanes turn a tile of 16 rows.
kernel void transpose16(IN(float16) a, OUT(float16) out) {
    float16 rows[16], dealt[16];
    #pragma unroll
    for (int r = 0; r < 16; r++)
        rows[r] = a[(16 * Y + r) * COLUMNS + X];
    #pragma unroll
    for (int round = 0; round < 4; round++) {
        #pragma unroll
        for (int r = 0; r < 8; r++) {
            dealt[r] = (float16)(rows[2 * r].even, rows[2 * r + 1].even);
            dealt[r + 8] = (float16)(rows[2 * r].odd, rows[2 * r + 1].odd);
        }
        #pragma unroll
        for (int r = 0; r < 16; r++)
            rows[r] = dealt[r];
    }
    #pragma unroll
    for (int r = 0; r < 16; r++)
        out[(16 * X + r) * ROWS + Y] = rows[r];
}

// Images, which are square.

float convolved(IN(float) image, IN(float) weights, int n, int x, int y) {
    float total = 0;
    #pragma unroll
    for (int j = 0; j < WIDTH; j++) {
        int row = clamp(y + j - RADIUS, 0, n - 1);
        #pragma unroll
        for (int i = 0; i < WIDTH; i++)
            total += weights[j * WIDTH + i] * image[row * n + clamp(x + i - RADIUS, 0, n - 1)];
    }
    return total;
}

kernel void conv2d(IN(float) image, IN(float) weights, OUT(float) out) {
    out[Y * COLUMNS + X] = convolved(image, weights, COLUMNS, X, Y);
}

// An item for each row. The last vector overlaps the one before, and the edges are done one by one.
kernel void conv2d16(IN(float) image, IN(float) weights, OUT(float) out) {
    int n = get_global_size(0), y = X;
    for (int start = RADIUS; start < n - RADIUS; start += 16) {
        int x = min(start, n - RADIUS - 16);
        float16 total = 0;
        #pragma unroll
        for (int j = 0; j < WIDTH; j++) {
            global const float *row = image + clamp(y + j - RADIUS, 0, n - 1) * n + x - RADIUS;
            #pragma unroll
            for (int i = 0; i < WIDTH; i++)
                total += weights[j * WIDTH + i] * vload16(0, row + i);
        }
        vstore16(total, 0, out + y * n + x);
    }
    for (int x = 0; x < RADIUS; x++) {
        out[y * n + x] = convolved(image, weights, n, x, y);
        out[y * n + n - 1 - x] = convolved(image, weights, n, n - 1 - x, y);
    }
}

kernel void stencil(IN(float) a, OUT(float) out) {
    size_t x = get_global_id(0), y = get_global_id(1), n = get_global_size(0), i = y * n + x;
    if (0 < y && y < n - 1 && 0 < x && x < n - 1)
        out[i] = 0.2f * (a[i] + a[i - n] + a[i + n] + a[i - 1] + a[i + 1]);
}

kernel void stencil_by_rows(IN(float) a, OUT(float) out) {
    size_t y = get_global_id(0), n = get_global_size(0);
    if (0 < y && y < n - 1)
        for (size_t i = y * n + 1; i < y * n + n - 1; i++)
            out[i] = 0.2f * (a[i] + a[i - n] + a[i + n] + a[i - 1] + a[i + 1]);
}

// Arithmetic.

kernel void mandelbrot(float left, float top, float pixel, OUT(int) out) {
    float c_re = left + X * pixel, c_im = top + Y * pixel, re = 0, im = 0;
    int steps = 0;
    for (; steps < STEPS && re * re + im * im <= 4; steps++) {
        float next_re = re * re - im * im + c_re;
        im = 2 * re * im + c_im;
        re = next_re;
    }
    out[Y * COLUMNS + X] = steps;
}

kernel void mandelbrot16(float left, float top, float pixel, OUT(int16) out) {
    float16 c_re = left + convert_float16(16 * X + EACH_LANE) * pixel, re = 0, im = 0;
    float c_im = top + Y * pixel;
    int16 steps = 0, inside = -1;
    for (int step = 0; step < STEPS; step++) {
        inside &= re * re + im * im <= 4;
        if (step % 4 == 0 && !any(inside))
            break;
        float16 next_re = re * re - im * im + c_re;
        im = 2 * re * im + c_im;
        re = next_re;
        steps -= inside;
    }
    out[Y * COLUMNS + X] = steps;
}

#define N_BODY(name, real, lanes)                                                          \
    kernel void name(IN(float) x, IN(float) y, IN(float) z, IN(float) mass, OUT(real) out) { \
        real xi = ((global const real *)x)[X], yi = ((global const real *)y)[X];           \
        real zi = ((global const real *)z)[X], ax = 0, ay = 0, az = 0;                     \
        for (int j = 0; j < lanes * COLUMNS; j++) {                                        \
            real dx = x[j] - xi, dy = y[j] - yi, dz = z[j] - zi;                           \
            real squared = dx * dx + dy * dy + dz * dz + SOFTENING;                        \
            real pull = mass[j] / (squared * sqrt(squared));                               \
            ax += dx * pull;                                                               \
            ay += dy * pull;                                                               \
            az += dz * pull;                                                               \
        }                                                                                  \
        out[X] = ax;                                                                       \
        out[COLUMNS + X] = ay;                                                             \
        out[2 * COLUMNS + X] = az;                                                         \
    }

N_BODY(n_body, float, 1)
N_BODY(n_body16, float16, 16)

#define BLACK_SCHOLES(name, real)                                                          \
    real name##_cdf(real d) {                                                              \
        real k = 1 / (1 + P * fabs(d));                                                    \
        real series = k * (B1 + k * (B2 + k * (B3 + k * (B4 + k * B5))));                  \
        real tail = PEAK_DENSITY * exp(-0.5f * d * d) * series;                            \
        return d > 0 ? 1 - tail : tail;                                                    \
    }                                                                                      \
    kernel void name(float rate, float volatility, IN(real) spot, IN(real) strike,         \
                     IN(real) years, OUT(real) call, OUT(real) put) {                      \
        size_t i = get_global_id(0);                                                       \
        real s = spot[i], x = strike[i], t = years[i], spread = volatility * sqrt(t);      \
        real d1 = (log(s / x) + (rate + 0.5f * volatility * volatility) * t) / spread;     \
        real n1 = name##_cdf(d1), n2 = name##_cdf(d1 - spread);                            \
        real discounted = x * exp(-rate * t);                                              \
        call[i] = s * n1 - discounted * n2;                                                \
        put[i] = discounted * (1 - n2) - s * (1 - n1);                                     \
    }

BLACK_SCHOLES(black_scholes, float)
BLACK_SCHOLES(black_scholes16, float16)

// Scattered memory.

kernel void histogram(int length, IN(uchar) values, global int *bins) {
    int counts[BINS] = {0};
    global const uchar *own = values + X * length;
    #pragma unroll 4
    for (int i = 0; i < length; i++)
        counts[own[i]]++;
    for (int b = 0; b < BINS; b++)
        atomic_add(bins + b, counts[b]);
}

kernel void gather(IN(float) x, IN(int) index, OUT(float) out) {
    size_t i = get_global_id(0);
    out[i] = x[index[i]];
}

kernel void scatter(IN(float) x, IN(int) index, OUT(float) out) {
    size_t i = get_global_id(0);
    out[index[i]] = x[i];
}

// Sorts. The bitonic one counts keys, and keeps them in vectors of 16.

void exchange(global int16 *keys, int first, int count, int gap, int run) {
    bool rises = (first & run) == 0;
    for (int i = first / 16; i < (first + count) / 16; i++) {
        int16 a = keys[i], b = keys[i + gap / 16];
        keys[i] = rises ? min(a, b) : max(a, b);
        keys[i + gap / 16] = rises ? max(a, b) : min(a, b);
    }
}

int16 exchanged(int16 own, int16 other, int16 falls, int gap) {
    return falls == ((EACH_LANE & gap) != 0) ? min(own, other) : max(own, other);
}

kernel void bitonic_near(global int16 *keys, int chunk, int first, int last) {
    int start = X * chunk;
    for (int run = first; run <= last; run *= 2) {
        for (int gap = min(run, chunk) / 2; gap >= 16; gap /= 2)
            for (int group = start; group < start + chunk; group += 2 * gap)
                exchange(keys, group, gap, gap, run);
        for (int i = start / 16; i < (start + chunk) / 16; i++) {
            int16 v = keys[i], falls = ((16 * i + EACH_LANE) & run) != 0;
            if (run > 8)
                v = exchanged(v, v.s89abcdef01234567, falls, 8);
            if (run > 4)
                v = exchanged(v, v.s45670123cdef89ab, falls, 4);
            if (run > 2)
                v = exchanged(v, v.s23016745ab89efcd, falls, 2);
            keys[i] = exchanged(v, v.s1032547698badcfe, falls, 1);
        }
    }
}

kernel void bitonic_far(global int16 *keys, int chunk, int run, int gap) {
    int pair = X * chunk;
    exchange(keys, 2 * pair - pair % gap, chunk, gap, run);
}

#define DIGIT(key) (((key) >> shift ^ flip) & (DIGITS - 1))

kernel void radix_count(int length, OUT(int) counts, IN(int) keys, int shift, int flip) {
    int own[DIGITS] = {0};
    for (int i = X * length; i < (X + 1) * length; i++)
        own[DIGIT(keys[i])]++;
    for (int digit = 0; digit < DIGITS; digit++)
        counts[digit * PARTS + X] = own[digit];
}

kernel void radix_move(int length, IN(int) counts, IN(int) keys, OUT(int) out, int shift, int flip) {
    int places[DIGITS], total = 0;
    for (int i = 0; i < DIGITS * PARTS; i++) {
        if (i % PARTS == X)
            places[i / PARTS] = total;
        total += counts[i];
    }
    for (int i = X * length; i < (X + 1) * length; i++)
        out[places[DIGIT(keys[i])]++] = keys[i];
}

// Layouts.

typedef struct {
    float x, y, z, vx, vy, vz, mass, charge;
} Particle;

kernel void energy_of_records(IN(Particle) particles, OUT(float) out) {
    size_t i = get_global_id(0);
    Particle p = particles[i];
    out[i] = 0.5f * p.mass * (p.vx * p.vx + p.vy * p.vy + p.vz * p.vz);
}

kernel void energy_of_columns(IN(float) p, OUT(float) out) {
    size_t i = get_global_id(0), n = get_global_size(0);
    float vx = p[VX * n + i], vy = p[VY * n + i], vz = p[VZ * n + i];
    out[i] = 0.5f * p[MASS * n + i] * (vx * vx + vy * vy + vz * vz);
}
