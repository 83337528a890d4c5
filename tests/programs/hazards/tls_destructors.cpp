// thread_local and pthread key destructors allocate and open files, through every round of key
// destruction, so also after any per-thread state of the tracer has gone.
#include <pthread.h>

#include <atomic>
#include <climits>
#include <thread>

#include "hazard.h"

namespace {

constexpr int kThreads = 20;
pthread_key_t key;
std::atomic<int> runs;

void work() {
  churn(1);
  MUST(!close(open("/dev/null", O_RDONLY)));
  runs++;
}

struct Local {
  ~Local() { work(); }
};

void destroy(void* value) {
  thread_local int round = 0;
  work();
  if (++round < PTHREAD_DESTRUCTOR_ITERATIONS) {
    pthread_setspecific(key, value);
  } else {
    MUST(open("/dev/null", O_RDONLY) >= 0);
  }
}

}  // namespace

int main() {
  pthread_key_create(&key, destroy);
  for (int i = 0; i < kThreads; i++) {
    std::thread([] {
      thread_local Local local;
      pthread_setspecific(key, &local);
    }).join();
  }
  MUST(runs == kThreads * (1 + PTHREAD_DESTRUCTOR_ITERATIONS));
  finish();
}
