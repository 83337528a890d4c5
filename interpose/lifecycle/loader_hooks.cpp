// dlopen needs no hook: loader::rebind_symbols() has closed the ways around the preload.
#include <dlfcn.h>

#include "interpose/loader/linking.h"
#include "interpose/record/event.h"
#include "interpose/runtimes/jvm/jvm.h"
#include "interpose/stack/rules.h"

namespace leakline {
namespace {

LEAKLINE_PER_THREAD int dlclose_depth = 0;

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

// Each object that dlclose is about to unmap calls this from its last destructor, with an address
// of its own. That covers dependencies, and leaves out objects that stay.
LEAKLINE_EXPORT void __cxa_finalize(void* inside) {
  REAL_AS(void(void*), "__cxa_finalize", "")(inside);
  if (dlclose_depth == 0 || inside == nullptr) return;
  stack::pause_recognition(true);
  stack::detach_runtimes_in(loader::object_at(address_of(inside)));
}

// Another namespace has a libc of its own, whose calls never reach us. Like dlsym, the real
// function answers by its caller's address, so this must end in a jump.
LEAKLINE_EXPORT void* dlmopen(Lmid_t space, const char* path, int flags) noexcept {
  if (space != LM_ID_BASE && is_tracing()) ledger::note_trouble(format::kOtherNamespace);
  return REAL(dlmopen)(space, path, flags);
}

LEAKLINE_EXPORT int dlclose(void* handle) noexcept {
  // glibc's handle is the object's link_map.
  const uintptr_t inside =
      sys::is_readable(address_of(handle)) ? address_of(static_cast<link_map*>(handle)->l_ld) : 0;
  const Span object = loader::object_at(inside);
  ++dlclose_depth;
  const int result = REAL(dlclose)(handle);
  if (--dlclose_depth == 0) stack::pause_recognition(false);
  dl_find_object found;
  const bool still_loaded =
      _dl_find_object(pointer_to(inside), &found) == 0 && found.dlfo_link_map == handle;
  if (result == 0 && !still_loaded) stack::forget_unloaded(object);
  return result;
}

}  // namespace leakline
