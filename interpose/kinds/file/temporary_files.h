// The files and folders that this process has made under a temporary directory, and that still have
// their first name. Takes a lock with signals blocked; may run in a signal handler.
#pragma once

#include <sys/stat.h>

#include "interpose/record/event.h"

namespace leakline::temporary_files {

// Called once. /tmp and /var/tmp count besides `tmpdir`, which may be empty.
void find_directories(std::string_view tmpdir);

// Whether the absolute path is under one of those directories.
bool is_in_temporary_directory(std::string_view path);

// For a file that was made with O_EXCL, or a folder that only its owner may enter. `by_libc` is for
// mkstemp and mkdtemp, whose names are temporary for certain.
void made(Event& event, std::string_view path, const struct stat& status, bool by_libc,
          const CallSite& caller);

// For a name that was removed or changed. `status` is from before that.
void name_removed(const struct stat& status);

// Takes the sizes of the newest and of some others, and drops those that another process has
// removed.
void measure(Event& event);

}  // namespace leakline::temporary_files
