#include "report/model/process_text.h"

#include <algorithm>
#include <csignal>
#include <map>
#include <set>

#include "interpose/format/command_line.h"
#include "report/base/printable.h"
#include "report/base/words.h"

namespace leakline {
namespace {

// glibc has these names only from 2.32.
std::string name_of_signal(int signal) {
#define LEAKLINE_SIGNAL(name) \
  { name, #name }
  static const std::map<int, std::string> kNames = {
      LEAKLINE_SIGNAL(SIGHUP),  LEAKLINE_SIGNAL(SIGINT),  LEAKLINE_SIGNAL(SIGQUIT),
      LEAKLINE_SIGNAL(SIGILL),  LEAKLINE_SIGNAL(SIGTRAP), LEAKLINE_SIGNAL(SIGABRT),
      LEAKLINE_SIGNAL(SIGBUS),  LEAKLINE_SIGNAL(SIGFPE),  LEAKLINE_SIGNAL(SIGKILL),
      LEAKLINE_SIGNAL(SIGUSR1), LEAKLINE_SIGNAL(SIGSEGV), LEAKLINE_SIGNAL(SIGUSR2),
      LEAKLINE_SIGNAL(SIGPIPE), LEAKLINE_SIGNAL(SIGALRM), LEAKLINE_SIGNAL(SIGTERM),
      LEAKLINE_SIGNAL(SIGXCPU), LEAKLINE_SIGNAL(SIGXFSZ), LEAKLINE_SIGNAL(SIGVTALRM),
      LEAKLINE_SIGNAL(SIGPROF), LEAKLINE_SIGNAL(SIGSYS)};
#undef LEAKLINE_SIGNAL
  const auto found = kNames.find(signal);
  return found == kNames.end() ? "signal " + std::to_string(signal) : found->second;
}

bool has_several_hosts(const Report& report) {
  return std::ranges::any_of(report.processes, [&](const Process& process) {
    return process.host != report.processes.front().host;
  });
}

// "a, b, c and 2 more".
std::string first_few(std::vector<std::string> names) {
  constexpr size_t kShown = 3;
  const size_t more = names.size() - std::min(names.size(), kShown);
  names.resize(names.size() - more);
  for (std::string& name : names) name = abridged(name, 40);
  return joined(names, ", ") + (more == 0 ? "" : " and " + std::to_string(more) + " more");
}

}  // namespace

std::vector<std::string> hosts_of(const Report& report, const std::vector<int>& ids) {
  std::set<std::string> hosts;
  for (const int id : ids) hosts.insert(report.processes.at(id).host);
  return {hosts.begin(), hosts.end()};
}

std::vector<std::string> ray_titles_of(const Report& report, const std::vector<int>& ids) {
  std::set<std::string> titles;
  for (const int id : ids) {
    const std::vector<std::string>& its = report.processes.at(id).ray_titles;
    titles.insert(its.begin(), its.end());
  }
  return {titles.begin(), titles.end()};
}

std::string describe_placement(const Report& report, const std::vector<int>& ids) {
  return joined({first_few(ray_titles_of(report, ids)),
                 has_several_hosts(report) ? "on " + first_few(hosts_of(report, ids)) : ""},
                " ");
}

std::string describe_ranks(std::vector<int> ranks) {
  std::ranges::sort(ranks);
  std::vector<std::string> runs;
  for (size_t first = 0, last = 0; first < ranks.size(); first = ++last) {
    while (last + 1 < ranks.size() && int64_t{ranks[last]} + 1 >= ranks[last + 1]) ++last;
    runs.push_back(std::to_string(ranks[first]));
    if (last > first) runs.back() += '-' + std::to_string(ranks[last]);
  }
  return (ranks.size() == 1 ? "rank " : "ranks ") + abridged(joined(runs, ", "), 120);
}

std::vector<std::string> without_values(const std::vector<std::string>& command) {
  format::CommandReader reader;
  std::vector<std::string> words;
  for (const std::string& word : command) {
    const auto [kept, is_cut] = reader.next(word);
    words.emplace_back(kept).append(is_cut ? format::kHiddenValue : "");
  }
  return words;
}

std::string describe_command(const std::vector<std::string>& command) {
  std::vector<std::string> words;
  words.reserve(command.size());
  for (const std::string& word : command)
    words.emplace_back(word.starts_with('/') ? file_name(word) : word);
  return abridged(joined(words, " "), 50);
}

std::string describe_process(const Report& report, int id) {
  const Process& process = report.processes.at(id);
  std::string text = process.pid > 0 ? "pid " + std::to_string(process.pid) : "a process";
  if (!process.host.empty() && has_several_hosts(report))
    text += " on " + abridged(process.host, 40);
  if (process.rank) text += ", rank " + std::to_string(*process.rank);
  if (!process.ray_titles.empty()) return text + " (" + first_few(process.ray_titles) + ')';
  if (process.command.empty()) return text;
  return text + " (" + describe_command(process.command) + ')';
}

std::string describe_folded(const Folded& folded) {
  return counted(folded.count, "more run", "more runs") + " of " +
         describe_command(folded.command) + ", which " +
         (folded.exit_status == 0 ? "" : "exited " + std::to_string(folded.exit_status) + " and ") +
         "left nothing of note";
}

std::string describe_left_out(int64_t processes) {
  return processes == 0 ? "" : "--only left out " + counted(processes, "process", "processes");
}

std::string describe_unjudged_processes(const Report& report) {
  // Shorter-lived tools are not named, since they could not have grown and nearly every job has
  // some.
  constexpr double kNotableSeconds = 1;
  constexpr size_t kShown = 4;
  std::set<std::string> programs;
  for (const Process& process : report.processes) {
    if (process.is_tool && process.ended - process.started >= kNotableSeconds &&
        !process.command.empty() && programs.size() < kShown)
      programs.insert(abridged(file_name(process.command.front()), 30));
  }
  if (programs.empty()) return describe_left_out(report.left_out);
  return "not judged, as tools with none of your code: " +
         joined({programs.begin(), programs.end()}, ", ") + "; --only PATTERN judges one";
}

std::string describe_pids(const Report& report, const std::vector<int>& ids, int64_t unlisted) {
  const size_t shown = std::min<size_t>(ids.size(), 6);
  const int64_t more = static_cast<int64_t>(ids.size() - shown) + unlisted;
  const bool names_hosts = has_several_hosts(report);
  std::string text = ids.size() == 1 ? "pid" : "pids";
  for (size_t i = 0; i < shown; ++i) {
    const Process& process = report.processes.at(ids[i]);
    text += ' ';
    if (names_hosts) text += abridged(process.host, 40) + ':';
    text += process.pid > 0 ? std::to_string(process.pid) : "?";
  }
  return more == 0 ? text : text + " and " + std::to_string(more) + " more";
}

std::string describe_state(const Process& process) {
  std::string text(name_of(process.state));
  if (process.state == State::exited && process.exit_status.value_or(0) != 0) {
    text += ' ' + std::to_string(process.exit_status.value_or(0));
  }
  if (process.state == State::killed && process.signal) {
    text += " by " + name_of_signal(*process.signal);
  }
  return text;
}

}  // namespace leakline
