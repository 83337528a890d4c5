// Quoting for the commands that the library and the command suggest. Nothing here allocates.
#pragma once

#include <algorithm>
#include <string_view>

namespace leakline::format {

constexpr bool is_plain_in_shell(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
         (letter >= '0' && letter <= '9') ||
         std::string_view("/._-+:").find(letter) != std::string_view::npos;
}

// Calls put(letter) for each letter of the word, as a POSIX shell needs it to be typed.
template <class Put>
constexpr void write_shell_word(std::string_view word, Put put) {
  const bool needs_quotes = word.empty() || !std::ranges::all_of(word, is_plain_in_shell);
  if (needs_quotes) put('\'');
  for (const char letter : word) {
    if (letter == '\'') std::ranges::for_each(std::string_view(R"('\')"), put);
    put(letter);
  }
  if (needs_quotes) put('\'');
}

}  // namespace leakline::format
