#include "interpose/kinds/file/disk_usage.h"

#include "interpose/sys/files.h"
#include "interpose/sys/side_stack.h"

namespace leakline::temporary_files {
namespace {

// O_NOATIME keeps a cleaner such as systemd-tmpfiles from taking the folder for one in use.
int64_t sum_entries(int parent, const char* name, int depth_left, int& entries_left) {
  const sys::File folder(name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_NOATIME, parent);
  int64_t bytes = 0;
  sys::for_each_entry(folder, [&](const char* entry) {
    const std::string_view text = entry;
    struct stat status {};
    if (text == "." || text == "..") return true;
    if (sys::status_at(folder.fd(), entry, status, AT_SYMLINK_NOFOLLOW) == 0)
      bytes += own_bytes(status);
    if (S_ISDIR(status.st_mode) && depth_left > 0)
      bytes += sum_entries(folder.fd(), entry, depth_left - 1, entries_left);
    return --entries_left > 0;
  });
  return bytes;
}

}  // namespace

int64_t bytes_inside(const char* folder, int& entries_left) {
  constexpr int kDeepest = 6;
  int64_t bytes = 0;
  if (entries_left > 0)
    sys::with_private_descriptors(
        [&] { bytes = sum_entries(AT_FDCWD, folder, kDeepest, entries_left); });
  return bytes;
}

}  // namespace leakline::temporary_files
