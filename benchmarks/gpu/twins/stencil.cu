KERNEL twin(const float *__restrict__ a, float *__restrict__ out, int rows, int columns) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (0 < y && y < rows - 1 && 0 < x && x < columns - 1) {
        int i = y * columns + x;
        out[i] = 0.2f * (a[i] + a[i - columns] + a[i + columns] + a[i - 1] + a[i + 1]);
    }
}
