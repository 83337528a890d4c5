#include "report/render/html_data.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "report/base/name_groups.h"
#include "report/base/printable.h"
#include "report/base/units.h"
#include "report/render/describe.h"
#include "report/render/describe_keeper.h"
#include "report/render/describe_memory.h"
#include "report/render/flame_tree.h"
#include "report/render/origin.h"
#include "report/render/source.h"

namespace leakline {
namespace {

using PageJson = nlohmann::json;

// Each part of the page has a budget in bytes. Together they stay under 5 MB.
constexpr size_t kFindingsBudget = 900'000;
constexpr size_t kProcessesBudget = 600'000;
constexpr size_t kListBudget = 100'000;
constexpr size_t kFlameBudget = 2'000'000;
constexpr size_t kOrigins = 6;
constexpr size_t kDeepestStack = 256;

std::string dump_for_script(const PageJson& value) {
  std::string text;
  for (const char c : value.dump()) text += c == '<' ? R"(\u003c)" : std::string_view(&c, 1);
  return text;
}

// At most `most` points, as [seconds, value], from the first to the last.
PageJson thinned(const std::vector<Point>& curve, size_t most) {
  PageJson points = PageJson::array();
  const size_t count = std::min(curve.size(), most);
  for (size_t i = 0; i < count; ++i) {
    const Point& point = curve[i * (curve.size() - 1) / std::max<size_t>(count - 1, 1)];
    if (!std::isfinite(point.seconds + point.value)) continue;
    points.push_back({std::round(point.seconds * 1000) / 1000, std::round(point.value)});
  }
  return points;
}

class PageData {
 public:
  PageData(const Report& report, const std::string& sysroot)
      : report_(report), sources_(sysroot), label_ids_(report.frames.size(), kUnknown) {}

  PageJson build() {
    PageJson data = {{"headline", headline(report_)},
                     {"complete", report_.complete},
                     {"seconds", report_.seconds},
                     {"note", report_.too_short ? kTooShort : ""},
                     {"since", report_.since.value_or(0)},
                     {"command", report_.processes.empty() ? "" : command_of(report_.processes[0])},
                     {"leadingKind", name_of(leading_kind(report_))},
                     {"memory", joined({describe_memory(report_), describe_rise(report_)}, "; ")},
                     {"isCalm", report_.explanations.empty() && !report_.post_mortem},
                     {"resident", thinned(report_.memory.curve, 256)}};
    data["findings"] = list(report_.findings, kFindingsBudget);
    data["processes"] = list(report_.processes, kProcessesBudget);
    data["folded"] = list(report_.folded, kListBudget);
    data["explanations"] = list(report_.explanations, kListBudget);
    data["snapshots"] = list(report_.snapshots, kListBudget);
    data["suppressed"] = list(report_.suppressed, kListBudget);
    data["warnings"] = list(report_.warnings, kListBudget);
    data["shared"] = list(shared_memory(), kListBudget);
    data["kinds"] = kinds();
    data["labels"] = std::move(shown_labels_);
    return data;
  }

 private:
  static constexpr size_t kUnknown = SIZE_MAX;

  // The objects that one site made and the same processes hold.
  struct Shared {
    const Segment* example = nullptr;
    Amount amount;
    std::vector<std::string> names;
  };

  struct Label {
    FrameId frame;
    size_t index = kUnknown;  // in the page, once it is used there
  };

  static std::string command_of(const Process& process) {
    return abridged(joined(process.command, " "), 160);
  }

  // Frames that read the same share a label.
  size_t label_of(FrameId id) {
    if (label_ids_.at(id) == kUnknown) {
      const Frame& frame = report_.frames[id];
      const auto [entry, added] =
          known_.try_emplace(frame.file + '\n' + describe_frame(frame), labels_.size());
      if (added) labels_.push_back({id});
      label_ids_[id] = entry->second;
    }
    return label_ids_[id];
  }

  size_t show(size_t label) {
    size_t& index = labels_[label].index;
    if (index == kUnknown) {
      const Frame& frame = report_.frames[labels_[label].frame];
      index = shown_labels_.size();
      shown_labels_.push_back({short_frame_name(frame), frame_place(frame), name_of(frame.language),
                               frame.own ? 1 : 0, frame.own ? sources_.text_of(frame) : ""});
      spent_ += dump_for_script(shown_labels_.back()).size() + 1;
    }
    return index;
  }

