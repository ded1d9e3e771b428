KERNEL twin(const float *__restrict__ image, const float *__restrict__ weights,
            float *__restrict__ out, int rows, int columns) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (y >= rows || x >= columns)
        return;
    float total = 0.0f;
    #pragma unroll
    for (int j = 0; j < WIDTH; j++) {
        int row = min(max(y + j - RADIUS, 0), rows - 1);
        #pragma unroll
        for (int i = 0; i < WIDTH; i++) {
            int column = min(max(x + i - RADIUS, 0), columns - 1);
            total += weights[j * WIDTH + i] * image[row * columns + column];
        }
    }
    out[y * columns + x] = total;
}
