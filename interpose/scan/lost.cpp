#include "interpose/scan/lost.h"

#include "interpose/kinds/heap/blocks.h"
#include "interpose/kinds/thread/threads.h"
#include "interpose/record/event.h"
#include "interpose/scan/lost_shares.h"
#include "interpose/sys/side_stack.h"

namespace leakline {
namespace {

size_t count_blocks() {
  size_t count = 0;
  blocks::for_each([&](uintptr_t /*address*/, Block /*block*/) { ++count; });
  return count;
}

bool search(const arch::Registers& live, int caller) {
  const StoppedThreads others(caller);
  sys::GuardedReader reader;
  const Candidates candidates(count_blocks() + 1024);
  AddressSpace space(others, live[arch::kStackPointer]);
  Marker marker(candidates, space, reader);
  if (!candidates.ok() || !marker.ok() || !space.ok()) return false;

  for (const int number : arch::kCalleeSaved) marker.reach(live[number]);
  for (const StoppedThread& thread : others.threads()) {
    const ucontext_t* context = thread.context.load(kAcquire);
    if (context != nullptr)
      marker.scan({address_of(&context->uc_mcontext), address_of(&context->uc_mcontext + 1)});
  }
  threads::for_each_argument([&](uintptr_t argument) { marker.reach(argument); });
  space.for_each_root(
      [&](Span span, bool is_allocators) { marker.scan_around_blocks(span, is_allocators); });
  marker.follow([](Candidate& /*block*/) {});

  for (const Candidate& block : candidates.all()) {
    format::Note* note = block.reached ? nullptr : ledger::note_for(block.cell);
    if (note == nullptr) continue;
    ++note->lost_count;
    note->lost_bytes += static_cast<int64_t>(block.span.end - block.span.begin);
  }
  note_lost_shares(candidates, marker);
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
