#include "report/render/text.h"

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
constexpr size_t kFullFindings = 3;
constexpr size_t kFindings = 20;
constexpr size_t kExplanations = 3;
constexpr size_t kProcesses = 4;
constexpr size_t kVerboseProcesses = 32;
constexpr size_t kGpus = 8;
constexpr size_t kSnapshots = 6;
constexpr size_t kWarnings = 8;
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

class Page {
 public:
  Page(const Report& report, const TextStyle& style, std::ostream& out)
      : report_(report), style_(style), out_(out), writer_(report, style, out) {}

  void write() {
    const Ink calm = report_.complete && !report_.too_short && report_.explanations.empty()
                         ? Ink::green
                         : Ink::yellow;
    out_ << "leakline: "
         << paint(style_, report_.findings.empty() && !report_.post_mortem ? calm : Ink::red,
                  headline(report_))
         << '\n';
    if (report_.post_mortem) writer_.post_mortem(*report_.post_mortem);
    if (report_.memory.is_known) out_ << "memory: " << describe_memory(report_) << '\n';
    if (const std::string rise = describe_rise(report_); !rise.empty())
      out_ << "  " << rise << '\n';
    if (report_.too_short) out_ << kTooShort << '\n';
    findings();
    explanations();
    if (report_.full_gpu) {
      out_ << '\n' << describe_end(report_, *report_.full_gpu) << ", and went on\n";
      writer_.post_mortem(*report_.full_gpu);
    }
    totals();
    sites();
    std::vector<std::string> footer = processes();
    for (size_t i = 0; i < at_most(report_.folded.size(), kProcesses); ++i)
      footer.push_back(describe_folded(report_.folded[i]));
    footer.push_back(describe_unjudged_processes(report_));
    footer.push_back(snapshots());
    footer.push_back(suppressed());
    if (const std::string text = joined(footer, "\n"); !text.empty()) out_ << '\n' << text << '\n';
    warnings();
  }

  void write_findings() {
    out_ << "leakline: " << headline(report_) << '\n';
    if (report_.too_short) out_ << kTooShort << '\n';
    findings();
    explanations();
    if (report_.left_out > 0) out_ << describe_left_out(report_.left_out) << '\n';
    warnings();
  }

 private:
  [[nodiscard]] size_t at_most(size_t count, size_t most) const {
    return style_.verbose ? count : std::min(count, most);
  }

  void heading(std::string_view text) { out_ << '\n' << paint(style_, Ink::bold, text) << '\n'; }

  void more(size_t count, std::string_view what) {
    if (count > 0) out_ << "and " << count << " more " << what << '\n';
  }

  void findings() {
    const size_t all = report_.findings.size();
    const size_t shown = style_.top == 0 ? all : at_most(all, kFindings);
    for (size_t i = 0; i < shown; ++i) {
      out_ << '\n';
      writer_.finding(i, i >= at_most(all, kFullFindings));
    }
    more(all - shown, "findings; --top 0 shows them all");
  }

  void explanations() {
    const std::vector<MergedExplanation> all = merge_explanations(report_);
    if (!all.empty()) heading("Growth that is no finding");
    const size_t shown = std::max<size_t>(
        at_most(all.size(), kExplanations),
        at_most(std::ranges::count_if(all,
                                      [](const auto& each) { return !each.sum.to_decide.empty(); }),
                kFindings));
    for (size_t i = 0; i < shown; ++i) writer_.explanation(all[i]);
    more(all.size() - shown, "in the JSON report");
    if (!report_.withdrawn.empty()) out_ << '\n';
    for (const Withdrawal& each : report_.withdrawn) out_ << describe_withdrawal(each) << '\n';
  }

