#include "report/analyze/gate/diff.h"

#include "report/base/words.h"

namespace leakline {
namespace {

ComparedRun run_of(const Compared& trace) {
  const Report& report = trace.report;
  return {report.folders.front(), report.seconds,
          report.memory.is_known ? std::optional(report.memory.peak) : std::nullopt, trace.doubts};
}

// Holdings are matched by function and not by line, since an edit moves the lines.
std::vector<HoldingChange> changed_holdings(const Report& before, const Report& after,
                                            Thresholds thresholds) {
  std::map<std::tuple<Kind, bool, std::string, std::string>, HoldingChange> by_function;
  for (const auto& [report, side] :
       {std::pair(&before, &HoldingChange::before), std::pair(&after, &HoldingChange::after)}) {
    for (const Site& site : report->sites) {
      if (site.reserved) continue;
      const Frame frame = site.blame && !site.is_import ? report->frames[*site.blame] : Frame{};
      const HoldingChange place = {
          frame.function, std::string(file_name(frame.file.empty() ? frame.module : frame.file)),
          site.is_import, site.kind};
      by_function.try_emplace({site.kind, site.is_import, place.file, place.function}, place)
              .first->second.*
          side += site.before_teardown;
    }
  }
  const auto size_of = [&](const HoldingChange& each) {
    const int64_t unit = weighed_in_bytes(each.kind) ? thresholds.bytes : thresholds.count;
    return static_cast<double>(std::abs(weight_of(each.kind, each.after - each.before))) /
           static_cast<double>(std::max<int64_t>(unit, 1));
  };
  std::vector<HoldingChange> changes;
  for (const auto& [key, each] : by_function) {
    const auto [less, more] =
        std::minmax({weight_of(each.kind, each.before), weight_of(each.kind, each.after)});
    if (size_of(each) >= 1 &&
        static_cast<double>(more) > Baseline::kAllowance * static_cast<double>(less))
      changes.push_back(each);
  }
  std::ranges::stable_sort(changes, std::greater(), size_of);
  return changes;
}

}  // namespace

Difference compare(const Compared& before, const Compared& after, Thresholds thresholds) {
  Difference difference = {run_of(before), run_of(after), before.leaks.changes_to(after.leaks),
                           changed_holdings(before.report, after.report, thresholds)};
  std::ranges::stable_sort(difference.leaks, {}, [](const LeakChange& each) {
    return std::pair(each.change, -(each.after ? each.after : each.before)->amount);
  });
  return difference;
}

}  // namespace leakline
