// The thread that walks the JVM's heap, mostly when the command asks. The JVM knows of this thread
// only during a walk. It is started beforehand, since no hook runs at a place that is safe for
// that.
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

void walk_heap(Interface<Native> env, Goal goal, Walk& walk, format::JavaPaths& paths) {
  const Roots roots(walked_vm, walkers_tool, env, walk);
  const auto follow_lasting_roots = [&] {
    roots.add_static_fields();
    roots.add_threads();
    walk.run();
  };
  walk.start(walkers_tool, env, goal, paths);
  roots.add_thread_locals();
  follow_lasting_roots();
  if (goal.with_locals && walk.goes_on()) {
    paths.lacks_locals = !roots.add_locals_and_global_references();
    paths.is_cut_short |= paths.lacks_locals;
    walk.run();
    if (goal.seeks_native) {
      walk.turn_to_garbage();
      follow_lasting_roots();
    }
  }
  walk.finish();
}

// False if the JVM would not have this thread, or there is no memory.
bool attach_and_walk(Goal goal, format::JavaPaths& paths) {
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
    walk_heap(env, goal, *walk, paths);
    env.call<Handle>(Native::pop_local_frame, nullptr);
    distrust_next_full_collection();
  }
  env.call<void>(Native::exception_clear);
  walked_vm.call(Invocation::detach);
  if (walk != nullptr) sys::unmap_region(walk);
  return can_walk;
}

void answer_any_request() {
  static constinit format::JavaPaths* paths = nullptr;
  format::JavaRequest& request = ledger::guide().java_request;
  const uint64_t asked = atomically(request.asked).load(kAcquire);
  if (asked == request.answered) return;
  if (paths == nullptr) paths = sys::allocate<format::JavaPaths>();
  const Goal goal = {request.with_locals != 0, request.seeks_native != 0, false};
  request.paths = paths != nullptr && attach_and_walk(goal, *paths) ? address_of(paths) : 0;
  atomically(request.answered).store(asked, kRelease);
}

// The generational ZGC clears weak references only with the old objects, and a large young
// generation is seldom collected at all. A walk then shows which samples are alive.
void test_samples_by_walk() {
  auto* paths = static_cast<format::JavaPaths*>(
      sys::map_region(sizeof(format::JavaPaths), sys::Lifetime::process));
  if (paths == nullptr) return;
  const format::Tick started = ledger::now();
  const bool is_exact = ledger::has_trait(format::kExactMode);
  if (attach_and_walk({is_exact, false, true}, *paths))
    count_reached_samples(std::span(paths->finds).first(paths->find_count), started);
  if (is_exact && paths->lacks_locals) note_that_samples_stay_untested();
  sys::unmap_region(paths);
}

void* run_walker(void* /*unused*/) {
  constexpr timespec kPause = {0, 50'000'000};
  const stack::Muted muted;
  sys::call(SYS_prctl, PR_SET_NAME, "leakline");
  // The wait doubles with each walk of our own, so a process has few of them in its life.
  int64_t wait_ns = ledger::has_trait(format::kExactMode) ? 500'000'000 : 2'000'000'000;
  for (int64_t waited_from = sys::now_ns(); is_alive();
       sys::call(SYS_nanosleep, &kPause, nullptr)) {
    answer_any_request();
    if (sys::now_ns() - waited_from < wait_ns) continue;
    if (are_samples_overdue(wait_ns)) {
      test_samples_by_walk();
      wait_ns *= 2;
    }
    waited_from = sys::now_ns();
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
  if (REAL(pthread_create)(&thread, nullptr, run_walker, nullptr) != 0) return;
  REAL(pthread_detach)(thread);
  ledger::guide().has_java_walker = 1;
}

}  // namespace leakline::jvm
