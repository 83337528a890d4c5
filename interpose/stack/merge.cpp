#include "interpose/stack/merge.h"

namespace leakline::stack {

void assign_hosts(std::span<ManagedFrame> managed, std::span<const NativeFrame> native) {
  size_t host = native.size();
  for (size_t i = 0; i < managed.size(); ++i) {
    const uintptr_t anchor = managed[i].anchor;
    if (i > 0 && anchor < managed[i - 1].anchor) host = native.size();
    const auto holds_anchor = [&](size_t index) {
      return anchor == native[index].sp ||
             (index > 0 && Span{native[index].sp, native[index - 1].sp}.contains(anchor));
    };
    while (host > 0 && !holds_anchor(host - 1)) --host;
    managed[i].host = host;
    for (size_t place = i; place > 0 && managed[place - 1].host < host; --place)
      std::swap(managed[place], managed[place - 1]);
  }
}

}  // namespace leakline::stack
