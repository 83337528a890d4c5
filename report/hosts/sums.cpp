#include "report/hosts/sums.h"

#include <algorithm>

namespace leakline {
namespace {

constexpr int kCurvePoints = 128;

// A host whose processes have ended holds nothing. Times are stored to the millisecond.
double value_at(const std::vector<Point>& curve, double seconds) {
  if (curve.empty() || seconds > curve.back().seconds + 0.001) return 0;
  const auto after = std::ranges::lower_bound(curve, seconds, {}, &Point::seconds);
  if (after == curve.end()) return curve.back().value;
  if (after == curve.begin() || after->seconds <= after[-1].seconds) return after->value;
  const Point& before = after[-1];
  return before.value + (after->value - before.value) * (seconds - before.seconds) /
                            (after->seconds - before.seconds);
}

// Returns the highest point of the sum.
Point add_curve(std::vector<Point>& sum, const std::vector<Point>& part) {
  if (sum.empty()) {
    sum = thinned_curve(part, kCurvePoints + 1);
  } else if (!part.empty()) {
    const double end = std::max(sum.back().seconds, part.back().seconds);
    std::vector<Point> both;
    for (int point = 0; point <= kCurvePoints; ++point) {
      const double seconds = end * point / kCurvePoints;
      both.push_back({seconds, value_at(sum, seconds) + value_at(part, seconds)});
    }
    sum = std::move(both);
  }
  return sum.empty() ? Point{} : std::ranges::max(sum, {}, &Point::value);
}

int64_t whole(double value) { return static_cast<int64_t>(std::clamp(value, -9e18, 9e18)); }

void add_memory(Memory& sum, const Memory& part) {
  if (!part.is_known) return;
  // The curves miss a peak between two of their points, so each side's own peak is tried too.
  const auto peak_with = [](const Memory& one, const Memory& other) {
    return Point{one.peak_seconds,
                 static_cast<double>(one.peak) + value_at(other.curve, one.peak_seconds)};
  };
  const std::array candidates = {peak_with(part, sum), peak_with(sum, part),
                                 add_curve(sum.curve, part.curve)};
  const Point peak = std::ranges::max(candidates, {}, &Point::value);
  sum.is_known = true;
  sum.has_parts = sum.has_parts && part.has_parts;
  for (const auto field :
       {&Memory::start, &Memory::end, &Memory::by_lines, &Memory::by_pools, &Memory::by_allocator,
        &Memory::by_files, &Memory::by_tracer, &Memory::rest})
    sum.*field += part.*field;
  sum.peak = std::max({whole(peak.value), sum.start, sum.end});
  sum.peak_seconds = peak.seconds;
  for (const auto& pool : part.pools) {
    const auto known =
        std::ranges::find(sum.pools, pool.first, &decltype(sum.pools)::value_type::first);
    known == sum.pools.end() ? sum.pools.push_back(pool) : void(known->second += pool.second);
  }
}

void add_folded(Report& sum, const Folded& part) {
  constexpr size_t kMostCommands = 64;
  const auto known = std::ranges::find_if(sum.folded, [&](const Folded& each) {
    return each.command == part.command && each.exit_status == part.exit_status;
  });
  if (known != sum.folded.end()) {
    known->count += part.count;
    add_totals(known->totals, part.totals);
  } else {
    sum.folded.size() < kMostCommands ? sum.folded.push_back(part)
                                      : void(sum.unlisted += part.count);
  }
}

template <class Item>
void append_some(std::vector<Item>& sum, const std::vector<Item>& part) {
  constexpr size_t kMostTests = 1000;
  for (auto item = part.begin(); item != part.end() && sum.size() < kMostTests; ++item)
    sum.push_back(*item);
}

}  // namespace

std::vector<Point> thinned_curve(const std::vector<Point>& curve, size_t most) {
  const size_t count = std::min(curve.size(), most);
  std::vector<Point> kept;
  for (size_t index = 0; index < count; ++index) {
    const Point& point = curve[index * (curve.size() - 1) / std::max<size_t>(count - 1, 1)];
    const bool is_level = kept.size() > 1 && kept.back().value == point.value &&
                          kept[kept.size() - 2].value == point.value;
    is_level ? void(kept.back() = point) : kept.push_back(point);
  }
  return kept;
}

void add_figures(Report& sum, const Report& part) {
  sum.seconds = std::max(sum.seconds, part.seconds);
  if (sum.start_unix_ns == 0) sum.start_unix_ns = part.start_unix_ns;
  sum.is_live = sum.is_live || part.is_live;
  sum.too_short = sum.too_short && part.too_short;
  sum.left_out += part.left_out;
  sum.unlisted += part.unlisted;
  for (const auto field : {&Report::totals, &Report::held, &Report::inherited, &Report::imports})
    add_totals(sum.*field, part.*field);
  sum.reserved += part.reserved;
  sum.reserved_held += part.reserved_held;
  for (size_t kind = 0; kind < kKindCount; ++kind) {
    const Amount together = {
        whole(add_curve(sum.curves[kind].count, part.curves[kind].count).value),
        whole(add_curve(sum.curves[kind].bytes, part.curves[kind].bytes).value)};
    sum.most[kind] = larger_halves(larger_halves(sum.most[kind], part.most[kind]), together);
  }
  add_memory(sum.memory, part.memory);
  for (const Folded& folded : part.folded) add_folded(sum, folded);
  for (const Suppressed& each : part.suppressed) {
    const auto known = std::ranges::find(sum.suppressed, each.rule, &Suppressed::rule);
    known == sum.suppressed.end() ? sum.suppressed.push_back(each)
                                  : void(known->amount += each.amount);
  }
}

void add_attendance(Attendance& sum, Attendance more) {
  sum.ranks.merge(more.ranks);
  sum.hosts.merge(more.hosts);
  sum.slurm_nodes.merge(more.slurm_nodes);
  for (auto& [size, ranks] : more.launched) sum.launched[size].merge(ranks);
}

void add_standing(Standing& sum, const Standing& part) {
  add_totals(sum.at_the_end, part.at_the_end);
  sum.has_run_tests = sum.has_run_tests || part.has_run_tests;
  append_some(sum.unjudged_tests, part.unjudged_tests);
  append_some(sum.repeated_tests, part.repeated_tests);
  append_some(sum.spared_tests, part.spared_tests);
  add_attendance(sum.attendance, part.attendance);
}

}  // namespace leakline
