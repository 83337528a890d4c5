#include "report/model/process_text.h"

#include <algorithm>
#include <cstring>

#include "report/base/printable.h"
#include "report/base/words.h"

namespace leakline {
namespace {

std::string describe_command(const std::vector<std::string>& command) {
  std::vector<std::string> words;
  words.reserve(command.size());
  for (const std::string& word : command)
    words.emplace_back(word.starts_with('/') ? file_name(word) : word);
  return abridged(joined(words, " "), 50);
}

}  // namespace

std::string describe_process(const Report& report, int id) {
  const Process& process = report.processes.at(id);
  std::string text = process.pid > 0 ? "pid " + std::to_string(process.pid) : "a process";
  const auto elsewhere = [&](const Process& other) { return other.host != process.host; };
  if (!process.host.empty() && std::ranges::any_of(report.processes, elsewhere)) {
    text += " on " + abridged(process.host, 40);
  }
  if (process.rank) text += ", rank " + std::to_string(*process.rank);
  if (process.command.empty()) return text;
  return text + " (" + describe_command(process.command) + ')';
}

std::string describe_folded(const Folded& folded) {
  return counted(folded.count, "more run", "more runs") + " of " +
         describe_command(folded.command) + ", which " +
         (folded.exit_status == 0 ? "" : "exited " + std::to_string(folded.exit_status) + " and ") +
         "left nothing of note";
}

std::string describe_pids(const Report& report, const std::vector<int>& ids) {
  constexpr size_t kShown = 6;
  std::string text = ids.size() == 1 ? "pid" : "pids";
  for (size_t i = 0; i < std::min(ids.size(), kShown); ++i) {
    const Process& process = report.processes.at(ids[i]);
    const auto elsewhere = [&](const Process& other) { return other.host != process.host; };
    text += ' ';
    if (std::ranges::any_of(report.processes, elsewhere)) text += abridged(process.host, 40) + ':';
    text += process.pid > 0 ? std::to_string(process.pid) : "?";
  }
  if (ids.size() > kShown) text += " and " + std::to_string(ids.size() - kShown) + " more";
  return text;
}

std::string describe_state(const Process& process) {
  std::string text(name_of(process.state));
  if (process.state == State::exited && process.exit_status.value_or(0) != 0) {
    text += ' ' + std::to_string(process.exit_status.value_or(0));
  }
  if (process.state == State::killed && process.signal) {
    const char* name = sigabbrev_np(*process.signal);
    text += name == nullptr ? " by signal " + std::to_string(*process.signal)
                            : std::string(" by SIG") + name;
  }
  return text;
}

}  // namespace leakline
