#include "report/analyze/job/job_memory.h"

#include <cmath>

namespace leakline {
namespace {

// Merges the process's own pulses with the readings from outside. Only pulses have `inherited`, and
// only outside readings have `discount`, so each value is carried forward to the other sort.
std::vector<Reading> merged_readings(const Ledger& ledger, Tick until) {
  std::vector<Reading> all;
  auto pulse = ledger.pulses.begin();
  auto outside = ledger.readings.begin();
  Reading last;
  if (pulse != ledger.pulses.end()) {
    last.inherited = pulse->inherited;
  } else if (outside != ledger.readings.end() && ledger.identity.forked_from != 0) {
    last.inherited = outside->anonymous;
  }
  while (pulse != ledger.pulses.end() || outside != ledger.readings.end()) {
    const bool is_pulse = outside == ledger.readings.end() ||
                          (pulse != ledger.pulses.end() && pulse->tick <= outside->tick);
    Reading next = is_pulse ? static_cast<const Reading&>(*pulse++) : *outside++;
    if (next.tick > until) break;
    if (!is_pulse) next.inherited = last.inherited;
    if (next.discount < 0) next.discount = last.discount;
    next.highest = std::max({next.highest, last.highest, static_cast<float>(next.resident())});
    if (!all.empty() && all.back().tick == next.tick) all.pop_back();
    all.push_back(last = next);
  }
  return all;
}

// Sums the memory of one host's processes. A process with no discount has not had its pages
// compared with the others', so its file and shared pages are assumed to be the same as theirs.
struct HostMemory {
  double sum = 0;
  std::array<double, 2> most_file{};  // by whether the process has a discount
  std::array<double, 2> most_shared{};
  double left_to_orphans = 0;

  void add(const Reading& reading, bool is_orphan) {
    const size_t discounted = reading.discount >= 0 ? 1 : 0;
    const double inherited = std::min(reading.inherited, reading.anonymous);
    sum += discounted != 0 ? reading.resident() - reading.discount : reading.anonymous - inherited;
    most_file[discounted] = std::max<double>(most_file[discounted], reading.file);
    most_shared[discounted] = std::max<double>(most_shared[discounted], reading.shared);
    if (is_orphan && discounted == 0) left_to_orphans = std::max(left_to_orphans, inherited);
  }

