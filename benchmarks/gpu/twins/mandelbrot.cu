KERNEL twin(float left, float top, float pixel, int *__restrict__ out, int rows, int columns) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (y >= rows || x >= columns)
        return;
    float c_re = left + x * pixel, c_im = top + y * pixel;
    float re = 0.0f, im = 0.0f;
    int steps = 0;
    while (steps < STEPS && re * re + im * im <= 4.0f) {
        float next = re * re - im * im + c_re;
        im = 2.0f * re * im + c_im;
        re = next;
        steps++;
    }
    out[y * columns + x] = steps;
}
