#include "interpose/sys/side_stack.h"

#include <linux/close_range.h>
#include <linux/futex.h>
#include <sched.h>

#include "interpose/sys/libc_facts.h"
#include "interpose/sys/memory.h"
#include "interpose/sys/signals.h"

namespace leakline::sys {
namespace {

constexpr size_t kStackBytes = size_t{128} << 10;

struct Slot {
  std::atomic<bool> busy;
  char* stack;
};
constinit std::array<Slot, 1024> slots{};
// The first stacks are static, so that we can still report a failure to map memory.
alignas(16) constinit std::array<std::array<char, kStackBytes>, 2> first_stacks{};

LEAKLINE_PER_THREAD bool on_own_stack = false;
LEAKLINE_PER_THREAD bool has_private_descriptors = false;

class BorrowedStack {
 public:
  BorrowedStack() {
    for (size_t index = 0; index < slots.size(); ++index) {
      Slot& slot = slots[index];
      // Pairs with the release in the destructor.
      if (slot.busy.load(kRelaxed) || slot.busy.exchange(true, kAcquire)) continue;
      if (slot.stack == nullptr) {
        slot.stack = index < first_stacks.size()
                         ? first_stacks[index].data()
                         : static_cast<char*>(map_region(kStackBytes, Lifetime::inherited));
      }
      slot_ = &slot;
      return;
    }
  }
  ~BorrowedStack() {
    if (slot_ != nullptr) slot_->busy.store(false, kRelease);
  }
  BorrowedStack(const BorrowedStack&) = delete;
  BorrowedStack& operator=(const BorrowedStack&) = delete;

  [[nodiscard]] void* top() const {
    return slot_ == nullptr || slot_->stack == nullptr ? nullptr : slot_->stack + kStackBytes;
  }

 private:
  Slot* slot_ = nullptr;
};

// The kernel wakes us before it takes the thread off the process's list, and until then calls such
// as unshare and setns would fail for the host. The signal call at the end takes the lock under
// which that happens. A debugger may keep the thread listed for longer, so the wait has a limit.
void wait_until_gone(int thread) {
  wait_until([&] { return call(SYS_tgkill, process_id(), thread, 0) != 0; }, 50'000'000);
  uint64_t pending = 0;
  call(SYS_rt_sigpending, &pending, sizeof pending);
}

// The caller sleeps until the new task has ended or called exec, so they can share its TLS.
// A thread is awaited on a futex: CLONE_VFORK's wait cannot be stopped, so SIGSTOP or a debugger
// that caught the thread would wait for the caller for ever.
long run_in_clone(Task task, unsigned long flags) {
  const BorrowedStack stack;
  if (stack.top() == nullptr) return -ENOMEM;
  const auto run = [](void* erased) {
    (*static_cast<Task*>(erased))();
    return 127;
  };
  const bool is_thread = (flags & CLONE_THREAD) != 0;
  flags |= CLONE_VM | (is_thread ? CLONE_CHILD_CLEARTID : CLONE_VFORK);
  int running = 1;
  const long id = leakline_clone(run, &task, stack.top(), flags, &running);
  // Pairs with the kernel's store as the thread ends.
  while (is_thread && id > 0 && atomically(running).load(kAcquire) != 0)
    call(SYS_futex, &running, FUTEX_WAIT, 1, nullptr);
  if (is_thread && id > 0) wait_until_gone(static_cast<int>(id));
  return id;
}

// libc's single-threaded flag stays false once there was a second thread, also in a forked child,
// so /proc is asked too. /proc/self/task has a link for each thread, and two more.
bool has_one_thread() {
  struct stat tasks {};
  return (never_had_threads != nullptr && *never_had_threads != 0) ||
         (status_at(AT_FDCWD, "/proc/self/task", tasks) == 0 && tasks.st_nlink == 3);
}

bool has_spare_descriptors() {
  const auto limit = static_cast<int>(std::min<uint64_t>(soft_limit(RLIMIT_NOFILE), INT32_MAX));
  return limit > 8 && !is_open(limit - 1) && !is_open(limit - 2) && !is_open(limit - 3);
}

// Before Linux 5.9, and under some seccomp profiles, the table can only be copied.
constinit std::atomic<bool> must_copy_table = false;

bool run_on_private_table(Task task) {
  constexpr unsigned long kThread = CLONE_THREAD | CLONE_SIGHAND | CLONE_FS | CLONE_SYSVSEM;
  bool ran = false;
  const auto on_empty_table = [&] {
    ran = call(SYS_close_range, 0, ~0U, CLOSE_RANGE_UNSHARE) == 0;
    ran ? task() : must_copy_table.store(true, kRelaxed);
  };
  const auto on_copied_table = [&] {
    for (int fd = 0; fd < 3; ++fd) call(SYS_close, fd);
    task();
    ran = true;
  };
  if (!must_copy_table.load(kRelaxed)) run_in_clone(on_empty_table, kThread | CLONE_FILES);
  if (!ran && must_copy_table.load(kRelaxed)) run_in_clone(on_copied_table, kThread);
  return ran;
}

}  // namespace

// Never inlined, or a task's large frame could land on the host's stack.
[[gnu::noinline]] bool on_side_stack(Task task) {
  if (on_own_stack) {
    task();
    return true;
  }
  const SignalsBlocked blocked;
  const BorrowedStack stack;
  if (stack.top() == nullptr) return false;
  const ErrnoKept errno_kept;
  on_own_stack = true;
  leakline_call_on_stack([](void* erased) { (*static_cast<Task*>(erased))(); }, &task, stack.top());
  on_own_stack = false;
  return true;
}

[[gnu::noinline]] bool with_private_descriptors(Task task) {
  return on_side_stack([&] {
    if (has_private_descriptors) return task();
    has_private_descriptors = true;
    const bool alone = has_one_thread() && has_spare_descriptors();
    if (alone || !run_on_private_table(task)) task();
    has_private_descriptors = false;
  });
}

long spawn(Task task) {
  long pid = -ENOMEM;
  on_side_stack([&] { pid = run_in_clone(task, 0); });
  return pid;
}

}  // namespace leakline::sys
