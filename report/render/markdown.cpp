#include "report/render/markdown.h"

#include <cmath>
#include <regex>
#include <sstream>

#include "report/base/printable.h"
#include "report/base/units.h"
#include "report/render/describe.h"
#include "report/render/describe_cause.h"
#include "report/render/describe_keeper.h"
#include "report/render/markdown_text.h"
#include "report/render/text_writer.h"

namespace leakline {
namespace {

// The job may have run as another user, so the usual places count as well as our own home.
std::string without_home_folders(std::string text) {
  const char* variable = std::getenv("HOME");  // NOLINT(concurrency-mt-unsafe): nothing sets it now
  const std::string home = printable(variable == nullptr ? "" : variable);
  for (size_t at = 0; home.size() > 1 && (at = text.find(home + '/', at)) != std::string::npos;)
    text.replace(at, home.size(), "~");
  static const std::regex kHome(
      R"((^|[\s('"=])((/[\w.-]{1,40}){0,3}/(home|Users)/[^/\s]{1,64}|/root\b))");
  return std::regex_replace(text, kHome, "$1~");
}

std::string amount_for_each_call(const Finding& finding) {
  const Kind kind = finding.kinds.front();
  const std::string whole = finding.grown.empty()    ? describe_amount(Kind::heap, finding.lost)
                            : weighed_in_bytes(kind) ? format_bytes(finding.grown.bytes)
                                                     : describe_amount(kind, finding.grown);
  if (finding.calls.value_or(0) < 1 || finding.grown.empty())
    return whole + " in all; the calls were not counted";
  const double each = static_cast<double>(weight_of(kind, finding.grown)) / *finding.calls;
  const std::string amount =
      weighed_in_bytes(kind) ? format_bytes(std::llround(each)) : describe_units(kind, each);
  return amount + " for each call; " + whole + " in about " +
         format_count(std::llround(*finding.calls)) + " calls";
}

// It ends at the user's outermost line, since the rest is only the interpreter's start.
std::string stack_for_upstream(const Report& report, const Site& site) {
  constexpr size_t kMostFrames = 60;
  const auto is_own = [&](FrameId id) { return report.frames.at(id).own; };
  const auto last = std::find_if(site.stack.rbegin(), site.stack.rend(), is_own).base();
  const auto count = static_cast<size_t>(last - site.stack.begin());
  std::string text;
  for (size_t depth = 0; depth < std::min(count, kMostFrames); ++depth) {
    const Frame& frame = report.frames.at(site.stack[depth]);
    const bool has_both = !frame.file.empty() && !frame.module.empty();
    text += joined({'#' + std::to_string(depth), short_frame_name(frame), frame_place(frame),
                    has_both ? '(' + abridged(file_name(frame.module), 60) + ')' : ""},
                   "  ") +
            '\n';
  }
  if (count > kMostFrames) text += "and " + std::to_string(count - kMostFrames) + " more frames\n";
  return text;
}

// It quotes no source, since a call's arguments may be the user's data.
void write_bug_report(const Report& report, const Finding& finding, const Suspect& suspect,
                      std::ostream& out) {
  out << code_span(describe_fault(finding, suspect)) << "\n\n| | |\n|---|---|\n";
  const auto row = [&](std::string_view name, const std::string& text) {
    if (!text.empty()) out << "| " << name << " | " << code_cell(text) << " |\n";
  };
  const auto place = [&](const std::optional<FrameId>& id) {
    return id ? describe_frame(report.frames.at(*id)) : "";
  };
  std::vector<std::string> others;
  others.reserve(suspect.environment.size() + 1);
  for (const Package& package : suspect.environment) others.push_back(describe_package(package));
  others.emplace_back("Linux x86-64");
  row("package", describe_package(suspect.package));
  row("with", joined(others, ", "));
  row("function", abridged(suspect.function, 200));
  row(finding.recipients.empty() ? "called at" : "made at", place(finding.blame));
  row("objects made at", place(finding.made_at));
  for (const Recipient& each : finding.recipients)
    row("given to", describe_recipient(each) + " at " + describe_frame(each.line));
  row("leaked type", abridged(suspect.type, 200));
  row("amount", amount_for_each_call(finding));
  row("rate", describe_measure(finding));
  row("evidence", finding.keeper ? describe_keeper(*finding.keeper)
                  : suspect.fault == Fault::hidden_cycle
                      ? "no variable leads to the objects, and they stay alive"
                      : "nothing in the process points to what is leaked");
  out << "\nThe stack that acquired it, innermost first:\n\n"
      << code_block(stack_for_upstream(report, report.sites.at(finding.sites.front())));
}

}  // namespace

void render_markdown(Report report, const std::string& sysroot, std::ostream& out) {
  constexpr size_t kMostShown = 10;
  for (Process& process : report.processes) process.command = without_values(process.command);
  report.folders.clear();
  const bool goes_upstream = std::ranges::any_of(
      report.findings, [](const Finding& finding) { return finding.suspect.has_value(); });
  const TextStyle style = {.sysroot = sysroot, .quotes_source = !goes_upstream};
  std::ostringstream page;
  std::ostringstream block;
  TextWriter writer(report, style, block);
  const auto add_block = [&] { page << code_block(std::exchange(block, {}).str()); };

  page << "## leakline: " << code_span(headline(report)) << '\n';
  if (report.memory.is_known) page << "\nMemory: " << describe_memory(report) << ".\n";
  if (report.too_short) page << '\n' << kTooShort << '\n';
  if (report.post_mortem && !report.post_mortem->holders.empty()) {
    page << "\n### The end of the job\n\n";
    writer.post_mortem(*report.post_mortem);
    add_block();
  }
  for (size_t index = 0; index < std::min(report.findings.size(), kMostShown); ++index) {
    const Finding& finding = report.findings[index];
    page << "\n### " << index + 1 << ". ";
    if (finding.suspect) {
      write_bug_report(report, finding, *finding.suspect, page);
      continue;
    }
    page << describe_reasons(finding)
         << (finding.blame ? " at " + code_span(describe_frame(report.frames.at(*finding.blame)))
                           : "")
         << "\n\n";
    writer.finding(index);
    add_block();
  }
  if (report.findings.size() > kMostShown)
    page << "\nThere are " << report.findings.size() - kMostShown << " more findings.\n";
  const std::vector<MergedExplanation> explanations = merge_explanations(report);
  if (!explanations.empty()) {
    page << "\n### Growth that is no finding\n\n";
    for (size_t index = 0; index < std::min(explanations.size(), kMostShown); ++index)
      writer.explanation(explanations[index]);
    add_block();
  }
  for (size_t index = 0; index < std::min(report.warnings.size(), kMostShown); ++index)
    page << "\nWarning: " << code_span(abridged(report.warnings[index], 500)) << '\n';
  out << without_home_folders(page.str());
}

}  // namespace leakline