  // As many of the items as the budget allows, and how many are left out.
  template <typename T>
  PageJson list(const std::vector<T>& all, size_t budget) {
    PageJson items = PageJson::array();
    limit_ = spent_ + budget;
    for (size_t i = 0; i < all.size() && spent_ < limit_; ++i) {
      items.push_back(item(all[i]));
      spent_ += dump_for_script(items.back()).size() + 1;
    }
    return {{"more", all.size() - items.size()}, {"items", items}};
  }

  PageJson item(const Origin& origin) {
    const std::vector<FrameId>& frames = origin.sites.front()->stack;
    PageJson stack = PageJson::array();
    for (size_t i = 0; i < std::min(frames.size(), kDeepestStack); ++i) {
      stack.push_back(show(label_of(frames[i])));
    }
    PageJson json = {
        {"stack", stack}, {"holdings", describe_holdings(report_, origin)}, {"place", kNoStack}};
    if (!origin.path.empty()) {
      const Frame& frame = report_.frames.at(origin.path.front());
      json["place"] = describe_frame(frame);
      json["file"] = abridged(frame.file, 200);
      json["callers"] = describe_callers(report_, origin);
      json["line"] = frame.line;
      json["source"] = sources_.text_of(frame);
    }
    return json;
  }

  PageJson item(const Keeper& keeper) {
    return {{"text", describe_keeper(keeper)},
            {"filledAt", keeper.grown_at ? describe_frame(*keeper.grown_at) : ""},
            {"source", keeper.grown_at ? sources_.text_of(*keeper.grown_at) : ""}};
  }

  PageJson item(const Finding& finding) {
    const std::vector<Origin> all = origins_of(report_, finding.sites);
    PageJson origins = PageJson::array();
    for (size_t i = 0; i < std::min(all.size(), kOrigins) && (i == 0 || spent_ < limit_); ++i) {
      origins.push_back(item(all[i]));
    }
    PageJson removal = PageJson::array();
    for (size_t i = 0; i < std::min<size_t>(finding.removal.size(), 10); ++i) {
      // A command that was cut short could remove the wrong thing.
      if (finding.removal[i].size() < 4096) removal.push_back(printable(finding.removal[i]));
    }
    std::vector<std::string> notes = finding_notes(report_, finding);
    if (!finding.library.empty())
      notes.insert(notes.begin(), "pages keep becoming resident in " +
                                      describe_pool(finding.library) +
                                      (finding.blame ? "" : ", which that line only mapped"));
    return {{"reasons", describe_reasons(finding)},
            {"measure", describe_measure(finding)},
            {"limit", describe_limit(finding)},
            {"keeper", finding.keeper ? item(*finding.keeper) : PageJson()},
            {"notes", notes},
            {"removal", {{"items", removal}, {"more", finding.removal.size() - removal.size()}}},
            {"curve", thinned(finding.curve, 128)},
            {"inBytes", finding.curve_in_bytes},
            {"origins", {{"items", origins}, {"more", all.size() - origins.size()}}}};
  }

  [[nodiscard]] PageJson item(const Process& process) const {
    const auto leaks = [&](const Finding& finding) {
      return std::ranges::find(finding.processes, process.id) != finding.processes.end();
    };
    return {{"parent", process.replaces.value_or(process.parent.value_or(-1))},
            {"pid", process.pid},
            {"host", abridged(process.host, 40)},
            {"rank", process.rank ? std::to_string(*process.rank) : ""},
            {"command", command_of(process)},
            {"state", describe_state(process)},
            {"leaks", std::ranges::any_of(report_.findings, leaks)},
            {"life", {process.started, process.ended}},
            {"resident", thinned(process.resident, report_.processes.size() > 200 ? 8 : 48)}};
  }

  [[nodiscard]] PageJson item(const Explanation& explanation) const {
    const std::string place =
        explanation.blame ? ", at " + describe_frame(report_.frames.at(*explanation.blame))
        : explanation.library.empty() ? ""
                                      : ", in " + abridged(file_name(explanation.library), 60);
    return {{"cause", name_of(explanation.cause)},
            {"text", describe_explanation(explanation) + place},
            {"process", describe_process(report_, explanation.process)},
            {"advice", advice_for(explanation)}};
  }

