// What a file or a folder takes on disk, as du counts it.
#pragma once

#include <sys/stat.h>

#include <cstdint>

namespace leakline::temporary_files {

inline int64_t own_bytes(const struct stat& status) { return int64_t{status.st_blocks} * 512; }

// Of all that is in the folder. It follows no symlink, and stops once `entries_left` is 0. Needs a
// side stack.
int64_t bytes_inside(const char* folder, int& entries_left);

}  // namespace leakline::temporary_files
