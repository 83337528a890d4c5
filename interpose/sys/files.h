// File access without stdio. It blocks on the file system and uses kilobytes of stack, so callers
// are inside with_private_descriptors().
#pragma once

#include <dirent.h>

#include <cstring>
#include <optional>

#include "interpose/sys/raw.h"
#include "interpose/sys/text.h"

namespace leakline::sys {

class File {
 public:
  explicit File(const char* path, int flags = O_RDONLY, int folder = AT_FDCWD)
      : fd_(static_cast<int>(call(SYS_openat, folder, path, flags | O_CLOEXEC, 0600))) {}
  ~File() {
    if (fd_ >= 0) call(SYS_close, fd_);
  }
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  explicit operator bool() const { return fd_ >= 0; }
  [[nodiscard]] int fd() const { return fd_; }
  [[nodiscard]] int error() const { return fd_ < 0 ? -fd_ : 0; }

  // These return 0 or an errno value, and stop short of RLIMIT_FSIZE, which would raise SIGXFSZ.
  [[nodiscard]] int append(const void* data, size_t bytes) const;
  // Makes sure that the file has disk blocks from `begin` up to `end`. Never shrinks it.
  [[nodiscard]] int reserve(size_t begin, size_t end) const;

 private:
  int fd_;
};

// Flags for a file that is ours alone: never an old one, and never through a symlink.
inline constexpr int kCreateNew = O_RDWR | O_CREAT | O_EXCL | O_NOFOLLOW;

template <size_t kCapacity>
bool read_file(const char* path, Text<kCapacity>& text) {
  const File file(path);
  return text.fill([&](char* into, size_t room) { return call(SYS_read, file.fd(), into, room); });
}

template <size_t kCapacity>
bool read_link(const char* path, Text<kCapacity>& text) {
  return text.fill(
      [&](char* into, size_t room) { return call(SYS_readlinkat, AT_FDCWD, path, into, room); });
}

// The number that follows `label` in a /proc file's text.
std::optional<uint64_t> number_after(std::string_view text, std::string_view label);
std::optional<uint64_t> read_number(const char* path);
void make_absolute(std::string_view path, Path& result);
// For a path that is relative to the open `folder`.
void make_absolute(int folder, std::string_view path, Path& result);

// Of a very long line, such as the groups in /proc/PID/status, only the start is visited.
template <class Visit>
bool for_each_line(const char* path, Visit visit) {
  const File file(path);
  std::array<char, 2 * PATH_MAX> buffer;
  for (size_t kept = 0; file;) {
    const long got = call(SYS_read, file.fd(), buffer.data() + kept, buffer.size() - kept);
    if (got <= 0) return got == 0;
    std::string_view rest(buffer.data(), kept + got);
    while (contains(rest, "\n")) visit(take_field(rest, '\n'));
    kept = rest.size() == buffer.size() ? buffer.size() / 2 : rest.size();
    std::memmove(buffer.data(), rest.data(), kept);
  }
  return false;
}

// Visits the name of each entry until `visit` returns false. False if the folder could not be read.
template <class Visit>
bool for_each_entry(const File& folder, Visit visit) {
  alignas(dirent64) std::array<char, 4096> buffer;
  for (;;) {
    const long got = call(SYS_getdents64, folder.fd(), buffer.data(), buffer.size());
    if (got <= 0) return got == 0;
    for (long at = 0; at < got;) {
      const auto* entry = reinterpret_cast<const dirent64*>(buffer.data() + at);
      if (!visit(entry->d_name)) return true;
      at += entry->d_reclen;
    }
  }
}

// Visits each entry whose name is a number, as in /proc/self/fd and /proc/self/task.
template <class Visit>
bool for_each_numbered(const File& folder, Visit visit) {
  return for_each_entry(folder, [&](const char* name) {
    if (const auto number = number_after(name, "")) visit(static_cast<int>(*number));
    return true;
  });
}

// One line of /proc/PID/maps.
struct MapsEntry {
  Span span;
  bool readable;
  bool writable;
  bool shared;
  uint64_t device;
  uint64_t inode;
  std::string_view name;
};
MapsEntry parse_maps_line(std::string_view line);

// Unlike /proc/self, this still works after the main thread has ended.
inline constexpr const char* kOwnMaps = "/proc/thread-self/maps";

}  // namespace leakline::sys
