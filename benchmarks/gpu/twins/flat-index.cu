KERNEL twin(const float *__restrict__ a, const float *__restrict__ scale,
            const float *__restrict__ bias, float *__restrict__ out, int rows, int columns) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < rows * columns) {
        int row = i / columns, column = i % columns;
        out[i] = a[i] * scale[row] + bias[column];
    }
}
