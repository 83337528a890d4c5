#include "report/analyze/job/tools.h"

#include "interpose/format/ownership.h"
#include "report/analyze/job/process_state.h"

namespace leakline {
namespace {

bool runs_own_code(const Job& job, const Ledger& ledger, std::string_view rules) {
  format::CommandReader command;
  for (const std::string& word : ledger.command) command.next(word);
  const bool has_frames = (ledger.runtimes & ~ledger.unknown_runtimes) != 0;
  return (!has_frames && format::runs_own_script(rules, command)) ||
         std::ranges::any_of(ledger.cells, [&](const Cell& cell) {
           return job.facts.blame(cell.stack).has_value();
         });
}

// The command itself, and whatever it has made in order to share out its work.
bool does_the_jobs_work(const Job& job, const Process& process) {
  const Ledger& ledger = *job.ledger_of(process.id);
  // A ledger that is read by itself has no parent in the tree.
  if (!process.parent) return job.selection.only_ledger.empty() || !ledger.has(format::kMayBeTool);
  const Process& parent = job.tree.processes[*process.parent];
  const bool has_its_program = !parent.command.empty() && !process.command.empty() &&
                               parent.command.front() == process.command.front();
  const bool is_new_rank = process.rank && process.rank != parent.rank;
  return is_new_rank || (!parent.is_tool &&
                         (is_worker(job, process) || (has_its_program && ledger.runtimes == 0)));
}

bool is_tool(const Job& job, const Process& process, std::string_view rules) {
  const Ledger& ledger = *job.ledger_of(process.id);
  const double life = process.ended - process.started;
  // An installed trainer has none of the user's code either, so one in Python or on the JVM is
  // taken for a tool only if it was a small part of the job.
  const bool was_brief = life < job.seconds / 2 && !lasted_to_the_end(process, job.seconds);
  const bool ends_by_itself =
      process.state == State::running
          ? ledger.runtimes == 0 && life < format::kWarmUpSeconds
          : process.state != State::killed && (ledger.runtimes == 0 || was_brief);
  return ends_by_itself && !does_the_jobs_work(job, process) && !runs_own_code(job, ledger, rules);
}

}  // namespace

void mark_tools(Job& job, std::string_view ownership_rules) {
  const Process* without_stacks = nullptr;
  for (Process& process : job.tree.processes) {
    if (job.ledger_of(process.id) == nullptr || process.is_left_out) continue;
    const bool is_summarized = job.ledger_of(process.id)->has(format::kSummarized);
    // A process that --only names is always judged, even if it looks like a tool.
    process.is_tool = job.selection.only.empty() && is_tool(job, process, ownership_rules);
    if (is_summarized && !process.is_tool && !process.command.empty()) without_stacks = &process;
  }
  if (without_stacks == nullptr) return;
  job.tree.problems.push_back(
      "pid " + std::to_string(without_stacks->pid) + " (" + without_stacks->command.front() +
      "): it was taken for a tool and kept no stacks; run the job again, and "
      "name it with --only or --own");
}

bool is_worker(const Job& job, const Process& process) {
  const auto starts_a_worker = [](const std::string& word) {
    return word == "--multiprocessing-fork" || word.ends_with(".popen_loky_posix");
  };
  return process.parent && (job.ledger_of(process.id)->identity.forked_from != 0 ||
                            std::ranges::any_of(process.command, starts_a_worker));
}

}  // namespace leakline
