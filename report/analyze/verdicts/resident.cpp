#include "report/analyze/verdicts/resident.h"

#include <cmath>

#include "report/analyze/verdicts/floors.h"

namespace leakline {
namespace {

constexpr double kSmallestGrowth = 8 << 20;
// This much is worth a word even if it has stopped growing.
constexpr double kLargeAmount = 32 << 20;

// The last pulse up to that time; null before the first.
const Pulse* pulse_at(const std::vector<Pulse>& pulses, double seconds) {
  const auto after = std::ranges::upper_bound(pulses, seconds / format::kTickSeconds, {},
                                              [](const Pulse& pulse) { return pulse.tick; });
  return after == pulses.begin() ? nullptr : &*std::prev(after);
}

void explain_process(const Job& job, int process, std::vector<Explanation>& explanations) {
  const Ledger& ledger = *job.ledger_of(process);
  Floors mapped(job, process, outlived_teardown(job, process) ? Life::whole : Life::until_teardown);
  if (ledger.pulses.empty() || !mapped.has_shape()) return;
  for (const Cell& cell : ledger.cells) {
    if (cell.kind == Kind::mmap && (cell.flags & (format::kReserved | format::kFileBacked)) == 0)
      mapped.add(cell);
  }
  const std::vector<double> own_mappings = mapped.series(Measure::bytes).floors;
  // It is measured too seldom for a trend, and a page once copied stays so.
  const Pulse* last = pulse_at(ledger.pulses, (job.states[process].end + 1) * format::kTickSeconds);
  if (last != nullptr && last->copied_on_write >= 2 * kSmallestGrowth) {
    explanations.push_back({process, Cause::copy_on_write, std::llround(last->copied_on_write)});
  }
  std::map<Cause, Series> parts;
  double most_heap = 0;
  for (size_t index = 0; index < own_mappings.size(); ++index) {
    const Pulse* found = pulse_at(ledger.pulses, mapped.seconds() * static_cast<double>(index + 1) /
                                                     static_cast<double>(own_mappings.size()));
    const Pulse& pulse = found != nullptr ? *found : ledger.pulses.front();
    const double heap = pulse.bytes[index_of(Kind::heap)];
    // The allocator's free memory need not be resident, and neither need all of the heap.
    const double held = std::clamp<double>(pulse.anonymous - heap, 0, pulse.allocator_free);
    most_heap = std::max(most_heap, heap);
    parts[Cause::allocator_held].floors.push_back(held);
    parts[Cause::file_pages].floors.push_back(pulse.file);
    parts[Cause::unexplained].floors.push_back(
        std::max(pulse.anonymous - heap - held - own_mappings[index], 0.0));
  }
  for (auto& [cause, series] : parts) {
    series.seconds = mapped.seconds();
    // Block headers, our own tables and sampling error all grow with the heap.
    const double threshold =
        std::max(kSmallestGrowth, cause == Cause::unexplained ? most_heap / 2 : 0);
    const auto trend = find_growth(series, threshold);
    // Held for the last third, since a teardown frees a lot at the very end.
    const double lasting =
        *std::min_element(series.floors.end() - std::ssize(series.floors) / 3, series.floors.end());
    const double gained = lasting - series.floors.front();
    const bool is_large = cause == Cause::allocator_held && gained >= kLargeAmount;
    if (trend || is_large)
      explanations.push_back(
          {process, cause, std::llround(std::max(trend ? trend->rise : 0, is_large ? gained : 0))});
  }
}

double resident_of(const Pulse& pulse) { return pulse.anonymous + pulse.file + pulse.shared; }

}  // namespace

std::vector<Explanation> explain_resident_growth(const Job& job) {
  std::vector<Explanation> explanations;
  for (const Process& process : job.tree.processes) {
    if (job.states[process.id].included) explain_process(job, process.id, explanations);
  }
  std::ranges::stable_sort(explanations, std::greater(), &Explanation::bytes);
  return explanations;
}

void draw_curves(const Job& job, Report& report) {
  constexpr int kPoints = 128;
  for (int point = 0; point <= kPoints; ++point) {
    const double seconds = report.seconds * point / kPoints;
    report.resident.push_back({seconds, 0});
    for (KindCurve& curve : report.curves) {
      curve.count.push_back({seconds, 0});
      curve.bytes.push_back({seconds, 0});
    }
    for (const Process& process : report.processes) {
      const Ledger* ledger = job.ledger_of(process.id);
      const Pulse* pulse = ledger == nullptr || seconds > process.ended
                               ? nullptr
                               : pulse_at(ledger->pulses, seconds - process.started);
      if (pulse == nullptr) continue;
      report.resident.back().value += resident_of(*pulse);
      for (size_t kind = 0; kind < kKindCount; ++kind) {
        // Processes hold the same segments, so the sum would count them several times.
        const auto add = [&](Point& total, double value) {
          total.value =
              kKinds[kind] == Kind::shm ? std::max(total.value, value) : total.value + value;
        };
        add(report.curves[kind].count.back(), pulse->counts[kind]);
        add(report.curves[kind].bytes.back(), pulse->bytes[kind]);
      }
    }
  }
  for (Process& process : report.processes) {
    if (job.ledger_of(process.id) == nullptr) continue;
    for (const Pulse& pulse : job.ledger_of(process.id)->pulses) {
      process.resident.push_back(
          {process.started + pulse.tick * format::kTickSeconds, resident_of(pulse)});
    }
  }
}

}  // namespace leakline
