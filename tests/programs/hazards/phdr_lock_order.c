// Lock order: malloc must not need the loader lock. One thread waits for a program mutex inside a
// dl_iterate_phdr callback while the mutex's owner allocates.
#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <time.h>

#include "hazard.h"

static pthread_mutex_t mu = PTHREAD_MUTEX_INITIALIZER;
static sem_t inside;
static int result;
static int callback(struct dl_phdr_info* i, size_t n, void* arg) {
  struct timespec t;
  sem_post(&inside);
  clock_gettime(CLOCK_REALTIME, &t);
  t.tv_sec += 3;  // with a plain lock this would be a permanent deadlock
  result = pthread_mutex_timedlock(&mu, &t);
  return 1;
}
static void* walker(void* arg) {
  dl_iterate_phdr(callback, 0);
  return arg;
}
int main(void) {
  pthread_t t;
  sem_init(&inside, 0, 0);
  pthread_mutex_lock(&mu);
  pthread_create(&t, 0, walker, 0);
  sem_wait(&inside);
  free(keep(malloc(32)));
  pthread_mutex_unlock(&mu);
  pthread_join(t, 0);
  CHECK(!result, "deadlock: malloc waited for another thread's dl_iterate_phdr");
  finish();
}
