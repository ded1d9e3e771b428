KERNEL twin(const unsigned char *__restrict__ values, int *__restrict__ bins, int n) {
    __shared__ int counts[BINS];
    for (int b = threadIdx.x; b < BINS; b += BLOCK)
        counts[b] = 0;
    __syncthreads();
    for (int i = blockIdx.x * BLOCK + threadIdx.x; i < n; i += gridDim.x * BLOCK)
        atomicAdd(&counts[values[i]], 1);
    __syncthreads();
    for (int b = threadIdx.x; b < BINS; b += BLOCK)
        atomicAdd(&bins[b], counts[b]);
}
