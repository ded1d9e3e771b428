KERNEL twin(double left, double top, double pixel, int *__restrict__ out, int rows, int columns) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (y >= rows || x >= columns)
        return;
    double re = left + x * pixel, im = top + y * pixel;
    int steps;
    for (steps = 0; steps < STEPS; steps++) {
        if (re * re + im * im > 4.0)
            break;
        double next = re * re - im * im + JULIA_RE;
        im = 2.0 * re * im + JULIA_IM;
        re = next;
    }
    out[y * columns + x] = steps;
}
