// Creates one shared-memory object and leaves it held in just one way. Releasing drops that too.
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/shm.h>

#include "passing.h"
#include "scenario.h"

enum { kSize = 65536, kCreate = O_RDWR | O_CREAT | O_EXCL };

static int sized(int fd) {
  MUST(fd >= 0 && !ftruncate(fd, kSize));
  return fd;
}

static int create(void) {
  return sized(shm_open(shm_name(""), kCreate, 0600));  // @create
}

static int create_unlinked(void) {
  int fd = create();
  MUST(!shm_unlink(shm_name("")));
  return fd;
}

static void* map_and_close(int fd) {
  void* address = mmap(0, kSize, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  MUST(address != MAP_FAILED && !close(fd));
  return address;
}

static void by_name(void) {
  MUST(!close(create()));
  if (releasing()) MUST(!shm_unlink(shm_name("")));
}

static void by_descriptor(void) {
  int fd = create_unlinked();
  int copy = dup(fd);
  MUST(!close(fd));
  if (releasing()) MUST(!close(copy));
}

static void by_mapping(void) {
  void* address = map_and_close(create_unlinked());
  MUST(!munmap(address, releasing() ? kSize : kSize / 2));
}

static void by_forked_child(void) {
  void* address = map_and_close(create_unlinked());
  pid_t pid = fork();
  if (!pid) {
    free(keep(malloc(1)));
    _exit(releasing() ? munmap(address, kSize) : 0);
  }
  MUST(!munmap(address, kSize) && !reap(pid));
}

static void by_receiver(void) {
  int ends[2];
  MUST(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
  pid_t pid = fork();
  if (!pid) {
    int fd = create_unlinked();
    send_descriptor(ends[0], fd);
    _exit(close(fd));
  }
  struct Envelope envelope;
  MUST(!reap(pid) && recvmsg(ends[1], prepare(&envelope), 0) == 1);
  void* address = map_and_close(enclosed_descriptor(&envelope));
  if (releasing()) MUST(!munmap(address, kSize));
}

// O_CREAT on a name that exists creates nothing.
static void opened_by_another(void) {
  MUST(!close(create()));
  pid_t pid = fork();
  if (!pid) {
    MUST(!close(shm_open(shm_name(""), O_RDWR | O_CREAT, 0600)));
    _exit(releasing() ? shm_unlink(shm_name("")) : 0);
  }
  MUST(!reap(pid));
}

static void memfd(void) {
  int fd = sized(memfd_create("weights", 0));  // @memfd
  if (releasing()) MUST(!close(fd));
}

static void plain_file(void) {
  MUST(!close(sized(open(shm_name("/dev/shm"), kCreate, 0600))));  // @plain_file
  if (releasing()) MUST(!unlink(shm_name("/dev/shm")));
}

static void semaphore(void) {
  MUST(!sem_close(sem_open(shm_name(""), O_CREAT | O_EXCL, 0600, 1)));  // @semaphore
  if (releasing()) MUST(!sem_unlink(shm_name("")));
}

static void system_v(bool attached) {
  int id = shmget(IPC_PRIVATE, kSize, 0600);  // @system_v
  dprintf(1, "%d\n", id);
  void* address = shmat(id, 0, 0);
  if (attached || releasing()) MUST(!shmctl(id, IPC_RMID, 0));
  if (!attached || releasing()) MUST(!shmdt(address));
}

int main(int argc, char** argv) {
  choose_scenario(argc, argv);
  if (is("by_name")) by_name();
  if (is("by_descriptor")) by_descriptor();
  if (is("by_mapping")) by_mapping();
  if (is("by_forked_child")) by_forked_child();
  if (is("by_receiver")) by_receiver();
  if (is("opened_by_another")) opened_by_another();
  if (is("memfd")) memfd();
  if (is("plain_file")) plain_file();
  if (is("semaphore")) semaphore();
  if (is("system_v_id")) system_v(false);
  if (is("system_v_attached")) system_v(true);
}
