KERNEL twin(const long long *__restrict__ x, const long long *__restrict__ y,
            long long *__restrict__ out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n)
        return;
    long long a = x[i], b = y[i], difference = (unsigned long long)a - b;
    if (((a ^ b) & (a ^ difference)) < 0 || difference == 0x7fffffffffffffffLL)
        __trap();
    out[i] = difference + 1;
}
