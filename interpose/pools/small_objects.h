// Samples Python's small objects while memory grows. The samples name the lines that fill the
// arenas, and tell the libraries' threads where the user's code is.
#pragma once

namespace leakline::small_objects {

// At each pulse.
void note_memory(float anonymous_bytes);

// Turns sampling off for good. The pytest plugin needs that, since a sample moves an object from
// pymalloc to malloc, and so changes what a test allocates.
void never_sample();

}  // namespace leakline::small_objects
