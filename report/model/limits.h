// What the report knows of each Limit.
#pragma once

#include "interpose/format/kinds.h"

namespace leakline {

struct LimitRow {
  std::string_view reached;
  bool in_bytes;
  bool is_shared;  // by all the processes of a host
};

constexpr LimitRow row_of(Limit limit) {
  constexpr auto kRows = std::to_array<LimitRow>({{"out of descriptors", false, false},
                                                  {"/dev/shm full", true, true},
                                                  {"/dev/shm full", false, true},
                                                  {"out of memory", true, true},
                                                  {"vm.max_map_count reached", false, false},
                                                  {"out of processes and threads", false, true},
                                                  {"out of address space", true, false},
                                                  {"throttled at memory.high", true, true},
                                                  {"out of GPU memory", true, false},
                                                  {"disk full", true, true},
                                                  {"-Xmx reached", true, false}});
  static_assert(kRows.size() == kLimitCount);
  return kRows[static_cast<size_t>(limit)];
}

}  // namespace leakline
