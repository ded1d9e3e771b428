KERNEL twin(const unsigned *__restrict__ keys, unsigned *__restrict__ out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n)
        return;
    unsigned h = keys[i];
    #pragma unroll
    for (int round = 0; round < HASH_ROUNDS; round++) {
        h = (h ^ (h >> 16)) * unsigned(MIX1);
        h = (h ^ (h >> 13)) * unsigned(MIX2);
    }
    out[i] = h ^ (h >> 16);
}
