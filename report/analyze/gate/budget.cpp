#include "report/analyze/gate/budget.h"

#include "report/analyze/job/process_state.h"
#include "report/analyze/timeline/moments.h"
#include "report/base/units.h"
#include "report/base/usage_error.h"
#include "report/base/words.h"

namespace leakline {
namespace {

using Half = int64_t Amount::*;

int64_t held_in(const Job& job, int process, const std::vector<Amount>& state, Kind kind,
                Half half) {
  int64_t sum = 0;
  for (size_t index = 0; index < state.size(); ++index) {
    const MergedSite& site = job.sites[job.site_of[process][index]];
    if (site.kind == kind && site.suppressed_by == nullptr) sum += state[index].*half;
  }
  return sum;
}

// A teardown releases whatever the program has kept, so what is left at exit would pass any limit.
int64_t held_at_the_end(const Job& job, const Report& report, Kind kind, Half half) {
  int64_t held = report.totals[index_of(kind)].*half;
  for (const MergedSite& site : job.sites) held -= site.kind == kind ? site.suppressed.*half : 0;
  int64_t released_together = 0;
  int64_t most_released_earlier = 0;
  int64_t most_in_one = 0;
  for (const Process& process : job.tree.processes) {
    if (!job.is_judged(process.id)) continue;
    const int64_t left = held_in(job, process.id, job.states[process.id].amounts, kind, half);
    // What the pytest plugin runs again is no part of the user's job.
    if (job.trace.tests.repeaters.contains(job.ledger_of(process.id)->identity.id)) {
      held -= process.totals[index_of(kind)].*half;
      continue;
    }
    int64_t released = 0;
    for (const std::vector<Amount>& state : states_before_teardown(job, process.id))
      released = std::max(released, held_in(job, process.id, state, kind, half) - left);
    if (released > 0) most_in_one = std::max(most_in_one, left + released);
    lasted_to_the_end(process, job.seconds)
        ? released_together += released
        : most_released_earlier = std::max(most_released_earlier, released);
  }
  // Several processes may hold the same segments.
  if (kind == Kind::shm) return std::max(held, most_in_one);
  return held + std::max(released_together, most_released_earlier);
}

}  // namespace

Budget Budget::parse(When when, const std::string& text) {
  const bool ever = when == When::ever;
  const std::string option = (ever ? "--peak-limit " : "--limit ") + text;
  const size_t equals = std::min(text.find('='), text.size());
  const auto* kind =
      std::ranges::find(kKinds, text.substr(0, equals), [](Kind known) { return name_of(known); });
  const bool is_memory = ever && text.substr(0, equals) == "memory";
  if ((kind == kKinds.end() && !is_memory) || equals == text.size()) {
    throw UsageError(option + ": expected KIND=N, where KIND is one of " +
                     (ever ? "memory, " : "") +
                     joined({kKindNames.begin(), kKindNames.end()}, ", "));
  }
  const std::string value = text.substr(equals + 1);
  const auto most = parse_size(value);
  const bool has_unit = value.find_first_not_of("0123456789") != std::string::npos;
  const Weight weight = is_memory ? Weight::bytes_only : row_of(*kind).weight;
  // Whoever writes fd=1k means a thousand descriptors, and not a kibibyte of deleted files.
  const bool may_have_unit =
      weight == Weight::count_first ? value.ends_with('B') : weight != Weight::count_only;
  if (!most || (has_unit && !may_have_unit)) {
    constexpr std::array kExpected = {
        "a size such as 2G", "a count, or a size such as 2G",
        "a count such as 1000, or the size of deleted files, such as 2GiB", "a count such as 1000"};
    throw UsageError(option + ": expected " + kExpected[static_cast<size_t>(weight)]);
  }
  return {when, is_memory ? std::nullopt : std::optional(*kind),
          has_unit || weight == Weight::bytes_only, *most};
}

void Budget::check(const Job& job, const Report& report, GateResult& gate) const {
  const bool ever = when == When::ever;
  const Half half = in_bytes ? &Amount::bytes : &Amount::count;
  if (!kind && !report.memory.is_known)
    gate.cannot_judge.emplace_back("the job ended before its memory was measured");
  const int64_t value = !kind  ? report.memory.peak
                        : ever ? report.most[index_of(*kind)].*half
                               : held_at_the_end(job, report, *kind, half);
  if (value <= most) return;
  const auto format = in_bytes ? format_bytes : format_count;
  gate.over_budget.push_back(std::string(kind ? name_of(*kind) : "memory") + ": " + format(value) +
                             (ever ? " at the peak" : " outstanding") + ", over the limit of " +
                             format(most));
}

}  // namespace leakline
