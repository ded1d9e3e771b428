/* Built as libcuda.so.1. NVIDIA's bindings get every call of the driver from this one. */

void *(*fake_lookup)(const char *name);

int cuGetProcAddress_v2(const char *name, void **function, int version, unsigned long long flags,
                        int *found) {
    *function = fake_lookup(name);
    if (found) *found = *function ? 0 : 1;
    return 0;
}
