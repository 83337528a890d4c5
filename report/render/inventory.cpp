#include "report/render/inventory.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "report/base/printable.h"
#include "report/base/units.h"
#include "report/render/describe.h"
#include "report/render/text_writer.h"

namespace leakline {
namespace {

// How much of each list fits a screen.
constexpr size_t kProcesses = 4;
constexpr size_t kVerboseProcesses = 32;
constexpr size_t kGpus = 8;
constexpr size_t kSnapshots = 6;
constexpr double kLeastWeight = 64 << 10;

// The origins of one kind that no finding shows, largest first, each with its weight.
std::vector<std::pair<double, Origin>> other_origins(const Report& report, Kind kind, bool reserved,
                                                     bool with_imports) {
  std::vector<bool> shown(report.sites.size());
  for (const Finding& finding : report.findings) {
    for (const int id : finding.sites) shown.at(id) = true;
  }
  std::vector<int> ids;
  for (const Site& site : report.sites) {
    if (site.kind == kind && site.reserved == reserved && !shown_amount(report, site).empty() &&
        !shown.at(site.id) && (with_imports || !site.is_import)) {
      ids.push_back(site.id);
    }
  }
  // 16 of a counted kind weigh as much as 1 MiB, as they do for findings.
  const double unit = weighed_in_bytes(kind) ? 1 : 65536;
  std::vector<std::pair<double, Origin>> weighed;
  for (Origin& origin : origins_of(report, ids)) {
    Amount sum;
    for (const Site* site : origin.sites) sum += shown_amount(report, *site);
    if (sum.empty()) continue;  // changes that cancel out
    // The user can act on their own lines, and not on what libc keeps for its locales.
    const double relevance = origin.sites.front()->blame ? 1 : 1.0 / 256;
    weighed.emplace_back(relevance * unit * std::abs(static_cast<double>(weight_of(kind, sum))),
                         std::move(origin));
  }
  std::ranges::stable_sort(weighed, std::greater{}, &std::pair<double, Origin>::first);
  return weighed;
}

std::vector<Origin> top_origins(const Report& report, int top) {
  std::vector<std::pair<double, Origin>> ranked;
  for (const Kind kind : kKinds) {
    // Each further one weighs less, so that the heap's many do not crowd out the other kinds.
    double place = 0;
    for (auto& [weight, origin] : other_origins(report, kind, false, top == 0)) {
      ranked.emplace_back(weight / ++place, std::move(origin));
    }
  }
  std::ranges::stable_sort(ranked, std::greater{}, &std::pair<double, Origin>::first);
  // Beside the user's own lines, a library's few megabytes are nothing to act on.
  const auto has_line = [](const auto& entry) {
    return entry.second.sites.front()->blame.has_value();
  };
  std::ranges::move(other_origins(report, Kind::mmap, true, top == 0), std::back_inserter(ranked));
  if (top != 0 && (!report.findings.empty() || std::ranges::any_of(ranked, has_line))) {
    std::erase_if(ranked, [&](const auto& entry) {
      return (!has_line(entry) || !report.findings.empty()) && entry.first < kLeastWeight;
    });
  }
  if (top > 0 && ranked.size() > static_cast<size_t>(top)) ranked.resize(top);
  std::vector<Origin> origins;
  origins.reserve(ranked.size());
  for (auto& [weight, origin] : ranked) origins.push_back(std::move(origin));
  std::ranges::stable_sort(origins, {}, [](const Origin& origin) { return origin.sites[0]->kind; });
  return origins;
}

class Inventory {
 public:
  Inventory(const Report& report, const TextStyle& style, std::ostream& out)
      : report_(report), style_(style), out_(out), writer_(report, style, out) {}

  void write() {
    totals();
    sites();
    std::vector<std::string> footer = processes();
    for (size_t i = 0; i < writer_.at_most(report_.folded.size(), kProcesses); ++i)
      footer.push_back(describe_folded(report_.folded[i]));
    footer.push_back(snapshots());
    footer.push_back(suppressed());
    if (const std::string text = joined(footer, "\n"); !text.empty()) out_ << '\n' << text << '\n';
  }

