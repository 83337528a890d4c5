// The records of resources other than heap blocks. They are reused, so the ledger's size follows
// what is outstanding and not the length of the run. Lock-free; may run in a signal handler.
#pragma once

#include "interpose/ledger/file.h"

namespace leakline::ledger {

using format::Resource;
using format::Role;

// A blank record that readers ignore until it is published. 0 if there is no room.
Ref new_resource(Role role, std::string_view name);
void publish(Ref ref, uint16_t flags = 0);
void retire(Ref ref);

inline Resource& resource(Ref ref) { return at<Resource>(ref); }
std::string_view name_of(const Resource& record);
inline bool has_flag(Resource& record, format::ResourceFlag flag) {
  return (atomically(record.head.flags).load(kRelaxed) & flag) != 0;
}

}  // namespace leakline::ledger
