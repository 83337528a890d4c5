// The report for a terminal.
#pragma once

#include <ostream>
#include <string>

#include "report/model/gate_result.h"
#include "report/model/report.h"

namespace leakline {

struct TextStyle {
  bool colour = false;
  int top = 5;               // how many sites to show besides those of findings; 0 for all
  bool verbose = false;      // whole stacks, and longer lists
  std::string sysroot;       // source files are looked for under it first
  bool lists_sites = false;  // with the totals, as `verbose` does too
  bool quotes_source = true;
};

// Whether render_text() writes only the few lines of a pass, which show no stack.
bool is_shown_as_pass(const Report& report, const TextStyle& style);

// Findings, or a few lines if there are none. The totals and other sites follow only if the style
// or the moment asks for them.
void render_text(const Report& report, const TextStyle& style, std::ostream& out);

// Only the headline, the findings and the warnings.
void render_findings(const Report& report, const TextStyle& style, std::ostream& out);

// A few lines on one finding of a job that is still running.
void render_warning(const Report& report, size_t finding, const TextStyle& style,
                    std::ostream& out);

std::string describe_withdrawal(const Withdrawal& withdrawal);

// The report of `leakline check`, with the gate's result at its end.
void render_check(const Report& report, const GateResult& gate, const TextStyle& style,
                  std::ostream& out);

std::string painted_headline(const Report& report, const TextStyle& style);
// A line with the command for the rest.
std::string pointer_to_more(const Report& report, const TextStyle& style);

// "known from the baseline: findings 1, 2", for each reason.
std::vector<std::string> describe_excuses(const GateResult& gate);

}  // namespace leakline
