// Puts the job's text into Markdown so that it stays text. It must be printable already.
#pragma once

#include <string>
#include <string_view>

namespace leakline {

// Longer than any run of backticks in the text.
inline std::string fence_for(std::string_view text, size_t shortest) {
  std::string fence(shortest, '`');
  while (text.find(fence) != std::string_view::npos) fence += '`';
  return fence;
}

// Nothing in a code span is markup, a link or a mention.
inline std::string code_span(std::string_view text) {
  const std::string fence = fence_for(text, 1);
  return fence + ' ' + std::string(text) + ' ' + fence;
}

// A table splits at a bare pipe, even in a code span.
inline std::string code_cell(std::string_view text) {
  std::string escaped;
  for (const char c : text) escaped += c == '|' ? "\\|" : std::string(1, c);
  return code_span(escaped);
}

// `lines` ends with a line break.
inline std::string code_block(std::string_view lines) {
  const std::string fence = fence_for(lines, 3);
  return fence + "text\n" + std::string(lines) + fence + '\n';
}

}  // namespace leakline
