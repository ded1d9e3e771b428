KERNEL twin(const float *__restrict__ table, const int *__restrict__ index,
            float *__restrict__ out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        out[i] = table[index[i]];
}
