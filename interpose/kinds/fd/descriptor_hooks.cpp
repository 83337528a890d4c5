// Calls that make a descriptor without a file name, copy one, or close one.
#include <mqueue.h>
#include <pty.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/fanotify.h>
#include <sys/inotify.h>
#include <sys/mount.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <cstdarg>

#include "interpose/kinds/fd/descriptors.h"
#include "interpose/loader/linking.h"
#include "interpose/record/lifecycle_calls.h"
#include "interpose/stack/muted.h"

// glibc 2.36's header for these lacks extern "C".
extern "C" int pidfd_open(pid_t, unsigned) noexcept;
extern "C" int pidfd_getfd(int, int, unsigned) noexcept;

namespace leakline {
namespace {

using descriptors::Closing;
using descriptors::duplicated;
using descriptors::opened;
using descriptors::opened_file;
using descriptors::Request;

int opened_pair(int result, const int* fds, std::string_view description, CallSite caller) {
  if (result != 0) return opened(result, description, caller);
  opened(fds[0], description, caller);
  opened(fds[1], description, caller);
  return result;
}

void received(msghdr& message, CallSite caller) {
  for (cmsghdr* part = CMSG_FIRSTHDR(&message); part != nullptr;
       part = CMSG_NXTHDR(&message, part)) {
    if (part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS) continue;
    for (size_t at = 0; CMSG_LEN(at + sizeof(int)) <= part->cmsg_len; at += sizeof(int)) {
      opened_file(peek<int>(address_of(CMSG_DATA(part)) + at), "", Request(), caller);
    }
  }
}

int after_fcntl(int result, int fd, int command, CallSite caller) {
  return command == F_DUPFD || command == F_DUPFD_CLOEXEC ? duplicated(result, fd, caller) : result;
}

}  // namespace

#define MAKES(description, name, parameters, ...)                        \
  LEAKLINE_EXPORT int name parameters {                                  \
    return opened(REAL(name)(__VA_ARGS__), description, arch::caller()); \
  }

MAKES("socket", socket, (int domain, int type, int protocol) noexcept, domain, type, protocol)
MAKES("socket", accept, (int fd, sockaddr* peer, socklen_t* size), fd, peer, size)
MAKES("socket", accept4, (int fd, sockaddr* peer, socklen_t* size, int flags), fd, peer, size,
      flags)
MAKES("eventfd", eventfd, (unsigned count, int flags) noexcept, count, flags)
MAKES("epoll", epoll_create, (int size) noexcept, size)
MAKES("epoll", epoll_create1, (int flags) noexcept, flags)
MAKES("timerfd", timerfd_create, (clockid_t clock, int flags) noexcept, clock, flags)
MAKES("inotify", inotify_init, () noexcept)
MAKES("inotify", inotify_init1, (int flags) noexcept, flags)
MAKES("fanotify", fanotify_init, (unsigned flags, unsigned file_flags) noexcept, flags, file_flags)
MAKES("pidfd", pidfd_open, (pid_t pid, unsigned flags) noexcept, pid, flags)
MAKES("mount", fsopen, (const char* type, unsigned flags) noexcept, type, flags)
MAKES("mount", fsmount, (int fd, unsigned flags, unsigned attributes) noexcept, fd, flags,
      attributes)
MAKES("mount", fspick, (int folder, const char* path, unsigned flags) noexcept, folder, path, flags)
MAKES("mount", open_tree, (int folder, const char* path, unsigned flags) noexcept, folder, path,
      flags)

LEAKLINE_EXPORT int pidfd_getfd(int process, int fd, unsigned flags) noexcept {
  return opened_file(REAL(pidfd_getfd)(process, fd, flags), "", Request(), arch::caller());
}

LEAKLINE_EXPORT int signalfd(int fd, const sigset_t* signals, int flags) noexcept {
  const int result = REAL(signalfd)(fd, signals, flags);
  return fd == -1 ? opened(result, "signalfd", arch::caller()) : result;
}

LEAKLINE_EXPORT int pipe(int fds[2]) noexcept {
  return opened_pair(REAL(pipe)(fds), fds, "pipe", arch::caller());
}

LEAKLINE_EXPORT int pipe2(int fds[2], int flags) noexcept {
  return opened_pair(REAL(pipe2)(fds, flags), fds, "pipe", arch::caller());
}

LEAKLINE_EXPORT int socketpair(int domain, int type, int protocol, int fds[2]) noexcept {
  return opened_pair(REAL(socketpair)(domain, type, protocol, fds), fds, "socket", arch::caller());
}

LEAKLINE_EXPORT int openpty(int* master, int* terminal, char* name, const termios* settings,
                            const winsize* size) noexcept {
  const int result = stack::muted(REAL(openpty), master, terminal, name, settings, size);
  if (result != 0) return result;
  for (const int fd : {*master, *terminal}) opened_file(fd, "", Request(), arch::caller());
  return result;
}

LEAKLINE_EXPORT ssize_t recvmsg(int fd, msghdr* message, int flags) {
  const ssize_t result = REAL(recvmsg)(fd, message, flags);
  if (result >= 0) received(*message, arch::caller());
  return result;
}

LEAKLINE_EXPORT int recvmmsg(int fd, mmsghdr* messages, unsigned most, int flags,
                             timespec* timeout) {
  const int count = REAL(recvmmsg)(fd, messages, most, flags, timeout);
  for (int i = 0; i < count; ++i) received(messages[i].msg_hdr, arch::caller());
  return count;
}

LEAKLINE_EXPORT int dup(int fd) noexcept { return duplicated(REAL(dup)(fd), fd, arch::caller()); }

LEAKLINE_EXPORT int dup2(int fd, int target) noexcept {
  descriptors::refresh_size(target);
  return duplicated(REAL(dup2)(fd, target), fd, arch::caller());
}

LEAKLINE_EXPORT int dup3(int fd, int target, int flags) noexcept {
  descriptors::refresh_size(target);
  return duplicated(REAL(dup3)(fd, target, flags), fd, arch::caller());
}

// The third argument is an integer, a pointer or absent. A pointer carries any of them.
#define FCNTL(name)                                                                     \
  LEAKLINE_EXPORT int name(int fd, int command, ...) {                                  \
    va_list rest;                                                                       \
    va_start(rest, command);                                                            \
    void* argument = va_arg(rest, void*);                                               \
    va_end(rest);                                                                       \
    return after_fcntl(REAL(name)(fd, command, argument), fd, command, arch::caller()); \
  }
FCNTL(fcntl)
FCNTL(fcntl64)

// Linux frees the number even when close reports an error.
LEAKLINE_EXPORT int close(int fd) {
  if (fd == STDERR_FILENO) before_stderr_closes(arch::caller());
  const Closing closing(fd);
  const int result = REAL(close)(fd);
  closing.done();
  return result;
}

LEAKLINE_EXPORT int mq_close(mqd_t fd) noexcept {
  const Closing closing(fd);
  const int result = REAL(mq_close)(fd);
  closing.done();
  return result;
}

LEAKLINE_EXPORT void closefrom(int first) noexcept {
  descriptors::closing_range(std::max(first, 0), UINT32_MAX);
  REAL(closefrom)(first);
}

LEAKLINE_EXPORT int close_range(unsigned first, unsigned last, int flags) noexcept {
  // An empty range tells whether the kernel will take the call.
  const bool closes =
      (flags & ~CLOSE_RANGE_UNSHARE) == 0 && sys::call(SYS_close_range, ~0U, ~0U, 0) == 0;
  if (closes) descriptors::closing_range(first, last);
  return REAL(close_range)(first, last, flags);
}

}  // namespace leakline
