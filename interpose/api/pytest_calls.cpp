// What the pytest plugin calls through ctypes, to see what one test has changed. One thread at a
// time.
#include "interpose/format/ownership.h"
#include "interpose/ledger/changed_cells.h"
#include "interpose/ledger/record_index.h"
#include "interpose/loader/linking.h"
#include "interpose/monitor/pulse.h"
#include "interpose/pools/small_objects.h"
#include "interpose/record/cycle_members.h"
#include "interpose/record/event.h"
#include "interpose/sys/side_stack.h"
#include "interpose/sys/text.h"
#include "interpose/tables/sparse_array.h"

namespace leakline {
namespace {

struct Reading {
  Amount held;
  Amount collected;
};

LEAKLINE_PER_PROCESS SparseArray<Reading, 26, 12, 7> marks;

Reading reading_of(Ref ref) {
  auto& cell = ledger::at<ledger::Cell>(ref);
  const format::Note* note =
      ledger::has_flag(cell, format::kCollected) ? ledger::find_note(ref) : nullptr;
  return {ledger::amount_of(cell),
          note == nullptr ? Amount{} : Amount{note->collected_count, note->collected_bytes}};
}

// Pools' segments and Python's arenas are shared by all tests, so no single test is charged for
// them. Nor is it for files, since pytest keeps each test's tmp_path on purpose.
bool is_charged_to_tests(format::Head head) {
  const bool is_segment =
      (head.flags & format::kReserved) != 0 && format::pool_in(head.flags) != Pool::none;
  return head.type == format::Type::cell && !is_segment &&
         static_cast<Kind>(head.subtype) != Kind::file &&
         (head.flags & (format::kUncounted | format::kArena)) == 0;
}

// The plugin declares the same layout.
struct Change {
  uint32_t cell;
  uint32_t stack;
  uint32_t kind;
  uint32_t flags;
  Reading amounts;
};

}  // namespace

// Returns the process's id in the trace, or 0 if it is not traced.
LEAKLINE_EXPORT uint64_t leakline_prepare() {
  if (!is_tracing()) return 0;
  ledger::stop_reusing_sites();
  ledger::changed_cells::start_tracking();
  small_objects::never_sample();
  return ledger::header().identity.id;
}

// Gives the cells that have changed since the last call, and returns how many. If they fill the
// room, there may be more. Without `into` it only starts a new measurement.
LEAKLINE_EXPORT size_t leakline_take_changes(void* into, size_t room) {
  size_t count = 0;
  if (!is_tracing()) return count;
  refresh_records();
  renew_cycle_allowance();
  for (Ref ref = 0; into == nullptr || count < room;) {
    ref = ledger::changed_cells::take_next(ref);
    if (ref == 0) break;
    const format::Head head = ledger::load_head(ref);
    if (!is_charged_to_tests(head)) continue;
    const Reading now = reading_of(ref);
    Reading* mark = now.held.empty() && now.collected.empty() ? marks.find(ref) : marks.make(ref);
    if (mark == nullptr || (now.held == mark->held && now.collected == mark->collected)) continue;
    const Change change = {ref,
                           ledger::at<ledger::Cell>(ref).stack,
                           head.subtype,
                           head.flags,
                           {now.held - mark->held, now.collected - mark->collected}};
    *mark = now;
    if (into != nullptr)
      std::memcpy(static_cast<char*>(into) + count++ * sizeof change, &change, sizeof change);
  }
  return count;
}

// The file of a member of a cycle that held some of the cell's blocks. Null after the last.
LEAKLINE_EXPORT const char* leakline_cycle_member(uint32_t cell, uint32_t index) {
  const Ref ref =
      ledger::find_child(cell, 0, format::Type::cycle_members, [](Ref /*look*/) { return true; });
  if (ref == 0) return nullptr;
  const auto& functions = ledger::at<format::CycleMembers>(ref).functions;
  if (index >= functions.size() || functions[index] == 0) return nullptr;
  const char* name = format::tail_of<char>(&ledger::at<format::Function>(functions[index]));
  return name + std::strlen(name) + 1;
}

// The stack that the user's code was at while a library's thread used the cell; otherwise 0.
LEAKLINE_EXPORT uint32_t leakline_stack_meanwhile(uint32_t cell) {
  const Ref during = ledger::at<ledger::Cell>(cell).during;
  return during == 0 ? 0 : ledger::at<ledger::Cell>(during).stack;
}

LEAKLINE_EXPORT int leakline_is_own_file(const char* rules, const char* path) {
  return format::is_own_file(rules, path) ? 1 : 0;
}

// Describes the innermost frame of `stack`, and returns the stack of its caller. A native frame
// has its module for `file`, and no function.
LEAKLINE_EXPORT uint32_t leakline_frame(uint32_t stack, const char** function, const char** file,
                                        uint32_t* line) {
  const format::Node& node = ledger::node_at(stack);
  *function = *file = "";
  *line = 0;
  if (node.source != 0 && ledger::load_head(node.source).type == format::Type::module) {
    *file = format::tail_of<char>(&ledger::at<format::Module>(node.source));
  } else if (node.source != 0) {
    *function = format::tail_of<char>(&ledger::at<format::Function>(node.source));
    *file = *function + std::strlen(*function) + 1;
    *line = static_cast<uint32_t>(node.place);
  }
  return node.caller;
}

}  // namespace leakline
