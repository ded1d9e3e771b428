KERNEL twin(const float *__restrict__ a, const float *__restrict__ weights,
            float *__restrict__ out, int rows, int columns) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows)
        return;
    float total = 0.0f;
    for (int column = 0; column < columns; column++)
        total += a[row * columns + column] * weights[column];
    out[row] = total;
}
