// Blocks run one after another, and a block's threads take turns. Whatever the languages leave
// undefined ends the launch with a message: a missed barrier, a stray access, or a finding of the
// undefined-behaviour sanitiser.
#include "fibers.h"

#include <link.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

namespace shim {
namespace {

constexpr unsigned most_threads = 1024;
constexpr unsigned subgroup = 32;  // lanes that must stay together, even in a wider wave
constexpr unsigned long stack_bytes = 1 << 20;
constexpr unsigned atomics_in_a_turn = 7;
constexpr int rubbish = 0xA5;

enum class State { ready, at_barrier, with_lanes, ended };

struct Fiber {
  Thread thread;
  State state;
  const void* place;
  unsigned brought;
  unsigned long present;
  jmp_buf resume;
};

Launch* current;
unsigned threads, atomics;
char* stacks;
Fiber fibers[most_threads];
Fiber* running;
unsigned values[most_threads];

// swapcontext makes a system call, so it only starts a fiber, and jumps switch between them.
jmp_buf scheduler, ending;

void pause(State state, const void* place) {
  running->state = state;
  running->place = place;
  if (!_setjmp(running->resume)) _longjmp(scheduler, 1);
}

void live() {
  for (;;) {
    pause(State::ended, nullptr);
    enter();
  }
}

void start(unsigned number) {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = stacks + number * stack_bytes;
  context.uc_stack.ss_size = stack_bytes;
  context.uc_link = nullptr;
  makecontext(&context, live, 0);
  running = &fibers[number];
  if (!_setjmp(scheduler)) setcontext(&context);
}

__attribute__((noinline)) void resume(Fiber& fiber) {
  running = &fiber;
  if (!_setjmp(scheduler)) _longjmp(fiber.resume, 1);
}

bool are_together(unsigned first, unsigned end, State state, const void* place) {
  for (unsigned k = first; k < end && k < threads; k++) {
    if (fibers[k].state != state || fibers[k].place != place) return false;
  }
  return true;
}

// A subgroup goes on once all of it has come, and takes any other of its wave that is there too.
bool release_lanes(unsigned wave) {
  const void* place = nullptr;
  unsigned long present = 0;
  for (unsigned first = wave; first < wave + current->lanes && first < threads; first += subgroup) {
    const void* wanted = place ? place : fibers[first].place;
    if (!are_together(first, first + subgroup, State::with_lanes, wanted)) continue;
    place = wanted;
    for (unsigned k = first; k < first + subgroup && k < threads; k++) present |= 1ul << (k - wave);
  }
  for (unsigned lane = 0; lane < current->lanes; lane++) {
    if (!(present >> lane & 1)) continue;
    Fiber& fiber = fibers[wave + lane];
    values[wave + lane] = fiber.brought;
    fiber.present = present;
    fiber.state = State::ready;
  }
  return present;
}

bool release_block() {
  if (!are_together(0, threads, State::at_barrier, fibers[0].place)) return false;
  for (unsigned k = 0; k < threads; k++) fibers[k].state = State::ready;
  return true;
}

void check_all_ended() {
  for (running = fibers; running < fibers + threads; running++) {
    if (running->state == State::with_lanes) fail("some lanes miss a subgroup operation");
  }
  for (running = fibers; running < fibers + threads; running++) {
    if (running->state == State::at_barrier) fail("some threads miss a barrier");
  }
}

// Odd blocks take their turns backwards, so that no kernel is right by the luck of one order.
void run_block(unsigned x, unsigned y, unsigned z) {
  memset(current->shared.start, rubbish, current->shared.size);
  for (unsigned k = 0; k < threads; k++) {
    fibers[k].thread = {k, {x, y, z}};
    fibers[k].state = State::ready;
  }
  for (bool moved = true; moved;) {
    moved = false;
    for (unsigned k = 0; k < threads; k++) {
      Fiber& fiber = fibers[x % 2 ? threads - 1 - k : k];
      if (fiber.state != State::ready) continue;
      resume(fiber);
      moved |= fiber.state == State::ready;
    }
    for (unsigned wave = 0; wave < threads; wave += current->lanes) moved |= release_lanes(wave);
    moved |= release_block();
  }
  check_all_ended();
}

__attribute__((noinline)) void run_grid() {
  for (unsigned k = 0; k < threads; k++) start(k);
  for (unsigned z = 0; z < current->grid[2]; z++) {
    for (unsigned y = 0; y < current->grid[1]; y++) {
      for (unsigned x = 0; x < current->grid[0]; x++) run_block(x, y, z);
    }
  }
}

bool holds(Span span, unsigned long address, unsigned long size) {
  unsigned long offset = address - (unsigned long)span.start;
  return offset < span.size && size <= span.size - offset;
}

void check_access(unsigned long address, unsigned long size) {
  Span stack = {stacks + running->thread.number * stack_bytes, stack_bytes};
  if (holds(stack, address, size) || holds(current->shared, address, size)) return;
  for (unsigned k = 0; k < current->count; k++) {
    if (holds(current->arguments[k], address, size)) return;
  }
  fail("an access of %lu bytes is outside all of the kernel's memory", size);
}

// Using this variable makes the library's thread-local memory exist.
thread_local volatile char landmark;

int find_thread_locals(dl_phdr_info* library, size_t, void*) {
  for (unsigned k = 0; k < library->dlpi_phnum; k++) {
    Span span = {(char*)library->dlpi_tls_data, library->dlpi_phdr[k].p_memsz};
    if (library->dlpi_phdr[k].p_type == PT_TLS && holds(span, (unsigned long)&landmark, 1)) {
      current->shared = span;
    }
  }
  return 0;
}

}  // namespace

const Launch& launch() { return *current; }
const Thread& self() { return running->thread; }

unsigned position(unsigned number, unsigned axis) {
  for (unsigned faster = 0; faster < axis; faster++) number /= current->block[faster];
  return number % current->block[axis];
}

void meet_block(const void* place) { pause(State::at_barrier, place); }

Meeting meet_lanes(const void* place, unsigned value) {
  running->brought = value;
  pause(State::with_lanes, place);
  return {values + self().number / current->lanes * current->lanes, running->present};
}

unsigned value_of(Meeting meeting, unsigned lane) {
  if (lane >= current->lanes || !(meeting.present >> lane & 1)) fail("lane %u is not active", lane);
  return meeting.values[lane];
}

unsigned long holding(Meeting meeting) {
  unsigned long bits = 0;
  for (unsigned lane = 0; lane < current->lanes; lane++) {
    if (meeting.present >> lane & 1 && meeting.values[lane]) bits |= 1ul << lane;
  }
  return bits;
}

void before_atomic(const volatile void* element, unsigned long size) {
  check_access((unsigned long)element, size);
  if ((unsigned long)element % size) fail("an atomic is misaligned");
  if (++atomics % atomics_in_a_turn == 0) pause(State::ready, nullptr);
}

void fail(const char* format, ...) {
  char what[400];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(what, sizeof what, format, arguments);
  va_end(arguments);
  const Thread& who = self();
  snprintf(current->failure, sizeof current->failure, "%s, in thread %u of block (%u, %u, %u)",
           what, who.number, who.block[0], who.block[1], who.block[2]);
  _longjmp(ending, 1);
}

// One launch at a time. It leaves `failure` empty if all went well.
extern "C" __attribute__((visibility("default"))) void shim_run(Launch* asked) {
  current = asked;
  threads = asked->block[0] * asked->block[1] * asked->block[2];
  atomics = 0;
  landmark = 0;
  if (!asked->shared.start) dl_iterate_phdr(find_thread_locals, nullptr);
  stacks = (char*)mmap(nullptr, threads * stack_bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (stacks == MAP_FAILED) {
    strcpy(asked->failure, "the host has no memory for the threads' stacks");
    return;
  }
  if (!_setjmp(ending)) run_grid();
  munmap(stacks, threads * stack_bytes);
}

// What the compiler's sanitisers call. Their own libraries would end the whole process.

#define ACCESS(size)                                                                         \
  extern "C" void __asan_load##size##_noabort(unsigned long at) { check_access(at, size); } \
  extern "C" void __asan_store##size##_noabort(unsigned long at) { check_access(at, size); }

ACCESS(1) ACCESS(2) ACCESS(4) ACCESS(8) ACCESS(16)
extern "C" void __asan_loadN_noabort(unsigned long at, unsigned long n) { check_access(at, n); }
extern "C" void __asan_storeN_noabort(unsigned long at, unsigned long n) { check_access(at, n); }
extern "C" void __asan_handle_no_return() {}

struct Source {
  const char* file;
  unsigned line;
};

#define UNDEFINED(handler, what)                                            \
  extern "C" void __ubsan_handle_##handler(const Source* at) {              \
    fail("undefined behaviour at %s:%u: %s", at->file, at->line, what);     \
  }

UNDEFINED(add_overflow_abort, "a signed sum overflows")
UNDEFINED(sub_overflow_abort, "a signed difference overflows")
UNDEFINED(mul_overflow_abort, "a signed product overflows")
UNDEFINED(negate_overflow_abort, "a negation overflows")
UNDEFINED(divrem_overflow_abort, "a division is by zero, or overflows")
UNDEFINED(shift_out_of_bounds_abort, "a shift is out of range")
UNDEFINED(float_cast_overflow_abort, "a float does not fit the integer that it is cast to")
UNDEFINED(out_of_bounds_abort, "an index is outside its array")
UNDEFINED(type_mismatch_v1_abort, "a pointer is null or misaligned")
UNDEFINED(pointer_overflow_abort, "a pointer wraps")
UNDEFINED(load_invalid_value_abort, "a bool is neither true nor false")
UNDEFINED(invalid_builtin_abort, "a builtin is given zero")
UNDEFINED(missing_return, "a function returns no value")
UNDEFINED(builtin_unreachable, "unreachable code is reached")

}  // namespace shim
