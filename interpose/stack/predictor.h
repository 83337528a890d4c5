// Recognises a native stack without unwinding it. A loop meets its stacks in the same order each
// time, so the guesses are the two stacks that followed the last one, and then the latest with the
// same start. A guess is right if the unwinder's StackWords for it are all in place.
// Lock-free; may run in a signal handler.
#pragma once

#include "interpose/stack/unwinder.h"

namespace leakline::stack {

// The cell that a hash of a whole stack led to.
struct LastSite {
  uint64_t hash;
  format::Ref cell;
};

// Belongs to one thread at a time, and is valid when zeroed.
class StackPredictor {
 public:
  using Id = uint16_t;  // 0 for none

  struct alignas(16) Stack {  // followed by its words' places, as distances from sp in words
    uintptr_t pc;
    uintptr_t sp;
    uint64_t fingerprint;  // of the words' values
    uint64_t hash;         // the unwinder's
    LastSite site;         // for the caller's own use
    std::array<Id, 2> next;
    uint16_t places;
    uint16_t depth;
    bool needs_fp;
    bool was_exception;  // the last to follow was not next[0]
  };

  // Null if the stack has to be walked. Then call learn().
  Stack* predict(const arch::CallSite& start);
  void learn(const Unwinder& unwinder);

  void forget_thread();

 private:
  struct Store;
  using Latest = std::array<Id, 4>;

  // The predictor stays off for this many walks at first, so that a short process never touches its
  // memory, and again whenever its guesses cost more than they save.
  static constexpr uint32_t kRestingWalks = 8192;

  [[nodiscard]] bool is_resting() const { return rested_walks_ < kRestingWalks; }
  [[nodiscard]] Stack& at(Id id) const;
  [[nodiscard]] Id& id_for(uint64_t key) const;
  [[nodiscard]] Latest& latest_from(uintptr_t pc, uintptr_t sp) const;
  Id check(Id guess, const arch::CallSite& start);
  Stack* predict_by_start(const arch::CallSite& start);
  Id add(const Unwinder& unwinder);
  Stack* follow(Id id);
  Stack* link_and_follow(Id previous, Id id);

  Store* store_;
  uint32_t used_units_;
  uint32_t rested_walks_;
  int32_t wasted_checks_;  // less what the right guesses have saved since
  Id last_;
};

}  // namespace leakline::stack
