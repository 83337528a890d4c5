// The statements of a Python source file, with the calls that each makes. It knows strings,
// comments, brackets and indentation, and no other grammar, so any text gives some result.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace leakline {

struct SourceCall {
  int line = 0;
  std::string callee;  // the dotted name that starts the expression, as "np.random.rand"
  std::string method;  // in `a.b(1).c(2)`, the second call has the callee "a.b" and "c" here
  std::set<std::string> names;    // of the variables in its arguments, outside other calls
  bool has_new_argument = false;  // one of them is the result of a call or of an operator
};

struct Statement {
  int first_line = 0;
  int last_line = 0;
  int function = 0;             // the first line of the innermost `def` around it; 0 outside any
  std::string defines;          // the function, if it is a `def`
  bool returns = false;         // it has `return`, `yield` or `lambda`
  std::set<std::string> names;  // of the variables outside its calls
  std::vector<SourceCall> calls;
};

std::vector<Statement> parse_statements(std::string_view source);

// Null if none spans that line.
const Statement* statement_at(const std::vector<Statement>& statements, int line);

}  // namespace leakline
