// Walks the JVM's heap by JNI while the job runs, breadth first, and keeps the paths that lead to a
// recorded resource. Of a long array it reads a sample, and more until that has led to enough.
#pragma once

#include "interpose/heaps/jvm/classes.h"
#include "interpose/heaps/jvm/targets.h"

namespace leakline::jvm {

struct Goal {
  bool with_locals;  // as in format::JavaRequest, and so is the next
  bool seeks_native;
  bool seeks_uncounted;  // samples, in place of those that are counted
};

// Valid when zeroed, for one walk. It is large, and most of its pages stay untouched.
class Walk {
 public:
  using Way = format::JavaPaths::Way;

  void start(Interface<Tool> tool, Interface<Native> env, Goal goal, format::JavaPaths& paths);

  // A root's step lasts until release(). Returns 0 if there is no room.
  uint32_t add_root(Way way, std::string_view label);
  void release(uint32_t step);
  // These two add to a root. The first takes over the local reference.
  void add_variable(uint32_t root, std::string_view name, Handle object);
  void add_number(uint32_t root, std::string_view name, uint64_t number);
  // Takes over both local references.
  void add_thread_local(Handle variable, Handle value);

  // Follows all that has been added.
  void run();
  // Starts again, now also through finalizers and cleaners. What it finds anew is garbage.
  void turn_to_garbage();
  void finish();

  bool goes_on();
  Classes& classes() { return classes_; }

 private:
  // One round of reading of one long array.
  struct Round {
    uint16_t array;  // 0 for none
    uint16_t number;
  };

  struct Visit {
    Handle object;
    const ClassInfo* type;
    uint32_t step;
    Round round;
    uint8_t collection;  // the traits of the collection that it is, or is a part of; else 0
    // For an array: it is read at every `stride`th index from `next`.
    int32_t length;
    int64_t next;
    int64_t stride;
  };

  struct LongArray {
    Visit visit;
    uint32_t stride;  // of what has been read so far
    uint16_t rounds;  // that are complete
    uint32_t finds;   // in the latest round
    bool is_done;
  };

  uint32_t add_step(format::JavaPaths::Step step);
  void add_find(uint64_t address, uint32_t step, Round round, bool is_storage = false);
  void check_number(uint64_t number, const Visit& from);
  void reach(Handle object, const Visit& from, Way way, Name label);
  void enqueue(const Visit& visit);
  void drain();
  void read_fields(const Visit& visit);
  void read_items(Visit visit);
  void read_numbers(const Visit& visit);
  void read_next_round(uint16_t index);
  [[nodiscard]] uint32_t scale_of(Round round) const;

  Interface<Native> env_;
  Goal goal_;
  format::JavaPaths* paths_;
  int64_t cpu_deadline_ns_;
  uint64_t work_;
  bool seeks_garbage_;
  uint32_t free_step_;  // the head of a list through `parent`
  size_t head_;
  size_t tail_;
  size_t array_count_;
  size_t thread_local_count_;
  Classes classes_;
  Targets targets_;
  SeenObjects seen_;
  // Together these stay under the 65,536 local references that JNI grants.
  std::array<Visit, 1 << 15> queue_;
  std::array<LongArray, 2048> arrays_;
  std::array<std::pair<Handle, Handle>, 2048> thread_locals_;
  std::array<Round, std::tuple_size_v<decltype(format::JavaPaths::finds)>> rounds_of_finds_;
};

}  // namespace leakline::jvm
