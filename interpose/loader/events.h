// Tells the rest of the library when objects are unloaded. Its hooks are in hooks.cpp.
#pragma once

#include "interpose/sys/raw.h"

namespace leakline::loader {

struct UnloadListener {
  // Runs for each object, while it is still mapped.
  void (*before)(Span object);
  // Runs once, for the object that was closed. Its dependencies may have gone with it.
  void (*after)(Span object);
};

// Call once, at start.
void listen_for_unloads(UnloadListener listener);

// Whether this thread is inside a dlclose that has begun to take objects away.
bool is_unloading();

}  // namespace leakline::loader