  [[nodiscard]] double total() const {
    return std::max(sum, 0.0) + left_to_orphans + std::max(most_file[0] - most_file[1], 0.0) +
           std::max(most_shared[0] - most_shared[1], 0.0);
  }
};

}  // namespace

JobMemory::JobMemory(const ProcessTree& tree, double until) : tree_(tree), until_(until) {
  for (const Process& process : tree.processes) {
    const Image* image = tree.images[process.id];
    readings_.push_back(image == nullptr || process.started > until
                            ? std::vector<Reading>()
                            : merged_readings(image->ledger, tick_of(process.id, until) + 1));
  }
  add_highest_at_death();
  for (const Process& process : tree.processes) peaks_.push_back(find_peak_of(process.id));
}

// wait() tells a parent the peak memory of its largest descendant. If no process was seen to have
// that much, the killed process must have reached it just before it died.
void JobMemory::add_highest_at_death() {
  double seen = 0;
  for (const auto& readings : readings_)
    seen = std::max<double>(seen, readings.empty() ? 0 : readings.back().highest);
  for (const Process& process : tree_.processes) {
    std::vector<Reading>& readings = readings_[process.id];
    if (readings.empty() || process.state != State::killed || process.ended > until_) continue;
    const float highest = tree_.images[process.id]->ledger.death.highest;
    if (highest <= 1.02 * seen) continue;
    Reading last = readings.back();
    last.anonymous = highest - last.file - last.shared;
    last.highest = highest;
    last.tick = std::max(last.tick, tick_of(process.id, process.ended));
    if (last.tick == readings.back().tick) readings.pop_back();
    readings.push_back(last);
  }
}

Tick JobMemory::tick_of(int process, double seconds) const {
  const double ticks = (seconds - tree_.processes[process].started) / format::kTickSeconds;
  return static_cast<Tick>(std::clamp<double>(std::round(ticks), 0, INT32_MAX));
}

double JobMemory::seconds_of(int process, Tick tick) const {
  const Process& of = tree_.processes[process];
  return std::min({of.started + tick * format::kTickSeconds, of.ended, until_});
}

// Running processes were read one after another, so each seems to end at another moment.
bool JobMemory::is_alive(int process, double seconds) const {
  const Process& of = tree_.processes[process];
  return of.started <= seconds && (seconds <= of.ended || of.state == State::running);
}

// Whether two readings are unusually far apart. The bar rises with the process's age, since its
// readings are thinned out.
bool JobMemory::is_gap(int process, Tick from, Tick to) const {
  constexpr Tick kShortestGap = 30;
  return to - from > std::max(kShortestGap, readings_[process].back().tick / 8);
}

Reading JobMemory::reading_at(int process, Tick tick) const {
  const std::vector<Reading>& readings = readings_[process];
  if (readings.empty()) return {};
  const auto after = std::ranges::upper_bound(readings, tick, {}, &Reading::tick);
  if (after == readings.begin()) return *after;
  // A long gap means that the process was waiting, and so did not change. Its next call took a
  // pulse, so the later reading is the one that describes the gap.
  const bool waited = after != readings.end() && after[-1].tick != tick &&
                      is_gap(process, after[-1].tick, after->tick);
  return waited ? *after : after[-1];
}

double JobMemory::anonymous_at(int process, Tick tick) const {
  const std::vector<Reading>& readings = readings_[process];
  const auto after = std::ranges::upper_bound(readings, tick, {}, &Reading::tick);
  if (after == readings.begin() || after == readings.end())
    return reading_at(process, tick).anonymous;
  return std::lerp(double{after[-1].anonymous}, double{after->anonymous},
                   static_cast<double>(tick - after[-1].tick) / (after->tick - after[-1].tick));
}

Point JobMemory::find_peak_of(int process) const {
  const std::vector<Reading>& readings = readings_[process];
  if (readings.empty()) return {};
  const double highest = readings.back().highest;
  const Reading& most = *std::ranges::max_element(readings, {}, &Reading::resident);
  if (most.resident() >= 0.98 * highest) return {seconds_of(process, most.tick), highest};
  // No reading saw the peak, so it lies just before the first reading whose high-water mark has it.
  const auto after = std::ranges::lower_bound(readings, 0.98 * highest, {}, &Reading::highest);
  const Tick saved = tree_.images[process]->ledger.peak_tick;
  const bool was_caught =
      saved <= after->tick && (after == readings.begin() || saved >= after[-1].tick);
  return {seconds_of(process, was_caught ? saved : after->tick), highest};
}

double JobMemory::at(double seconds, Tools tools) const {
  std::map<std::string_view, HostMemory> hosts;
  for (const Process& process : tree_.processes) {
    if (process.is_tool && tools == Tools::left_out) continue;
    if (!is_alive(process.id, seconds) || readings_[process.id].empty()) continue;
    hosts[process.host].add(reading_at(process.id, tick_of(process.id, seconds)),
                            process.parent && !is_alive(*process.parent, seconds));
  }
  double total = 0;
  for (const auto& [name, host] : hosts) total += host.total();
  return total;
}

bool JobMemory::was_measured_near(double seconds) const {
  return std::ranges::any_of(tree_.processes, [&](const Process& process) {
    const std::vector<Reading>& readings = readings_[process.id];
    if (!is_alive(process.id, seconds) || readings.empty()) return false;
    const Tick tick = tick_of(process.id, seconds);
    const auto after = std::ranges::lower_bound(readings, tick, {}, &Reading::tick);
    if (after == readings.begin()) return after->tick <= tick + 1;
    if (after == readings.end()) return !is_gap(process.id, after[-1].tick, tick);
    return after->tick <= tick + 1 || !is_gap(process.id, after[-1].tick, after->tick);
  });
}

Point JobMemory::peak() const {
  constexpr int kSamples = 256;
  constexpr size_t kMostCandidates = 64;
  Point best;
  const auto consider = [&](double seconds, double value) {
    if (value >= best.value) best = {seconds, value};
  };
  for (int sample = 0; sample <= kSamples; ++sample)
    consider(until_ * sample / kSamples, at(until_ * sample / kSamples));
  // A forked child's high-water mark starts at all that it has inherited.
  std::multimap<double, int, std::greater<>> by_own_peak;
  for (int process = 0; process < std::ssize(readings_); ++process) {
    if (!readings_[process].empty())
      by_own_peak.emplace(peaks_[process].value - readings_[process].front().inherited, process);
  }
  while (by_own_peak.size() > kMostCandidates) by_own_peak.erase(std::prev(by_own_peak.end()));
  for (const auto& [own, process] : by_own_peak) {
    const auto [seconds, highest] = peaks_[process];
    const Reading then = reading_at(process, tick_of(process, seconds));
    consider(seconds, at(seconds) + (own > then.file ? highest - then.resident() : 0));
  }
  return best;
}

}  // namespace leakline
