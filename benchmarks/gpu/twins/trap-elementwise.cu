KERNEL twin(int a, const int *__restrict__ x, const int *__restrict__ y, int *__restrict__ out,
            int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n)
        return;
    long long product = (long long)a * x[i], sum = product + y[i];
    if (product != (int)product || sum != (int)sum)
        __trap();
    out[i] = (int)sum;
}
