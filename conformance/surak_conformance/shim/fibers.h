// A grid of GPU threads, run as fibers on one thread of the host. It includes no header, so that a
// kernel compiles quickly and can reach nothing that its language lacks.
#pragma once

namespace shim {

constexpr unsigned most_arguments = 512;

struct Span {
  char* start;
  unsigned long size;
};

// Python fills this in.
struct Launch {
  unsigned grid[3], block[3];
  unsigned lanes;  // in a wave
  unsigned count;  // of the arguments
  Span shared;  // with no start, it is the code's own `thread_local` variables
  Span arguments[most_arguments];
  char failure[512];
};

struct Thread {
  unsigned number, block[3];
};

// What each lane of a wave brought to a meeting, and a bit for each that came.
struct Meeting {
  const unsigned* values;
  unsigned long present;
};

const Launch& launch();
const Thread& self();

// The place of a thread's number along an axis of its block, with x fastest.
unsigned position(unsigned number, unsigned axis);

// Each waits for threads that must come to the same place in the code.
void meet_block(const void* place);
Meeting meet_lanes(const void* place, unsigned value);

unsigned value_of(Meeting, unsigned lane);
unsigned long holding(Meeting);

// Checks an atomic's address, and now and then lets other threads run first.
void before_atomic(const volatile void* element, unsigned long size);

// Ends the launch.
[[noreturn]] __attribute__((format(printf, 1, 2))) void fail(const char* format, ...);

// Becomes a pointer of any type.
struct Pointer {
  char* start;
  template <typename T> operator T*() const { return (T*)start; }
};

// Calls the kernel. It is written for each kernel, after its text.
void enter();

}  // namespace shim
