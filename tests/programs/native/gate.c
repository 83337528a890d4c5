// Does what each argument says, in order, to give the gate something to judge.
#include <sys/mman.h>

#include "scenario.h"

static void* volatile held[256];

static void lose_weights(void) {
  keep(malloc(3000));  // @weights
}

static void lose_labels(void) {
  keep(malloc(500));  // @labels
}

static void hold(void) {
  for (int i = 0; i < 10; i++) MUST(open("/dev/null", O_RDONLY) >= 0);
  held[0] = malloc(3 << 20);
}

static void leave_segment(void) {
  int fd = shm_open(shm_name(""), O_RDWR | O_CREAT, 0600);  // @segment
  MUST(!ftruncate(fd, 4096) && !close(fd));
}

static void grow(void) {
  for (int step = 0; step < 200; step++) {
    MUST(open("/dev/null", O_RDONLY) >= 0);  // @growing_fd
    held[step] = malloc(65536);              // @growing_heap
    usleep(20000);
  }
}

static void fill_memory(void) {
  for (int step = 0; step < 100; step++) {
    held[step] = memset(malloc(1 << 20), 1, 1 << 20);
    usleep(20000);
  }
}

// No single worker grows, but what each leaves in /dev/shm adds up.
static void grow_through_workers(void) {
  for (int step = 0; step < 100; step++) {
    pid_t pid = fork();
    if (!pid) {
      char name[300];
      snprintf(name, sizeof name, "%s_%d", shm_name(""), step);
      int fd = shm_open(name, O_RDWR | O_CREAT, 0600);  // @worker
      _exit(ftruncate(fd, 65536) || close(fd));
    }
    MUST(!reap(pid));
    usleep(40000);
  }
}

int main(int argc, char** argv) {
  for (int i = 1; i < argc; i++) {
    scenario = argv[i];
    if (is("lose_weights")) lose_weights();
    if (is("lose_labels")) lose_labels();
    if (is("hold")) hold();
    if (is("leave_segment")) leave_segment();
    if (is("grow")) grow();
    if (is("fill_memory")) fill_memory();
    if (is("grow_through_workers")) grow_through_workers();
    scrub_stack();
    if (is("fail")) return 7;
    if (is("crash")) raise(SIGKILL);
  }
}
