// Calls that size, rename or remove shared memory, and its System V and semaphore forms.
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

#include <cstdarg>
#include <cstdio>

#include "interpose/kinds/fd/descriptors.h"
#include "interpose/kinds/mmap/mappings.h"
#include "interpose/loader/linking.h"
#include "interpose/record/lifecycle_calls.h"
#include "interpose/sys/files.h"
#include "interpose/sys/side_stack.h"

namespace leakline {
namespace {

using segments::shm_path;
using segments::ShmPath;

// A name that a call may remove. Made before the call, while the name still leads to the file.
class Doomed {
 public:
  Doomed(int folder, const char* path) {
    struct stat status {};
    if (!is_tracing() || sys::status_at(folder, path, status, AT_SYMLINK_NOFOLLOW) != 0) return;
    is_file_ = S_ISREG(status.st_mode);
    is_last_name_ = status.st_nlink == 1;
    if (segments::is_in_shm(status, path)) segment_ = segments::key_of(status);
  }

  int removed(int result) const {
    if (result != 0 || !is_file_ || !is_last_name_) return result;
    if (segment_) {
      Event event;
      segments::name_removed(event, *segment_);
    }
    reconcile_descriptors_soon();  // a descriptor may now pin a deleted file
    return result;
  }

  void moved(int folder, const char* path) const {
    if (!segment_) return;
    sys::on_side_stack([&] {
      Path target;
      if (path[0] == '/' || folder == AT_FDCWD) {
        sys::make_absolute(path, target);
      } else {
        sys::read_link(Text<48>("/proc/thread-self/fd/", folder).c_str(), target);
        target << '/' << path;
      }
      segments::renamed(*segment_, target);
    });
  }

