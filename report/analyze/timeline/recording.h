// All that the verdict on growth reads of a job, as plain series. The corpus stores this.
#pragma once

#include <optional>
#include <vector>

#include "interpose/format/kinds.h"
#include "report/knowledge/frames.h"

namespace leakline {

// One value for each window of a process's life.
using Levels = std::vector<double>;

struct Series {
  Levels floors;     // the least that was held in each window
  double noise = 0;  // the standard deviation of the sampling error at the top; 0 if it is exact
};

// Identifies the function that a loop of the user's runs in: the outermost of a thread or a task.
using LoopKey = uint64_t;
inline constexpr LoopKey kAnyLoop = 0;  // no frame of the user's tells
inline constexpr LoopKey kOtherProcess = 1;

// How much one call path of the user's acquired in each window, kept or not.
struct Activity {
  LoopKey loop = kAnyLoop;
  uint64_t line = 0;
  Work work = Work::none;
  Levels units;
};

// Some stacks of one line that ran equally often, and so may count the steps of a loop.
struct Clock {
  LoopKey loop = kAnyLoop;
  uint64_t line = 0;
  Levels seconds;  // a few moments, and exactly how often one of them had run by then
  Levels runs;
};

// Whose code chose to acquire something.
enum class Author : uint8_t {
  user,            // the user's code was on the stack
  native_library,  // on a thread of its own, or as a mapping for its own use
  python_library,  // on a thread of its own, such as a scheduler's
};

// What one line, or one stack of it, or one library's mappings held of one kind.
struct Line {
  uint64_t key = 0;
  Kind kind = Kind::heap;
  LoopKey loop = kAnyLoop;
  std::optional<size_t> whole;  // for one stack, the index of its line
  Author author = Author::user;
  bool is_inside_fit = false;  // see Work::fits
  bool is_counted_first = false;
  Series count;        // empty if its units do not run out by number
  Series bytes;        // empty if they are only address space
  Levels resident;     // the resident part of `bytes`; empty if that is all of them
  Levels blocks;       // for the heap, in place of `count`
  Levels acquired;     // units so far, which is the line's own clock
  double garbage = 0;  // the most bytes that waited for one run of a cycle collector
};

// One process. Times are seconds since it started.
struct Life {
  double started = 0;  // in the job's seconds
  Levels starts;       // of its windows
  double end = 0;
  double teardown = 0;  // when its runtime began to shut down, or else `end`
  bool is_running = false;
  bool is_worker = false;
  std::vector<Line> lines;
  std::vector<Activity> activities;
  std::vector<Clock> clocks;
  Levels effort;     // so far: its CPU seconds, and a little for each time that it went to sleep
  Series resident;   // its anonymous and shared memory, as the kernel counts it
  Series unused;     // the part of that which the allocator has not handed out
  Levels heap;       // the floor of all its heap blocks
  Levels most_heap;  // and the most that they came to in each window
};

using Recording = std::vector<Life>;

}  // namespace leakline
