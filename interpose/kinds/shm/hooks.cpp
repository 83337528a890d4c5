// Calls that size shared memory, and its System V and semaphore forms.
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

#include <cstdarg>

#include "interpose/kinds/fd/descriptors.h"
#include "interpose/kinds/mmap/mappings.h"
#include "interpose/loader/linking.h"

namespace leakline {
namespace {

using segments::shm_path;
using segments::ShmPath;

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
