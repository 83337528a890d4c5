#include "interpose/loader/module_map.h"

#include <dlfcn.h>

// The linker defines these.
extern "C" [[gnu::visibility("hidden")]] const char __ehdr_start[];
extern "C" [[gnu::visibility("hidden")]] const char _end[];

namespace leakline::loader {
namespace {

// From glibc 2.35. Before that the only way to ask takes the loader's lock, which a hook must not.
// So we read the loader's list ourselves, and check each link, since dlclose may be changing the
// list.
constinit decltype(_dl_find_object)* find_object = nullptr;

// Where the private part of a link_map has the object's span.
constinit size_t span_offset = 0;
constinit std::array<std::atomic<const link_map*>, 1024> recent{};

bool is_readable(const link_map* map) {
  return address_of(map) % alignof(link_map) == 0 &&
         sys::is_readable({address_of(map), address_of(map) + span_offset + sizeof(Span)});
}

Span span_of(const link_map* map) { return peek<Span>(address_of(map) + span_offset); }

bool is_listed(const link_map* map) {
  const link_map* before = map->l_prev;
  return before == nullptr ? map == _r_debug.r_map : is_readable(before) && before->l_next == map;
}

const link_map* search_list(uintptr_t address) {
  constexpr int kMostObjects = 1 << 14;
  std::atomic<const link_map*>& slot = recent[(address >> 16) % recent.size()];
  const link_map* map = slot.load(kRelaxed);
  if (is_readable(map) && span_of(map).contains(address) && is_listed(map)) return map;
  map = _r_debug.r_map;
  for (int count = 0; count < kMostObjects && is_readable(map); ++count, map = map->l_next) {
    if (!span_of(map).contains(address)) continue;
    slot.store(map, kRelaxed);
    return map;
  }
  return nullptr;
}

LoadedObject object_from_list(uintptr_t address) {
  const link_map* map = search_list(address);
  if (map == nullptr) return {};
  LoadedObject object = {span_of(map), map};
  for (const auto& segment : program_headers(object.span.begin)) {
    if (segment.p_type == PT_GNU_EH_FRAME) object.unwind_index = map->l_addr + segment.p_vaddr;
  }
  return object;
}

}  // namespace

bool prepare_module_map(const link_map& own, const ElfObject& libc) {
  constexpr size_t kLargestLinkMap = 2048;
  find_object = libc.function<decltype(_dl_find_object)>("_dl_find_object");
  for (size_t offset = sizeof own; find_object == nullptr && offset < kLargestLinkMap;
       offset += sizeof(uintptr_t)) {
    if (!sys::is_readable(address_of(&own) + offset + sizeof(uintptr_t))) break;
    const auto span = peek<Span>(address_of(&own) + offset);
    if (span.begin != address_of(__ehdr_start) ||
        span.end - page_of(address_of(_end) - 1) > arch::kPage)
      continue;
    span_offset = offset;
    return true;
  }
  return find_object != nullptr;
}

LoadedObject object_at(uintptr_t address) {
  if (find_object == nullptr) return span_offset == 0 ? LoadedObject{} : object_from_list(address);
  dl_find_object found;
  if (find_object(pointer_to(address), &found) != 0) return {};
  return {{address_of(found.dlfo_map_start), address_of(found.dlfo_map_end)},
          found.dlfo_link_map,
          address_of(found.dlfo_eh_frame)};
}

}  // namespace leakline::loader