 private:
  std::optional<segments::Key> segment_;
  bool is_file_ = false;
  bool is_last_name_ = false;
};

template <class Rename>
int rename_file(int old_folder, const char* old_path, int folder, const char* path, bool swaps,
                Rename rename) {
  const Doomed source(old_folder, old_path);
  const Doomed target(folder, path);
  const int result = rename();
  if (result != 0) return result;
  swaps ? target.moved(old_folder, old_path) : static_cast<void>(target.removed(result));
  source.moved(folder, path);
  return result;
}

int resized(int result, int fd) {
  if (result == 0 && is_tracing()) descriptors::refresh_size(fd);
  return result;
}

struct SystemVSegment {
  SystemVSegment(int id, bool created) : name("sysv:", id) {
    shmid_ds status{};
    sys::call(SYS_shmctl, id, IPC_STAT, &status);
    sighting = {{format::kSystemVDevice, static_cast<uint64_t>(id)},
                static_cast<int64_t>(status.shm_segsz),
                name,
                created,
                created};
  }
  Text<32> name;
  segments::Sighting sighting;
};

}  // namespace

LEAKLINE_EXPORT int unlink(const char* path) noexcept {
  return Doomed(AT_FDCWD, path).removed(REAL(unlink)(path));
}

LEAKLINE_EXPORT int remove(const char* path) noexcept {
  return Doomed(AT_FDCWD, path).removed(REAL(remove)(path));
}

LEAKLINE_EXPORT int unlinkat(int folder, const char* path, int flags) noexcept {
  return Doomed(folder, path).removed(REAL(unlinkat)(folder, path, flags));
}

LEAKLINE_EXPORT int shm_unlink(const char* name) {
  return Doomed(AT_FDCWD, shm_path("", name).c_str()).removed(REAL(shm_unlink)(name));
}

LEAKLINE_EXPORT int sem_unlink(const char* name) noexcept {
  return Doomed(AT_FDCWD, shm_path("sem.", name).c_str()).removed(REAL(sem_unlink)(name));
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

#define RESIZES(name, parameters, ...) \
  LEAKLINE_EXPORT int name parameters { return resized(REAL(name)(fd, __VA_ARGS__), fd); }
RESIZES(ftruncate, (int fd, off_t bytes) noexcept, bytes)
RESIZES(ftruncate64, (int fd, off64_t bytes) noexcept, bytes)
RESIZES(posix_fallocate, (int fd, off_t offset, off_t bytes), offset, bytes)
RESIZES(posix_fallocate64, (int fd, off64_t offset, off64_t bytes), offset, bytes)
RESIZES(fallocate, (int fd, int mode, off_t offset, off_t bytes), mode, offset, bytes)
RESIZES(fallocate64, (int fd, int mode, off64_t offset, off64_t bytes), mode, offset, bytes)

LEAKLINE_EXPORT sem_t* sem_open(const char* name, int flags, ...) noexcept {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = (flags & O_CREAT) != 0 ? va_arg(rest, mode_t) : 0;
  const unsigned value = (flags & O_CREAT) != 0 ? va_arg(rest, unsigned) : 0;
  va_end(rest);
  const ShmPath path = shm_path("sem.", name);
  struct stat status {};
  const bool existed = sys::status_at(AT_FDCWD, path.c_str(), status) == 0;
  sem_t* semaphore = REAL(sem_open)(name, flags, mode, value);
  if (semaphore == SEM_FAILED || !is_recording()) return semaphore;
  if (!existed && sys::status_at(AT_FDCWD, path.c_str(), status) != 0) return semaphore;
  const CallSite caller = arch::caller();
  mappings::attached(mappings::pages_at(semaphore, sizeof *semaphore),
                     {segments::key_of(status), status.st_size, path, !existed, true}, &caller);
  return semaphore;
}

// libc counts the opens of one semaphore, and unmaps it with the last close.
LEAKLINE_EXPORT int sem_close(sem_t* semaphore) noexcept {
  const mappings::Ticket ticket = mappings::take_ticket();
  const int result = REAL(sem_close)(semaphore);
  if (result == 0 && !sys::is_readable(address_of(semaphore))) {
    mappings::unmapped(mappings::pages_at(semaphore, sizeof *semaphore), ticket);
  }
  return result;
}

LEAKLINE_EXPORT int shmget(key_t key, size_t bytes, int flags) noexcept {
  const bool creates = key == IPC_PRIVATE ||
                       ((flags & IPC_CREAT) != 0 && sys::call(SYS_shmget, key, 0, 0) == -ENOENT);
  const int id = REAL(shmget)(key, bytes, flags);
  if (id < 0 || !creates || !is_recording()) return id;
  const CallSite caller = arch::caller();
  SystemVSegment segment(id, true);
  segment.sighting.bytes = static_cast<int64_t>(bytes);
  Event event;
  segments::hold(event, segment.sighting, segments::Hold::none, &caller);
  return id;
}

LEAKLINE_EXPORT void* shmat(int id, const void* hint, int flags) noexcept {
  void* address = REAL(shmat)(id, hint, flags);
  if (address == MAP_FAILED || !is_recording()) return address;
  const CallSite caller = arch::caller();
  const SystemVSegment segment(id, false);
  mappings::attached(mappings::pages_at(address, std::max<int64_t>(segment.sighting.bytes, 1)),
                     segment.sighting, &caller);
  return address;
}

LEAKLINE_EXPORT int shmdt(const void* address) noexcept {
  const Span pages = mappings::extent_at(address_of(address));
  const mappings::Ticket ticket = mappings::take_ticket();
  const int result = REAL(shmdt)(address);
  if (result == 0 && pages.end != 0) mappings::unmapped(pages, ticket);
  return result;
}

LEAKLINE_EXPORT int shmctl(int id, int command, shmid_ds* status) noexcept {
  const int result = REAL(shmctl)(id, command, status);
  if (result != 0 || command != IPC_RMID || !is_tracing()) return result;
  Event event;
  segments::name_removed(event, {format::kSystemVDevice, static_cast<uint64_t>(id)});
  return result;
}

}  // namespace leakline
