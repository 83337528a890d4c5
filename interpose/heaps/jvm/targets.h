// Recognises objects by their present address. Hashing or tagging them would change their headers.
// The collector may move an object at any time, so an address is only a hint.
#pragma once

#include "interpose/format/runtime_heaps.h"
#include "interpose/runtimes/jvm/interface.h"

namespace leakline::jvm {

// The sampled objects. Valid when zeroed, for one walk.
class Targets {
 public:
  // Takes either the samples that are counted, or the others.
  void start(Interface<Native> env, bool are_counted);
  void finish();
  // Reads their addresses again, if some time has passed. False if many had moved, as in a
  // compaction, after which a walk cannot tell what it has seen.
  bool follow_moves();
  // The sample's made-up address, the first time that it is asked for. Otherwise 0.
  uint64_t take(Handle object);

 private:
  struct Target {
    Handle object;  // a weak reference of our own, since a sweep may delete the sample's
    uint64_t sample;
    uintptr_t address;
  };

  Interface<Native> env_;
  int64_t read_at_ns_;
  size_t count_;
  std::array<Target, format::kMostObjectSamples> targets_;
  std::array<uint16_t, 4 * format::kMostObjectSamples> by_address_;  // one more than the index
};

// Valid when zeroed. It touches a 64th of the heap's size, and at most 32 MiB.
class SeenObjects {
 public:
  // False if it has been seen.
  bool add(Handle object);
  void clear();

 private:
  alignas(4096) std::array<uint64_t, 1 << 22> bits_;
};

}  // namespace leakline::jvm
