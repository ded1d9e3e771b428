KERNEL twin(const double *__restrict__ x, double *__restrict__ out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n)
        return;
    double v = x[i], total = 0.0;
    #pragma unroll
    for (int power = 16; power >= 0; power--)
        total = total * v + (power + 1);
    out[i] = total;
}
