// The report for a terminal.
#pragma once

#include <ostream>
#include <string>

#include "report/model/report.h"
#include "report/model/verdict.h"

namespace leakline {

struct TextStyle {
  bool colour = false;
  int top = 5;           // how many sites to show besides those of findings; 0 for all
  bool verbose = false;  // whole stacks, and longer lists
  std::string sysroot;   // source files are looked for under it first
};

void render_text(const Report& report, const TextStyle& style, std::ostream& out);

// Only the headline, the findings and the warnings.
void render_findings(const Report& report, const TextStyle& style, std::ostream& out);

// A few lines on one finding of a job that is still running.
void render_warning(const Report& report, size_t finding, const TextStyle& style,
                    std::ostream& out);

std::string describe_withdrawal(const Withdrawal& withdrawal);

// The closing lines of `leakline check`, to follow render_text.
void render_verdict(const Report& report, const Verdict& verdict, const TextStyle& style,
                    std::ostream& out);

}  // namespace leakline
