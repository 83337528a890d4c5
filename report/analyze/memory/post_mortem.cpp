#include "report/analyze/memory/post_mortem.h"

#include <csignal>

#include "report/analyze/job/process_state.h"
#include "report/analyze/memory/holdings.h"

namespace leakline {
namespace {

bool has_failed(const Process& process) {
  return process.state == State::killed || process.exit_status.value_or(0) != 0;
}

// Once one process has died, its launcher ends the others, with gentler signals first.
std::optional<int> choose_victim(const Job& job) {
  const bool job_failed = std::ranges::any_of(
      job.tree.commands, [&](int id) { return has_failed(job.tree.processes[id]); });
  std::optional<int> victim;
  std::tuple<bool, bool, bool, double> gravest;
  for (const Process& process : job.tree.processes) {
    if (!job.states[process.id].included) continue;
    const bool is_killed = process.state == State::killed;
    const int signal = process.signal.value_or(0);
    const bool by_oom_killer =
        is_killed && process.oom_kills > 0 && (signal == SIGKILL || signal == 0);
    const bool is_violent = is_killed && (signal == SIGKILL || signal == SIGBUS ||
                                          signal == SIGSEGV || signal == SIGABRT);
    const bool is_command = std::ranges::count(job.tree.commands, process.id) != 0;
    const bool was_refused = ended_by_refusal(job, process.id);
    if (!by_oom_killer && !(job_failed && (was_refused || is_violent)) &&
        !(is_killed && is_command))
      continue;
    const auto gravity =
        std::tuple(by_oom_killer, was_refused, is_violent, job.memory.peak_of(process.id).value);
    if (!victim || gravity > gravest) std::tie(victim, gravest) = std::pair(process.id, gravity);
  }
  return victim;
}

std::vector<Holding> holders_in(const Job& job, int process, Tick tick, Limit limit) {
  constexpr size_t kShown = 3;
  const Ledger& ledger = *job.ledger_of(process);
  const ProcessState state = state_at_tick(job.tree, job.memory, process, tick);
  LineTotals lines(job);
  for (size_t index = 0; index < ledger.cells.size(); ++index) {
    const Cell& cell = ledger.cells[index];
    if (std::ranges::count(row_of(cell.kind).uses_up, limit, &KindRow::Use::limit) == 0) continue;
    Amount amount = state.amounts[index];
    // A floor lacks what came in the last interval, which the next one has.
    if (!weighed_in_bytes(cell.kind))
      amount = std::max(amount, floor_at(cell.steps, tick + format::interval_width(tick)),
                        [](Amount one, Amount other) { return one.count < other.count; });
    if (limit == Limit::memory && cell.kind == Kind::mmap)
      amount.bytes = resident_part(ledger, cell, amount, tick + format::interval_width(tick));
    lines.add(job.site_of[process][index], amount);
  }
  return lines.largest(kShown);
}

}  // namespace

bool ended_by_refusal(const Job& job, int process) {
  constexpr double kLongestAgony = 30;  // seconds
  const std::optional<Refusal>& refusal = job.ledger_of(process)->refusal;
  const double life = job.states[process].end * format::kTickSeconds;
  // Programs probe for address space at their start, and go on.
  return refusal && has_failed(job.tree.processes[process]) &&
         job.site_at(process, refusal->cell) &&
         life - refusal->tick * format::kTickSeconds <= std::clamp(life / 3, 1.5, kLongestAgony);
}

std::optional<PostMortem> examine_the_end(const Job& job) {
  const std::optional<int> victim = job.selection.at ? std::nullopt : choose_victim(job);
  if (!victim) return std::nullopt;
  PostMortem end{*victim, std::ranges::count(job.tree.commands, *victim) != 0};
  const Ledger& ledger = *job.ledger_of(*victim);
  if (!ended_by_refusal(job, *victim)) {
    end.holders = holders_in(job, *victim, ledger.last_event + 1, Limit::memory);
    return end;
  }
  const Refusal& refusal = *ledger.refusal;
  const bool lacks_addresses =
      refusal.limit == Limit::memory && ledger.room[static_cast<size_t>(Limit::address_space)] != 0;
  end.limit = lacks_addresses ? Limit::address_space : refusal.limit;
  end.refused_bytes = refusal.bytes;
  end.refused_site = static_cast<int>(*job.site_at(*victim, refusal.cell));
  end.holders = holders_in(job, *victim, refusal.tick, refusal.limit);
  return end;
}

}  // namespace leakline
