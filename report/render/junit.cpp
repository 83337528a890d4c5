#include "report/render/junit.h"

#include <algorithm>
#include <map>
#include <pugixml.hpp>
#include <sstream>

#include "report/base/printable.h"
#include "report/render/describe.h"
#include "report/render/describe_cause.h"
#include "report/render/text_writer.h"

namespace leakline {
namespace {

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

std::vector<Case> cases_of(const Report& report, const GateResult& gate) {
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
        joined({joined({describe_reasons(finding), describe_measure(finding), place}, " "),
                finding.suspect ? describe_cause(finding) : ""},
               ". ");
    const auto excuse = gate.excused.find(i);
    const bool fails = excuse == gate.excused.end();
    cases.push_back({stable_name(report, finding), fails ? "failure" : "skipped",
                     fails ? message : excuse->second + ": " + message, details.str()});
  }
  for (const MergedExplanation& merged : merge_explanations(report)) {
    if (std::ranges::count(gate.failing_causes, merged.sum.cause) == 0) continue;
    details.str({});
    writer.explanation(merged);
    cases.push_back({std::string(name_of(merged.sum.cause)), "failure",
                     describe_explanation(merged.sum), details.str()});
  }
  for (const std::string& budget : gate.over_budget) {
    cases.push_back({"within budget", "failure", printable(budget), printable(budget)});
  }
  for (const std::string& reason : gate.cannot_judge) {
    cases.push_back({"can be judged", "error", printable(reason), printable(reason)});
  }
  for (const auto& [test, why] : gate.unjudged_tests) {
    cases.push_back(
        {printable(test), "error", "not judged: " + printable(why), GateResult::kToExempt});
  }
  if (gate.exit_code() == 0) cases.push_back({"no new leaks", "", "", ""});

  // Some CI systems show only one of the cases that share a name.
  std::map<std::string, int> uses;
  for (Case& each : cases) {
    if (const int use = ++uses[each.name]; use > 1) each.name += " (" + std::to_string(use) + ')';
  }
  return cases;
}

}  // namespace

void render_junit(const Report& report, const GateResult& gate, std::ostream& out) {
  const std::vector<Case> cases = cases_of(report, gate);
  const auto count = [&](std::string_view outcome) {
    return std::ranges::count(cases, outcome, &Case::outcome);
  };
  pugi::xml_document document;
  pugi::xml_node declaration = document.append_child(pugi::node_declaration);
  declaration.append_attribute("version") = "1.0";
  declaration.append_attribute("encoding") = "UTF-8";
  pugi::xml_node suite = document;
  for (const char* level : {"testsuites", "testsuite"}) {
    suite = suite.append_child(level);
    suite.append_attribute("name") = "leakline";
    suite.append_attribute("tests") = cases.size();
    suite.append_attribute("failures") = count("failure");
    suite.append_attribute("errors") = count("error");
    suite.append_attribute("time") = std::to_string(report.seconds).c_str();
  }
  suite.append_attribute("skipped") = count("skipped");
  for (const Case& each : cases) {
    pugi::xml_node test = suite.append_child("testcase");
    test.append_attribute("classname") = "leakline";
    test.append_attribute("name") = each.name.c_str();
    if (each.outcome.empty()) continue;
    pugi::xml_node outcome = test.append_child(each.outcome.c_str());
    outcome.append_attribute("message") = each.message.c_str();
    outcome.text() = each.details.c_str();
  }
  std::ostringstream text;
  render_check(report, gate, {}, text);
  suite.append_child("system-out").text() = text.str().c_str();
  document.save(out, "  ");
}

}  // namespace leakline
