KERNEL twin(const unsigned char *__restrict__ image, unsigned char level, int gain,
            unsigned char *__restrict__ out, int rows, int columns) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (y < rows && x < columns) {
        int i = y * columns + x;
        unsigned char value = image[i];
        out[i] = value < level ? 0 : min(value + gain, 255);
    }
}
