KERNEL twin(const unsigned char *__restrict__ values, int *__restrict__ bins, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        atomicAdd(&bins[values[i]], 1);
}
