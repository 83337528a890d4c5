// The shared-memory segments that this process made or holds. The report matches them across
// processes by identity. Takes a lock with signals blocked; may run in a signal handler.
#pragma once

#include <compare>

#include "interpose/record/event.h"
#include "interpose/sys/text.h"

namespace leakline::segments {

struct Key {
  uint64_t device;
  uint64_t inode;
  auto operator<=>(const Key&) const = default;
};
inline Key key_of(const struct stat& status) { return {status.st_dev, status.st_ino}; }

enum class Hold : uint8_t { none, descriptor, mapping };

struct Sighting {
  Key key;
  int64_t bytes;
  std::string_view name;  // a path, or a description where there is no name to remove
  bool created = false;   // by this very call
  bool named = false;
};

void find_shm_device();
bool is_in_shm(uint64_t device, std::string_view path);
bool is_in_shm(const struct stat& status, std::string_view path);

using ShmPath = Text<NAME_MAX + 16>;
// Where glibc keeps the object that shm_open or, with the prefix "sem.", sem_open calls `name`.
inline ShmPath shm_path(std::string_view prefix, std::string_view name) {
  return ShmPath("/dev/shm/", prefix, from(name, name.find_first_not_of('/')));
}

// Whether some process of the job has said that it made this segment.
bool has_known_maker(Key key);

// Returns the cell that counts the segment in this process, or 0. No `caller` means no stack.
Ref hold(Event& event, const Sighting& segment, Hold how, const CallSite* caller);
Ref hold_again(Key key, Hold how);
void release(Event& event, Key key, Hold how);
void resize(Event& event, Key key, int64_t bytes);
void name_removed(Event& event, Key key);
void renamed(Key key, std::string_view path);

// Looks at up to `most` of the names made here, since another process may have removed them.
void check_names(Event& event, size_t most);

// Whether a child that is forked now has segments to look for.
bool were_ever_mapped();

}  // namespace leakline::segments
