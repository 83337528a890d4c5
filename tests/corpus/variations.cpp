#include "tests/corpus/variations.h"

#include <cmath>
#include <random>

#include "report/analyze/timeline/floors.h"

namespace leakline::corpus {
namespace {

template <class Visit>
void for_each_level(Life& life, Visit visit) {
  for (Line& line : life.lines) {
    for (Levels* levels :
         {&line.count.floors, &line.bytes.floors, &line.resident, &line.blocks, &line.acquired})
      visit(*levels);
  }
  for (Levels* levels :
       {&life.effort, &life.resident.floors, &life.unused.floors, &life.heap, &life.most_heap})
    visit(*levels);
}

// Moves each window to another time, and merges them as the library would have by `end`.
template <class Move>
void retime(Life& life, double end, Move move) {
  const Levels starts = starts_of(window_edges(static_cast<Tick>(end / format::kTickSeconds)));
  Levels moved = life.starts;
  std::ranges::transform(moved, moved.begin(), move);
  moved.push_back(move(life.end));
  const auto edge = [&](size_t index) { return index < starts.size() ? starts[index] : end; };
  const auto old_window_at = [&](double time) {
    return std::clamp<ptrdiff_t>(std::ranges::upper_bound(moved, time) - moved.begin() - 1, 0,
                                 std::ssize(life.starts) - 1);
  };
  const auto rebuild = [&](Levels& levels, auto value_of) {
    Levels fresh;
    for (size_t index = 0; index < starts.size() && !levels.empty(); ++index)
      fresh.push_back(
          value_of(index, std::span(levels)
                              .first(old_window_at(std::nextafter(edge(index + 1), 0)) + 1)
                              .subspan(old_window_at(edge(index)))));
    levels = std::move(fresh);
  };
  for_each_level(life, [&](Levels& levels) {
    rebuild(levels, [&](size_t /*index*/, auto old) {
      return &levels == &life.most_heap ? std::ranges::max(old) : std::ranges::min(old);
    });
  });
  for (Activity& activity : life.activities) {
    rebuild(activity.units, [&](size_t index, auto old) {
      double units = 0;
      for (const double& each : old) {
        const size_t at = &each - activity.units.data();
        const double shared =
            std::min(moved[at + 1], edge(index + 1)) - std::max(moved[at], edge(index));
        units += shared > 0 ? each * shared / (moved[at + 1] - moved[at]) : 0;
      }
      return units;
    });
  }
  for (Clock& clock : life.clocks)
    std::ranges::transform(clock.seconds, clock.seconds.begin(), move);
  life.starts = starts;
  life.teardown = std::min(move(life.teardown), end);
  life.end = end;
}

// It is killed before its loop has ended.
void cut_short(Life& life) { retime(life, life.teardown * 0.95, std::identity()); }

// A neighbour takes half of the machine from the middle on.
void slow_unevenly(Life& life) {
  const auto move = [middle = life.end / 2](double time) {
    return time + std::max(time - middle, 0.0);
  };
  retime(life, move(life.end), move);
}

void add_ballast(Life& life) {
  for (Levels* levels : {&life.resident.floors, &life.heap, &life.most_heap}) {
    for (double& level : *levels) level += 8.0 * (1 << 30);
  }
}

void put_after(Life& life, double seconds) {
  retime(life, life.end + seconds, [=](double time) { return time + seconds; });
}

// A loop that keeps nothing takes the place of the teardown, and lasts as long as all before it.
void add_phase_after(Life& life) {
  if (life.is_worker) return;
  const size_t kept = std::ranges::lower_bound(life.starts, life.teardown) - life.starts.begin();
  if (kept < 2) return;
  for_each_level(life, [&](Levels& levels) {
    // What `main` releases as it returns is kept for the new phase.
    if (levels.empty()) return;
    const auto end = levels.begin() + static_cast<ptrdiff_t>(kept);
    const auto high = std::max_element(end - static_cast<ptrdiff_t>(kept / 8) - 1, end);
    std::fill(high, levels.end(), *high);
  });
  const double teardown = life.teardown;
  retime(life, life.end + teardown, std::identity());
  life.teardown = life.end;
  Activity& later = life.activities.emplace_back(Activity{.loop = 2, .line = 2});
  for (const double start : life.starts) later.units.push_back(start >= teardown ? 100 : 0);
}

// Each gain of a heap line is seen as whole samples, and a fall takes its share of them away.
void sample(Life& life) {
  constexpr double kInterval = 512 << 10;
  std::mt19937 random(life.lines.size());
  for (Line& line : life.lines) {
    if (line.kind != Kind::heap || line.bytes.noise > 0) continue;
    const double most = std::ranges::max(line.bytes.floors);
    if (most > kInterval * std::ranges::max(line.blocks)) continue;
    double before = 0;
    double samples = 0;
    for (double& floor : line.bytes.floors) {
      if (floor > before)
        samples += std::poisson_distribution((floor - before) / kInterval)(random);
      if (floor < before)
        samples = std::binomial_distribution(static_cast<int>(samples), floor / before)(random);
      before = std::exchange(floor, samples * kInterval);
    }
    line.bytes.noise = std::sqrt(most * kInterval);
  }
}

}  // namespace

std::span<const Variation> variations() {
  static const auto kAll = std::to_array<Variation>({
      {"as recorded", [](Life& /*life*/) {}},
      {"cut short", cut_short, true},
      {"slowed unevenly", slow_unevenly},
      {"beside 8 GiB", add_ballast},
      {"after a phase", [](Life& life) { put_after(life, life.end); }},
      {"before a phase", add_phase_after},
      {"sampled", sample},
      {"after 100 hours", [](Life& life) { put_after(life, 100 * 3600); }},
  });
  return kAll;
}

}  // namespace leakline::corpus
