#include "report/cli/process_status.h"

#include <sys/syscall.h>

#include <fstream>

#include "report/trace/ledger_file.h"
#include "report/trace/live.h"
#include "report/trace/trace.h"

namespace leakline::cli {
namespace {

fs::path folder_in_proc(pid_t pid) { return fs::path("/proc") / std::to_string(pid); }

// Empty if the process has gone.
std::string status_field(pid_t pid, const std::string& name) {
  std::ifstream status(folder_in_proc(pid) / "status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(name + ":\t")) return line.substr(name.size() + 2);
  }
  return {};
}

bool has_in_mask(pid_t pid, const std::string& mask, int number) {
  return (std::strtoull(status_field(pid, mask).c_str(), nullptr, 16) >> (number - 1) & 1) != 0;
}

// A thread's mask does not show the signals that it is waiting for.
bool waits_for_signals(pid_t pid) {
  return std::ranges::any_of(files_in(folder_in_proc(pid) / "task", ""), [](const fs::path& task) {
    long call = -1;
    std::ifstream(task / "syscall") >> call;
    return call == SYS_rt_sigtimedwait;
  });
}

}  // namespace

bool is_stopped(pid_t pid) { return status_field(pid, "State").starts_with('T'); }

bool listens_for(pid_t pid, int snapshot_signal) {
  try {
    if (has_in_mask(pid, "SigBlk", snapshot_signal)) return true;
    // In a traced process the kernel sees our own handler, so only the ledger can tell.
    if (const auto ledger = mapped_ledger(pid))
      return read_ledger_header(*ledger).has(format::kOwnSignalHandler);
    return has_in_mask(pid, "SigCgt", snapshot_signal) || waits_for_signals(pid) ||
           has_in_mask(pid, "SigBlk", snapshot_signal);
  } catch (const std::runtime_error&) {
    return has_in_mask(pid, "SigCgt", snapshot_signal);
  }
}

}  // namespace leakline::cli
