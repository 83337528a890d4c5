#include "report/render/text.h"

#include <algorithm>
#include <csignal>
#include <map>

#include "report/base/printable.h"
#include "report/base/units.h"
#include "report/render/describe.h"
#include "report/render/inventory.h"
#include "report/render/pass.h"
#include "report/render/text_writer.h"

namespace leakline {
namespace {

// How much of each list fits a screen.
constexpr size_t kFullFindings = 3;
constexpr size_t kFindings = 20;
constexpr size_t kExplanations = 3;
constexpr size_t kWarnings = 8;

// A server has no other end than SIGTERM or SIGINT.
bool was_told_to_stop(const Report& report) {
  if (!report.post_mortem || report.post_mortem->limit) return false;
  const Process& process = report.processes.at(report.post_mortem->process);
  const int signal = process.signal.value_or(0);
  return process.oom_kills == 0 && (signal == SIGTERM || signal == SIGINT);
}

// At a snapshot, and in a running job that has no leak, the inventory is what the reader asks for.
bool wants_inventory(const Report& report, const TextStyle& style) {
  return style.verbose || style.lists_sites || report.at || report.since || report.at_peak ||
         (report.is_live && report.findings.empty());
}

bool needs_attention(const Report& report) {
  return !report.findings.empty() || !report.complete || report.full_gpu ||
         (report.post_mortem && !was_told_to_stop(report)) ||
         std::ranges::any_of(report.explanations,
                             [](const Explanation& each) { return !each.to_decide.empty(); });
}

class Page {
 public:
  Page(const Report& report, const TextStyle& style, std::ostream& out)
      : report_(report), style_(style), out_(out), writer_(report, style, out) {}