  void totals() {
    const bool change = report_.since.has_value();
    heading(change ? "Change since snapshot " + std::to_string(report_.since.value_or(0))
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
    const size_t shown = at_most(report_.gpus.size(), kGpus);
    for (size_t i = 0; i < shown; ++i)
      out_ << "  " << describe_gpu(report_, report_.gpus[i]) << '\n';
    more(report_.gpus.size() - shown, "GPUs in the JSON report");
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
      heading(report_.findings.empty() ? "Top sites" : "Other top sites");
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
    return lines;
  }

  [[nodiscard]] std::string snapshots() const {
    const std::vector<SnapshotMark>& all = report_.snapshots;
    const size_t first = all.size() - at_most(all.size(), kSnapshots);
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

  void warnings() {
    const size_t shown = at_most(report_.warnings.size(), kWarnings);
    for (size_t i = 0; i < shown; ++i) {
      out_ << paint(style_, Ink::yellow, "warning: ") << printable(report_.warnings[i]) << '\n';
    }
    more(report_.warnings.size() - shown, "warnings in the JSON report");
  }

  const Report& report_;
  const TextStyle& style_;
  std::ostream& out_;
  TextWriter writer_;
};

}  // namespace

void render_text(const Report& report, const TextStyle& style, std::ostream& out) {
  Page(report, style, out).write();
}

void render_findings(const Report& report, const TextStyle& style, std::ostream& out) {
  Page(report, style, out).write_findings();
}

void render_warning(const Report& report, size_t finding, const TextStyle& style,
                    std::ostream& out) {
  TextWriter(report, style, out).warning(finding);
}

std::string describe_withdrawal(const Withdrawal& withdrawal) {
  return "the warning after " + format_duration(withdrawal.warned_at) +
         (withdrawal.line ? " about " + describe_frame(*withdrawal.line) : "") +
         " is withdrawn: " + withdrawal.ground;
}

void render_verdict(const Report& report, const Verdict& verdict, const TextStyle& style,
                    std::ostream& out) {
  out << '\n';
  std::map<std::string, std::vector<std::string>> excused;
  for (const auto& [index, why] : verdict.excused)
    excused[why].push_back(std::to_string(index + 1));
  for (const auto& [why, numbers] : excused)
    out << why << ": " << (numbers.size() == 1 ? "finding " : "findings ") << joined(numbers, ", ")
        << '\n';
  for (const Cause cause : verdict.failing_causes)
    out << "named by --fail-on: " << name_of(cause) << '\n';
  for (const std::string& budget : verdict.over_budget) {
    out << "over budget: " << printable(budget) << '\n';
  }
  for (const std::string& reason : verdict.cannot_judge) {
    out << "cannot judge: " << printable(reason) << '\n';
  }
  for (const std::string& test : verdict.repeated_tests)
    out << "ran again in a second process: " << printable(test) << '\n';
  for (const std::string& test : verdict.spared_tests)
    out << "not run again, since it left little and has lasting effects: " << printable(test)
        << '\n';
  for (const auto& [test, why] : verdict.unjudged_tests) {
    out << "not judged: " << printable(test) << ": " << printable(why) << "; " << Verdict::kToExempt
        << '\n';
  }

  out << "leakline check: ";
  const auto leaks = static_cast<int64_t>(verdict.failing.size());
  const auto budgets = static_cast<int64_t>(verdict.over_budget.size());
  if (verdict.exit_code() == 1) {
    const std::string noun = excused.contains(Verdict::kKnown) ? "new leak" : "leak";
    out << paint(style, Ink::red, "FAILED") << " with "
        << joined({leaks > 0 ? counted(leaks, noun, noun + 's') : "",
                   verdict.failing_causes.empty() ? "" : "growth that --fail-on names",
                   budgets > 0 ? counted(budgets, "budget", "budgets") + " exceeded" : ""},
                  " and ");
  } else if (verdict.exit_code() != 0) {
    out << paint(style, Ink::yellow, "CANNOT JUDGE");
  } else {
    out << paint(style, Ink::green, "PASSED");
    if (report.too_short) out << " (too short to judge growth)";
  }
  out << '\n';
}

}  // namespace leakline
