// dlopen needs no hook: rebind_symbols() has closed the ways around the preload.
#include <dlfcn.h>

#include "interpose/loader/events.h"
#include "interpose/loader/late_hooks.h"

namespace leakline::loader {
namespace {

using Lookup = void*(void*, const char*);

constinit UnloadListener listener = {[](Span /*object*/) {}, [](Span /*object*/) {}};
LEAKLINE_PER_THREAD int dlclose_depth = 0;
LEAKLINE_PER_THREAD bool unloading = false;

// The program's own handle would lead to our hook, whether or not a library defines its name.
void* look_up_late_name(void* handle, const char* name) {
  const bool is_global = handle == RTLD_DEFAULT || handle == RTLD_NEXT || handle == _r_debug.r_map;
  void* found = REAL(dlsym)(is_global ? RTLD_NEXT : handle, name);
  return pointer_to(find_late_hook(name)->stand_in_for(address_of(found)));
}

}  // namespace

void listen_for_unloads(UnloadListener chosen) { listener = chosen; }
bool is_unloading() { return unloading; }

// Where dlsym, in arch_x86_64.S, jumps to. What RTLD_DEFAULT and RTLD_NEXT find depends on the
// calling object. So for those handles we answer only if the caller is the program itself, or if no
// library defines the name and the lookup must fail as it would without us.
extern "C" Lookup* leakline_choose_dlsym(void* handle, const char* name, uintptr_t caller) {
  LateHook* late = name == nullptr ? nullptr : find_late_hook(name);
  const bool depends_on_caller =
      (handle == RTLD_DEFAULT || handle == RTLD_NEXT) && !landmarks.program.contains(caller);
  const bool is_ours_to_answer =
      late != nullptr && !is_shadowed(name) && (!depends_on_caller || late->resolve() == 0);
  return is_ours_to_answer ? look_up_late_name : static_cast<Lookup*>(REAL(dlsym));
}

// Each object that dlclose is about to unmap calls this from its last destructor, with an address
// of its own. That covers dependencies, and leaves out objects that stay.
LEAKLINE_EXPORT void __cxa_finalize(void* inside) {
  REAL_AS(void(void*), "__cxa_finalize", "")(inside);
  if (dlclose_depth == 0 || inside == nullptr) return;
  unloading = true;
  const Span object = object_at(address_of(inside)).span;
  forget_definitions_in(object);
  listener.before(object);
}

LEAKLINE_EXPORT int dlclose(void* handle) noexcept {
  // glibc's handle is the object's link_map.
  const uintptr_t inside =
      sys::is_readable(address_of(handle)) ? address_of(static_cast<link_map*>(handle)->l_ld) : 0;
  const Span object = object_at(inside).span;
  ++dlclose_depth;
  const int result = REAL(dlclose)(handle);
  if (--dlclose_depth == 0) unloading = false;
  if (result == 0 && object_at(inside).map != handle) listener.after(object);
  return result;
}

}  // namespace leakline::loader
