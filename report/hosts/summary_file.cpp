#include "report/hosts/stored_fields.h"

namespace leakline {
namespace {

constexpr int kSummaryVersion = 1;
constexpr size_t kLargestSummary = 32 << 20;

// A keeper can hold keepers, and a deep nest of those would overflow the stack of their reader.
bool is_shallow(const stored::Json& json, int levels_left = 24) {
  return !json.is_structured() ||
         (levels_left > 0 && std::ranges::all_of(json, [&](const stored::Json& inner) {
            return is_shallow(inner, levels_left - 1);
          }));
}

class IndexCheck {
 public:
  explicit IndexCheck(const Report& report) : report_(report) {
    for (const Process& process : report.processes) {
      require(&process - report.processes.data() == process.id);
      within(process.parent, report.processes);
      within(process.replaces, report.processes);
    }
    for (const Site& site : report.sites) {
      within(site.processes, report.processes);
      within(site.stack, report.frames);
      within(site.blame, report.frames);
    }
    for (const Finding& finding : report.findings) check(finding);
    for (const Finding& finding : report.undecided) check(finding);
    for (const Explanation& each : report.explanations) {
      require(each.site || each.cause != Cause::undecided);
      within(each.process, report.processes);
      within(each.site, report.sites);
      within(each.blame, report.frames);
    }
    for (const Holding& line : report.memory.lines) within(line.site, report.sites);
    for (const Gpu& gpu : report.gpus) within(gpu.process, report.processes);
    if (report.post_mortem) check(*report.post_mortem);
    if (report.full_gpu) check(*report.full_gpu);
  }

 private:
  static void require(bool holds) {
    if (!holds) throw Unreadable("it is damaged");
  }

  template <class Indexes, class Items>
  static void within(const Indexes& indexes, const Items& items) {
    if constexpr (stored::Optional<Indexes>) {
      if (indexes) within(*indexes, items);
    } else if constexpr (stored::List<Indexes>) {
      for (const auto index : indexes) within(index, items);
    } else {
      require(static_cast<size_t>(indexes) < items.size());
    }
  }

  void check(const Finding& finding) const {
    require(!finding.reasons.empty() && !finding.kinds.empty() && !finding.sites.empty());
    within(finding.sites, report_.sites);
    within(finding.blame, report_.frames);
    within(finding.made_at, report_.frames);
    within(finding.processes, report_.processes);
    for (const Pace& pace : finding.paces) within(pace.process, report_.processes);
    for (const Contribution& part : finding.contributions) {
      require(!part.processes.empty() || part.reason != Reason::growing);
      within(part.processes, report_.processes);
      within(part.blame, report_.frames);
    }
  }

  void check(const PostMortem& end) const {
    within(end.process, report_.processes);
    within(end.refused_site, report_.sites);
    for (const Holding& line : end.holders) within(line.site, report_.sites);
  }

  const Report& report_;
};

}  // namespace

std::string serialize(const Summary& summary) {
  stored::Json json = stored::put(summary);
  json["version"] = kSummaryVersion;
  return json.dump(-1, ' ', false, stored::Json::error_handler_t::replace);
}

Summary parse_summary(std::string_view text) try {
  const auto json = stored::Json::parse(text);
  if (json.at("version") > kSummaryVersion)
    throw Unreadable("it has a newer format; upgrade leakline to read it");
  if (!is_shallow(json) || !json.contains("assessment")) throw Unreadable("it is damaged");
  Summary summary;
  stored::take(json, summary);
  const IndexCheck check(summary.assessment.report);
  return summary;
} catch (const stored::Json::exception&) {
  throw Unreadable("it is truncated or damaged");
} catch (const std::out_of_range&) {
  throw Unreadable("it is damaged");
}

Summary read_summary(const fs::path& path) {
  const std::string text = read_regular_file(path, kLargestSummary);
  if (text.size() == kLargestSummary) throw Unreadable("it is larger than 32 MiB");
  return parse_summary(text);
}

}  // namespace leakline
