// The thread that walks the JVM's heap when the command asks for it. The JVM knows of this thread
// only during a walk. It is started beforehand, since no hook runs at a place that is safe for that.
#include <pthread.h>
#include <sys/prctl.h>

#include "interpose/heaps/jvm/roots.h"
#include "interpose/heaps/jvm/samples.h"
#include "interpose/loader/linking.h"
#include "interpose/runtimes/jvm/jvm.h"

namespace leakline::jvm {
namespace {

constinit Interface<Invocation> walked_vm;
constinit Interface<Tool> walkers_tool;

void walk_heap(Interface<Native> env, format::JavaRequest request, Walk& walk,
               format::JavaPaths& paths) {
  const Roots roots(walked_vm, walkers_tool, env, walk);
  const auto follow_lasting_roots = [&] {
    roots.add_static_fields();
    roots.add_threads();
    walk.run();
  };
  walk.start(walkers_tool, env, request, paths);
  roots.add_thread_locals();
  follow_lasting_roots();
  if (request.with_locals != 0 && walk.goes_on()) {
    if (!roots.add_locals_and_global_references()) paths.is_cut_short = true;
    walk.run();
    if (request.seeks_native != 0) {
      walk.turn_to_garbage();
      follow_lasting_roots();
    }
  }
  walk.finish();
}

// False if the JVM would not have this thread, or there is no memory.
bool answer(format::JavaRequest request, format::JavaPaths& paths) {
  constexpr int32_t kMostLocalReferences = 65536;
  struct {
    int32_t version = kNativeVersion;
    const char* name = "leakline";
    Handle group = nullptr;
  } arguments;
  Interface<Native> env;
  if (walked_vm.call(Invocation::attach_as_daemon, &env.self, &arguments) != 0) return false;
  auto* walk = static_cast<Walk*>(sys::map_region(sizeof(Walk), sys::Lifetime::process));
  const bool can_walk =
      walk != nullptr && env.call(Native::push_local_frame, kMostLocalReferences) == 0;
  if (can_walk) {
    distrust_next_full_collection();
    walk_heap(env, request, *walk, paths);
    env.call<Handle>(Native::pop_local_frame, nullptr);
    distrust_next_full_collection();
  }
  env.call<void>(Native::exception_clear);
  walked_vm.call(Invocation::detach);
  if (walk != nullptr) sys::unmap_region(walk);
  return can_walk;
}

void* serve_requests(void* /*unused*/) {
  const stack::Muted muted;
  sys::call(SYS_prctl, PR_SET_NAME, "leakline");
  format::JavaRequest& shared = ledger::guide().java_request;
  format::JavaPaths* paths = nullptr;
  for (constexpr timespec kPause = {0, 50'000'000}; is_alive();
       sys::call(SYS_nanosleep, &kPause, nullptr)) {
    const uint64_t asked = atomically(shared.asked).load(kAcquire);
    if (asked == shared.answered) continue;
    if (paths == nullptr) paths = sys::allocate<format::JavaPaths>();
    shared.paths = paths != nullptr && answer(shared, *paths) ? address_of(paths) : 0;
    atomically(shared.answered).store(asked, kRelease);
  }
  return nullptr;
}

}  // namespace

void follow_heap(Interface<Invocation> vm, Interface<Tool> tool, Interface<Native> env,
                 int64_t capacity) {
  start_sampling(vm, env, capacity);
  walked_vm = vm;
  walkers_tool = tool;
  pthread_t thread{};
  if (REAL(pthread_create)(&thread, nullptr, serve_requests, nullptr) != 0) return;
  REAL(pthread_detach)(thread);
  ledger::guide().has_java_walker = 1;
}

}  // namespace leakline::jvm
