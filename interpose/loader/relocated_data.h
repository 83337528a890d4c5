// The part of a loaded object that is read-only once it has been relocated, which holds its virtual
// tables. Hooking a virtual table changes no symbol, so two libraries that export the same names do
// not get mixed up.
#pragma once

#include "interpose/loader/elf.h"

namespace leakline::loader {

class RelocatedData {
 public:
  // Only while the object runs its constructors, so that no other thread changes its protection.
  explicit RelocatedData(const ElfObject& object);

  // Calls visit(place) for each word with that value, other than the few at either end.
  template <class Visit>
  void for_each_place_of(uintptr_t value, Visit visit) const {
    constexpr size_t kMargin = 8 * sizeof value;
    for (uintptr_t place = span_.begin + 2 * sizeof value; place + kMargin < span_.end;
         place += sizeof value) {
      if (peek(place) == value) visit(place);
    }
  }

  // False if the words could not be made writable.
  [[nodiscard]] bool write(uintptr_t place, std::span<const uintptr_t> words) const;

 private:
  Span span_;
};

}  // namespace leakline::loader
