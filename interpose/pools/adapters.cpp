#include "interpose/pools/adapters.h"

#include "interpose/loader/linking.h"
#include "interpose/record/event.h"
#include "interpose/sys/text.h"

namespace leakline::pools {
namespace {

struct Adapter {
  Pool pool;
  Offer (*hook)(std::string_view file_name, const loader::ElfObject& object);
};
constexpr std::array kAdapters = {Adapter{Pool::arrow, hook_arrow},
                                  Adapter{Pool::tensorflow, hook_tensorflow}};

// A library registers more destructors as it runs, and is offered only at its first.
// The loader runs one constructor at a time.
constinit std::array<void*, 16> offered{};

void offer(void* handle) {
  const loader::LoadedObject object = loader::object_at(address_of(handle));
  if (!object || std::ranges::find(offered, handle) != offered.end()) return;
  for (const Adapter& adapter : kAdapters) {
    const Offer answer =
        adapter.hook(base_name(object.map->l_name), loader::ElfObject(*object.map));
    if (answer == Offer::other_library) continue;
    if (answer == Offer::unknown_version)
      ledger::add_trait(format::unknown_version_of(adapter.pool));
    const auto free = std::ranges::find(offered, static_cast<void*>(nullptr));
    if (free != offered.end()) *free = handle;
  }
}

}  // namespace

// A C++ library calls this from its constructors, with an address of its own.
LEAKLINE_EXPORT int __cxa_atexit(void (*destructor)(void*), void* argument, void* handle) noexcept {
  if (handle != nullptr && is_tracing()) offer(handle);
  return REAL_AS(int(void (*)(void*), void*, void*), "__cxa_atexit", "")(destructor, argument,
                                                                         handle);
}

}  // namespace leakline::pools
