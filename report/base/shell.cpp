#include "report/base/shell.h"

#include "interpose/format/shell_word.h"

namespace leakline {

std::string shell_quoted(std::string_view word) {
  std::string text;
  format::write_shell_word(word, [&](char letter) { text += letter; });
  return text;
}

}  // namespace leakline
