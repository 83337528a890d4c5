// Calls that remove or change a name, which may be that of a temporary file or of shared memory.
#include <semaphore.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>

#include "interpose/kinds/file/temporary_files.h"
#include "interpose/kinds/shm/segments.h"
#include "interpose/loader/linking.h"
#include "interpose/record/lifecycle_calls.h"
#include "interpose/sys/files.h"
#include "interpose/sys/side_stack.h"

namespace leakline {
namespace {

using segments::shm_path;

// A name that a call may remove. Made before the call, while the name still leads to the file.
class OldName {
 public:
  OldName(int folder, const char* path) {
    exists_ = is_tracing() && sys::status_at(folder, path, status_, AT_SYMLINK_NOFOLLOW) == 0;
    if (exists_ && segments::is_in_shm(status_, path)) segment_ = segments::key_of(status_);
  }

  int removed(int result) const {
    if (result != 0 || !exists_) return result;
    if (!segment_) temporary_files::name_removed(status_);
    if (!S_ISREG(status_.st_mode) || status_.st_nlink != 1) return result;
    if (segment_) {
      Event event;
      segments::name_removed(event, *segment_);
    }
    reconcile_descriptors_soon();  // a descriptor may now pin a deleted file
    return result;
  }

  void moved(int folder, const char* path) const {
    // A temporary file that gets another name has been saved.
    if (exists_ && !segment_) temporary_files::name_removed(status_);
    if (!segment_) return;
    sys::on_side_stack([&] {
      Path target;
      sys::make_absolute(folder, path, target);
      segments::renamed(*segment_, target);
    });
  }

 private:
  std::optional<segments::Key> segment_;
  struct stat status_ {};
  bool exists_;
};

template <class Rename>
int rename_file(int old_folder, const char* old_path, int folder, const char* path, bool swaps,
                Rename rename) {
  const OldName source(old_folder, old_path);
  const OldName target(folder, path);
  const int result = rename();
  if (result != 0) return result;
  swaps ? target.moved(old_folder, old_path) : static_cast<void>(target.removed(result));
  source.moved(folder, path);
  return result;
}

}  // namespace

LEAKLINE_EXPORT int unlink(const char* path) noexcept {
  return OldName(AT_FDCWD, path).removed(REAL(unlink)(path));
}

LEAKLINE_EXPORT int remove(const char* path) noexcept {
  return OldName(AT_FDCWD, path).removed(REAL(remove)(path));
}

LEAKLINE_EXPORT int rmdir(const char* path) noexcept {
  return OldName(AT_FDCWD, path).removed(REAL(rmdir)(path));
}

LEAKLINE_EXPORT int unlinkat(int folder, const char* path, int flags) noexcept {
  return OldName(folder, path).removed(REAL(unlinkat)(folder, path, flags));
}

LEAKLINE_EXPORT int shm_unlink(const char* name) {
  return OldName(AT_FDCWD, shm_path("", name).c_str()).removed(REAL(shm_unlink)(name));
}

LEAKLINE_EXPORT int sem_unlink(const char* name) noexcept {
  return OldName(AT_FDCWD, shm_path("sem.", name).c_str()).removed(REAL(sem_unlink)(name));
}

LEAKLINE_EXPORT int rename(const char* old_path, const char* path) noexcept {
  return rename_file(AT_FDCWD, old_path, AT_FDCWD, path, false,
                     [&] { return REAL(rename)(old_path, path); });
}

LEAKLINE_EXPORT int renameat(int old_folder, const char* old_path, int folder,
                             const char* path) noexcept {
  return rename_file(old_folder, old_path, folder, path, false,
                     [&] { return REAL(renameat)(old_folder, old_path, folder, path); });
}

LEAKLINE_EXPORT int renameat2(int old_folder, const char* old_path, int folder, const char* path,
                              unsigned flags) noexcept {
  return rename_file(old_folder, old_path, folder, path, (flags & RENAME_EXCHANGE) != 0,
                     [&] { return REAL(renameat2)(old_folder, old_path, folder, path, flags); });
}

}  // namespace leakline
