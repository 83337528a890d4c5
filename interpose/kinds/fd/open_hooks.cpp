// Calls that open a file by name. libc's own calls bypass the hooks, so each variant needs one.
#include <fcntl.h>
#include <linux/openat2.h>
#include <mqueue.h>
#include <sys/mman.h>

#include <cstdarg>
#include <cstdlib>

#include "interpose/kinds/fd/descriptors.h"
#include "interpose/kinds/shm/segments.h"
#include "interpose/loader/linking.h"
#include "interpose/stack/muted.h"

extern "C" {
// What _FORTIFY_SOURCE calls.
int __open_2(const char*, int);
int __open64_2(const char*, int);
int __openat_2(int, const char*, int);
int __openat64_2(int, const char*, int);
}

namespace leakline {
namespace {

using descriptors::opened_file;
using descriptors::Request;

// The mode is there only if the flags call for it.
mode_t mode_argument(int flags, va_list arguments) {
  return (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(arguments, mode_t) : 0;
}

}  // namespace

#define SPREAD(...) __VA_ARGS__

#define OPEN(name, folder, parameters, ...)                                                  \
  LEAKLINE_EXPORT int name(SPREAD parameters, int flags, ...) {                              \
    va_list rest;                                                                            \
    va_start(rest, flags);                                                                   \
    const mode_t mode = mode_argument(flags, rest);                                          \
    va_end(rest);                                                                            \
    const Request request(flags, path, folder);                                              \
    return opened_file(REAL(name)(__VA_ARGS__, flags, mode), path, request, arch::caller()); \
  }
OPEN(open, AT_FDCWD, (const char* path), path)
OPEN(open64, AT_FDCWD, (const char* path), path)
OPEN(openat, folder, (int folder, const char* path), folder, path)
OPEN(openat64, folder, (int folder, const char* path), folder, path)

#define OPEN_WITH(asked, path, name, parameters, ...)                           \
  LEAKLINE_EXPORT int name parameters {                                         \
    const Request request = asked;                                              \
    return opened_file(REAL(name)(__VA_ARGS__), path, request, arch::caller()); \
  }
OPEN_WITH(Request(), path, __open_2, (const char* path, int flags), path, flags)
OPEN_WITH(Request(), path, __open64_2, (const char* path, int flags), path, flags)
OPEN_WITH(Request(), path, __openat_2, (int folder, const char* path, int flags), folder, path,
          flags)
OPEN_WITH(Request(), path, __openat64_2, (int folder, const char* path, int flags), folder, path,
          flags)
OPEN_WITH(Request(O_CREAT, path), path, creat, (const char* path, mode_t mode), path, mode)
OPEN_WITH(Request(O_CREAT, path), path, creat64, (const char* path, mode_t mode), path, mode)

OPEN_WITH(Request::of_mkstemp(), path, mkstemp, (char* path), path)
OPEN_WITH(Request::of_mkstemp(), path, mkstemp64, (char* path), path)
OPEN_WITH(Request::of_mkstemp(), path, mkostemp, (char* path, int flags), path, flags)
OPEN_WITH(Request::of_mkstemp(), path, mkostemp64, (char* path, int flags), path, flags)
OPEN_WITH(Request::of_mkstemp(), path, mkstemps, (char* path, int suffix), path, suffix)
OPEN_WITH(Request::of_mkstemp(), path, mkstemps64, (char* path, int suffix), path, suffix)
OPEN_WITH(Request::of_mkstemp(), path, mkostemps, (char* path, int suffix, int flags), path, suffix,
          flags)
OPEN_WITH(Request::of_mkstemp(), path, mkostemps64, (char* path, int suffix, int flags), path,
          suffix, flags)

OPEN_WITH(Request(), "", open_by_handle_at, (int mount, file_handle* handle, int flags), mount,
          handle, flags)
OPEN_WITH(Request(true), "", memfd_create, (const char* name, unsigned flags) noexcept, name, flags)
OPEN_WITH(Request(), "", posix_openpt, (int flags), flags)

LEAKLINE_EXPORT int shm_open(const char* name, int flags, mode_t mode) {
  const Request request(flags, segments::shm_path("", name).c_str());
  return opened_file(stack::muted(REAL(shm_open), name, flags, mode), "", request, arch::caller());
}

// A program that refers to it weakly finds ours even where glibc, before 2.43, has none.
LEAKLINE_EXPORT int openat2(int folder, const char* path, const open_how* how, size_t size) {
  auto* real = REAL_AS(int(int, const char*, const open_how*, size_t), "openat2", "");
  if (real == nullptr) {
    errno = ENOSYS;
    return -1;
  }
  const Request request(sys::is_readable(address_of(how)) ? static_cast<int>(how->flags) : 0, path,
                        folder);
  // Its flags can make even an absolute path start from `folder`, so the name is looked up.
  return opened_file(real(folder, path, how, size), "", request, arch::caller());
}

LEAKLINE_EXPORT int getpt() { return opened_file(REAL(getpt)(), "", Request(), arch::caller()); }

LEAKLINE_EXPORT mqd_t mq_open(const char* name, int flags, ...) noexcept {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = mode_argument(flags & O_CREAT, rest);
  auto* attributes = (flags & O_CREAT) != 0 ? va_arg(rest, mq_attr*) : nullptr;
  va_end(rest);
  return opened_file(REAL(mq_open)(name, flags, mode, attributes), "", Request(), arch::caller());
}

}  // namespace leakline
