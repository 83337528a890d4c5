// Which of the process's memory the search for lost blocks reads, and which of that holds roots.
// Anything that we cannot place counts as a root, so an error hides a leak and never invents one.
// Needs with_private_descriptors(), a sys::GuardedReader, and the other threads stopped.
#pragma once

#include "interpose/scan/stopped_threads.h"
#include "interpose/sys/callback.h"
#include "interpose/sys/files.h"
#include "interpose/sys/memory.h"

namespace leakline {

// An array with a generous bound, of which only the used pages cost memory.
template <class T>
class Scratch {
 public:
  explicit Scratch(size_t capacity)
      : items_(
            static_cast<T*>(sys::map_region((capacity + 1) * sizeof(T), sys::Lifetime::process))),
        capacity_(items_ == nullptr ? 0 : capacity) {}
  ~Scratch() {
    if (items_ != nullptr) sys::unmap_region(items_);
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  void push(const T& item) {
    size_ < capacity_ ? void(items_[size_++] = item) : void(overflowed_ = true);
  }
  // Only while it is new.
  void fill_with_zeros() { size_ = capacity_; }
  T pop() { return items_[--size_]; }
  [[nodiscard]] std::span<T> items() const { return {items_, size_}; }
  [[nodiscard]] bool ok() const { return items_ != nullptr && !overflowed_; }

 private:
  T* items_;
  size_t capacity_;
  size_t size_ = 0;
  bool overflowed_ = false;
};

class AddressSpace {
 public:
  // `live_sp` is the lowest stack address that the calling thread still uses.
  AddressSpace(const StoppedThreads& others, uintptr_t live_sp);

  [[nodiscard]] bool ok() const { return listed_ && areas_.ok() && dead_.ok(); }

  // Calls visit(span, is_allocators) for the memory that may hold roots. Recorded blocks may lie
  // inside, and are no roots.
  void for_each_root(Callback<Span, bool> visit);

  // Visits the parts of `span` that may have been written.
  void for_each_written(Span span, Callback<Span> visit);

 private:
  struct Area {
    Span span;
    bool anonymous;
    bool writable;
    bool is_main_stack;
    bool has_guard;
    bool is_arena;
    bool is_programs;
  };

  static size_t count_areas();
  void read_areas();
  Area* area_at(uintptr_t address);
  void drop_below(uintptr_t live_sp, uintptr_t descriptor);
  void drop_ended_threads(const StoppedThreads& others);
  void for_each_written_page(const Area& area, Span span, Callback<Span> visit);

  size_t area_count_ = count_areas();
  Scratch<Area> areas_;  // the readable ones, in order
  Scratch<Span> dead_;
  sys::File page_map_{"/proc/thread-self/pagemap"};
  bool listed_ = false;
};

}  // namespace leakline
