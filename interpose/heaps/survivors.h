// Samples of the objects in a collected heap, which count for their cells once they have outlived a
// collection. Adding is lock-free. The other calls exclude one another.
#pragma once

#include "interpose/format/runtime_heaps.h"
#include "interpose/record/event.h"

namespace leakline::heaps {

using format::ObjectSample;

enum class Fate : uint8_t { untested, survived, died };

// Of no use until start().
class Survivors {
 public:
  // Gets the handle of a sample that is no longer needed.
  using Release = Callback<uint64_t>;

  // False if there is no memory. `capacity` is the heap's maximum size, or 0 if it has none.
  bool start(Pool pool, int64_t capacity);
  [[nodiscard]] bool has_started() const { return samples_.load(kAcquire) != nullptr; }

  // The mean number of bytes from one sample to the next, which is a power of two.
  [[nodiscard]] uint64_t interval() const { return interval_.load(kRelaxed); }
  // Finds the cell of the object that is about to be added, under a frame that names its type.
  [[nodiscard]] Ref cell_for(std::string_view type, const CallSite& caller) const;
  // Call for each sample that was drawn, so that the interval keeps their cost down.
  void charge_for_sample();
  // `sample` has its address, handle, bytes and cell. It was drawn at that interval, and its weight
  // says for how many such draws it stands.
  void add(ObjectSample sample, uint64_t drawn_at, Release release);

  // Settles each sample as judge(sample, fate) says. Only inside exclusively().
  void sweep(Callback<ObjectSample&, Fate&> judge, Release release);
  // Counts the uncounted samples from before that time for which reached(sample, stands_for) sets a
  // number. Only inside exclusively().
  void count_reached(format::Tick before, Callback<const ObjectSample&, uint32_t&> reached);
  // Says that the samples which are left have outlived a collection of the old objects too.
  void note_full_collection() const;
  void note_untested(int64_t bytes) const;

  // Runs the task unless another thread is in one, and says whether it did.
  bool exclusively(Callback<> task);
  // Only inside exclusively().
  void for_each(Callback<ObjectSample&> visit);

 private:
  // How many samples in a row of one cell have outlived their first collections.
  struct Streak {
    Ref cell;
    uint32_t survivors;
  };

  Streak& streak_of(Ref cell) { return streaks_[cell % streaks_.size()]; }
  ObjectSample* claim();
  void discard(Event& event, ObjectSample& sample, Release release);
  void thin(Event& event, Release release);

  std::atomic<format::ObjectSamples*> samples_{};
  Pool pool_{};
  Ref record_{};
  std::atomic<uint32_t> used_{};
  std::atomic<uint32_t> next_{};
  std::atomic<uint64_t> interval_{};
  std::atomic<uint64_t> shortest_interval_{};  // longer than usual while the table is crowded
  std::atomic<int64_t> paid_until_ns_{};
  std::atomic<bool> is_taken_{};
  std::array<Streak, 2039> streaks_{};
};

}  // namespace leakline::heaps
