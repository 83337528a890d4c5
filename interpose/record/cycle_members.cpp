#include "interpose/record/cycle_members.h"

#include "interpose/ledger/cells.h"
#include "interpose/stack/runtime_access.h"

namespace leakline {
namespace {

constexpr float kSmallestPile = 32 << 10;
constexpr uint16_t kLooksForEachCell = 2;

// Inspecting a cycle takes milliseconds, so it is rate-limited. A pile is the bytes that one run of
// the collector released from a cell. Each power of two of its size has an allowance of its own, so
// that many small piles cannot use up that of the large ones.
constexpr auto kTicksForEachLook = static_cast<format::Tick>(60 / format::kTickSeconds);
constexpr format::Tick kLooksAtOnce = 6;
LEAKLINE_PER_PROCESS std::array<std::atomic<format::Tick>, 65> paid_until{};

bool can_afford_look(float pile) {
  auto& paid = paid_until[std::bit_width(static_cast<uint64_t>(pile))];
  const format::Tick now = ledger::now();
  const format::Tick next = std::max(paid.load(kRelaxed), now) + kTicksForEachLook;
  if (next > now + kLooksAtOnce * kTicksForEachLook) return false;
  paid.store(next, kRelaxed);
  return true;
}

}  // namespace

[[gnu::noinline]] void maybe_record_cycle_members(format::Ref cell, Span block) {
  constexpr uint16_t kHoldsClasses = format::Note::kHoldsClasses;
  format::Note* note = ledger::find_note(cell);
  if (note == nullptr || note->pile < kSmallestPile) return;
  if ((note->head.flags & kHoldsClasses) == 0 && stack::is_dead_class(block))
    note->head.flags |= kHoldsClasses;
  if ((note->head.flags & ~kHoldsClasses) >= kLooksForEachCell || !can_afford_look(note->pile))
    return;
  ++note->head.flags;
  format::CycleMembers members{.cell = cell};
  if (!stack::name_cycle_members(members.functions)) return;
  const format::Ref ref = ledger::claim(sizeof members);
  if (ref == 0) return;
  members.head = ledger::load_head(ref);
  ledger::at<format::CycleMembers>(ref) = members;
  ledger::attach_fact(cell, ref, format::Type::cycle_members);
}

void renew_cycle_allowance() {
  for (auto& paid : paid_until) paid.store(0, kRelaxed);
}

}  // namespace leakline
