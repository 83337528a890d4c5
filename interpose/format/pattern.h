// The patterns of suppressions and of --only. Nothing here allocates.
#pragma once

#include <algorithm>
#include <string_view>

namespace leakline::format {

// A pattern is a substring, with `*` for anything and `^` and `$` as anchors.
constexpr bool matches_pattern(std::string_view pattern, std::string_view text) {
  constexpr size_t kNone = std::string_view::npos;
  if (text.empty()) return false;
  bool at_start = pattern.starts_with('^');
  if (at_start) pattern.remove_prefix(1);
  // LeakSanitizer ends a pattern at a `$`. Scala's names are full of them, so one that has more
  // after it is a plain character here.
  if (pattern.ends_with('$')) {
    pattern.remove_suffix(1);
    const size_t star = pattern.rfind('*');
    const std::string_view last = pattern.substr(star + 1);
    if (star == kNone && at_start) return text == last;
    if (!text.ends_with(last)) return false;
    text.remove_suffix(last.size());
    pattern.remove_suffix(last.size());
  }
  for (; !pattern.empty(); at_start = false) {
    const std::string_view piece = pattern.substr(0, pattern.find('*'));
    const size_t found = text.find(piece);
    if (found == kNone || (at_start && found != 0)) return false;
    text.remove_prefix(found + piece.size());
    pattern.remove_prefix(std::min(piece.size() + 1, pattern.size()));
  }
  return true;
}

// `command` is the arguments joined by spaces. A pattern sees it whole, and the program's base
// name.
constexpr bool matches_command(std::string_view pattern, std::string_view command) {
  std::string_view program = command.substr(0, command.find(' '));
  program.remove_prefix(program.rfind('/') + 1);
  return matches_pattern(pattern, command) || matches_pattern(pattern, program);
}

}  // namespace leakline::format
