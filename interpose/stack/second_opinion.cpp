#include "interpose/stack/second_opinion.h"

#include "interpose/stack/merge.h"
#include "interpose/stack/names.h"
#include "interpose/stack/runtime_access.h"
#include "interpose/sys/memory.h"
#include "interpose/sys/text.h"

namespace leakline::stack {
namespace {

// Racing threads can store one name twice, and a relative file name is completed by the folder that
// was current at the time. So this goes by a function's name or a module's path.
bool is_same_source(format::Ref one, format::Ref other) {
  const auto text_of = [](format::Ref ref) -> std::string_view {
    return ledger::load_head(ref).type == format::Type::module
               ? format::tail_of<char>(&ledger::at<format::Module>(ref))
               : format::tail_of<char>(&ledger::at<format::Function>(ref));
  };
  return one == other || (one != 0 && other != 0 && text_of(one) == text_of(other));
}

// Deriving a rule takes libunwind microseconds, so only a share of the stacks have theirs checked.
void check_rules(std::span<const NativeFrame> frames) {
  LEAKLINE_PER_THREAD static unsigned stacks = 0;
  if (stacks++ % 256 != 0) return;
  for (const NativeFrame& frame : frames) {
    if (frame.is_generated()) continue;
    Rule derived;
    sys::on_side_stack([&] { derived = derive_rule(frame.pc); });
    LEAKLINE_CHECK(derived.kind == Rule::unknown ||
                   std::bit_cast<uint64_t>(derived) == std::bit_cast<uint64_t>(rule_for(frame.pc)));
  }
}

bool is_stack_of(RuntimeFrames& thread, format::NodeId node, std::span<ledger::Frame> buffer) {
  size_t size = 0;
  FrameNamer namer;
  for_each_merged_frame(thread, [&](const auto& frame) {
    if (const auto name = namer.name_of(frame)) buffer[size++] = {0, name->place, name->source, {}};
  });
  for (; size != 0 && node != 0; node = ledger::node_at(node).caller) {
    const ledger::Frame& frame = buffer[--size];
    if (frame.place != ledger::node_at(node).place ||
        !is_same_source(frame.source, ledger::node_at(node).source))
      return false;
  }
  return size == 0 && node == 0;
}

}  // namespace

struct SecondOpinion {
  RuntimeFrames thread;
  std::array<ledger::Frame, format::kMaxFrames> frames;
};

void check_site(Capture& capture, const arch::CallSite& start, Languages runtimes, SiteKey key,
                format::Ref cell) {
  const ledger::Cell& found = ledger::at<ledger::Cell>(cell);
  LEAKLINE_CHECK(found.head.type == format::Type::cell && ledger::kind_of(found) == key.kind);
  // The JVM and Julia may decline to name a frame, so that two answers of theirs can differ.
  if (cell == ledger::overflow_cell(key.kind) || (runtimes & ~bit_of(Language::python)) != 0)
    return;
  LEAKLINE_CHECK(found.owner == capture.tree.slot() && found.head.cell.is_idle == 0);
  if (capture.second_opinion == nullptr) capture.second_opinion = sys::allocate<SecondOpinion>();
  if (capture.second_opinion == nullptr) return;

  RuntimeFrames& thread = capture.second_opinion->thread;
  const bool was_slow = std::exchange(takes_slow_way, true);
  thread.begin_event(start.pc, capture.thread.folding);
  thread.native.forget_thread();
  thread.native.walk(start);
  hash_managed_frames(thread, runtimes);
  complete_managed_frames(thread, runtimes);
  const bool agrees = is_stack_of(thread, found.stack, capture.second_opinion->frames);
  check_rules(thread.native.frames());
  takes_slow_way = was_slow;
  // The two stacks may differ if another thread has begun to finalize the runtime, or if the ledger
  // had no room for a name.
  LEAKLINE_CHECK(agrees || runtime_phase() == Phase::finalizing || ledger::header().troubles != 0);
}

}  // namespace leakline::stack
