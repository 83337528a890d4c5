#include "report/base/printable.h"

#include <array>
#include <bit>
#include <cstdint>
#include <vector>

namespace leakline {
namespace {

bool continues(char byte) { return (byte & 0xc0) == 0x80; }

// The length of the character that starts `text`, or 0 if that is not valid UTF-8.
size_t decode(std::string_view text, uint32_t& code) {
  constexpr std::array<uint32_t, 5> kLeast = {0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<unsigned char>(text[0]);
  code = lead;
  if (lead < 0x80) return 1;
  const auto length = static_cast<size_t>(std::countl_one(lead));
  if (length < 2 || length > 4 || length > text.size()) return 0;
  code &= 0x7fU >> length;
  for (size_t i = 1; i < length; ++i) {
    if (!continues(text[i])) return 0;
    code = code << 6 | (text[i] & 0x3f);
  }
  const bool surrogate = code >= 0xd800 && code <= 0xdfff;
  return code < kLeast[length] || code > 0x10ffff || surrogate ? 0 : length;
}

bool is_control(uint32_t code) {
  return code < 0x20 || (code >= 0x7f && code <= 0x9f) ||      // C0, delete and C1
         code == 0x61c || code == 0x200e || code == 0x200f ||  // direction marks
         (code >= 0x2028 && code <= 0x202e) ||                 // line breaks and overrides
         (code >= 0x2066 && code <= 0x2069) ||                 // direction isolates
         code == 0xfffe || code == 0xffff;                     // XML forbids these
}

void spell_out(std::string& out, std::string_view prefix, uint32_t code, int digits) {
  constexpr std::string_view kHex = "0123456789abcdef";
  out += prefix;
  while (digits-- > 0) out += kHex[(code >> (4 * digits)) & 15];
}

}  // namespace

std::string printable(std::string_view text) {
  std::string out;
  out.reserve(text.size());
  while (!text.empty()) {
    uint32_t code = 0;
    size_t length = decode(text, code);
    if (length > 0 && !is_control(code)) {
      out += text.substr(0, length);
    } else if (length > 1) {
      spell_out(out, "\\u", code, 4);
    } else {
      spell_out(out, "\\x", static_cast<unsigned char>(text[0]), 2);
      length = 1;
    }
    text.remove_prefix(length);
  }
  return out;
}

std::string abridged(std::string_view text, size_t most) {
  std::string out = printable(text);
  if (out.size() <= most) return out;
  if (most == 0) return {};
  std::vector<size_t> starts;
  for (size_t i = 0; i < out.size(); ++i) {
    if (!continues(out[i])) starts.push_back(i);
  }
  if (starts.size() <= most) return out;
  const size_t tail = (most - 1) / 2;
  const size_t end = tail == 0 ? out.size() : starts[starts.size() - tail];
  return out.substr(0, starts[most - 1 - tail]) + "…" + out.substr(end);
}

}  // namespace leakline
