// Reads memory that may fault whatever /proc said of it: a guard region, a page under a protection
// key, or a file that another process has just cut short. A system call for each block would be too
// slow, so this borrows SIGSEGV and SIGBUS while it lives. One at a time, with signals blocked.
#pragma once

#include "interpose/sys/callback.h"
#include "interpose/sys/signals.h"

namespace leakline::sys {

class GuardedReader {
 public:
  GuardedReader();
  ~GuardedReader();
  GuardedReader(const GuardedReader&) = delete;
  GuardedReader& operator=(const GuardedReader&) = delete;

  // 0 if it cannot be read.
  static uintptr_t word_at(uintptr_t address) {
    uintptr_t word = 0;
    return leakline_copy(&word, pointer_to(address), sizeof word) == 0 ? word : 0;
  }

  // Calls visit(copy) with a copy of each part of `span` that can be read. A short span stays in
  // one piece, and a long one is cut only at multiples of kPiece.
  template <class Visit>
  void for_each_piece(Span span, Visit visit) {
    while (span.begin < span.end) {
      const size_t bytes = std::min(span.end, (span.begin / kPiece + 2) * kPiece) - span.begin;
      const size_t copied = bytes - leakline_copy(buffer_.data(), pointer_to(span.begin), bytes);
      visit(Span{address_of(buffer_.data()), address_of(buffer_.data()) + copied});
      span.begin =
          copied == bytes ? span.begin + bytes : page_of(span.begin + copied) + arch::kPage;
    }
  }

 private:
  static constexpr size_t kPiece = 16 << 10;  // as large as one of pymalloc's pools

  alignas(64) std::array<char, 2 * kPiece> buffer_;
  uint64_t previous_mask_;
};

}  // namespace leakline::sys
