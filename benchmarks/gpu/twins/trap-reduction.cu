KERNEL twin(const int *__restrict__ x, int *__restrict__ out, int n) {
    __shared__ int tile[BLOCK];
    int t = threadIdx.x, i = blockIdx.x * BLOCK + t;
    tile[t] = i < n ? x[i] : 0;
    __syncthreads();
    #pragma unroll
    for (int step = BLOCK / 2; step > 0; step >>= 1) {
        if (t < step) {
            int a = tile[t], b = tile[t + step], sum = (unsigned)a + b;
            if (((a ^ sum) & (b ^ sum)) < 0)
                __trap();
            tile[t] = sum;
        }
        __syncthreads();
    }
    if (t == 0)
        out[blockIdx.x] = tile[0];
}
