#include "interpose/lifecycle/lost.h"

#include "interpose/lifecycle/address_space.h"
#include "interpose/lifecycle/candidates.h"
#include "interpose/resources/blocks.h"
#include "interpose/resources/event.h"
#include "interpose/resources/threads.h"
#include "interpose/sys/side_stack.h"

namespace leakline {
namespace {

size_t count_blocks() {
  size_t count = 0;
  blocks::for_each([&](uintptr_t /*address*/, blocks::Block /*block*/) { ++count; });
  return count;
}

// A glibc chunk's header overlaps the last word of the block before it, and the allocator's lists
// point at headers.
bool is_next_chunk(const Candidate& block, uintptr_t address) {
  const uintptr_t chunk =
      std::max<uintptr_t>(round_up(block.span.end - block.span.begin + 8, 16), 32);
  return address == block.span.begin + chunk - 16;
}

class Marker {
 public:
  explicit Marker(size_t capacity) : candidates_(capacity), pending_(capacity) {}

  [[nodiscard]] bool ok() const { return candidates_.ok() && pending_.ok(); }
  [[nodiscard]] std::span<Candidate> blocks() const { return candidates_.all(); }

  [[gnu::always_inline]] void reach(uintptr_t address, bool from_allocator = false) {
    Candidate* block = candidates_.find(address);
    if (block == nullptr || block->reached) return;
    if (from_allocator && is_next_chunk(*block, address)) return;
    block->reached = true;
    pending_.push(block);
  }

  void scan(Span span, bool from_allocator = false) {
    for (uintptr_t at = round_up(span.begin, sizeof at); at + sizeof at <= span.end;
         at += sizeof at) {
      const uintptr_t word = peek(at);
      reach(word == int_type_ && word != 0 ? python::int_with_type_at(at, span) : word,
            from_allocator);
    }
  }

  void scan_around_blocks(Span span, bool from_allocator) {
    auto next = candidates_.first_after(span.begin);
    if (next != blocks().begin()) span.begin = std::max(span.begin, (next - 1)->span.end);
    for (; next != blocks().end() && next->span.begin < span.end; span.begin = (next++)->span.end) {
      scan({span.begin, next->span.begin}, from_allocator);
    }
    scan(span, from_allocator);
  }

  void follow(AddressSpace& space) {
    while (!pending_.items().empty())
      space.for_each_written(pending_.pop()->span, [&](Span part) { scan(part); });
  }

 private:
  Candidates candidates_;
  Scratch<Candidate*> pending_;
  uintptr_t int_type_ = python::int_type();
};

bool search(const arch::Registers& live, int caller) {
  const StoppedThreads others(caller);
  Marker marker(count_blocks() + 1024);
  AddressSpace space(others, live[arch::kStackPointer]);
  if (!marker.ok() || !space.ok()) return false;

  for (const int number : arch::kCalleeSaved) marker.reach(live[number]);
  for (const StoppedThread& thread : others.threads()) {
    const ucontext_t* context = thread.context.load(kAcquire);
    if (context != nullptr)
      marker.scan({address_of(&context->uc_mcontext), address_of(&context->uc_mcontext + 1)});
  }
  threads::for_each_argument([&](uintptr_t argument) { marker.reach(argument); });
  space.for_each_root(
      [&](Span span, bool is_allocators) { marker.scan_around_blocks(span, is_allocators); });
  marker.follow(space);

  for (const Candidate& block : marker.blocks()) {
    format::Note* note = block.reached ? nullptr : ledger::note_for(block.cell);
    if (note == nullptr) continue;
    ++note->lost_count;
    note->lost_bytes += static_cast<int64_t>(block.span.end - block.span.begin);
  }
  return true;
}

}  // namespace

void find_lost_blocks(const arch::Registers& live) {
  bool searched = process_totals()[index_of(Kind::heap)].count == 0;
  const int caller = sys::thread_id();
  if (!searched) sys::with_private_descriptors([&] { searched = search(live, caller); });
  searched ? ledger::add_trait(format::kScanned) : ledger::note_trouble(format::kScanFailed);
}

}  // namespace leakline
