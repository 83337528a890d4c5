#include "report/render/html_data.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <span>

#include "report/base/name_groups.h"
#include "report/base/printable.h"
#include "report/base/units.h"
#include "report/render/describe.h"
#include "report/render/describe_cause.h"
#include "report/render/describe_keeper.h"
#include "report/render/describe_memory.h"
#include "report/render/flame_tree.h"
#include "report/render/origin.h"
#include "report/symbolize/source_lines.h"

namespace leakline {
namespace {

using PageJson = nlohmann::json;

// Each part of the page has a budget in bytes. Together they stay under 5 MB.
constexpr size_t kFindingsBudget = 900'000;
constexpr size_t kProcessesBudget = 600'000;
constexpr size_t kSharesBudget = 400'000;
constexpr size_t kListBudget = 80'000;
constexpr size_t kFlameBudget = 2'000'000;
constexpr size_t kOrigins = 6;
// Of a deeper stack this many frames are kept at each end, and as many of the user's between them.
constexpr size_t kStackEnd = 100;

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
                     {"memory", describe_memory(report_)},
                     {"rise", describe_rise(report_)},
                     {"isCalm", report_.explanations.empty() && !report_.post_mortem},
                     {"isLive", report_.is_live},
                     {"peak", {report_.memory.peak_seconds, report_.memory.peak}},
                     {"resident", thinned(report_.memory.curve, 256)}};
    data["notJudged"] = describe_unjudged_processes(report_);
    data["bands"] = list(report_.bands, kListBudget);
    data["shares"] = list(report_.shares, kSharesBudget);
    data["gpus"] = list(report_.gpus, kListBudget);
    data["end"] = report_.post_mortem ? item(*report_.post_mortem) : PageJson();
    data["fullGpu"] = report_.full_gpu ? item(*report_.full_gpu) : PageJson();
    data["findings"] = list(report_.findings, kFindingsBudget);
    data["processes"] = list(report_.processes, kProcessesBudget);
    data["folded"] = list(report_.folded, kListBudget);
    data["explanations"] = list(merge_explanations(report_), kListBudget);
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
    const Segment* example = nullptr;  // null for those of a finding that were freed in the end
    Amount amount;
    std::vector<std::string> names;
    int site = 0;
    size_t finding = 0;  // its number, or 0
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
                               frame.own ? 1 : 0, frame.own ? sources_.text_of(frame) : "",
                               is_telling_library_frame(frame) ? 1 : 0});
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

  // A negative number stands for that many frames that are left out.
  PageJson stack_of(const std::vector<FrameId>& frames) {
    std::vector<int64_t> stack;
    std::set<FrameId> own_between;
    for (size_t i = 0; i < frames.size(); ++i) {
      if (i < kStackEnd || i + kStackEnd >= frames.size() ||
          (report_.frames.at(frames[i]).own && own_between.size() < kStackEnd &&
           own_between.insert(frames[i]).second)) {
        stack.push_back(static_cast<int64_t>(show(label_of(frames[i]))));
      } else {
        --(stack.back() < 0 ? stack.back() : stack.emplace_back());
      }
    }
    return stack;
  }

  [[nodiscard]] std::string place_of(int site) const {
    const std::vector<FrameId> path = origins_of(report_, {site}).front().path;
    return path.empty() ? "an unseen call" : describe_frame(report_.frames.at(path.front()));
  }

  [[nodiscard]] PageJson item(const Band& band) const {
    const Finding* finding = band.finding ? &report_.findings.at(*band.finding) : nullptr;
    const bool has_no_line = finding != nullptr && !finding->blame && !finding->library.empty();
    return {{"name", has_no_line ? describe_pool(finding->library) : place_of(band.site)},
            {"finding", band.finding ? *band.finding + 1 : 0},
            {"curve", thinned(band.curve, 256)}};
  }

  // Its values are those at even steps through the job.
  [[nodiscard]] PageJson item(const Share& share) const {
    PageJson curves = PageJson::object();
    const auto add = [&](std::string_view name, const std::vector<Point>& curve) {
      if (std::ranges::none_of(curve, [](Point point) { return point.value > 0; })) return;
      for (const Point& point : curve)
        curves[std::string(name)].push_back(std::llround(point.value));
    };
    add("memory", share.resident);
    for (const Kind kind : kKinds) add(name_of(kind), share.kinds[index_of(kind)]);
    return {{"by", share.rank ? "rank" : "process"},
            {"name", share.rank ? "rank " + std::to_string(*share.rank)
                                : describe_pids(report_, share.processes)},
            {"curves", curves}};
  }

  [[nodiscard]] PageJson item(const Gpu& gpu) const { return describe_gpu(report_, gpu); }

  [[nodiscard]] PageJson item(const PostMortem& end) const {
    std::vector<std::string> lines;
    if (end.refused_site)
      lines.push_back(
          joined({"It was refused", end.refused_bytes > 0 ? format_bytes(end.refused_bytes) : "",
                  "at", place_of(*end.refused_site)},
                 " "));
    for (const Holding& holder : end.holders) {
      const Kind kind = report_.sites.at(holder.site).kind;
      lines.push_back("It held " +
                      (weighed_in_bytes(kind) ? format_bytes(holder.amount.bytes)
                                              : describe_amount(kind, holder.amount)) +
                      " just then, at " + place_of(holder.site));
    }
    return {{"text", describe_end(report_, end)},
            {"seconds", report_.processes.at(end.process).ended},
            {"lines", lines}};
  }

  PageJson item(const Origin& origin) {
    PageJson json = {{"stack", stack_of(origin.sites.front()->stack)},
                     {"during", origin.sites.front()->during},
                     {"holdings", describe_holdings(report_, origin)},
                     {"place", kNoStack}};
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
    std::vector<std::string> path;
    for (const std::string& step :
         std::span(keeper.path).first(std::min<size_t>(keeper.path.size(), 24)))
      path.push_back(abridged(step, 80));
    return {
        {"text", describe_keeper(keeper, " when seen")},
        {"path", path},
        {"filledAt",
         keeper.grown_at ? std::string(filled_at(keeper)) + describe_frame(*keeper.grown_at) : ""},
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
    PageJson calls = PageJson::array();
    const auto add_call = [&](const std::string& role, const Frame& line) {
      calls.push_back({role + describe_frame(line), sources_.text_of(line)});
    };
    if (finding.made_at && finding.blame)
      add_call(std::string(role_of_blamed_line(finding)), report_.frames.at(*finding.blame));
    for (const Recipient& each : finding.recipients)
      add_call("may be leaked by " + describe_recipient(each) + " at ", each.line);
    return {{"reasons", describe_reasons(finding)},
            {"cause", describe_cause(finding)},
            {"calls", calls},
            {"fix", describe_fix(report_, finding)},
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
            {"peak", process.peak_bytes},
            {"life", {process.started, process.ended}},
            {"resident", thinned(process.resident, report_.processes.size() > 200 ? 8 : 48)}};
  }

  [[nodiscard]] PageJson item(const MergedExplanation& merged) const {
    const Explanation& explanation = merged.sum;
    const std::string place =
        explanation.blame ? ", at " + describe_frame(report_.frames.at(*explanation.blame))
        : explanation.library.empty() ? ""
                                      : ", in " + abridged(file_name(explanation.library), 60);
    return {{"cause", name_of(explanation.cause)},
            {"text", describe_explanation(explanation) + place},
            {"process", describe_pids(report_, merged.processes, merged.sum.unlisted)},
            {"advice", explanation.cause == Cause::undecided ? how_to_accept(report_, explanation)
                                                             : advice_for(explanation)}};
  }

  static PageJson item(const Folded& folded) { return describe_folded(folded); }
  static PageJson item(const SnapshotMark& mark) { return {mark.number, mark.seconds}; }
  static PageJson item(const std::string& warning) { return abridged(warning, 1000); }
  static PageJson item(const Suppressed& each) {
    return {abridged(each.rule, 200) + (each.built_in ? " (built in)" : ""),
            format_count(each.amount.count), format_bytes(each.amount.bytes)};
  }

  [[nodiscard]] PageJson item(const Shared& shared) const {
    const Segment* example = shared.example;
    const auto pids = [&](const std::vector<int>& ids) {
      return ids.empty() ? "nobody" : describe_pids(report_, ids);
    };
    Site names;
    names.name_groups = group_names(shared.names);
    return {describe_names(example == nullptr ? report_.sites.at(shared.site) : names),
            shared.finding == 0 ? "no" : "finding " + std::to_string(shared.finding),
            format_count(shared.amount.count),
            format_bytes(shared.amount.bytes),
            example != nullptr && example->named ? "yes" : "no",
            example == nullptr ? pids(report_.sites.at(shared.site).processes) + ", until the exit"
                               : pids(example->holders),
            example == nullptr ? "" : pids(example->mappers),
            place_of(shared.site)};
  }

  [[nodiscard]] std::vector<Shared> shared_memory() const {
    std::map<std::tuple<int, bool, std::vector<int>, std::vector<int>>, Shared> groups;
    for (const Segment& segment : report_.segments) {
      Shared& group = groups[{segment.site, segment.named, segment.holders, segment.mappers}];
      group.example = &segment;
      group.site = segment.site;
      group.amount += {1, segment.bytes};
      group.names.push_back(segment.name);
    }
    std::vector<Shared> all;
    all.reserve(groups.size());
    for (auto& [key, group] : groups) all.push_back(std::move(group));
    for (size_t number = 1; number <= report_.findings.size(); ++number) {
      for (const int id : report_.findings[number - 1].sites) {
        const Site& site = report_.sites.at(id);
        if (site.kind != Kind::shm) continue;
        for (Shared& each : all) each.finding = each.site == id ? number : each.finding;
        if (site.grown.count > site.amount.count)
          all.push_back({nullptr, site.grown - site.amount, {}, id, number});
      }
    }
    std::ranges::stable_sort(all, std::greater{}, [](const Shared& each) {
      return std::pair(each.finding != 0, each.amount.bytes);
    });
    return all;
  }

  // [parent, label, weight] for each node in turn.
  PageJson flame(Kind kind, FlameView view, size_t limit) {
    const auto admit = [&](const FlameNode& node) {
      show(node.label);
      spent_ += 15 + std::to_string(node.weight).size();
      return spent_ < limit;
    };
    PageJson flat = PageJson::array();
    for (const FlameNode& node : flame_tree(
             report_, kind, view, [&](FrameId id) { return label_of(id); }, admit)) {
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
      PageJson flames = PageJson::object();
      for (size_t view = 0; view < kFlameViews.size(); ++view) {
        const size_t parts_left = (i + 1) * kFlameViews.size() - view;
        flames[std::string(kFlameViews[view])] =
            flame(kind, static_cast<FlameView>(view),
                  spent_ + (limit - std::min(limit, spent_)) / parts_left);
      }
      all.insert(
          all.begin(),
          PageJson{
              {"name", name_of(kind)},
              {"inBytes", weighed_in_bytes(kind)},
              {"total",
               describe_amount(kind, shown_total(report_, kind), is_exact(report_, kind), change)},
              {"reserved", reserved.empty() ? "" : describe_amount(kind, reserved, true, change)},
              {"curve", thinned(weighed_in_bytes(kind) ? curve.bytes : curve.count, 256)},
              {"what", row_of(kind).in_full},
              {"flames", flames}});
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
