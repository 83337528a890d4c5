// Rules that excuse known leaks. A file holds one a line:
//
//   leak:PATTERN      LeakSanitizer's: lost blocks, by the function, file or module of any frame
//   any:PATTERN       any kind and any reason, by a frame
//   KIND:PATTERN      that kind only, by a frame or by a resource's name
//   name:PATTERN      any kind, by a resource's name
//   REASON:PATTERN    that reason only, by a frame or by a resource's name
//   untraced:PATTERN  a process that could not be traced, by its command line
//
// Patterns are LeakSanitizer's: a substring, with `*` for anything and `^` and `$` as anchors. One
// that ends in a colon and a number also matches that line of a file.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "report/model/report.h"

namespace leakline {

// How the warning about a rule that was of no use ends.
inline constexpr const char* kMatchedNothing = " matched nothing";

struct Rule {
  std::string text;    // the line, without stray spaces
  std::string origin;  // its file and line
  bool built_in = false;
  std::string pattern;
  std::optional<Kind> kind;      // unset for any kind
  std::optional<Reason> reason;  // unset for all
  bool on_frames = false;
  bool on_names = false;
  bool on_commands = false;
  bool is_sanitizers = false;
};

// Adding rules keeps the pointers to earlier ones valid.
class Suppressions {
 public:
  void add_built_in();
  // These two throw UsageError, naming the file and the line, and then add no rule.
  void add_file(const std::string& path);
  void add_text(std::string_view contents, const std::string& origin);

  // A rule on names applies only if it matches all of `names`, so that one excused name cannot
  // hide the other resources of its site.
  [[nodiscard]] std::vector<const Rule*> matches(Kind kind, const std::vector<const Frame*>& stack,
                                                 const std::vector<std::string>& names) const;
  // The first rule that applies, or null.
  // `command` is the arguments joined by spaces.
  [[nodiscard]] const Rule* match_untraced(std::string_view command) const;

  // Without such rules no stack needs symbolizing before it is matched.
  [[nodiscard]] bool has_stack_rules() const;
  [[nodiscard]] const std::deque<Rule>& rules() const { return rules_; }

 private:
  std::deque<Rule> rules_;
};

}  // namespace leakline
