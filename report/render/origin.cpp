#include "report/render/origin.h"

#include <algorithm>
#include <map>
#include <set>
#include <span>

#include "report/base/words.h"
#include "report/knowledge/java_packages.h"
#include "report/knowledge/libraries.h"
#include "report/render/describe.h"
#include "report/symbolize/ownership.h"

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
  const auto is_managed = [](const Frame& frame) {
    return frame.language != Language::native && !is_type_frame(frame.function, frame.file);
  };
  const auto is_librarys = [&](const Frame& frame) {
    return is_managed(frame) &&
           (frame.language != Language::jvm || !is_platform_class(frame.function));
  };
  auto telling = std::ranges::find_if(site.stack, is_librarys, frame_at);
  if (telling == site.stack.end()) telling = std::ranges::find_if(site.stack, is_managed, frame_at);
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

// A frame in the user's own language is one that they can look up, so it comes before native code.
std::optional<FrameId> most_telling(const Report& report, std::span<const FrameId> frames) {
  std::optional<FrameId> native;
  for (const FrameId id : frames) {
    const Frame& frame = report.frames.at(id);
    if (!is_telling_library_frame(frame)) continue;
    if (frame.language != Language::native) return id;
    if (!native) native = id;
  }
  return native;
}

}  // namespace

bool is_telling_library_frame(const Frame& frame) {
  if (frame.own || frame.file.starts_with("<frozen") || format::is_generated_file(frame.file) ||
      is_plumbing(frame.function))
    return false;
  // Julia gives the file "none" to the function behind a comprehension, and the JVM makes a class
  // for each lambda.
  if (frame.language != Language::native)
    return file_name(frame.file) != "none" && frame.function.find("$$Lambda") == std::string::npos;
  if (file_name(frame.module).starts_with("libjulia") || file_name(frame.module) == "sys.so")
    return false;
  const Part part = part_of({.path = frame.module});
  return (part == Part::none || part == Part::cuda_driver) &&
         frame.module.find("/lib-dynload/") == std::string::npos &&
         !is_foreign_function_interface(frame.module);
}

std::optional<FrameId> library_frame_in(const Report& report, const Site& site, FrameId line) {
  const auto end = std::ranges::find(site.stack, line);
  return end == site.stack.end() ? std::nullopt : most_telling(report, {site.stack.begin(), end});
}

std::optional<FrameId> library_caller_of(const Report& report, const Site& site, FrameId line) {
  const auto callee = std::ranges::find(site.stack, line);
  if (callee == site.stack.end()) return std::nullopt;
  const auto caller = std::find_if(callee + 1, site.stack.end(),
                                   [&](FrameId id) { return report.frames.at(id).own; });
  return caller == site.stack.end() ? std::nullopt : most_telling(report, {callee + 1, caller});
}

bool is_notable(const Finding& finding, const Origin& origin, const std::vector<Origin>& all) {
  constexpr int64_t kLeastPart = 8;
  // Where the job was while a library's thread worked is chance, but for the commonest place.
  if (origin.sites.front()->during || !finding.library.empty()) return false;
  const Kind kind = origin.sites.front()->kind;
  const auto weight = [kind](const Origin& each) {
    int64_t sum = 0;
    for (const Site* site : each.sites)
      sum += site->kind == kind ? weight_of(kind, site->grown.empty() ? site->amount : site->grown)
                                : 0;
    return sum;
  };
  return weight(origin) * kLeastPart >= weight(all.front());
}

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

std::vector<std::string> describe_holdings(const Report& report, const Origin& origin,
                                           bool only_named) {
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
    if (only_named && names.empty() && !sum.device) continue;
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
