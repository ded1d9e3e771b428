static __device__ __forceinline__ float normal_cdf(float d) {
    const float b1 = B1, b2 = B2, b3 = B3, b4 = B4, b5 = B5;
    float k = 1.0f / (1.0f + float(P) * fabsf(d));
    float series = k * (b1 + k * (b2 + k * (b3 + k * (b4 + k * b5))));
    float tail = float(PEAK_DENSITY) * expf(-0.5f * d * d) * series;
    return d > 0.0f ? 1.0f - tail : tail;
}

KERNEL twin(float rate, float volatility, const float *__restrict__ spot,
            const float *__restrict__ strike, const float *__restrict__ years,
            float *__restrict__ call, float *__restrict__ put, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n)
        return;
    float s = spot[i], x = strike[i], t = years[i];
    float spread = volatility * sqrtf(t);
    float d1 = (logf(s / x) + (rate + 0.5f * volatility * volatility) * t) / spread;
    float n1 = normal_cdf(d1), n2 = normal_cdf(d1 - spread);
    float discounted = x * expf(-rate * t);
    call[i] = s * n1 - discounted * n2;
    put[i] = discounted * (1.0f - n2) - s * (1.0f - n1);
}
