#include "interpose/stack/intern.h"

#include "interpose/stack/merge.h"
#include "interpose/stack/names.h"

namespace leakline::stack {

std::optional<format::NodeId> LastInternedStack::replace(RuntimeFrames& thread, format::Ref leaf,
                                                         ledger::SiteTree& tree) {
  const size_t old_size = uses(Accelerator::last_stack) ? size_ : 0;
  size_t shared = size_ = 0;
  FrameNamer namer;
  for_each_merged_frame(thread, [&](const auto& frame) {
    const uint64_t key = namer.key_of(frame);
    if (shared == size_ && size_ < old_size && frames_[size_].key == key) {
      shared = ++size_;
    } else if (const std::optional<Name> name = namer.name_of(frame)) {
      frames_[size_++] = {key, name->place, name->source, {}};
    }
  });
  if (leaf != 0 && size_ < frames_.size()) frames_[size_++] = {leaf, 0, leaf, {}};
  const auto stack_of = [&](size_t size) {
    return size == 0 ? ledger::Stack{} : frames_[size - 1].stack;
  };
  if (tree.intern_frames(stack_of(shared), {&frames_[shared], size_ - shared}))
    return stack_of(size_).node;
  forget();
  return std::nullopt;
}

}  // namespace leakline::stack
