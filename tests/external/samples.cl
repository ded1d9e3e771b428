// Sample kernels. samples.cu has the same ones.
typedef float real;
typedef struct { float mass; int hits; short kind; } Body;

kernel void saxpy(real a, global const float *x, global float *y, int n) {
    int i = get_global_id(0);
    if (i < n) y[i] = a * x[i] + y[i];
}

kernel void scalars(char a, short b, uint c, long d, float e, double f, global double *out) {
    out[0] = a; out[1] = b; out[2] = c; out[3] = d; out[4] = e; out[5] = f;
}

kernel void strike(global Body *bodies) {
    global Body *body = bodies + get_global_id(0);
    body->mass *= 2;
    body->hits += body->kind;
}

kernel void mirror(local int *tile, global int *x, local short *steps) {
    int t = get_local_id(0), last = get_local_size(0) - 1;
    tile[t] = x[get_global_id(0)];
    steps[t] = t;
    barrier(CLK_LOCAL_MEM_FENCE);
    x[get_global_id(0)] = tile[last - t] + steps[last - t];
}

kernel void number(global int *out) {
    int x = get_global_id(0), y = get_global_id(1);
    out[y * get_global_size(0) + x] += 100 * y + x;
}

kernel __attribute__((reqd_work_group_size(4, 1, 1))) void fours(global float4 *x) {
    x[get_global_id(0)] += 1;
}

kernel void shade(float4 colour, read_only image2d_t picture) {}
