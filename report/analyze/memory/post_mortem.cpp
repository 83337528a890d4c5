#include "report/analyze/memory/post_mortem.h"

#include <csignal>

#include "report/analyze/job/process_state.h"
#include "report/analyze/timeline/holdings.h"
#include "report/analyze/timeline/moments.h"

namespace leakline {
namespace {

bool has_failed(const Process& process) {
  return process.state == State::killed || process.exit_status.value_or(0) != 0;
}

// The process whose death ended the job. Once one process has died its launcher ends the others, so
// several may have been killed, but those mostly by gentler signals.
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
    // A floor lacks what came in the last interval, which the next one has. If the teardown began
    // in that interval, only the one before is left.
    const Tick width = ledger.interval_width(tick);
    if (!weighed_in_bytes(cell.kind))
      for (const Tick near : {tick + width, tick - std::min(tick, width)})
        amount = std::ranges::max(amount, floor_at(cell.floor, near), {}, &Amount::count);
    if (limit == Limit::memory && cell.kind == Kind::mmap)
      amount.bytes = resident_part(ledger, cell, amount, tick + ledger.interval_width(tick));
    lines.add(job.site_of[process][index], amount);
  }
  return lines.largest(kShown);
}

// The library has noted what each cell held at that very moment.
std::vector<Holding> holders_of_card(const Job& job, int process, std::optional<int> device) {
  constexpr size_t kShown = 5;
  LineTotals lines(job);
  for (const Cell& cell : job.ledger_of(process)->cells) {
    if (cell.kind == Kind::gpu && (!device || cell.device() == device))
      lines.add(*job.site_at(process, cell.ref), cell.at_refusal);
  }
  return lines.largest(kShown);
}

PostMortem examine_refusal(const Job& job, int process) {
  const Ledger& ledger = *job.ledger_of(process);
  const Refusal& refusal = *ledger.refusal;
  const SiteId site = *job.site_at(process, refusal.cell);
  const bool lacks_addresses =
      refusal.limit == Limit::memory && ledger.room[static_cast<size_t>(Limit::address_space)] != 0;
  return {process,
          std::ranges::count(job.tree.commands, process) != 0,
          lacks_addresses ? Limit::address_space : refusal.limit,
          refusal.bytes,
          static_cast<int>(site),
          refusal.limit == Limit::gpu_memory
              ? holders_of_card(job, process, job.sites[site].device)
              : holders_in(job, process, refusal.tick, refusal.limit)};
}

}  // namespace

bool ended_by_refusal(const Job& job, int process) {
  constexpr double kLongestExitAfterRefusal = 30;  // seconds
  const std::optional<Refusal>& refusal = job.ledger_of(process)->refusal;
  // A large framework takes seconds to shut down, and more on a busy machine.
  const double life = teardown_of(job, process).to * format::kTickSeconds;
  if (!refusal || !has_failed(job.tree.processes[process]) || !job.site_at(process, refusal->cell))
    return false;
  // Programs probe for address space at their start, and go on.
  const bool may_be_probe = refusal->limit != Limit::gpu_memory;
  return life - refusal->tick * format::kTickSeconds <=
         (may_be_probe ? std::clamp(life / 3, 1.5, kLongestExitAfterRefusal)
                       : kLongestExitAfterRefusal);
}

std::optional<PostMortem> examine_the_end(const Job& job) {
  const std::optional<int> victim = job.selection.at ? std::nullopt : choose_victim(job);
  if (!victim) return std::nullopt;
  if (ended_by_refusal(job, *victim)) return examine_refusal(job, *victim);
  return PostMortem{
      .process = *victim,
      .is_the_command = std::ranges::count(job.tree.commands, *victim) != 0,
      .holders = holders_in(job, *victim, job.ledger_of(*victim)->last_event + 1, Limit::memory)};
}

std::optional<PostMortem> find_full_gpu(const Job& job, const std::optional<PostMortem>& end) {
  if (end && end->limit == Limit::gpu_memory) return std::nullopt;
  for (int process = 0; process < std::ssize(job.states); ++process) {
    if (!job.states[process].included) continue;
    const std::optional<Refusal>& refusal = job.ledger_of(process)->refusal;
    if (!refusal || refusal->limit != Limit::gpu_memory ||
        refusal->tick > job.states[process].end || !job.site_at(process, refusal->cell))
      continue;
    // A refusal with no holders is no full card. It comes from a pool that, as it starts, asks for
    // less and less until a request succeeds.
    if (PostMortem full = examine_refusal(job, process); !full.holders.empty()) return full;
  }
  return std::nullopt;
}

}  // namespace leakline
