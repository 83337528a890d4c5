#include "interpose/runtimes/python/state.h"

#include "interpose/ledger/file.h"
#include "interpose/runtimes/python/code.h"
#include "interpose/stack/runtime_access.h"

namespace leakline::python {
namespace {

// These accessors of CPython's only load a field, and need no lock.
using Get = uintptr_t();
using GetOf = uintptr_t(uintptr_t);
constinit Get* first_state_of_thread = nullptr;
constinit Get* state_with_gil = nullptr;
constinit Get* main_interpreter = nullptr;
constinit Get* newest_interpreter = nullptr;
constinit GetOf* next_interpreter = nullptr;
constinit GetOf* first_thread_of = nullptr;
constinit GetOf* next_thread = nullptr;

constinit uintptr_t runtime_state = 0;
// Of the collector's `collecting` flag within its owner; 0 until it is known.
constinit std::atomic<size_t> collecting_offset = 0;

// 0 before the interpreter starts and after it has gone.
uintptr_t owner_of_collector() { return layout.minor == 8 ? runtime_state : main_interpreter(); }

// Before 3.12, CPython remembers only a thread's state in the first interpreter that it entered.
// The one that runs now has the innermost C frame on this thread's stack.
[[gnu::noinline]] uintptr_t innermost_state_on(const stack::Unwinder& unwinder) {
  const stack::ReleasesHeld releases_held;
  uintptr_t innermost = 0;
  uintptr_t lowest_cframe = UINTPTR_MAX;
  for (uintptr_t owner = newest_interpreter(); owner != 0; owner = next_interpreter(owner)) {
    for (uintptr_t thread = first_thread_of(owner); thread != 0; thread = next_thread(thread)) {
      const uintptr_t cframe = peek(thread + layout.thread_cframe);
      if (!unwinder.is_on_own_stack(cframe) || cframe >= lowest_cframe) continue;
      lowest_cframe = cframe;
      innermost = thread;
    }
  }
  return innermost;
}

}  // namespace

void find_state(const loader::ElfObject& python, uintptr_t runtime) {
  first_state_of_thread = python.function<Get>("PyGILState_GetThisThreadState");
  state_with_gil = python.function<Get>(layout.minor >= 13 ? "PyThreadState_GetUnchecked"
                                                           : "_PyThreadState_UncheckedGet");
  main_interpreter = python.function<Get>("PyInterpreterState_Main");
  newest_interpreter = python.function<Get>("PyInterpreterState_Head");
  next_interpreter = python.function<GetOf>("PyInterpreterState_Next");
  first_thread_of = python.function<GetOf>("PyInterpreterState_ThreadHead");
  next_thread = python.function<GetOf>("PyThreadState_Next");
  runtime_state = runtime;
  collecting_offset.store(layout.collecting, kRelaxed);
}

void find_collector() {
  if (collecting_offset.load(kRelaxed) != 0) [[likely]]
    return;
  if (const uintptr_t owner = owner_of_collector())
    collecting_offset.store(find_collecting_offset(owner), kRelaxed);
}

void publish_state() {
  format::Guide& guide = ledger::guide();
  if (guide.interpreter == main_interpreter()) return;
  guide.python = layout;
  guide.code_type = type_of_code();
  guide.collector_owner = owner_of_collector();
  guide.interpreter = main_interpreter();
}

bool is_finalizing() {
  return __atomic_load_n(pointer_to<uintptr_t>(runtime_state + layout.runtime_finalizing),
                         __ATOMIC_SEQ_CST) != 0;
}

stack::Phase phase() {
  if (is_finalizing()) return stack::Phase::finalizing;
  const uintptr_t owner = owner_of_collector();
  const size_t offset = collecting_offset.load(kRelaxed);
  const bool collects = owner != 0 && offset != 0 &&
                        __atomic_load_n(pointer_to<int>(owner + offset), __ATOMIC_RELAXED) != 0;
  return collects ? stack::Phase::collecting : stack::Phase::running;
}

uintptr_t running_thread_state(const stack::Unwinder& unwinder) {
  const bool may_be_elsewhere =
      layout.minor <= 11 && layout.thread_cframe != 0 && newest_interpreter() != main_interpreter();
  const uintptr_t found = may_be_elsewhere ? innermost_state_on(unwinder) : 0;
  return found != 0 ? found : first_state_of_thread();
}

uintptr_t still_main_state() {
  const uintptr_t own = first_state_of_thread();
  if (own == 0 || layout.free_threaded || state_with_gil == nullptr || state_with_gil() != own ||
      newest_interpreter() != main_interpreter())
    return 0;
  const stack::ReleasesHeld releases_held;
  uintptr_t oldest = own;
  while (const uintptr_t older = next_thread(oldest)) oldest = older;
  return oldest == own ? 0 : oldest;
}

}  // namespace leakline::python
