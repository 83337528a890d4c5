#include "report/trace/kernel.h"

#include "report/trace/live.h"

namespace leakline {
namespace {

// Empty if it cannot be read.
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

float bytes_of_field(const std::string& text, std::string_view label) {
  return static_cast<float>(field_of(text, label).value_or(0)) * 1024;
}

}  // namespace

std::optional<KernelStatus> read_kernel_status(int pid) {
  const std::string status = kernel_file("/proc/" + std::to_string(pid) + "/status");
  if (!field_of(status, "\nVmRSS:")) return std::nullopt;
  // gVisor gives only the sum.
  return KernelStatus{{.anonymous = bytes_of_field(
                           status, field_of(status, "\nRssAnon:") ? "\nRssAnon:" : "\nVmRSS:"),
                       .file = bytes_of_field(status, "\nRssFile:"),
                       .shared = bytes_of_field(status, "\nRssShmem:"),
                       .highest = bytes_of_field(status, "\nVmHWM:")},
                      field_of(status, "\nThreads:").value_or(1)};
}

std::vector<float> read_discounts(const std::vector<int>& pids) {
  std::vector<float> discounts;
  float file_shares = 0;
  std::pair<float, size_t> most_file_pages;
  for (const int pid : pids) {
    const std::string rollup = kernel_file("/proc/" + std::to_string(pid) + "/smaps_rollup");
    const auto status = read_kernel_status(pid);
    discounts.push_back(-1);
    if (!status || !field_of(rollup, "\nPss:")) continue;
    discounts.back() =
        std::max(bytes_of_field(rollup, "\nRss:") - bytes_of_field(rollup, "\nPss:"), 0.0F);
    file_shares += bytes_of_field(rollup, "\nPss_File:");
    most_file_pages = std::max(most_file_pages, {status->memory.file, discounts.size() - 1});
  }
  // Other jobs take shares of our libraries as they come and go, which must not move our curve.
  if (const auto [bytes, index] = most_file_pages; file_shares > 0 && bytes > file_shares)
    discounts[index] = std::max(discounts[index] - (bytes - file_shares), 0.0F);
  return discounts;
}

int64_t count_oom_kills(const Ledger& ledger) {
  if (ledger.identity.boot != own_boot() || !ledger.oom_counter.starts_with("/sys/fs/cgroup/"))
    return 0;
  const int64_t kills = field_of(kernel_file(ledger.oom_counter), "\noom_kill ").value_or(0);
  return std::max<int64_t>(kills - ledger.oom_kills_before, 0);
}

double Ration::seconds_on(clockid_t clock) { return static_cast<double>(clock_ns(clock)) / 1e9; }

}  // namespace leakline
