// The functions that the shim's metal_stdlib declares. Where the specification leaves a choice,
// they make an awkward one.
#include "fibers.h"

#define __METAL_VERSION__ 320
#include "metal_stdlib"
#undef volatile

#define CALLER __builtin_return_address(0)

namespace metal {

float fabs(float x) { return __builtin_fabsf(x); }
float floor(float x) { return __builtin_floorf(x); }
float ceil(float x) { return __builtin_ceilf(x); }
float trunc(float x) { return __builtin_truncf(x); }
float rint(float x) { return __builtin_rintf(x); }
float copysign(float x, float y) { return __builtin_copysignf(x, y); }
float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
float precise::sqrt(float x) { return __builtin_sqrtf(x); }

uint clz(uint x) { return x ? __builtin_clz(x) : 32; }
int clz(int x) { return clz(uint(x)); }
uint popcount(uint x) { return __builtin_popcount(x); }
int popcount(int x) { return popcount(uint(x)); }
int mulhi(int x, int y) { return long(x) * y >> 32; }
uint mulhi(uint x, uint y) { return ulong(x) * y >> 32; }

void threadgroup_barrier(mem_flags) { shim::meet_block(CALLER); }
void simdgroup_barrier(mem_flags) { shim::meet_lanes(CALLER, 0); }
void atomic_thread_fence(mem_flags, fence_order, thread_scope) {}

uint simd_shuffle(uint data, ushort simd_lane_id) {
  return shim::value_of(shim::meet_lanes(CALLER, data), simd_lane_id);
}

bool simd_any(bool holds) { return shim::holding(shim::meet_lanes(CALLER, holds)); }
bool simd_all(bool holds) { return !shim::holding(shim::meet_lanes(CALLER, !holds)); }

// The bits beyond a SIMD-group's width are undefined.
simd_vote simd_ballot(bool holds) {
  return simd_vote(shim::holding(shim::meet_lanes(CALLER, holds)) | ~0ul << 32);
}

template <typename T> static T& element(const volatile void* object) {
  shim::before_atomic(object, sizeof(T));
  return *(T*)object;
}

// Every third exchange that could succeed fails instead, as a weak one may.
template <typename T> static bool exchange(T& held, T* expected, T wanted) {
  static uint chances;
  if (held == *expected && chances++ % 3) {
    held = wanted;
    return true;
  }
  *expected = held;
  return false;
}

#define UPDATE(T, name, result)                                                  \
  T atomic_##name##_explicit(volatile atomic_##T* object, T x, memory_order) {   \
    T &held = element<T>(object), old = held;                                    \
    held = result;                                                               \
    return old;                                                                  \
  }

#define ATOMICS(T)                                                                             \
  T atomic_load_explicit(const volatile atomic_##T* object, memory_order) {                    \
    return element<T>(object);                                                                 \
  }                                                                                            \
  void atomic_store_explicit(volatile atomic_##T* object, T x, memory_order) {                 \
    element<T>(object) = x;                                                                    \
  }                                                                                            \
  bool atomic_compare_exchange_weak_explicit(volatile atomic_##T* object, T* expected, T x,    \
                                             memory_order, memory_order) {                     \
    return exchange(element<T>(object), expected, x);                                          \
  }                                                                                            \
  UPDATE(T, exchange, x)                                                                       \
  UPDATE(T, fetch_add, uint(old) + uint(x))                                                    \
  UPDATE(T, fetch_min, x < old ? x : old)                                                      \
  UPDATE(T, fetch_max, x > old ? x : old)                                                      \
  UPDATE(T, fetch_and, old & x)                                                                \
  UPDATE(T, fetch_or, old | x)                                                                 \
  UPDATE(T, fetch_xor, old ^ x)

ATOMICS(int) ATOMICS(uint)

}  // namespace metal
