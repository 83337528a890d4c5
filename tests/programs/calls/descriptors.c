// Acquires one descriptor, or a pair, by one call, and releases it by another.
#include <pty.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/un.h>

#include "passing.h"
#include "scenario.h"

// What _FORTIFY_SOURCE turns open and openat into.
int __open_2(const char*, int);
int __open64_2(const char*, int);
int __openat_2(int, const char*, int);
int __openat64_2(int, const char*, int);

static const char kPath[] = "data.bin";
static int pair[2] = {-1, -1};

// Descriptors that a scenario needs on the way. They are always closed.
static int helpers[4];
static int helper_count;

static int helper(int fd) {
  MUST(fd >= 0);
  return helpers[helper_count++] = fd;
}

static int file(void) { return helper(open(kPath, O_RDONLY)); }

static int listener_with_client(void) {
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  socklen_t size = sizeof address;
  int listener = helper(socket(AF_UNIX, SOCK_STREAM, 0));
  MUST(!bind(listener, (void*)&address, sizeof(sa_family_t)) && !listen(listener, 1));
  MUST(!getsockname(listener, (void*)&address, &size));
  MUST(!connect(helper(socket(AF_UNIX, SOCK_STREAM, 0)), (void*)&address, size));
  return listener;
}

static int inbox(void) {
  int ends[2];
  MUST(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
  send_descriptor(helper(ends[0]), file());
  return helper(ends[1]);
}

static int first_of_pair(int result) { return result ? -1 : pair[0]; }

static int acquire(void) {
  char name[] = "temporary-XXXXXX";
  char suffixed[] = "temporary-XXXXXX.bin";
  sigset_t signals;
  sigemptyset(&signals);
  if (is("open")) return open(kPath, O_RDONLY);
  if (is("open64")) return open64(kPath, O_RDONLY);
  if (is("openat")) return openat(helper(open(".", O_RDONLY)), kPath, O_RDONLY);
  if (is("openat64")) return openat64(AT_FDCWD, kPath, O_RDONLY);
  if (is("__open_2")) return __open_2(kPath, O_RDONLY);
  if (is("__open64_2")) return __open64_2(kPath, O_RDONLY);
  if (is("__openat_2")) return __openat_2(AT_FDCWD, kPath, O_RDONLY);
  if (is("__openat64_2")) return __openat64_2(AT_FDCWD, kPath, O_RDONLY);
  if (is("creat")) return creat(kPath, 0600);
  if (is("creat64")) return creat64(kPath, 0600);
  if (is("dup")) return dup(file());
  if (is("dup2")) return dup2(file(), 50);
  if (is("dup2_over")) return dup2(file(), creat("replaced.bin", 0600));
  if (is("dup3")) return dup3(file(), 50, O_CLOEXEC);
  if (is("fcntl")) return fcntl(file(), F_DUPFD, 900);
  if (is("fcntl64")) return fcntl64(file(), F_DUPFD_CLOEXEC, 50);
  if (is("pipe")) return first_of_pair(pipe(pair));
  if (is("pipe2")) return first_of_pair(pipe2(pair, O_CLOEXEC));
  if (is("socketpair")) return first_of_pair(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
  if (is("openpty")) return first_of_pair(openpty(&pair[0], &pair[1], 0, 0, 0));
  if (is("posix_openpt")) return posix_openpt(O_RDWR | O_NOCTTY);
  if (is("socket")) return socket(AF_UNIX, SOCK_DGRAM, 0);
  if (is("accept")) return accept(listener_with_client(), 0, 0);
  if (is("accept4")) return accept4(listener_with_client(), 0, 0, SOCK_CLOEXEC);
  if (is("mkstemp")) return mkstemp(name);
  if (is("mkstemp64")) return mkstemp64(name);
  if (is("mkostemp")) return mkostemp(name, O_CLOEXEC);
  if (is("mkostemp64")) return mkostemp64(name, O_CLOEXEC);
  if (is("mkstemps")) return mkstemps(suffixed, 4);
  if (is("mkstemps64")) return mkstemps64(suffixed, 4);
  if (is("mkostemps")) return mkostemps(suffixed, 4, O_CLOEXEC);
  if (is("mkostemps64")) return mkostemps64(suffixed, 4, O_CLOEXEC);
  if (is("eventfd")) return eventfd(0, 0);
  if (is("epoll_create")) return epoll_create(1);
  if (is("epoll_create1")) return epoll_create1(0);
  if (is("timerfd_create")) return timerfd_create(CLOCK_MONOTONIC, 0);
  if (is("signalfd")) return signalfd(-1, &signals, 0);
  if (is("inotify_init")) return inotify_init();
  if (is("inotify_init1")) return inotify_init1(0);
  if (is("pidfd_open")) return pidfd_open(getpid(), 0);
  if (is("memfd_create")) return memfd_create("empty", 0);
  if (is("shm_open")) return shm_open(shm_name(""), O_RDWR | O_CREAT, 0600);
  if (is("raw_open")) return (int)syscall(SYS_openat, AT_FDCWD, kPath, O_RDONLY);
  if (is("raw_dup_far")) return (int)syscall(SYS_dup2, file(), 500);

  struct Envelope envelope;
  struct msghdr* message = prepare(&envelope);
  long received = 0;
  if (is("recvmsg")) received = recvmsg(inbox(), message, 0);
  if (is("recvmmsg")) received = recvmmsg(inbox(), &envelope.batch, 1, 0, 0);
  if (received != 1) unknown_scenario();
  return enclosed_descriptor(&envelope);
}

static void release(int fd) {
  if (released_by("close")) {
    MUST(!close(fd));
  } else if (released_by("close_range")) {
    MUST(!close_range(fd, fd, 0));
  } else if (released_by("closefrom")) {
    closefrom(fd);
  } else if (released_by("fclose")) {
    MUST(!fclose(fdopen(fd, "r")));
  } else if (released_by("raw_close")) {
    MUST(!syscall(SYS_close, fd));
  } else if (released_by("calls_that_keep_it")) {
    MUST(dup2(fd, fd) == fd && dup2(999, fd) < 0 && fcntl(fd, F_SETFD, 0) == 0);
    MUST(!close_range(fd, fd, CLOSE_RANGE_CLOEXEC));
  } else if (released_by("unlink")) {
    MUST(!truncate(kPath, 5000) && !unlink(kPath));
  } else {
    unknown_scenario();
  }
}

int main(int argc, char** argv) {
  choose_scenario(argc, argv);
  MUST(!close(creat(kPath, 0600)));
  int fd = acquire();
  MUST(fd >= 0);
  while (helper_count) MUST(!close(helpers[--helper_count]));
  if (releasing()) release(fd);
  if (releasing() && pair[1] >= 0) release(pair[1]);
}
