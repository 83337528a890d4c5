#include "report/analyze/gate/standing.h"

#include <csignal>

#include "report/analyze/job/process_state.h"
#include "report/analyze/timeline/moments.h"
#include "report/model/process_text.h"

namespace leakline {
namespace {

Totals unsuppressed_in(const Job& job, int process, const std::vector<Amount>& state) {
  Totals sum{};
  for (size_t index = 0; index < state.size(); ++index) {
    const MergedSite& site = job.sites[job.site_of[process][index]];
    if (site.suppressed_by == nullptr) sum[index_of(site.kind)] += state[index];
  }
  return sum;
}

// What a teardown released of one kind, over the processes of a job.
class Teardowns {
 public:
  void add(Amount left, Amount before, bool lasted_to_the_end) {
    const Amount released = larger_halves(before - left, {});
    most_in_one_ = larger_halves(most_in_one_, {released.count > 0 ? before.count : 0,
                                                released.bytes > 0 ? before.bytes : 0});
    lasted_to_the_end ? together_ += released : earlier_ = larger_halves(earlier_, released);
  }

  [[nodiscard]] Amount added_to(Amount held, Kind kind) const {
    // Several processes may hold the same segments.
    return kind == Kind::shm ? larger_halves(held, most_in_one_)
                             : held + larger_halves(together_, earlier_);
  }

 private:
  Amount together_;
  Amount earlier_;
  Amount most_in_one_;
};

// A teardown releases whatever the program has kept, so what is left at exit would pass any limit.
Totals held_at_the_end(const Job& job, const Report& report) {
  Totals held = report.totals;
  for (const MergedSite& site : job.sites) held[index_of(site.kind)] += -site.suppressed;
  std::array<Teardowns, kKindCount> teardowns;
  for (const Process& process : job.tree.processes) {
    if (!job.is_judged(process.id)) continue;
    // What the pytest plugin runs again is no part of the user's job.
    if (job.trace.tests.repeaters.contains(job.ledger_of(process.id)->identity.id)) {
      for (size_t kind = 0; kind < kKindCount; ++kind) held[kind] += -process.totals[kind];
      continue;
    }
    const Totals left = unsuppressed_in(job, process.id, job.states[process.id].amounts);
    Totals before = left;
    for (const std::vector<Amount>& state : states_before_teardown(job, process.id))
      std::ranges::transform(before, unsuppressed_in(job, process.id, state), before.begin(),
                             larger_halves);
    for (size_t kind = 0; kind < kKindCount; ++kind)
      teardowns[kind].add(left[kind], before[kind], lasted_to_the_end(process, job.seconds));
  }
  for (const Kind kind : kKinds)
    held[index_of(kind)] = teardowns[index_of(kind)].added_to(held[index_of(kind)], kind);
  return held;
}

std::vector<std::string> doubts_about_processes(const Job& job, const Report& report) {
  std::vector<std::string> doubts;
  std::set<int> unfinished(job.tree.unfinished.begin(), job.tree.unfinished.end());
  for (const int id : job.tree.commands) {
    const Process& process = report.processes[id];
    // No rule excuses the command itself.
    if (process.state == State::running) {
      unfinished.insert(id);
    } else if (process.state == State::untraced && !process.is_left_out) {
      doubts.push_back("the command was not traced: " + describe_process(report, id));
    } else if (!is_orderly_end(process.exit_status, process.signal)) {
      doubts.push_back("the command failed: " + describe_process(report, id) + " " +
                       describe_state(process));
    }
  }
  if (!unfinished.empty()) {
    doubts.push_back(
        "still running: " + describe_process(report, *unfinished.begin()) +
        (unfinished.size() > 1 ? " and " + std::to_string(unfinished.size() - 1) + " more" : ""));
  }
  if (!job.trace.tests.unfinished.empty())
    doubts.emplace_back("pytest ended before its tests were judged");
  return doubts;
}

Attendance attendance_of(const Job& job) {
  Attendance attendance;
  std::vector<bool> inherits_set_rank(job.tree.processes.size());
  for (const Process& process : job.tree.processes) {
    attendance.hosts.insert(process.host);
    if (process.rank) attendance.ranks.insert(*process.rank);
    // A test that sets RANK and WORLD_SIZE for itself passes them on, and launches no other rank.
    const int origin = process.origin();
    if (const Ledger* above = origin < process.id ? job.ledger_of(origin) : nullptr)
      inherits_set_rank[process.id] = inherits_set_rank[origin] || above->has_own_rank;
    const Ledger* ledger = job.ledger_of(process.id);
    if (ledger != nullptr && ledger->world_size > 0 && !inherits_set_rank[process.id])
      attendance.launched[ledger->world_size].insert(ledger->first_rank);
  }
  return attendance;
}

}  // namespace

bool is_orderly_end(std::optional<int> exit_status, std::optional<int> signal) {
  const int stopped_by = signal.value_or(exit_status.value_or(0) - 128);
  return exit_status == 0 || stopped_by == SIGTERM || stopped_by == SIGINT;
}

Standing standing_of(const Job& job, const Report& report) {
  const TestResults& tests = job.trace.tests;
  return {.at_the_end = held_at_the_end(job, report),
          .doubts = doubts_about_processes(job, report),
          .has_run_tests = !tests.cells.empty(),
          .unjudged_tests = tests.unjudged,
          .repeated_tests = tests.repeated,
          .spared_tests = tests.spared,
          .attendance = attendance_of(job)};
}

}  // namespace leakline
