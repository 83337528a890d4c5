// Weighs what a holder keeps: the objects behind its items, and the numbers behind their tensors.
#pragma once

#include "report/keepers/heap_walk.h"
#include "report/model/keeper.h"

namespace leakline {

struct Contents {
  std::array<double, kKindCount> amounts{};  // bytes of each kind of memory, and descriptors
  // Native code may hold memory that no pointer shows the size of, or pin holes in the heap.
  bool may_cost_more = false;
  std::optional<Hint> hint;
  std::unordered_map<Address, double>
      parts;  // with their bytes, to tell whether two holders share them

  [[nodiscard]] double of(Kind kind) const { return amounts[index_of(kind)]; }
  [[nodiscard]] double bytes() const { return of(Kind::heap) + of(Kind::shm) + of(Kind::gpu); }
  // The kind of memory of which it has most.
  [[nodiscard]] Kind kind() const;
  [[nodiscard]] bool is_mostly_in(const Contents& other) const;
  void add(const Contents& more, double times);
};

// Of the nodes of a walk that took everything.
Contents contents_of(const HeapWalk& walk,
                     const std::function<bool(const Node&, const Trail&)>& counts);

// What one more item adds to a container, going by its newest. What its older items lead to as
// well, such as a model, is not part of that. That many `containers` share one budget.
Contents weigh_an_item(const Readers& readers, Names& names, const Node& container,
                       uint64_t new_items, size_t containers = 1);

}  // namespace leakline
