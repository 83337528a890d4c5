// Blocks that are or are not reachable at exit. Sizes are distinct powers of two, so a sum of bytes
// says exactly which blocks it counts.
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>

#include "scenario.h"

static void* volatile global;
static __thread void* volatile local;
static sem_t holding;

static void** linked_to(void* next, size_t size) {
  void** block = calloc(1, size);
  *block = next;
  return block;
}

static void* hold_on_stack(void* arg) {
  void* volatile block = malloc(256);
  local = malloc(512);
  sem_post(&holding);
  pause();
  return block ? arg : 0;
}

static void* lose_in_thread(void* arg) {
  keep(malloc(256));
  scrub_stack();
  return arg;
}

static void ring(void) {
  void** first = linked_to(0, 32);
  *first = linked_to(linked_to(first, 64), 128);
}

static void behind_freed_block(void) {
  void** holder = calloc(1, 1024);
  holder[16] = malloc(64);
  free(holder);
}

static void in_mapping(bool unmap) {
  void** page = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  page[7] = malloc(128);
  if (unmap) munmap(page, 4096);
}

__attribute__((noinline)) static void play(void) {
  pthread_t thread;
  if (is("one_byte")) keep(malloc(1));
  if (is("chain")) linked_to(linked_to(linked_to(0, 32), 64), 128);
  if (is("ring")) ring();
  if (is("large")) linked_to(linked_to(0, 32), 1 << 20);
  if (is("behind_freed_block")) behind_freed_block();
  if (is("global")) global = linked_to(linked_to(0, 32), 64);
  if (is("interior")) global = (char*)linked_to(linked_to(0, 32), 64) + 24;
  if (is("tls")) local = linked_to(0, 32);
  if (is("mapping")) in_mapping(false);
  if (is("unmapped")) in_mapping(true);
  if (is("other_stack")) MUST(!pthread_create(&thread, 0, hold_on_stack, 0) && !sem_wait(&holding));
  if (is("ended_thread")) pthread_create(&thread, 0, lose_in_thread, 0), pthread_join(thread, 0);
}

int main(int argc, char** argv) {
  choose_scenario(argc, argv);
  sem_init(&holding, 0, 0);
  play();
  scrub_stack();
}
