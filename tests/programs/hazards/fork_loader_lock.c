// fork while another thread is inside dl_iterate_phdr: the child inherits that lock held for ever,
// and must still be able to allocate and exit.
#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/wait.h>

#include "hazard.h"

static sem_t inside, leave;
static int callback(struct dl_phdr_info* i, size_t n, void* arg) {
  sem_post(&inside);
  sem_wait(&leave);
  return 1;
}
static void* walker(void* arg) {
  dl_iterate_phdr(callback, 0);
  return arg;
}
int main(void) {
  pthread_t t;
  sem_init(&inside, 0, 0);
  sem_init(&leave, 0, 0);
  pthread_create(&t, 0, walker, 0);
  sem_wait(&inside);
  pid_t pid = fork();
  if (!pid) {
    free(keep(malloc(64)));
    exit(7);
  }
  sem_post(&leave);
  pthread_join(t, 0);
  int st = reap(pid);
  CHECK(st == 7 << 8, "child: status %d (-1 = hung)", st);
  finish();
}
