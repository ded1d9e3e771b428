// A shim, for g++, of the builtins of AMD's Clang that Surak's HIP uses. It is not AMD's compiler.
#pragma once

#include "fibers.h"

#define CALLER __builtin_return_address(0)
// These read the fibers' own state, which is none of the kernel's memory.
#define BUILTIN static __attribute__((no_sanitize("kernel-address")))

#define IDS(name, axis)                                                                          \
  BUILTIN unsigned __builtin_amdgcn_workitem_id_##name() {                                       \
    return shim::position(shim::self().number, axis);                                            \
  }                                                                                              \
  BUILTIN unsigned __builtin_amdgcn_workgroup_id_##name() { return shim::self().block[axis]; }   \
  BUILTIN unsigned short __builtin_amdgcn_workgroup_size_##name() {                              \
    return shim::launch().block[axis];                                                           \
  }
IDS(x, 0) IDS(y, 1) IDS(z, 2)

BUILTIN void __builtin_amdgcn_fence(int, const char*) {}
BUILTIN void __builtin_amdgcn_s_barrier() { shim::meet_block(CALLER); }
BUILTIN void __builtin_amdgcn_wave_barrier() { shim::meet_lanes(CALLER, 0); }

// A bit for each lane of the wave that is below this one.
BUILTIN unsigned long lower_lanes() {
  return (1ul << shim::self().number % shim::launch().lanes) - 1;
}

BUILTIN unsigned __builtin_amdgcn_mbcnt_lo(unsigned mask, unsigned base) {
  return base + __builtin_popcount(mask & lower_lanes());
}

BUILTIN unsigned __builtin_amdgcn_mbcnt_hi(unsigned mask, unsigned base) {
  return base + __builtin_popcount(mask & lower_lanes() >> 32);
}

// Its address counts bytes, four to a lane.
BUILTIN int __builtin_amdgcn_ds_bpermute(int address, int value) {
  return shim::value_of(shim::meet_lanes(CALLER, value), address / 4);
}

BUILTIN unsigned long __builtin_amdgcn_uicmp(unsigned a, unsigned b, int test) {
  if (test != 33) shim::fail("the shim has no comparison %d", test);
  return shim::holding(shim::meet_lanes(CALLER, a != b));
}

enum MemoryScope { __HIP_MEMORY_SCOPE_AGENT };

template <typename T> struct Exactly {
  typedef T Type;
};

// Adding the operand as unsigned makes an integer sum wrap.
template <typename T> static T wrapping(T x) { return x; }
static unsigned wrapping(int x) { return x; }
static unsigned long long wrapping(long long x) { return x; }

#define UPDATE(name, result)                                                            \
  template <typename T>                                                                 \
  static T __hip_atomic_##name(T* element, typename Exactly<T>::Type x, int, MemoryScope) { \
    shim::before_atomic(element, sizeof(T));                                            \
    T old = *element;                                                                   \
    *element = result;                                                                  \
    return old;                                                                         \
  }
UPDATE(exchange, x)
UPDATE(fetch_add, old + wrapping(x))
UPDATE(fetch_min, x < old ? x : old)
UPDATE(fetch_max, x > old ? x : old)
UPDATE(fetch_and, old & x)
UPDATE(fetch_or, old | x)
UPDATE(fetch_xor, old ^ x)

template <typename T>
static bool __hip_atomic_compare_exchange_strong(T* element, T* expected, T wanted, int, int,
                                                 MemoryScope) {
  shim::before_atomic(element, sizeof(T));
  T old = *element;
  bool is_expected = old == *expected;
  *element = is_expected ? wanted : old;
  *expected = old;
  return is_expected;
}

// All fibers are on one thread of the host, so a block shares what is local to that thread.
#define __attribute__(list) FIRST_OF list
#define FIRST_OF(first, ...) ATTRIBUTE_##first
#define ATTRIBUTE_shared thread_local
#define ATTRIBUTE_aligned(bytes) alignas(bytes)
#define ATTRIBUTE_device
#define ATTRIBUTE_global
#define ATTRIBUTE_noinline
#define __asm__(...)
