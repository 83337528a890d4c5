// Finds the small objects that point to some blocks, though nothing may lead to those objects. So a
// leaked array is found from its data.
#pragma once

#include "report/keepers/python/reader.h"

namespace leakline {

// For each block that has one, the object. `blocks` is in order. It reads a bounded part of
// pymalloc's arenas, and stops once it has enough for a vote.
std::map<Address, Address> find_owners(ProcessMemory& memory, PythonReader& reader,
                                       const std::vector<Address>& blocks);

}  // namespace leakline
