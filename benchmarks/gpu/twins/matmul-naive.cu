KERNEL twin(const float *__restrict__ a, const float *__restrict__ b, float *__restrict__ out,
            int rows, int inner, int /* b's rows */, int columns) {
    int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    if (row >= rows || column >= columns)
        return;
    float total = 0.0f;
    for (int k = 0; k < inner; k++)
        total += a[row * inner + k] * b[k * columns + column];
    out[row * columns + column] = total;
}
