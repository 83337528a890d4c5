// CPython's three formats of line table. Pure functions that never read past the table.
#pragma once

#include <cstdint>
#include <span>

namespace leakline::python {

using LineTable = std::span<const uint8_t>;

// 3.8 and 3.9: pairs of a step in bytes and a step in lines, which applies after the former.
constexpr int line_in_lnotab(LineTable table, int line, int64_t byte) {
  for (size_t at = 0; at + 1 < table.size() && (byte -= table[at]) >= 0; at += 2) {
    line += static_cast<int8_t>(table[at + 1]);
  }
  return line;
}

// 3.10: the same pairs, but the step in lines applies first.
constexpr int line_in_linetable(LineTable table, int line, int64_t byte) {
  constexpr int8_t kNoLine = -128;
  for (size_t at = 0; at + 1 < table.size() && byte >= 0; at += 2) {
    const auto step = static_cast<int8_t>(table[at + 1]);
    if (step != kNoLine) line += step;
    byte -= table[at];
  }
  return line;
}

// From 3.11: entries that start with a byte whose top bit is set, and count in instructions.
constexpr int line_in_locations(LineTable table, int line, int64_t instruction) {
  for (size_t at = 0; at < table.size() && instruction >= 0; ++at) {
    if ((table[at] & 0x80) == 0) continue;
    const int form = (table[at] >> 3) & 15;
    instruction -= (table[at] & 7) + 1;
    if (form >= 10 && form <= 12) line += form - 10;
    if (form != 13 && form != 14) continue;
    uint32_t step = 0;
    for (size_t next = at + 1, shift = 0; next < table.size() && shift < 24; ++next, shift += 6) {
      step |= static_cast<uint32_t>(table[next] & 63) << shift;
      if ((table[next] & 64) == 0) break;
    }
    line += (step & 1) != 0 ? -static_cast<int>(step >> 1) : static_cast<int>(step >> 1);
  }
  return line;
}

}  // namespace leakline::python
