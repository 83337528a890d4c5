#include "interpose/scan/stopped_threads.h"

#include <linux/futex.h>

#include "interpose/sys/files.h"
#include "interpose/sys/memory.h"
#include "interpose/sys/signals.h"

namespace leakline {
namespace {

constexpr int kSignal = 33;  // SIGSETXID
constexpr size_t kMostThreads = 1 << 16;

LEAKLINE_PER_PROCESS sys::KernelAction glibc_action{};
LEAKLINE_PER_PROCESS StoppedThread* table = nullptr;
LEAKLINE_PER_PROCESS std::atomic<size_t> count = 0;
LEAKLINE_PER_PROCESS std::atomic<int> released = 0;

StoppedThread* find(int id) {
  const std::span known(table, count.load(kAcquire));  // pairs with signal_thread()
  const auto found = std::ranges::find(known, id, &StoppedThread::id);
  return found == known.end() ? nullptr : &*found;
}

// This handler stays installed after the search, since a thread that had the signal blocked may
// answer late.
void on_signal(int number, siginfo_t* info, void* erased) {
  StoppedThread* self = find(sys::thread_id());
  if (self == nullptr || !self->expected.exchange(false)) {
    if (glibc_action.has_handler()) glibc_action.handler(number, info, erased);
    return;
  }
  auto& context = *static_cast<ucontext_t*>(erased);
  self->descriptor = arch::thread_pointer();
  self->context.store(&context, kRelease);  // pairs with has_settled()
  while (released.load() == 0) sys::call(SYS_futex, &released, FUTEX_WAIT_PRIVATE, 0, nullptr);
  arch::repeat_interrupted_call(context, self->system_call, self->system_call_return);
}

// A main thread that has called pthread_exit stays listed, and so do io_uring's workers.
bool runs_program_code(int id) {
  constexpr uint64_t kIoWorker = 0x10;
  Text<512> text;
  if (!sys::read_file(Text<48>("/proc/self/task/", id, "/stat").c_str(), text)) return false;
  std::string_view fields = from(text, text.view().rfind(')') + 2);
  if (fields.starts_with('Z') || fields.starts_with('X')) return false;
  for (int skipped = 0; skipped < 6; ++skipped) take_field(fields, ' ');
  return (sys::number_after(fields, "").value_or(0) & kIoWorker) == 0;
}

void signal_thread(int id) {
  StoppedThread& thread = table[count.load(kRelaxed)];
  Text<256> call;
  sys::read_file(Text<48>("/proc/self/task/", id, "/syscall").c_str(), call);
  thread.id = id;
  if (const auto number = sys::number_after(call, "")) {
    const std::string_view fields = before(call, call.size() - 1);
    thread.system_call = static_cast<long>(*number);
    thread.system_call_return = parse_hex(from(fields, fields.rfind(' ') + 1));
  }
  thread.expected = true;
  count.fetch_add(1, kRelease);
  sys::call(SYS_tgkill, sys::process_id(), id, kSignal);
}

bool has_settled(const StoppedThread& thread) {
  return thread.context.load(kAcquire) != nullptr ||
         sys::call(SYS_tgkill, sys::process_id(), thread.id, 0) == -ESRCH;
}

bool install() {
  table = sys::allocate<StoppedThread>(kMostThreads);
  const auto ours = sys::KernelAction::calling(on_signal, SA_RESTART | SA_ONSTACK);
  return table != nullptr && sys::exchange_action(kSignal, &ours, &glibc_action);
}

}  // namespace

StoppedThreads::StoppedThreads(int caller) {
  const int64_t deadline = sys::now_ns() + 1'000'000'000;
  // Until they are all still, any of them may start another.
  for (bool found_more = true; found_more;) {
    found_more = false;
    bool failed = false;
    const bool listed =
        sys::for_each_numbered(sys::File("/proc/self/task", O_RDONLY | O_DIRECTORY), [&](int id) {
          if (id == caller || id == sys::thread_id() || find(id) != nullptr ||
              !runs_program_code(id))
            return;
          failed = failed || (table == nullptr && !install()) || count == kMostThreads;
          if (failed) return;
          signal_thread(id);
          found_more = true;
        });
    const auto settled = [this] { return std::ranges::all_of(threads(), has_settled); };
    if (!listed || failed || !sys::wait_until(settled, deadline - sys::now_ns())) return;
  }
  all_answered_ = true;
}

StoppedThreads::~StoppedThreads() {
  released.store(1);
  sys::call(SYS_futex, &released, FUTEX_WAKE_PRIVATE, INT32_MAX);
}

std::span<const StoppedThread> StoppedThreads::threads() const {
  return {table, count.load(kRelaxed)};
}

}  // namespace leakline
