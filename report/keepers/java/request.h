// Asks the library to walk the JVM's heap, and fetches the paths that it found. That walk runs
// inside the process, since the collector moves objects.
#pragma once

#include "report/keepers/targets.h"
#include "report/trace/watched_ledger.h"

namespace leakline {

// As format::JavaPaths. Empty if the process has no JVM.
struct JavaWalk {
  using Step = format::JavaPaths::Step;
  using Find = format::JavaPaths::Find;

  std::vector<Step> steps;
  std::vector<Find> finds;  // only of targets, and one for each
  std::string names;
  uint32_t widest_stride = 1;
  bool is_cut_short = false;
  bool has_locals = false;  // it started from local variables too

  [[nodiscard]] std::string name(format::JavaPaths::Name at) const {
    return at == 0 || at >= names.size() ? "" : names.c_str() + at;
  }
};

// Asks for local variables only if static fields and threads do not explain a large line, since to
// list those takes a safepoint. Throws Unreadable.
JavaWalk walk_java_heap(const WatchedLedger& ledger, ProcessMemory& memory,
                        std::span<const Target> targets,
                        const std::function<bool()>& is_called_off);

}  // namespace leakline
