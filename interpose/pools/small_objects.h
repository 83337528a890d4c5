// Samples Python's small objects while memory grows. The samples name the lines that fill the
// arenas, and tell the libraries' threads where the user's code is.
#pragma once

namespace leakline::small_objects {

// At each pulse.
void note_memory(float anonymous_bytes);

// For a caller that needs every count to be the program's own doing.
void never_sample();

}  // namespace leakline::small_objects
