#include "interpose/loader/module_map.h"

#include <dlfcn.h>

namespace leakline::loader {

LoadedObject object_at(uintptr_t address) {
  dl_find_object found;
  if (_dl_find_object(pointer_to(address), &found) != 0) return {};
  return {{address_of(found.dlfo_map_start), address_of(found.dlfo_map_end)},
          found.dlfo_link_map,
          address_of(found.dlfo_eh_frame)};
}

}  // namespace leakline::loader
