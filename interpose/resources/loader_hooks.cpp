// dlopen needs no hook: sys::rebind_symbols() has closed the ways around the preload.
#include <dlfcn.h>

#include "interpose/resources/event.h"
#include "interpose/runtimes/jvm.h"
#include "interpose/stack/rules.h"
#include "interpose/sys/linking.h"

namespace leakline {
namespace {

void* find_create_vm(void* handle, const char* name) {
  void* found = REAL(dlsym)(handle, name);
  return found == nullptr ? nullptr : jvm::wrap_create_vm(found);
}

}  // namespace

// Where dlsym, in sys/arch_x86_64_hooks.S, jumps to. A search of a handle does not depend on who
// asks.
extern "C" auto* leakline_choose_dlsym(void* handle, const char* name) {
  const bool starts_jvm = handle != RTLD_NEXT && handle != RTLD_DEFAULT && name != nullptr &&
                          std::string_view(name) == "JNI_CreateJavaVM" && is_tracing();
  return starts_jvm ? find_create_vm : static_cast<void* (*)(void*, const char*)>(REAL(dlsym));
}

LEAKLINE_EXPORT int dlclose(void* handle) noexcept {
  // glibc's handle is the object's link_map.
  const uintptr_t inside =
      sys::is_readable(address_of(handle)) ? address_of(static_cast<link_map*>(handle)->l_ld) : 0;
  const Span object = sys::object_at(inside);
  const int result = REAL(dlclose)(handle);
  dl_find_object found;
  const bool still_loaded =
      _dl_find_object(pointer_to(inside), &found) == 0 && found.dlfo_link_map == handle;
  if (result == 0 && !still_loaded) stack::forget_unloaded(object);
  return result;
}

}  // namespace leakline
