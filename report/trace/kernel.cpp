#include "report/trace/kernel.h"

#include "report/trace/live.h"

namespace leakline {
namespace {

float bytes_of_field(const std::string& text, std::string_view label) {
  return static_cast<float>(field_of(text, label).value_or(0)) * 1024;
}

}  // namespace

std::string kernel_file(const fs::path& path) {
  try {
    return read_regular_file(path, 1 << 16);
  } catch (const Unreadable&) {
    return "";
  }
}

std::optional<int64_t> field_of(const std::string& text, std::string_view label) {
  const size_t at = text.find(label);
  if (at == std::string::npos) return std::nullopt;
  return std::strtoll(text.c_str() + at + label.size(), nullptr, 10);
}

std::optional<KernelStatus> read_kernel_status(int pid) {
  const std::string status = kernel_file(proc_folder(pid) / "status");
  if (!field_of(status, "\nVmRSS:")) return std::nullopt;
  // gVisor gives only the sum.
  return KernelStatus{{.anonymous = bytes_of_field(
                           status, field_of(status, "\nRssAnon:") ? "\nRssAnon:" : "\nVmRSS:"),
                       .file = bytes_of_field(status, "\nRssFile:"),
                       .shared = bytes_of_field(status, "\nRssShmem:"),
                       .highest = bytes_of_field(status, "\nVmHWM:")},
                      field_of(status, "\nThreads:").value_or(1)};
}

int64_t count_oom_kills(const Ledger& ledger) {
  if (ledger.identity.boot != own_boot() || !ledger.oom_counter.starts_with("/sys/fs/cgroup/"))
    return 0;
  const int64_t kills = field_of(kernel_file(ledger.oom_counter), "\noom_kill ").value_or(0);
  return std::max<int64_t>(kills - ledger.oom_kills_before, 0);
}

double TimeBudget::seconds_on(clockid_t clock) {
  return static_cast<double>(clock_ns(clock)) / 1e9;
}

}  // namespace leakline
