// How much of a line the roots of the JVM or Julia lead to. The rest is garbage if a collector
// frees it, and is lost otherwise.
#pragma once

#include "report/keepers/heap_walk.h"
#include "report/keepers/java/request.h"
#include "report/trace/looks.h"

namespace leakline {

class Reachability {
 public:
  // Call a moment after the walk, with the process's memory read anew.
  Reachability(const HeapWalk& walk, const Routes& routes, const JavaWalk& java);

  // `lasts` tells the blocks that are still there after the walk.
  void measure(std::span<const Target> targets, const std::function<bool(const Target&)>& lasts,
               Sighting& sighting) const;

 private:
  const Routes& routes_;
  const JavaWalk& java_;
  std::set<Address> awaiting_finalizer_;
  bool is_whole_;
};

}  // namespace leakline
