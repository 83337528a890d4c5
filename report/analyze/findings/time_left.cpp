#include "report/analyze/findings/time_left.h"

#include <cmath>

#include "report/model/limits.h"

namespace leakline {
namespace {

// On the lead's card, or in its process's Java heap.
Rate rate_in_same_memory(const Job& job, const Group& group, const Evidence& lead) {
  const auto memory_of = [&](const Evidence& evidence) {
    const MergedSite& site = job.sites[evidence.sites.front()];
    return std::tuple(evidence.kind, evidence.processes, site.device, site.pool == Pool::jvm);
  };
  Rate rate;
  for (const Evidence* other : group)
    rate.bytes += memory_of(*other) == memory_of(lead) ? other->bytes_per_second : 0;
  return rate;
}

// The rate comes from the kernel's count of resident memory, since that decides when the job dies
// and includes the blocks' headers and whatever else grows with them. But a finding that is only a
// slight part of the kernel's rise keeps its own rate.
double memory_per_second(const Job& job, const Group& group, const Evidence& lead) {
  std::map<int, double> by_process;
  for (const Evidence* other : group) {
    // A collected heap takes its memory from the kernel well ahead of its objects.
    if (!other->growth || is_collected(job.sites[other->sites.front()].pool) ||
        !ran_side_by_side(job, lead, *other, true))
      continue;
    double& most = by_process[*other->processes.begin()];
    most = std::max(most, other->kind == Kind::shm ? 0 : other->growth->process_per_second);
  }
  double whole = 0;
  for (const auto& [process, per_second] : by_process) whole += per_second;
  const double own = rate_of(job, group, lead, true).resident;
  return own >= kSlightShare * whole ? std::max(own, whole) : own;
}

double use_per_second(const Job& job, const Group& group, const Evidence& evidence, Limit limit) {
  if (limit == Limit::memory || limit == Limit::memory_high)
    return memory_per_second(job, group, evidence);
  if (limit == Limit::address_space) {
    Group own;
    std::ranges::copy_if(group, std::back_inserter(own), [&](const Evidence* other) {
      return other->processes == evidence.processes;
    });
    return std::max(evidence.bytes_per_second, memory_per_second(job, own, evidence));
  }
  const Rate rate = limit == Limit::gpu_memory || limit == Limit::java_heap
                        ? rate_in_same_memory(job, group, evidence)
                    : row_of(limit).is_shared
                        ? rate_of(job, group, evidence, true)
                        : Rate{evidence.count_per_second, evidence.bytes_per_second};
  return row_of(limit).in_bytes ? rate.bytes : rate.count;
}

}  // namespace

bool ran_side_by_side(const Job& job, const Evidence& one, const Evidence& other,
                      bool on_one_host) {
  const Process& first = job.tree.processes[*one.processes.begin()];
  const Process& second = job.tree.processes[*other.processes.begin()];
  return &one == &other || (second.started < first.ended && first.started < second.ended &&
                            (!on_one_host || first.host == second.host));
}

// Processes add up while they run side by side, but several may hold the same segments.
Rate rate_of(const Job& job, const Group& group, const Evidence& lead, bool on_its_host) {
  Rate rate;
  for (const Evidence* other : group) {
    if (other->reason != Reason::growing || other->kind != lead.kind ||
        (other->kind == Kind::shm && !other->makes_segments && other != &lead))
      continue;
    if (!ran_side_by_side(job, lead, *other, on_its_host)) continue;
    rate.count += other->count_per_second;
    rate.bytes += other->bytes_per_second;
    rate.resident += other->resident_per_second;
  }
  return rate;
}

std::optional<double> find_limit(const Job& job, const Group& group, const Evidence& evidence,
                                 Finding& finding) {
  std::optional<double> soonest;
  const int process = *evidence.processes.begin();
  const Ledger& ledger = *job.ledger_of(process);
  const double age =
      std::max(std::min(job.states[process].end, evidence.to) * format::kTickSeconds -
                   ledger.room_tick * format::kTickSeconds,
               0.0);
  for (const auto [limit, per_unit] : row_of(evidence.kind).uses_up) {
    const bool is_in_java_heap = job.sites[evidence.sites.front()].pool == Pool::jvm;
    // That heap's address space is reserved from the start.
    if (limit == Limit::none ||
        limit == (is_in_java_heap ? Limit::address_space : Limit::java_heap))
      continue;
    const LimitRow row = row_of(limit);
    const double per_second = use_per_second(job, group, evidence, limit) * per_unit;
    const auto left =
        static_cast<double>(ledger.room_for(limit, job.sites[evidence.sites.front()].device));
    if (left <= 0 || per_second <= 0) continue;
    // The room on a card, on a disk or in the Java heap is recorded as it is used up, and so is
    // current.
    const double seconds =
        std::max(left / per_second - (limit >= Limit::gpu_memory ? 0 : age), 0.0);
    soonest = std::min(seconds, soonest.value_or(INFINITY));
    if (seconds >= finding.seconds_to_limit.value_or(INFINITY)) continue;
    finding.seconds_to_limit = seconds;
    finding.limit = row.reached;
  }
  return soonest;
}

}  // namespace leakline
