KERNEL twin(const float *__restrict__ a, float *__restrict__ out, int rows, int columns) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (y < rows && x < columns)
        out[x * rows + y] = a[y * columns + x];
}
