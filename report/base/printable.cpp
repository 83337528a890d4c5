#include "report/base/printable.h"

#include <fmt/format.h>
#include <utf8proc.h>

#include <algorithm>
#include <vector>

namespace leakline {
namespace {

// The length of the character that starts `text`. It is negative if that is not valid UTF-8.
utf8proc_ssize_t decode(std::string_view text, int32_t& code) {
  return utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &code);
}

// Format characters are invisible, and some of them reorder a line. The two joiners stay, since
// Persian, the Indic scripts and emoji are spelled with them. XML forbids U+FFFE and U+FFFF.
bool is_control(int32_t code) {
  const utf8proc_category_t category = utf8proc_category(code);
  return category == UTF8PROC_CATEGORY_CC || category == UTF8PROC_CATEGORY_ZL ||
         category == UTF8PROC_CATEGORY_ZP || code == 0xfffe || code == 0xffff ||
         (category == UTF8PROC_CATEGORY_CF && code != 0x200c && code != 0x200d);
}

}  // namespace

std::string printable(std::string_view text) {
  std::string out;
  out.reserve(text.size());
  while (!text.empty()) {
    int32_t code = 0;
    const utf8proc_ssize_t length = decode(text, code);
    if (length > 0 && !is_control(code)) {
      out += text.substr(0, length);
    } else {
      out += length > 1 ? fmt::format("\\u{:04x}", code)
                        : fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    }
    text.remove_prefix(std::max<utf8proc_ssize_t>(length, 1));
  }
  return out;
}

std::string abridged(std::string_view text, size_t most) {
  std::string out = printable(text);
  if (out.size() <= most) return out;
  if (most == 0) return {};
  // For each character and for the end, its offset and the columns before it.
  std::vector<std::pair<size_t, size_t>> starts = {{0, 0}};
  while (starts.back().first < out.size()) {
    const auto [offset, column] = starts.back();
    int32_t code = 0;
    const utf8proc_ssize_t length = decode(std::string_view(out).substr(offset), code);
    // A character of zero width counts as one column, so that the result has a bound in bytes.
    starts.emplace_back(offset + length, column + std::max(utf8proc_charwidth(code), 1));
  }
  const size_t columns = starts.back().second;
  if (columns <= most) return out;
  const size_t tail = (most - 1) / 2;
  const auto column_of = &std::pair<size_t, size_t>::second;
  return out.substr(0, std::ranges::upper_bound(starts, most - 1 - tail, {}, column_of)[-1].first) +
         "…" + out.substr(std::ranges::lower_bound(starts, columns - tail, {}, column_of)->first);
}

}  // namespace leakline
