// What the kernel says of a process on this machine.
#pragma once

#include "report/trace/ledger.h"

namespace leakline {

// A file of /proc or /sys. Empty if it cannot be read.
std::string kernel_file(const fs::path& path);
// The number that follows `label`.
std::optional<int64_t> field_of(const std::string& text, std::string_view label);

inline fs::path proc_folder(int pid) { return "/proc/" + std::to_string(pid); }

struct KernelStatus {
  Reading memory;  // with no tick and no discount
  int64_t threads = 0;
};

// Nothing for a process that has ended.
std::optional<KernelStatus> read_kernel_status(int pid);

// How many processes the kernel has killed for want of memory in the process's cgroup since it
// started; 0 if that cannot be told.
int64_t count_oom_kills(const Ledger& ledger);

// Lets some work take a fixed share of the time, after a first allowance.
class TimeBudget {
 public:
  constexpr TimeBudget(double share, double allowance_seconds)
      : share_(share), allowance_(allowance_seconds) {}

  template <class Work>
  void maybe(Work work) {
    const double now = seconds_on(CLOCK_MONOTONIC);
    paid_until_ = std::max(paid_until_, now);
    if (paid_until_ > now + allowance_ / share_) return;
    const double cpu_before = seconds_on(CLOCK_THREAD_CPUTIME_ID);
    work();
    paid_until_ += (seconds_on(CLOCK_THREAD_CPUTIME_ID) - cpu_before) / share_;
  }

  static double seconds_on(clockid_t clock);

 private:
  double share_;
  double allowance_;
  double paid_until_ = 0;
};

}  // namespace leakline
