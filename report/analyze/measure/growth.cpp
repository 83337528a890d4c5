#include "report/analyze/measure/growth.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "report/analyze/measure/envelope.h"

namespace leakline {
namespace {

double unit_of(Measure measure, Thresholds thresholds) {
  return static_cast<double>(
      std::max<int64_t>(measure == Measure::count ? thresholds.count : thresholds.bytes, 1));
}

double size_of(double amount, Measure measure, Thresholds thresholds) {
  return amount / std::max(unit_of(measure, thresholds), unit_of(measure, {}));
}

// On a slow node or across a pause, a leak is uneven against time but still even against the count
// of the line's own runs. A cache's line runs only at a miss and would look even too, so that count
// is trusted only if the loop's other lines agree with it.
std::vector<Rise> rises_of(const Life& life, const Line& line, const Series& series, double least) {
  std::vector<Rise> rises = find_rises(life.starts, life.starts, series, least);
  const auto is_bent = [&](const Rise& rise) {
    return !rise.is_steady && runs_with_its_loop(life, line, rise);
  };
  return std::ranges::any_of(rises, is_bent) && std::ranges::is_sorted(line.acquired)
             ? find_rises(life.starts, line.acquired, series, least)
             : rises;
}

// Whether the rise is only memory that moved here from another line or stack. A buffer that one
// line filled may be replaced by another line, and CPython moves a call to another stack once it
// has specialised it. The whole heap, or the whole line, then stays level.
bool took_anothers_place(const Life& life, const Line& line, const Rise& rise) {
  const auto is_level = [&](const Levels& floors) {
    const auto [low, high] =
        std::ranges::minmax(std::span(floors).subspan(rise.first, rise.last + 1 - rise.first));
    return high - low < kSlightShare * rise.amount;
  };
  return line.kind == Kind::heap &&
         (is_level(life.heap) || (line.whole && is_level(life.lines[*line.whole].bytes.floors)));
}

// Whether a copy of about the rise's size was made just before its release. That is the sign of
// outputs that were gathered, joined into one array and then dropped.
bool was_joined(const Life& life, const Rise& rise) {
  if (!rise.released || life.most_heap.empty()) return false;
  const auto most_above_floor = [&](size_t from, size_t to) {
    double most = 0;
    for (size_t index = from; index < std::min(to, life.heap.size()); ++index)
      most = std::max(most, life.most_heap[index] - life.heap[std::min(index, rise.last - 1)]);
    return most;
  };
  const double copy = most_above_floor(rise.last, *rise.released + 2) -
                      most_above_floor(rise.first, (rise.first + rise.last) / 2);
  return copy > rise.amount / 2 && copy < 2 * rise.amount;
}

// How many thresholds a rise must reach to be a finding. Libraries get a higher bar for bytes,
// since schedulers and servers fill bounded logs on threads of their own. So does their count of
// mappings, since a compiler maps hundreds for its code, and the limit is tens of thousands.
double bar_of(const Line& line, Measure measure, Thresholds thresholds) {
  if (line.author == Author::user || thresholds.is_chosen) return 1;
  if (measure == Measure::count)
    return line.kind == Kind::mmap && !line.is_counted_first ? kLarge : 1;
  if (line.kind != Kind::heap && line.kind != Kind::mmap) return 1;
  return line.author == Author::python_library ? kLarge : kNotable;
}

// The pages of a mapping that were never touched are no memory. A compiler maps far more room than
// the code that it writes there takes, so in a library's mappings they count only for the addresses
// that they use up.
double amount_that_counts(const Line& line, Measure measure, const Rise& rise) {
  if (measure != Measure::bytes || line.kind != Kind::mmap ||
      line.author != Author::native_library || line.is_counted_first || line.resident.empty())
    return rise.amount;
  const double resident = std::clamp(rise_over(line.resident, rise), 0.0, rise.amount);
  return resident + (rise.amount - resident) / kLarge;
}

Growth describe(const Life& life, const Line& line, Measure measure, const Rise& rise,
                Thresholds thresholds) {
  const double end = life.starts[rise.latest_high];
  // An embedded runtime may be shut down long before its process ends.
  const double teardown = life.starts[rise.first] < life.teardown ? life.teardown : life.end;
  const double amount = amount_that_counts(line, measure, rise);
  Growth growth{
      .measure = measure,
      .rise = rise,
      .phase = phase_of(life, line, rise),
      .size = size_of(amount, measure, thresholds),
      .lasted = life.starts[rise.last] - life.starts[rise.first],
      // This stops at the start of the last window, since that window is incomplete and a floor
      // shows a gain only one window later.
      .then = std::min(teardown, life.starts.back()) - end,
      .is_enough = amount >= unit_of(measure, thresholds) * bar_of(line, measure, thresholds),
      .is_running = life.is_running,
      .was_joined = line.kind == Kind::heap && was_joined(life, rise)};
  const bool is_of_shutdown =
      life.starts[rise.first] >= life.teardown && 2 * (life.end - life.teardown) < life.teardown;
  const bool may_be_chance =
      measure != Measure::count && growth.size < kNotable && rise.gains < kFewestGains;
  growth.is_enough &= !is_of_shutdown && !may_be_chance;
  growth.loop_lasted = end - growth.phase.loop_start;
  growth.level_in_loop = growth.phase.loop_end - end;
  if (rise.released) growth.after_release = teardown - life.starts[*rise.released];
  growth.is_a_model = line.is_inside_fit && !growth.phase.has_other_lines;
  return growth;
}

// A vector that doubles has too few sizes to show a rise, but its pages fill step by step.
void add_filling(const Life& life, const Line& line, Thresholds thresholds,
                 std::vector<Growth>& found) {
  const double unit = unit_of(Measure::resident, thresholds);
  for (const Rise& rise : find_rises(life.starts, life.starts, {line.resident}, unit)) {
    Growth growth = describe(life, line, Measure::resident, rise, thresholds);
    const Levels& sizes = line.bytes.floors;
    growth.fills_its_blocks = sizes[rise.last] <= sizes[rise.first + (rise.last - rise.first) / 3];
    found.push_back(growth);
  }
}

std::vector<Growth> measure_line(const Life& life, const Line& line, Thresholds thresholds,
                                 bool may_pin) {
  std::vector<Growth> found;
  const Measure first = line.is_counted_first ? Measure::count : Measure::bytes;
  for (const Measure measure : {first, first == Measure::count ? Measure::bytes : Measure::count}) {
    const double unit = unit_of(measure, thresholds);
    const double least = may_pin && line.kind == Kind::heap ? unit / kNotable : unit;
    for (const Rise& rise :
         rises_of(life, line, measure == Measure::count ? line.count : line.bytes, least)) {
      // Cycles that outlive one collection wait for a rarer one, which looks like growth meanwhile.
      const bool is_garbage = line.garbage >= static_cast<double>(thresholds.bytes) &&
                              rise_over(line.bytes.floors, rise) <= line.garbage;
      if ((!is_garbage || life.is_running) && !took_anothers_place(life, line, rise))
        found.push_back(describe(life, line, measure, rise, thresholds));
    }
  }
  if (std::ranges::none_of(found, [](const Growth& growth) { return growth.rise.is_steady; }))
    add_filling(life, line, thresholds, found);
  return found;
}

// Whether both rises were steady, and overlapped for over half of the longer one's time.
bool is_alongside(const Life& life, const Rise& rise, const Growth& growth) {
  const double shared = life.starts[std::min(rise.last, growth.rise.last)] -
                        life.starts[std::max(rise.first, growth.rise.first)];
  const double longer = std::max(growth.lasted, life.starts[rise.last] - life.starts[rise.first]);
  return rise.is_steady && growth.rise.is_steady && 2 * shared > longer;
}

// Each kept block can pin one hole, so the holes go to the growing lines by their number of blocks.
// A line that is too small to be a leak by itself is blamed only if no other line is one.
void share_out_holes(const Life& life, const Rise& holes, Thresholds thresholds,
                     std::vector<Growth>& all) {
  const auto blocks_of = [&](const Growth* growth) {
    return rise_over(life.lines[growth->line].blocks, growth->rise);
  };
  std::vector<Growth*> pinners;
  for (Growth& growth : all) {
    if (is_alongside(life, holes, growth) &&
        blocks_of(&growth) >= kNotable * unit_of(Measure::count, {}))
      pinners.push_back(&growth);
  }
  if (std::ranges::any_of(pinners, &Growth::is_enough))
    std::erase_if(pinners, [](const Growth* growth) { return !growth->is_enough; });
  double blocks = 0;
  for (const Growth* growth : pinners)
    blocks += life.lines[growth->line].whole ? 0 : blocks_of(growth);
  for (Growth* growth : pinners) {
    const double share = blocks_of(growth) / std::max(blocks, blocks_of(growth));
    growth->pinned_bytes = share * holes.amount;
    growth->pinned_per_second = share * holes.per_second;
    growth->size += size_of(growth->pinned_bytes, Measure::bytes, thresholds);
    growth->is_enough |= growth->size >= kNotable;
  }
}

std::vector<Growth> measure_life(const Life& life, Thresholds thresholds) {
  const double unit = unit_of(Measure::bytes, thresholds);
  const std::vector<Rise> holes = find_rises(life.starts, life.starts, life.unused, kLarge * unit);
  const std::vector<Rise> resident = find_rises(life.starts, life.starts, life.resident, unit);
  std::vector<Growth> all;
  for (size_t index = 0; index < life.lines.size(); ++index) {
    for (Growth& growth : measure_line(life, life.lines[index], thresholds, !holes.empty())) {
      growth.line = index;
      for (const Rise& rise : resident) {
        if (is_alongside(life, rise, growth)) growth.process_per_second = rise.per_second;
      }
      all.push_back(growth);
    }
  }
  for (const Rise& rise : holes) share_out_holes(life, rise, thresholds, all);
  return all;
}

// Workers that ran side by side are one generation.
void count_generations(const Recording& recording, std::vector<Growth>& all) {
  struct Succession {
    int generations = 0;
    double end = 0;
  };
  std::map<std::pair<Kind, uint64_t>, Succession> by_line;
  std::vector<std::pair<Growth*, const Succession*>> members;
  for (Growth& growth : all) {
    const Life& life = recording[growth.life];
    const Line& line = life.lines[growth.line];
    if (!life.is_worker || !growth.rise.is_steady || growth.then > kSlightShare * growth.lasted)
      continue;
    Succession& succession = by_line[{line.kind, line.key}];
    if (life.started + life.end / 2 >= succession.end)
      succession = {succession.generations + 1, life.started + life.end};
    members.emplace_back(&growth, &succession);
  }
  for (const auto& [growth, succession] : members) growth->generations = succession->generations;
}

}  // namespace

double Growth::longest_wait() const {
  return std::max(kLevelShare * lasted, kLevelPauses * rise.longest_pause);
}

std::vector<Growth> measure_growth(const Recording& recording, Thresholds thresholds) {
  std::vector<Growth> all;
  for (size_t index = 0; index < recording.size(); ++index) {
    for (Growth& growth : measure_life(recording[index], thresholds)) {
      growth.life = index;
      all.push_back(growth);
    }
  }
  count_generations(recording, all);
  return all;
}

std::vector<Growth> measure_bytes(const Life& life, const Series& bytes, Thresholds thresholds) {
  return measure_line(life, {.kind = Kind::mmap, .author = Author::native_library, .bytes = bytes},
                      thresholds, false);
}

}  // namespace leakline
