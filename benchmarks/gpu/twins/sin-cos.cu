KERNEL twin(const float *__restrict__ x, float *__restrict__ out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        out[i] = sinf(x[i]) * cosf(x[i]);
}
