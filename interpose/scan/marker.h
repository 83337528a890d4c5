// Marks the recorded blocks that can be reached from some memory. It is conservative: any word that
// holds an address inside a block reaches it. Needs the other threads stopped.
#pragma once

#include "interpose/scan/candidates.h"
#include "interpose/stack/runtime_access.h"
#include "interpose/sys/guarded_reader.h"

namespace leakline {

class Marker {
 public:
  Marker(const Candidates& candidates, AddressSpace& space, sys::GuardedReader& reader)
      : candidates_(candidates),
        space_(space),
        reader_(reader),
        pending_(candidates.all().size()) {}

  [[nodiscard]] bool ok() const { return pending_.ok(); }

  [[gnu::always_inline]] void reach(uintptr_t address, bool from_allocator = false) {
    Candidate* block = candidates_.find(address);
    if (block == nullptr || block->reached) return;
    if (from_allocator && is_next_chunk(*block, address)) return;
    block->reached = true;
    pending_.push(block);
  }

  void scan(Span span, bool from_allocator = false) {
    reader_.for_each_piece({round_up(span.begin, sizeof(uintptr_t)), span.end}, [&](Span copy) {
      for (uintptr_t at = copy.begin; at + sizeof at <= copy.end; at += sizeof at) {
        const uintptr_t word = peek(at);
        if (word != 0)
          reach(word == disguise_.marker ? disguise_.decode(at, copy) : word, from_allocator);
      }
    });
  }

  // Recorded blocks are no roots, wherever they lie.
  void scan_around_blocks(Span span, bool from_allocator) {
    const auto blocks = candidates_.all();
    auto next = candidates_.first_after(span.begin);
    if (next != blocks.begin()) span.begin = std::max(span.begin, (next - 1)->span.end);
    for (; next != blocks.end() && next->span.begin < span.end; span.begin = (next++)->span.end)
      scan({span.begin, next->span.begin}, from_allocator);
    scan(span, from_allocator);
  }

  // Marks all that the newly marked blocks lead to, and calls visit(block) on each of both.
  template <class Visit>
  void follow(Visit visit) {
    while (!pending_.items().empty()) {
      Candidate& block = *pending_.pop();
      visit(block);
      space_.for_each_written(block.span, [&](Span part) { scan(part); });
    }
  }

 private:
  // A glibc chunk's header overlaps the last word of the block before it, and the allocator's lists
  // point at headers.
  static bool is_next_chunk(const Candidate& block, uintptr_t address) {
    const uintptr_t chunk =
        std::max<uintptr_t>(round_up(block.span.end - block.span.begin + 8, 16), 32);
    return address == block.span.begin + chunk - 16;
  }

  const Candidates& candidates_;
  AddressSpace& space_;
  sys::GuardedReader& reader_;
  Scratch<Candidate*> pending_;
  stack::Disguise disguise_ = stack::runtime_disguise();
};

}  // namespace leakline
