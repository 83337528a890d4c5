// Follows an object that may be the head of a growing chain, as `total` is in `total += loss`. No
// container has such a chain's length, and an old one is far too long to walk. So this measures how
// much further from the head its links are at each reading.
#pragma once

#include "report/model/report.h"
#include "report/survey/contents.h"

namespace leakline {

class Chain {
 public:
  // Whether to measure at this reading. A chain that does not grow is measured ever more rarely.
  bool is_due();
  // `heads` are the objects that are at its path by now.
  void measure(const Readers& readers, Names& names, const std::vector<Node>& heads,
               double seconds);

  // A stale pointer may lead into another's chain, and seem to gain links now and then.
  [[nodiscard]] bool has_grown() const;

  std::vector<Point> gained;  // links, since the first reading
  Contents link;              // with what hangs from it

 private:
  void learn_links(const Readers& readers, Names& names, const std::vector<Node>& heads);
  [[nodiscard]] int links_up_to(const HeapWalk& walk, NodeId node) const;

  std::set<NameId> link_types_;
  // The links that were nearest to the head, with their types and their places in the chain.
  std::map<std::pair<Address, NameId>, int> marks_;
  int pause_ = 0;
  int readings_to_skip_ = 0;
};

}  // namespace leakline
