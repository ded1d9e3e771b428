KERNEL twin(const float *__restrict__ x, float *__restrict__ out, int n) {
    __shared__ float tile[BLOCK];
    int t = threadIdx.x, i = blockIdx.x * BLOCK + t;
    tile[t] = i < n ? x[i] : 0.0f;
    __syncthreads();
    #pragma unroll
    for (int step = BLOCK / 2; step > 0; step >>= 1) {
        if (t < step)
            tile[t] += tile[t + step];
        __syncthreads();
    }
    if (t == 0)
        out[blockIdx.x] = tile[0];
}
