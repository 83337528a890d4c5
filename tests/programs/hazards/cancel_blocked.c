// Cancellation inside a blocking hooked call must unwind through the hook and run the thread's
// cleanup handler, whose own calls must be traced as usual.
#include <pthread.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "hazard.h"

enum { kOpen, kFopen, kAccept, kRecvmsg, kWaitpid, kJoin, kCalls };
static int listener, pair[2], cleanups;
static pid_t child;
static pthread_t sleeper;

static void clean_up(void* arg) { cleanups += open(arg, O_RDONLY) >= 0; }

static void* sleep_forever(void* arg) {
  pause();
  return arg;
}

static void* block(void* which) {
  char byte;
  struct iovec data = {&byte, 1};
  struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1};
  int call = *(int*)which;
  pthread_cleanup_push(clean_up, "/dev/null");
  if (call == kOpen) open("fifo", O_RDONLY);
  if (call == kFopen) keep(fopen("fifo", "r"));
  if (call == kAccept) accept(listener, 0, 0);
  if (call == kRecvmsg) (void)recvmsg(pair[0], &message, 0);
  if (call == kWaitpid) waitpid(child, 0, 0);
  if (call == kJoin) pthread_join(sleeper, 0);
  pthread_cleanup_pop(0);
  return 0;
}

int main(void) {
  struct sockaddr unnamed = {.sa_family = AF_UNIX};
  unlink("fifo");
  MUST(!mkfifo("fifo", 0600) && !socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
  listener = socket(AF_UNIX, SOCK_STREAM, 0);
  MUST(!bind(listener, &unnamed, sizeof(sa_family_t)) && !listen(listener, 1));
  if (!(child = fork())) {
    char byte;
    close(pair[0]);
    _exit(read(pair[1], &byte, 1) != 0);
  }
  pthread_create(&sleeper, 0, sleep_forever, 0);
  for (int call = 0; call < kCalls; call++) {
    pthread_t thread;
    void* result;
    pthread_create(&thread, 0, block, &call);
    usleep(20000);
    pthread_cancel(thread);
    pthread_join(thread, &result);
    CHECK(result == PTHREAD_CANCELED && cleanups == call + 1, "call %d was not cancelled", call);
  }
  MUST(!pthread_cancel(sleeper) && !pthread_join(sleeper, 0) && !unlink("fifo"));
  MUST(!close(listener) && !close(pair[0]) && !close(pair[1]) && !reap(child));
  finish();
}
