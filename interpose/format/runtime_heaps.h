// What the library shows the command of the JVM's and Julia's own heaps. Like the Guide, which
// points to it, it describes a running process and is no part of a trace.
#pragma once

#include "interpose/format/terms.h"

namespace leakline::format {

// Made-up addresses, in ranges where no process has memory.
constexpr uint64_t address_of_descriptor(uint64_t number) { return uint64_t{1} << 62 | number * 8; }
// The JVM moves its objects, so a sample goes by its serial number.
constexpr uint64_t address_of_java_object(uint64_t serial) {
  return uint64_t{1} << 61 | serial * 16;
}

// One sampled object.
struct ObjectSample {
  enum class State : uint8_t { unused, being_written, uncounted, counted };

  uint64_t address;
  uint64_t handle;  // the JVM's weak reference, or Julia's type tag
  uint64_t bytes;
  Ref cell;
  uint32_t weight;  // how many objects it stands for
  Tick born;
  State state;
  uint8_t interval_log2;  // of the sampling that it has passed
  uint8_t collections;    // that it has outlived, up to a few
  uint8_t mark;           // for the runtime's own use

  [[nodiscard]] Amount amount() const { return {weight, static_cast<int64_t>(weight * bytes)}; }
};
inline constexpr size_t kMostObjectSamples = 8192;
using ObjectSamples = std::array<ObjectSample, kMostObjectSamples>;

// The paths from the JVM's roots to the recorded resources. Each object has only the first path
// that led to it, so they form a tree.
struct JavaPaths {
  // An offset in `names`. The name at 0 is empty.
  using Name = uint32_t;

  enum class Way : uint8_t {
    // Roots, whose label is the class or the function.
    static_fields,
    running_method,
    running_thread,
    global_references,
    // Steps from their parent.
    variable,  // a static field or a local variable
    field,
    item,
    thread_local_value,
  };

  // One object, with the insides of a collection folded into it.
  struct Step {
    uint32_t parent;  // 0 for a root. No step has that index.
    Name label;
    Name type;
    int32_t length;  // -1 if unknown
    uint32_t users;  // the library's count of what still needs this step
    Way way;
    bool is_collection;
  };

  // A sample, a native block, a mapping or a descriptor that is part of a step.
  struct Find {
    uint64_t address;
    uint32_t step;
    uint32_t stands_for;  // more than 1 if it lies under a sample of a long array
    bool is_storage;      // it is the array of a collection
    bool is_garbage;      // only a finalizer or a cleaner leads to it
  };

  uint32_t step_count;
  uint32_t find_count;
  uint32_t name_bytes;
  uint32_t widest_stride;  // of the arrays that were only sampled; 1 if there is none
  bool is_cut_short;
  bool lacks_locals;  // although they were asked for
  std::array<Step, 1 << 18> steps;
  std::array<Find, 1 << 16> finds;
  std::array<char, 1 << 22> names;
};

// The command writes the first three, and waits until `answered` equals `asked`.
struct JavaRequest {
  // Also start from local variables and JNI's global references, which takes a short safepoint.
  uint32_t with_locals;
  uint32_t seeks_native;  // resources other than the JVM's own objects
  uint64_t asked;
  uint64_t answered;
  uint64_t paths;  // the address of a JavaPaths; 0 if the walk could not run
};

// A common type of Julia's has a tag below this in place of its address.
inline constexpr uint64_t kSmallJuliaTags = 1024;
inline constexpr size_t kTextInJuliaSymbol = 24;

// Where a walk of Julia's heap starts.
struct JuliaRoots {
  uint64_t main_module;
  uint64_t base_module;
  uint64_t small_types;                      // jl_small_typeof
  uint64_t frames_in_task;                   // the offset of a task's gcstack
  std::array<uint64_t, 1024> tasks;          // those lately seen, of which some have ended
  std::array<uint64_t, 64> finalizer_lists;  // one for each thread
};

}  // namespace leakline::format
