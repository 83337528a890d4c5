// Merges a thread's native and managed frames into the one stack that is recorded.
// Lock-free; may run in a signal handler.
#pragma once

#include "interpose/loader/linking.h"
#include "interpose/stack/runtime.h"

namespace leakline::stack {

// Sets each managed frame's host, and orders the frames innermost first across runtimes.
void assign_hosts(std::span<ManagedFrame> managed, std::span<const NativeFrame> native);

// Calls visit(frame) on the frames of both sorts, outermost first. It leaves out our own frames,
// and those of an interpreter or generated code for which managed frames stand.
template <class Visit>
void for_each_merged_frame(RuntimeFrames& thread, Visit visit) {
  const auto native = thread.folds_import ? std::span<const NativeFrame>() : thread.native.frames();
  assign_hosts(thread.managed(), native);
  size_t left = thread.count;
  const auto hosts_next = [&](size_t host) {
    return left != 0 && thread.found[left - 1].host == host;
  };
  for (size_t host = 0;; ++host) {
    while (hosts_next(host)) visit(thread.found[--left]);
    if (host == native.size()) return;
    const NativeFrame& frame = native[host];
    const bool is_replaced =
        hosts_next(host + 1) &&
        (frame.is_generated() ||
         runtime_of(thread.found[left - 1].language).interpreter.contains(frame.pc));
    if (!is_replaced && !loader::landmarks.self.contains(frame.pc)) visit(frame);
  }
}

}  // namespace leakline::stack
