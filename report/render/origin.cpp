#include "report/render/origin.h"

#include <algorithm>
#include <map>
#include <set>

#include "report/render/describe.h"

namespace leakline {
namespace {

std::vector<FrameId> path_of(const Report& report, const Site& site) {
  const auto frame_at = [&](FrameId id) -> const Frame& { return report.frames.at(id); };
  auto first = site.blame ? std::ranges::find(site.stack, *site.blame)
                          : std::ranges::find_if(site.stack, &Frame::own, frame_at);
  std::vector<FrameId> path;
  if (site.blame) path.push_back(*site.blame);
  for (; first != site.stack.end(); ++first) {
    const Frame& frame = frame_at(*first);
    // Callers with no line, such as _start, would only take up room.
    const bool has_lines = !path.empty() && frame_at(path.front()).line > 0;
    const bool repeated = !path.empty() && path.back() == *first;
    if (frame.own && !repeated && (frame.line > 0 || !has_lines)) path.push_back(*first);
  }
  if (!path.empty() || site.stack.empty()) return path;
  const auto managed = [](const Frame& frame) { return frame.language != Language::native; };
  const auto telling = std::ranges::find_if(site.stack, managed, frame_at);
  return {telling == site.stack.end() ? site.stack.front() : *telling};
}

std::string describe_mappers(const Report& report, const Site& sum, const Origin& origin) {
  std::set<int> ids;
  for (const Site* site : origin.sites) ids.insert(site->id);
  std::set<int> mappers;
  for (const Segment& segment : report.segments) {
    if (ids.contains(segment.site)) mappers.insert(segment.mappers.begin(), segment.mappers.end());
  }
  const int count = std::max(sum.mapped_by, static_cast<int>(mappers.size()));
  if (count == 0) return {};
  std::string text = "mapped by " + counted(count, "process", "processes");
  if (mappers.empty()) return text;
  return text + " (" + describe_pids(report, {mappers.begin(), mappers.end()}) + ')';
}

void add_to(Site& sum, const Site& site, Amount shown) {
  sum.amount += site.amount;
  sum.before_teardown += shown;
  sum.exact = sum.exact && site.exact;
  sum.mapped_by = std::max(sum.mapped_by, site.mapped_by);
  if (sum.names.empty()) sum.names = site.names;
  for (const NameGroup& group : site.name_groups) {
    const auto same = std::ranges::find(sum.name_groups, group.pattern, &NameGroup::pattern);
    if (same != sum.name_groups.end()) {
      same->count += group.count;
    } else if (sum.name_groups.size() < 16) {  // far more than are shown
      sum.name_groups.push_back(group);
    }
  }
}

}  // namespace

std::vector<Origin> origins_of(const Report& report, const std::vector<int>& sites) {
  std::vector<Origin> origins;
  // Two calls on one native line are different frames that read the same.
  std::map<std::string, size_t> known;
  for (const int id : sites) {
    const Site& site = report.sites.at(id);
    std::vector<FrameId> path = path_of(report, site);
    std::string key;
    for (const FrameId frame : path) {
      key.append(report.frames[frame].file).append(describe_frame(report.frames[frame])) += '\n';
    }
    const auto [entry, added] = known.try_emplace(std::move(key), origins.size());
    if (added) origins.push_back({std::move(path), {}});
    origins[entry->second].sites.push_back(&site);
  }
  return origins;
}

std::string describe_callers(const Report& report, const Origin& origin) {
  constexpr size_t kShown = 7;
  std::vector<std::string> places;
  for (size_t i = 1; i < std::min(origin.path.size(), kShown + 1); ++i) {
    const Frame& frame = report.frames[origin.path[i]];
    places.push_back(frame.file.empty() ? short_frame_name(frame) : frame_place(frame));
  }
  if (origin.path.size() > kShown + 1) places.emplace_back("…");
  return places.empty() ? "" : "called from " + joined(places, " ← ");
}

std::vector<std::string> describe_holdings(const Report& report, const Origin& origin) {
  std::vector<Site> sums;
  for (const Site* site : origin.sites) {
    if (shown_amount(report, *site).empty()) continue;
    auto sum = std::ranges::find_if(sums, [&](const Site& other) {
      return other.kind == site->kind && other.reserved == site->reserved &&
             other.device == site->device;
    });
    if (sum == sums.end()) {
      sum = sums.emplace(sums.end());
      sum->kind = site->kind;
      sum->reserved = site->reserved;
      sum->device = site->device;
    }
    add_to(*sum, *site, shown_amount(report, *site));
  }
  std::vector<std::string> lines;
  for (const Site& sum : sums) {
    const std::string names = describe_names(sum);
    lines.push_back(joined(
        {describe_amount(sum.kind, sum.before_teardown, sum.exact, report.since.has_value()) +
             on_device(sum.kind == Kind::pinned ? std::nullopt : sum.device) +
             (report.is_live || sum.before_teardown == sum.amount ? ""
                                                                  : ", held until the run ended"),
         sum.reserved ? "only reserved" : "", names.empty() ? "" : "named " + names,
         sum.kind == Kind::shm ? describe_mappers(report, sum, origin) : ""},
        ", "));
  }
  return lines;
}

}  // namespace leakline
