// Tells a library's own state from the variables of the user's.
#pragma once

#include "report/keepers/holder.h"
#include "report/keepers/python/definitions.h"

namespace leakline {

// The library's file whose variable the holder hangs from. It is empty if the way there starts at a
// running function, or leads through anything of the user's.
std::string file_of_library_state(const HeapWalk& walk, const Holder& holder,
                                  PythonDefinitions& definitions);

// Of the first thing under the holder that is more than a container. Empty if there is none.
std::string type_of_items(const HeapWalk& walk, const Holder& holder,
                          PythonDefinitions& definitions);

// The files that define the types of the objects which are piling up in the user's own containers.
// Such an object may hold a resource by a number or an id, which no walk can follow.
std::set<std::string> files_of_collected_types(const HeapWalk& walk, const Routes& routes,
                                               PythonDefinitions& definitions);

}  // namespace leakline