  void write(bool has_inventory) {
    out_ << painted_headline(report_, style_) << '\n';
    if (report_.post_mortem && !was_told_to_stop(report_))
      writer_.post_mortem(*report_.post_mortem);
    if (report_.too_short) out_ << kTooShort << '\n';
    findings();
    explanations();
    if (report_.full_gpu) {
      out_ << '\n' << describe_end(report_, *report_.full_gpu) << ", and went on\n";
      writer_.post_mortem(*report_.full_gpu);
    }
    if (report_.memory.is_known) out_ << "\nmemory: " << describe_memory(report_) << '\n';
    const std::string rise = has_inventory ? describe_rise(report_) : "";
    if (!rise.empty()) out_ << "  " << rise << '\n';
    if (has_inventory) render_inventory(report_, style_, out_);
    const std::string set_aside = joined({has_inventory ? "" : describe_users_suppressions(report_),
                                          describe_unjudged_processes(report_)},
                                         "\n");
    if (!set_aside.empty()) out_ << set_aside << '\n';
    warnings();
    if (!has_inventory) out_ << pointer_to_more(report_, style_);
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
  void findings() {
    const size_t all = report_.findings.size();
    const size_t shown = style_.top == 0 ? all : writer_.at_most(all, kFindings);
    for (size_t i = 0; i < shown; ++i) {
      out_ << '\n';
      writer_.finding(i, i >= writer_.at_most(all, kFullFindings));
    }
    writer_.more(all - shown, "findings; --top 0 shows them all");
  }

  void explanations() {
    const std::vector<MergedExplanation> all = merge_explanations(report_);
    if (!all.empty()) writer_.heading("Growth that is no finding");
    const size_t shown = std::max<size_t>(
        writer_.at_most(all.size(), kExplanations),
        writer_.at_most(std::ranges::count_if(
                            all, [](const auto& each) { return !each.sum.to_decide.empty(); }),
                        kFindings));
    for (size_t i = 0; i < shown; ++i) writer_.explanation(all[i]);
    writer_.more(all.size() - shown, "in the JSON report");
    if (!report_.withdrawn.empty()) out_ << '\n';
    for (const Withdrawal& each : report_.withdrawn) out_ << describe_withdrawal(each) << '\n';
  }

  void warnings() {
    const size_t shown = writer_.at_most(report_.warnings.size(), kWarnings);
    for (size_t i = 0; i < shown; ++i) {
      out_ << paint(style_, Ink::yellow, "warning: ") << printable(report_.warnings[i]) << '\n';
    }
    writer_.more(report_.warnings.size() - shown, "warnings in the JSON report");
  }

  const Report& report_;
  const TextStyle& style_;
  std::ostream& out_;
  TextWriter writer_;
};

void write_reasons(const GateResult& gate, std::ostream& out) {
  out << '\n';
  for (const std::string& line : describe_excuses(gate)) out << line << '\n';
  for (const Cause cause : gate.failing_causes)
    out << "named by --fail-on: " << name_of(cause) << '\n';
  for (const std::string& budget : gate.over_budget) {
    out << "over budget: " << printable(budget) << '\n';
  }
  for (const std::string& reason : gate.cannot_judge) {
    out << "cannot judge: " << printable(reason) << '\n';
  }
  for (const std::string& test : gate.repeated_tests)
    out << "ran again in a second process: " << printable(test) << '\n';
  for (const std::string& test : gate.spared_tests)
    out << "not run again, since it left little and has lasting effects: " << printable(test)
        << '\n';
  for (const auto& [test, why] : gate.unjudged_tests) {
    out << "not judged: " << printable(test) << ": " << printable(why) << "; "
        << GateResult::kToExempt << '\n';
  }
}

}  // namespace

bool is_shown_as_pass(const Report& report, const TextStyle& style) {
  return !wants_inventory(report, style) && !needs_attention(report);
}

void render_text(const Report& report, const TextStyle& style, std::ostream& out) {
  is_shown_as_pass(report, style) ? render_pass(report, nullptr, style, out)
                                  : Page(report, style, out).write(wants_inventory(report, style));
}

std::string pointer_to_more(const Report& report, const TextStyle& style) {
  if (report.folders.empty()) return "";
  return paint(style, Ink::dim,
               "totals, other sites and stacks:  " + command_to_report(report) + " -v") +
         '\n';
}

std::string painted_headline(const Report& report, const TextStyle& style) {
  const bool is_bad = !report.findings.empty() || (report.post_mortem && !was_told_to_stop(report));
  const bool is_calm = report.complete && !report.too_short && report.explanations.empty();
  return "leakline: " + paint(style,
                              is_bad    ? Ink::red
                              : is_calm ? Ink::green
                                        : Ink::yellow,
                              headline(report));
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

std::vector<std::string> describe_excuses(const GateResult& gate) {
  std::map<std::string, std::vector<std::string>> excused;
  for (const auto& [index, why] : gate.excused) excused[why].push_back(std::to_string(index + 1));
  std::vector<std::string> lines;
  lines.reserve(excused.size());
  for (const auto& [why, numbers] : excused)
    lines.push_back(why + (numbers.size() == 1 ? ": finding " : ": findings ") +
                    abridged(joined(numbers, ", "), 120));
  return lines;
}

void render_check(const Report& report, const GateResult& gate, const TextStyle& style,
                  std::ostream& out) {
  if (gate.exit_code() == 0 && !wants_inventory(report, style)) {
    render_pass(report, &gate, style, out);
  } else {
    if (!report.processes.empty()) Page(report, style, out).write(wants_inventory(report, style));
    write_reasons(gate, out);
  }
  out << "leakline check: ";
  const auto leaks = static_cast<int64_t>(gate.failing.size());
  const auto budgets = static_cast<int64_t>(gate.over_budget.size());
  if (gate.exit_code() == 1) {
    const bool has_known = std::ranges::any_of(
        gate.excused, [](const auto& entry) { return entry.second == GateResult::kKnown; });
    const std::string noun = has_known ? "new leak" : "leak";
    out << paint(style, Ink::red, "FAILED") << " with "
        << joined({leaks > 0 ? counted(leaks, noun, noun + 's') : "",
                   gate.failing_causes.empty() ? "" : "growth that --fail-on names",
                   budgets > 0 ? counted(budgets, "budget", "budgets") + " exceeded" : ""},
                  " and ");
  } else if (gate.exit_code() != 0) {
    out << paint(style, Ink::yellow, "CANNOT JUDGE");
  } else {
    out << paint(style, Ink::green, "PASSED");
    if (report.too_short) out << " (too short to show a slow leak)";
  }
  out << '\n';
}

}  // namespace leakline
