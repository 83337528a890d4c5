// Disjoint address ranges with a value each, cut the way the kernel cuts mappings.
// Not thread-safe: its owner holds a lock.
#pragma once

#include "interpose/tables/ordered_map.h"

namespace leakline {

template <class Value>
class RangeMap {
 public:
  // Call before one erase() and one insert(). False if there is no memory.
  bool make_room() { return pieces_.make_room(2); }

  // Nothing may overlap `span`.
  void insert(Span span, Value value) { pieces_->emplace(span.begin, Piece{span.end, value}); }

  // Offers each overlap to `removes(value, bytes)`, and cuts it out if that returns true.
  template <class Removes>
  void erase(Span span, Removes removes) {
    for (auto at = first_ending_after(span.begin); at != pieces_->end() && at->first < span.end;) {
      const uintptr_t begin = at->first;
      const Piece piece = at->second;
      if (!removes(piece.value, std::min(piece.end, span.end) - std::max(begin, span.begin))) {
        ++at;
        continue;
      }
      if (begin < span.begin) {
        (at++)->second.end = span.begin;
      } else {
        at = pieces_->erase(at);
      }
      if (piece.end > span.end) return insert({span.end, piece.end}, piece.value);
    }
  }

  std::optional<Value> find(uintptr_t address) {
    const auto at = first_ending_after(address);
    if (at == pieces_->end() || at->first > address) return std::nullopt;
    return at->second.value;
  }

  // Calls visit(span, value) in order of address.
  template <class Visit>
  void for_each(Visit visit) {
    for (const auto& [begin, piece] : *pieces_) visit(Span{begin, piece.end}, piece.value);
  }

 private:
  struct Piece {
    uintptr_t end;
    Value value;
  };

  auto first_ending_after(uintptr_t address) {
    auto at = pieces_->upper_bound(address);
    if (at != pieces_->begin() && std::prev(at)->second.end > address) --at;
    return at;
  }

  OrderedMap<uintptr_t, Piece> pieces_;
};

}  // namespace leakline
