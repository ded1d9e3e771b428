KERNEL twin(const float *__restrict__ a, const float *__restrict__ b, float *__restrict__ out,
            int /* a's rows */, int inner, int /* b's rows */, int columns) {
    __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y;
    int column = blockIdx.x * TILE + x, row = blockIdx.y * TILE + y;
    float total = 0.0f;
    for (int start = 0; start < inner; start += TILE) {
        a_tile[y][x] = a[row * inner + start + x];
        b_tile[y][x] = b[(start + y) * columns + column];
        __syncthreads();
        #pragma unroll
        for (int k = 0; k < TILE; k++)
            total += a_tile[y][k] * b_tile[k][x];
        __syncthreads();
    }
    out[row * columns + column] = total;
}
