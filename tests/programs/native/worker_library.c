// A library whose own thread makes, and keeps, a block for each request.
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

static sem_t requested, served;
static void* kept;

static void* serve(void* unused) {
  while (sem_wait(&requested) == 0) {
    void** block = memset(malloc(100000), 1, 100000);
    *block = kept;
    kept = block;
    sem_post(&served);
  }
  return unused;
}

void submit(void) {
  static pthread_t worker;
  if (worker == 0) pthread_create(&worker, NULL, serve, NULL);
  char* volatile request = malloc(64);
  sem_post(&requested);
  sem_wait(&served);
  free(request);
}