 private:
  void totals() {
    const bool change = report_.since.has_value();
    writer_.heading(change ? "Change since snapshot " + std::to_string(report_.since.value_or(0))
                    : report_.is_live || report_.processes.size() == 1
                        ? "Outstanding"
                        : "Outstanding, as each process ended");
    bool any = false;
    for (const Kind kind : kKinds) {
      const Amount total = shown_total(report_, kind);
      const Amount reserved = shown_reserved(report_, kind);
      if (total.empty() && reserved.empty()) continue;
      any = true;
      const bool exact = is_exact(report_, kind);
      out_ << "  " << padded_name(kind) << describe_amount(kind, total, exact, change);
      if (!exact) out_ << paint(style_, Ink::dim, "  (~ estimated from samples)");
      if (!reserved.empty()) {
        const std::string amount = describe_amount(kind, reserved, true, change);
        out_ << paint(style_, Ink::dim, "  (and " + amount + " only reserved)");
      }
      out_ << '\n';
    }
    if (!any) out_ << "  nothing\n";
    const size_t shown = writer_.at_most(report_.gpus.size(), kGpus);
    for (size_t i = 0; i < shown; ++i)
      out_ << "  " << describe_gpu(report_, report_.gpus[i]) << '\n';
    writer_.more(report_.gpus.size() - shown, "GPUs in the JSON report");
  }

  void sites() {
    const std::vector<Origin> origins = top_origins(report_, style_.top);
    std::vector<std::string> imports;
    for (const Kind kind : kKinds) {
      const int64_t bytes = report_.imports[index_of(kind)].bytes;
      if (bytes >= 1 << 20 && style_.top != 0)
        imports.push_back(format_bytes(bytes) + " of " + std::string(row_of(kind).in_full));
    }
    if (!origins.empty() || !imports.empty())
      writer_.heading(report_.findings.empty() ? "Top sites" : "Other top sites");
    for (const Origin& origin : origins) writer_.top_site(origin);
    if (!imports.empty()) out_ << "  imports " << joined(imports, ", ") << '\n';
  }

  // Those that did not simply exit. The headline counts the rest.
  [[nodiscard]] std::vector<std::string> processes() const {
    std::map<std::string, std::vector<int>> by_state;
    for (const Process& process : report_.processes) {
      if (process.state != State::replaced) by_state[describe_state(process)].push_back(process.id);
    }
    std::vector<std::string> lines;
    for (const auto& [state, ids] : by_state) {
      if (ids.size() <= (style_.verbose ? kVerboseProcesses : state == "exited" ? 0 : 2)) {
        for (const int id : ids) lines.push_back(state + ": " + describe_process(report_, id));
      } else if (state != "exited") {
        lines.push_back(state + ": " + describe_pids(report_, ids));
      } else if (by_state.size() > 1 || style_.verbose) {
        lines.push_back("exited: " + counted(std::ssize(ids), "process", "processes"));
      }
    }
    if (report_.unlisted > 0)
      lines.push_back("not listed: " + counted(report_.unlisted, "process", "processes"));
    return lines;
  }

  [[nodiscard]] std::string snapshots() const {
    const std::vector<SnapshotMark>& all = report_.snapshots;
    const size_t first = all.size() - writer_.at_most(all.size(), kSnapshots);
    std::vector<std::string> marks = {first > 0 ? "…" : ""};
    for (size_t i = first; i < all.size(); ++i) {
      marks.push_back(std::to_string(all[i].number) + " at " + format_duration(all[i].seconds));
    }
    return all.empty() ? "" : "snapshots: " + joined(marks, ", ");
  }

  [[nodiscard]] std::string suppressed() const {
    std::vector<std::string> lines;
    lines.reserve(report_.suppressed.size());
    for (const Suppressed& each : report_.suppressed) {
      lines.push_back("suppressed: " + counted(each.amount.count, "resource", "resources") + ", " +
                      format_bytes(each.amount.bytes) + ", by " + printable(each.rule) +
                      (each.built_in ? " (built in)" : ""));
    }
    return joined(lines, "\n");
  }

  const Report& report_;
  const TextStyle& style_;
  std::ostream& out_;
  TextWriter writer_;
};

}  // namespace

std::string inventory_in_one_line(const Report& report) {
  std::vector<std::string> parts;
  for (const Kind kind : kKinds) {
    if (const Amount total = shown_total(report, kind); !total.empty())
      parts.push_back(std::string(name_of(kind)) + ' ' +
                      describe_amount(kind, total, is_exact(report, kind)));
  }
  if (parts.empty()) return "";
  const std::vector<Origin> top = top_origins(report, 1);
  if (!top.empty() && top.front().sites.front()->blame)
    parts.push_back("your top site is " +
                    describe_frame(report.frames.at(top.front().path.front())));
  return "outstanding at the end: " + joined(parts, "; ");
}

std::string describe_users_suppressions(const Report& report) {
  std::vector<std::string> rules;
  for (const Suppressed& each : report.suppressed) {
    if (!each.built_in) rules.push_back(each.rule);
  }
  return rules.empty() ? "" : "suppressed by " + abridged(joined(rules, ", "), 120);
}

void render_inventory(const Report& report, const TextStyle& style, std::ostream& out) {
  Inventory(report, style, out).write();
}

}  // namespace leakline