  static PageJson item(const Folded& folded) { return describe_folded(folded); }
  static PageJson item(const SnapshotMark& mark) { return {mark.number, mark.seconds}; }
  static PageJson item(const std::string& warning) { return abridged(warning, 1000); }
  static PageJson item(const Suppressed& each) {
    return {abridged(each.rule, 200) + (each.built_in ? " (built in)" : ""),
            format_count(each.amount.count), format_bytes(each.amount.bytes)};
  }

  [[nodiscard]] PageJson item(const Shared& shared) const {
    const Segment& example = *shared.example;
    const auto pids = [&](const std::vector<int>& ids) {
      return ids.empty() ? "nobody" : describe_pids(report_, ids);
    };
    const std::vector<FrameId> path = origins_of(report_, {example.site}).front().path;
    Site names;
    names.name_groups = group_names(shared.names);
    return {describe_names(names),
            format_count(shared.amount.count),
            format_bytes(shared.amount.bytes),
            example.named ? "yes" : "no",
            pids(example.holders),
            pids(example.mappers),
            path.empty() ? "" : describe_frame(report_.frames[path.front()])};
  }

  [[nodiscard]] std::vector<Shared> shared_memory() const {
    std::map<std::tuple<int, bool, std::vector<int>, std::vector<int>>, Shared> groups;
    for (const Segment& segment : report_.segments) {
      Shared& group = groups[{segment.site, segment.named, segment.holders, segment.mappers}];
      group.example = &segment;
      group.amount += {1, segment.bytes};
      group.names.push_back(segment.name);
    }
    std::vector<Shared> all;
    all.reserve(groups.size());
    for (auto& [key, group] : groups) all.push_back(std::move(group));
    std::ranges::stable_sort(all, std::greater{},
                             [](const Shared& each) { return each.amount.bytes; });
    return all;
  }

  // [parent, label, weight] for each node in turn.
  PageJson flame(Kind kind, size_t limit) {
    const auto admit = [&](const FlameNode& node) {
      show(node.label);
      spent_ += 15 + std::to_string(node.weight).size();
      return spent_ < limit;
    };
    PageJson flat = PageJson::array();
    for (const FlameNode& node : flame_tree(
             report_, kind, [&](FrameId id) { return label_of(id); }, admit)) {
      const size_t label = flat.empty() ? 0 : show(node.label);
      flat.insert(flat.end(), {node.parent, label, node.weight});
    }
    return flat;
  }

  PageJson kinds() {
    PageJson all = PageJson::array();
    const size_t limit = spent_ + kFlameBudget;
    // The heap goes last, and gets whatever the others did not need.
    for (size_t i = kKindCount; i-- > 0;) {
      const Kind kind = kKinds[i];
      const KindCurve& curve = report_.curves[i];
      const Amount reserved = shown_reserved(report_, kind);
      const bool change = report_.since.has_value();
      all.insert(
          all.begin(),
          PageJson{
              {"name", name_of(kind)},
              {"inBytes", weighed_in_bytes(kind)},
              {"total",
               describe_amount(kind, shown_total(report_, kind), is_exact(report_, kind), change)},
              {"reserved", reserved.empty() ? "" : describe_amount(kind, reserved, true, change)},
              {"curve", thinned(weighed_in_bytes(kind) ? curve.bytes : curve.count, 256)},
              {"flame", flame(kind, spent_ + (limit - std::min(limit, spent_)) / (i + 1))}});
    }
    return all;
  }

  const Report& report_;
  SourceLines sources_;
  std::vector<size_t> label_ids_;  // by frame
  std::map<std::string, size_t> known_;
  std::vector<Label> labels_;
  PageJson shown_labels_ = PageJson::array();
  size_t spent_ = 0;
  size_t limit_ = 0;  // for the list under way
};

}  // namespace

std::string page_data(const Report& report, const std::string& sysroot) {
  return dump_for_script(PageData(report, sysroot).build());
}

}  // namespace leakline
