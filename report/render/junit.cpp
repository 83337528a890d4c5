#include "report/render/junit.h"

#include <algorithm>
#include <map>
#include <sstream>

#include "report/base/printable.h"
#include "report/render/describe.h"
#include "report/render/text_writer.h"

namespace leakline {
namespace {

// `text` must be printable, newlines aside.
std::string escaped(std::string_view text) {
  static const std::map<char, std::string_view> kEntities = {
      {'&', "&amp;"}, {'<', "&lt;"}, {'>', "&gt;"}, {'"', "&quot;"}};
  std::string out;
  for (const char c : text) {
    const auto entity = kEntities.find(c);
    out += entity == kEntities.end() ? std::string_view(&c, 1) : entity->second;
  }
  return out;
}

struct Case {
  std::string name;
  std::string outcome;  // "failure", "error", "skipped", or empty for a pass
  std::string message;
  std::string details;
};

// CI systems follow a test by its name, so this leaves out lines and amounts.
std::string stable_name(const Report& report, const Finding& finding) {
  std::string name =
      finding.kinds.empty() ? "leak" : std::string(name_of(finding.kinds[0])) + " leak";
  if (finding.blame) {
    Frame frame = report.frames.at(*finding.blame);
    frame.line = 0;
    name += " at " + describe_frame(frame);
  }
  return finding.test.empty() ? name : printable(finding.test) + ": " + name;
}

std::vector<Case> cases_of(const Report& report, const Verdict& verdict) {
  std::vector<Case> cases;
  const TextStyle plain;
  std::ostringstream details;
  TextWriter writer(report, plain, details);
  for (size_t i = 0; i < report.findings.size(); ++i) {
    const Finding& finding = report.findings[i];
    details.str({});
    writer.finding(i);
    const std::string place =
        finding.blame ? "at " + describe_frame(report.frames[*finding.blame]) : "";
    const std::string message =
        joined({describe_reasons(finding), describe_measure(finding), place}, " ");
    const auto excuse = verdict.excused.find(i);
    const bool fails = excuse == verdict.excused.end();
    cases.push_back({stable_name(report, finding), fails ? "failure" : "skipped",
                     fails ? message : excuse->second + ": " + message, details.str()});
  }
  for (const MergedExplanation& merged : merge_explanations(report)) {
    if (std::ranges::count(verdict.failing_causes, merged.sum.cause) == 0) continue;
    details.str({});
    writer.explanation(merged);
    cases.push_back({std::string(name_of(merged.sum.cause)), "failure",
                     describe_explanation(merged.sum), details.str()});
  }
  for (const std::string& budget : verdict.over_budget) {
    cases.push_back({"within budget", "failure", printable(budget), printable(budget)});
  }
  for (const std::string& reason : verdict.cannot_judge) {
    cases.push_back({"can be judged", "error", printable(reason), printable(reason)});
  }
  for (const auto& [test, why] : verdict.unjudged_tests) {
    cases.push_back(
        {printable(test), "error", "not judged: " + printable(why), Verdict::kToExempt});
  }
  if (verdict.exit_code() == 0) cases.push_back({"no new leaks", "", "", ""});

  // Some CI systems show only one of the cases that share a name.
  std::map<std::string, int> uses;
  for (Case& each : cases) {
    if (const int use = ++uses[each.name]; use > 1) each.name += " (" + std::to_string(use) + ')';
  }
  return cases;
}

}  // namespace

void render_junit(const Report& report, const Verdict& verdict, std::ostream& out) {
  const std::vector<Case> cases = cases_of(report, verdict);
  const auto count = [&](std::string_view outcome) {
    return std::ranges::count(cases, outcome, &Case::outcome);
  };
  std::ostringstream attributes;
  attributes << R"( name="leakline" tests=")" << cases.size() << R"(" failures=")"
             << count("failure") << R"(" errors=")" << count("error") << R"(" time=")"
             << std::to_string(report.seconds) << '"';
  out << R"(<?xml version="1.0" encoding="UTF-8"?>)"
      << "\n<testsuites" << attributes.str() << ">\n  <testsuite" << attributes.str()
      << R"( skipped=")" << count("skipped") << "\">\n";
  for (const Case& each : cases) {
    out << R"(    <testcase classname="leakline" name=")" << escaped(each.name) << "\">";
    if (!each.outcome.empty()) {
      out << '<' << each.outcome << R"( message=")" << escaped(each.message) << "\">"
          << escaped(each.details) << "</" << each.outcome << '>';
    }
    out << "</testcase>\n";
  }
  std::ostringstream text;
  render_text(report, {}, text);
  out << "    <system-out>" << escaped(text.str())
      << "</system-out>\n  </testsuite>\n</testsuites>\n";
}

}  // namespace leakline
