// A thread is outstanding while it runs, and until it has been joined or detached.
#include "interpose/kinds/thread/threads.h"

#include <pthread.h>
#include <threads.h>

#include "interpose/ledger/resources.h"
#include "interpose/loader/linking.h"
#include "interpose/record/event.h"
#include "interpose/tables/block_table.h"

// The form of pthread_cleanup_push that needs no exceptions. glibc exports it without a header.
extern "C" void _pthread_cleanup_push(_pthread_cleanup_buffer*, void (*)(void*), void*);
extern "C" void _pthread_cleanup_pop(_pthread_cleanup_buffer*, int);

namespace leakline::threads {
namespace {

using ledger::resource;
using Routine = void*(void*);

// The bits of a record's `claims`. Whoever clears the last one releases it.
enum Claim : int64_t { kRunning = 1, kJoinable = 2, kBeingCreated = 4 };

LEAKLINE_PER_PROCESS BlockTable joinable;
LEAKLINE_PER_PROCESS BlockTable stacks;
LEAKLINE_PER_PROCESS BlockTable records;  // by offset in the ledger
constinit pthread_key_t end_key = 0;
constinit bool has_end_key = false;

void drop_claim(Ref ref, Claim claim) {
  if (ref == 0 || atomically(resource(ref).claims).fetch_and(~claim) != claim) return;
  Event().remove(resource(ref).cell, {1, 0});
  records.take(ref * format::kLine);
  ledger::retire(ref);
}

// A forked child inherits the thread-specific key's value but not the record, so `process` tells
// whose ledger the record is in.
struct Started {
  Ref record;
  uint64_t process;
};
LEAKLINE_PER_THREAD Started started{};

void on_thread_end(void* /*value*/) {
  if (is_tracing() && started.process == ledger::header().identity.id)
    drop_claim(started.record, kRunning);
}

void* run_thread(void* record) {
  const auto ref = static_cast<Ref>(address_of(record));
  auto* routine = pointer_to<Routine>(resource(ref).routine);
  void* argument = pointer_to(resource(ref).argument);
  started = {ref, ledger::header().identity.id};
  this_thread.made_at = resource(ref).cell;
  stacks.insert(arch::thread_pointer(), resource(ref).cell);
  ledger::guide().threads = address_of(&stacks);
  FROM_GLIBC(pthread_setspecific)(end_key, record);
  // Waits for the creator to record the thread. Otherwise the routine could detach itself, or hand
  // its id to a joiner, before it is on record.
  sys::wait_until([&] { return (atomically(resource(ref).claims).load() & kBeingCreated) == 0; },
                  200'000'000);
  return routine(argument);
}

// `create(routine, argument)` makes the real call, which returns 0 on success.
template <class Create>
int create_thread(const pthread_t* id, bool detached, Routine* routine, void* argument,
                  CallSite caller, Create create) {
  const Ref ref =
      is_recording() && has_end_key ? ledger::new_resource(format::Role::thread, "") : 0;
  if (ref == 0) return create(routine, argument);
  format::Resource& record = resource(ref);
  record.routine = reinterpret_cast<uintptr_t>(routine);
  record.argument = address_of(argument);
  record.claims = kRunning | kBeingCreated | (detached ? Claim{} : kJoinable);
  if (records.insert(ref * format::kLine, ref) == BlockTable::kNoMemory)
    ledger::note_trouble(format::kNoMemory, ENOMEM);
  {
    Event event;
    event.add(record.cell = event.site(Kind::thread, caller), {1, 0});
  }
  const int error = create(run_thread, pointer_to(ref));
  if (error != 0) {
    record.claims = kBeingCreated;
    if (error == EAGAIN) record_refusal(Kind::thread, Limit::tasks, 0, caller);
  } else if (!detached) {
    // A stale entry is that of a thread that was joined or detached where we did not see it.
    const uint64_t stale = joinable.insert(*id, ref);
    if (stale == BlockTable::kNoMemory) ledger::note_trouble(format::kNoMemory, ENOMEM);
    drop_claim(stale == BlockTable::kNoMemory ? ref : stale, kJoinable);
  }
  drop_claim(ref, kBeingCreated);
  return error;
}

// The id can be reused the moment the call succeeds, so its entry comes out first. A thread that
// is cancelled while it joins leaves the other joinable, which its cleanup handler restores.
class Reaping {
 public:
  explicit Reaping(pthread_t id) : id_(id), record_(static_cast<Ref>(joinable.take(id))) {}
  void undo() const {
    if (record_ != 0) joinable.insert(id_, record_);
  }
  [[nodiscard]] int finish(int error) const {
    error == 0 ? drop_claim(record_, kJoinable) : undo();
    return error;
  }

 private:
  pthread_t id_;
  Ref record_;
};

template <class Call>
int reap(pthread_t id, Call call) {
  Reaping reaping(id);
  _pthread_cleanup_buffer cleanup;
  FROM_GLIBC(_pthread_cleanup_push)
  (
      &cleanup, [](void* erased) { static_cast<Reaping*>(erased)->undo(); }, &reaping);
  const int error = call();
  FROM_GLIBC(_pthread_cleanup_pop)(&cleanup, 0);
  return reaping.finish(error);
}

}  // namespace

void prepare() {
  has_end_key = has_end_key || FROM_GLIBC(pthread_key_create)(&end_key, on_thread_end) == 0;
}

void for_each_stack(Callback<uintptr_t> visit) {
  stacks.for_each([&](uintptr_t descriptor, uint64_t /*value*/) { visit(descriptor); });
}

void for_each_argument(Callback<uintptr_t> visit) {
  records.for_each([&](uintptr_t /*offset*/, uint64_t ref) {
    if (resource(ref).claims != 0) visit(resource(ref).argument);
  });
}

LEAKLINE_EXPORT int pthread_create(pthread_t* id, const pthread_attr_t* attributes,
                                   Routine* routine, void* argument) noexcept {
  int state = PTHREAD_CREATE_JOINABLE;
  if (attributes != nullptr) FROM_GLIBC(pthread_attr_getdetachstate)(attributes, &state);
  return create_thread(id, state == PTHREAD_CREATE_DETACHED, routine, argument, arch::caller(),
                       [&](Routine* start, void* value) {
                         return REAL(pthread_create)(id, attributes, start, value);
                       });
}

// A C11 routine returns an int in the register where ours returns a pointer.
LEAKLINE_EXPORT int thrd_create(thrd_t* id, thrd_start_t routine, void* argument) {
  return create_thread(id, false, std::bit_cast<Routine*>(routine), argument, arch::caller(),
                       [&](Routine* start, void* value) {
                         return REAL(thrd_create)(id, std::bit_cast<thrd_start_t>(start), value);
                       });
}

#define REAPS(name, parameters, ...)                          \
  LEAKLINE_EXPORT int name parameters {                       \
    return reap(id, [&] { return REAL(name)(__VA_ARGS__); }); \
  }
REAPS(pthread_detach, (pthread_t id) noexcept, id)
REAPS(pthread_join, (pthread_t id, void** result), id, result)
REAPS(pthread_tryjoin_np, (pthread_t id, void** result) noexcept, id, result)
REAPS(pthread_timedjoin_np, (pthread_t id, void** result, const timespec* until), id, result, until)
REAPS(pthread_clockjoin_np, (pthread_t id, void** result, clockid_t clock, const timespec* until),
      id, result, clock, until)
REAPS(thrd_detach, (thrd_t id), id)
REAPS(thrd_join, (thrd_t id, int* result), id, result)

}  // namespace leakline::threads
